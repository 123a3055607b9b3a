"""Finds the real programs that some tests need."""

import errno
import os
import secrets
import shutil
import socket
import time
from pathlib import Path

import pytest

TOOLS_DIR = Path(os.environ.get("EVERYNODE_TOOLS_DIR", Path(__file__).parent.parent / ".tools"))
_MOST_RESERVATIONS = 100
_reservations = []


def program(name, how_to_get="run `make tools`"):
    """The program's path. Without it the test skips, or fails in CI."""
    found = shutil.which(name, path=f"{TOOLS_DIR / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return found or unavailable(f"{name} is not installed: {how_to_get}")


def unavailable(message):
    return pytest.fail(message) if os.environ.get("CI") else pytest.skip(message)


def free_port():
    """A port that nothing else will take before the caller's server starts, or while it restarts.

    It lies below those that the system gives to outgoing connections. Holding the UDP port of the
    same number keeps other test processes from choosing it.
    """
    while True:
        address = ("127.0.0.1", 20_000 + secrets.randbelow(12_000))
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        try:
            reservation.bind(address)
            with socket.socket() as listener:
                listener.bind(address)
        except OSError as error:
            reservation.close()
            if error.errno != errno.EADDRINUSE:
                raise
        else:
            _reservations.append(reservation)
            if len(_reservations) > _MOST_RESERVATIONS:
                _reservations.pop(0).close()
            return address[1]


def eventually(condition, timeout=90, interval=0.2):
    """Waits until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Still {result!r} after {timeout} s"
        time.sleep(interval)
    return result
