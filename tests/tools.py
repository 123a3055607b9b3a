"""Finds the real programs that some tests need."""

import os
import shutil
import socket
from pathlib import Path

import pytest

TOOLS_DIR = Path(os.environ.get("EVERYNODE_TOOLS_DIR", Path(__file__).parent.parent / ".tools"))


def program(name, how_to_get="run `make tools`"):
    """The program's path. Without it the test skips, or fails in CI."""
    found = shutil.which(name, path=f"{TOOLS_DIR / 'bin'}{os.pathsep}{os.environ['PATH']}")
    if found:
        return found
    message = f"{name} is not installed: {how_to_get}"
    return pytest.fail(message) if os.environ.get("CI") else pytest.skip(message)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
