"""Acts when a request's time is up. One thread serves them all: a timer for each would be dear."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Deadlines:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._due: dict[Callable[[], None], float] = {}
        self._wakes_at = math.inf
        self._thread: threading.Thread | None = None

    @contextmanager
    def after(self, seconds: float, act: Callable[[], None]) -> Iterator[None]:
        """Calls `act`, which must be quick, if the block is still running by then."""
        with self._changed:
            self._due[act] = deadline = time.monotonic() + seconds
            # A forked process has none of its parent's threads.
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._keep, name="deadlines", daemon=True)
                self._thread.start()
            elif deadline < self._wakes_at:
                self._changed.notify()
        try:
            yield
        finally:
            with self._changed:
                self._due.pop(act, None)

    def _keep(self) -> None:
        with self._changed:
            while True:
                now = time.monotonic()
                for act in [act for act, deadline in self._due.items() if deadline <= now]:
                    del self._due[act]
                    act()
                self._wakes_at = min(self._due.values(), default=math.inf)
                self._changed.wait(self._wakes_at - now if self._due else None)
