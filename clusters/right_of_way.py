"""Lets the thread that holds the database's write lock have the interpreter to itself.

It gives the interpreter up at each statement and each row. Behind dozens of threads that read clusters, it
would hold the lock several times as long as its work takes, and every other worker would wait.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Recording a large cluster takes seconds, and must not stop the others for so long.
_PATIENCE_SECONDS = 0.1
_is_free = threading.Event()
_is_free.set()
_own = threading.local()


@contextmanager
def taken() -> Iterator[None]:
    """By one thread at a time."""
    was_holder, _own.is_holder = getattr(_own, "is_holder", False), True
    _is_free.clear()
    try:
        yield
    finally:
        _own.is_holder = was_holder
        if not was_holder:
            _is_free.set()


def give_way() -> None:
    """Call it before a stretch of work."""
    if not (_is_free.is_set() or getattr(_own, "is_holder", False)):
        _is_free.wait(_PATIENCE_SECONDS)
