"""Acts when a request's or a lease's time is up. One thread serves all: a timer for each would be dear."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_CHECK_SECONDS = 0.1


class Deadlines:
    def __init__(self) -> None:
        # Each use of it is atomic. A lock here would make every polling thread queue up.
        self._due: dict[Callable[[], None], float] = {}
        self._starting = threading.Lock()
        self._thread = threading.Thread()

    @contextmanager
    def after(self, seconds: float, act: Callable[[], None]) -> Iterator[None]:
        """Calls `act`, which must be quick, if the block is still running by then."""
        # A forked process has none of its parent's threads.
        if not self._thread.is_alive():
            self._start()
        self._due[act] = time.monotonic() + seconds
        try:
            yield
        finally:
            self._due.pop(act, None)

    def _start(self) -> None:
        with self._starting:
            if not self._thread.is_alive():
                self._thread = threading.Thread(target=self._keep, name="deadlines", daemon=True)
                self._thread.start()

    def _keep(self) -> None:
        pause = threading.Event()
        while not pause.wait(_CHECK_SECONDS):
            now = time.monotonic()
            for act, deadline in self._due.copy().items():
                if deadline <= now and self._due.pop(act, None) is not None:
                    act()


deadlines = Deadlines()
