"""Finds the real programs that some tests need."""

import os
import shutil
import socket
import time
from pathlib import Path

import pytest

TOOLS_DIR = Path(os.environ.get("EVERYNODE_TOOLS_DIR", Path(__file__).parent.parent / ".tools"))


def program(name, how_to_get="run `make tools`"):
    """The program's path. Without it the test skips, or fails in CI."""
    found = shutil.which(name, path=f"{TOOLS_DIR / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return found or unavailable(f"{name} is not installed: {how_to_get}")


def unavailable(message):
    return pytest.fail(message) if os.environ.get("CI") else pytest.skip(message)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def eventually(condition, timeout=90, interval=0.2):
    """Waits until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Still {result!r} after {timeout} s"
        time.sleep(interval)
    return result
