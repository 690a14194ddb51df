"""Processes that run tasks for this one, and whose logs, progress and errors appear here as if they were its own.

Each is a new interpreter that runs this module. Unlike `multiprocessing`, that neither imports the user's script again
nor forks a process that has threads, so it works from a notebook or from a script without a `__main__` guard.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Self, TypeVar

from foxhunt import console
from foxhunt.errors import InputError
from foxhunt.training.interrupts import Termination

T = TypeVar("T")
SECONDS_BETWEEN_BARS = 0.1


class ProcessEndedError(InputError):
    """A process of a pool ended before it had answered."""

    def __init__(self, status: int) -> None:
        super().__init__(
            f"A training process ended with status {status}, perhaps for lack of memory. What has finished is kept. "
            "Run the same command again, with `--set processes=1` to use less memory."
        )
        self.status = status


class Process:
    """One process of a pool. It answers each task that it is sent, in order."""

    def __init__(self, environment: Mapping[str, str], first: Callable[[], None]) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            self.popen = subprocess.Popen(
                [sys.executable, "-m", __name__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                cwd=Path(__file__).parents[2],  # There it finds this foxhunt, and no user's file hides a module.
                env={**os.environ, **environment},
                start_new_session=True,  # Ctrl-C reaches it only through this process.
            )
        self.connection.send((os.getcwd(), sys.path, logging.getLogger("foxhunt").getEffectiveLevel()))
        self.connection.send(first)
        self.is_busy = True
        self.task: int | None = None  # The number of the task that it is working on, once `first` is done.

    def receive(self) -> tuple[str, Any]:
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            raise ProcessEndedError(self.popen.wait()) from None

    def await_end(self) -> None:
        """Discards what it still sends, since a full connection would keep it from ending."""
        with suppress(ConnectionError):
            while os.read(self.connection.fileno(), 2**16):
                pass
        self.popen.wait()

    def kill(self) -> None:
        self.popen.kill()
        self.connection.close()


class Pool:
    """A set of processes. None outlives the `with` block, or this process if that is killed."""

    def __init__(self) -> None:
        self.processes: list[Process] = []
        self.killed: list[Process] = []
        self.said: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends every process, and waits until their memory is free."""
        self.shrink(0)
        for process in self.killed:
            process.popen.wait()

    def __len__(self) -> int:
        return len(self.processes)

    def grow(self, count: int, first: Callable[[], None], environment: Mapping[str, str] = {}) -> None:
        """Starts processes until there are `count`, without waiting for them. Each begins by calling `first`."""
        while len(self) < count:
            self.processes.append(Process(environment, first))

    def shrink(self, count: int) -> None:
        """Ends all but `count` of the processes, and keeps those that are ready."""
        self.processes.sort(key=lambda process: process.is_busy)
        while len(self) > count:
            self.killed.append(self.processes.pop())
            self.killed[-1].kill()

    def run(self, tasks: Sequence[Callable[[], T]], meanwhile: Callable[[], None] | None = None) -> list[T]:
        """Gives each task to the next free process, and returns their results. `meanwhile` runs once all have work.

        On an error, Ctrl-C or SIGTERM, the processes that are at work get SIGTERM, and the time to save a checkpoint.
        """
        waiting, results = deque(enumerate(tasks)), dict[int, T]()
        by_connection = {process.connection: process for process in self.processes}
        try:
            with Termination().watched(), console.progress_bars() as show:
                while len(results) < len(tasks):
                    for process in [each for each in self.processes if not each.is_busy][: len(waiting)]:
                        (process.task, task), process.is_busy = waiting.popleft(), True
                        with suppress(ConnectionError):  # `receive` reports that it has died.
                            process.connection.send(task)
                    if meanwhile and (not waiting or all(each.task is not None for each in self.processes)):
                        meanwhile()
                        meanwhile = None
                    ready = wait(list(by_connection))
                    for process in (process for own, process in by_connection.items() if own in ready):
                        self._attend(process, results, show)
        except BaseException:
            working = [process for process in self.processes if process.task is not None]
            for process in working:
                process.popen.terminate()
            for process in working:
                process.await_end()
            raise
        return [results[number] for number in range(len(tasks))]

    def _attend(self, process: Process, results: dict[int, Any], show: console.ShowBar) -> None:
        kind, content = process.receive()
        if kind == "bar":
            show(process, content)
        elif kind == "log":
            name, level, message = content
            if message not in self.said:  # Every process says on which device it trains, and gives the same warnings.
                self.said.add(message)
                logging.getLogger(name).log(level, "%s", message)
        elif kind == "error":
            raise content
        else:
            if process.task is not None:
                results[process.task] = content
            process.task, process.is_busy = None, False


class _Parent(logging.Handler):
    """The parent, as a process of the pool sees it. It takes that process's log and progress."""

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.connection, self.sending, self.shown = connection, threading.Lock(), 0.0

    def send(self, kind: str, content: Any) -> None:
        with self.sending, suppress(ConnectionError):
            self.connection.send((kind, content))

    def emit(self, record: logging.LogRecord) -> None:
        self.send("log", (record.name, record.levelno, record.getMessage()))

    def show(self, _: object, bar: console.Bar | None) -> None:
        if bar is None or time.monotonic() - self.shown > SECONDS_BETWEEN_BARS:
            self.shown = time.monotonic() if bar else 0.0
            self.send("bar", bar)

    @contextmanager
    def progress_bars(self) -> Iterator[console.ShowBar]:
        yield self.show

    def listen(self, put: Callable[[bytes], None]) -> None:
        """Passes on each task. If the parent is killed, this process ends at once too."""
        with suppress(EOFError, OSError):
            while True:
                put(self.connection.recv_bytes())
        os._exit(1)


def _serve() -> None:
    parent, tasks = _Parent(Connection(os.dup(0))), SimpleQueue[bytes]()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # A compiler that this process starts must not hold the connection.
    threading.Thread(target=partial(parent.listen, tasks.put), daemon=True).start()
    folder, sys.path[:], level = pickle.loads(tasks.get())
    os.chdir(folder)
    with console.as_task():
        logger, console.progress_bars = logging.getLogger("foxhunt"), parent.progress_bars
        logger.handlers = [parent]
        logger.setLevel(level)
        while True:
            try:
                parent.send("result", pickle.loads(tasks.get())())
            except (InputError, OSError) as error:
                parent.send("error", error)
            except Exception:
                parent.send("error", RuntimeError(f"A training process failed.\n\n{traceback.format_exc()}"))


if __name__ == "__main__":
    _serve()
