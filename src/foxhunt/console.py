"""Logs and progress share one console on standard error, so that neither tears the other."""

import logging

from rich.console import Console

stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        stderr.print("warning: " * warning + record.getMessage(), style="yellow" if warning else None)


def show_logs() -> None:
    logger = logging.getLogger("foxhunt")
    logger.handlers, logger.propagate = [_Handler()], False
    logger.setLevel(logging.INFO)
