"""SIGTERM as an exception, which can be held back while state is half updated."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Terminated(SystemExit):
    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


class Termination:
    def __init__(self) -> None:
        self.asked = self.held_back = False

    @contextmanager
    def watched(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():  # Only that one can take signals.
            yield
            return
        before = signal.signal(signal.SIGTERM, self._on_signal)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, before)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        self.held_back = True
        try:
            yield
        finally:
            self.held_back = False
        if self.asked:
            raise Terminated

    def _on_signal(self, *_: object) -> None:
        first, self.asked = not self.asked, True
        if first and not self.held_back:
            raise Terminated
