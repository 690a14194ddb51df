"""Logs and progress share one console on standard error, so that neither tears the other."""

import logging
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

from foxhunt.errors import CheckFailed, InputError, redacted

stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


class _Handler(logging.Handler):
    last = ""

    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        line = "warning: " * warning + record.getMessage()
        if not (warning and line == self.last):  # Two checks in a row may find the same fault.
            stderr.print(line, style="yellow" if warning else None)
        self.last = line


def show_logs() -> None:
    logger = logging.getLogger("foxhunt")
    logger.handlers, logger.propagate = [_Handler()], False
    logger.setLevel(logging.INFO)


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Shown only on a terminal. It yields a function that takes how many are done."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
        task = progress.add_task(label, total=total)
        yield lambda done: progress.update(task, completed=done)


@contextmanager
def as_task() -> Iterator[None]:
    """Logs are shown, and an error that is meant to be read ends the process with its message and no traceback."""
    show_logs()
    # A container's first process ignores any signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except (CheckFailed, InputError, OSError) as error:
        cure = ". Check AWS_ENDPOINT_URL and the AWS_* credentials; what has finished is kept." * (
            "AWS Error" in str(error)
        )
        stderr.print(f"error: {redacted(str(error))}{cure}", style="red")
        raise SystemExit(1 if isinstance(error, CheckFailed) else 2) from None
