"""A network namespace with no way out, for a cloud's SDK: some call a default host regardless."""

import ctypes
import fcntl
import os
import queue
import socket
import struct
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest

_CLONE_NEWNET = 0x40000000
_SET_FLAGS, _UP = 0x8914, 0x1


@contextmanager
def isolated(ports=()):
    """Moves this thread, and all that it starts. Only the test's own servers, at `ports`, stay in reach."""
    if sys.platform != "linux":
        pytest.skip("Cloud SDKs are run only in a network namespace, which needs Linux.")
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as outside, ExitStack() as stack:
        callers = queue.SimpleQueue()
        # A thread stays in the namespace in which it was started.
        threading.Thread(target=_dial_outside, args=(callers,), daemon=True).start()
        stack.callback(callers.put, None)
        if libc.setns(outside.fileno(), _CLONE_NEWNET) or libc.unshare(_CLONE_NEWNET):
            pytest.skip(f"Cloud SDKs are run only in a network namespace: {os.strerror(ctypes.get_errno())}.")
        stack.callback(libc.setns, outside.fileno(), _CLONE_NEWNET)
        with socket.socket() as control:
            fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        for port in ports:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", port)))
            stack.callback(listener.shutdown, socket.SHUT_RDWR)
            threading.Thread(target=_accept, args=(listener, port, callers), daemon=True).start()
        yield


def _accept(listener, port, callers):
    with suppress(OSError):
        while True:
            callers.put((listener.accept()[0], port))


def _dial_outside(callers):
    for inner, port in iter(callers.get, None):
        threading.Thread(target=_join, args=(inner, port), daemon=True).start()


def _join(inner, port):
    with inner, suppress(OSError), socket.create_connection(("127.0.0.1", port)) as outer:
        answers = threading.Thread(target=_copy, args=(outer, inner), daemon=True)
        answers.start()
        _copy(inner, outer)
        answers.join()


def _copy(source, target):
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(2**16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
