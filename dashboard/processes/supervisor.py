"""Keeps the processes of `serve` running, and makes sure that none outlives it."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

logger = logging.getLogger(__name__)

# glibc would give the threads eight heaps for each core, and give little of any back.
_FEW_HEAPS = {"MALLOC_ARENA_MAX": "2"}
_SUPERVISOR_PID = "EVERYNODE_SUPERVISOR_PID"
_CHECK_SECONDS = 0.2
_ASK_SECONDS = 10
_STOP_SECONDS = 5
_CRASH_LIMIT = 5
# A child that ran this long did start properly, so its earlier crashes are forgiven.
_STEADY_SECONDS = 60


class CrashLoopError(Exception):
    pass


class Child:
    def __init__(self, *command: str) -> None:
        self.command = command
        self.name = " ".join(command)
        self.crashes = 0
        self._start()

    def _start(self) -> None:
        self.started_at = time.monotonic()
        # In its own session, a child is not hit by Ctrl-C, and can be killed with all that it started.
        self.process = subprocess.Popen(
            [sys.executable, sys.argv[0], *self.command],
            env=_FEW_HEAPS | os.environ | {_SUPERVISOR_PID: str(os.getpid())},
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )

    def restart_if_ended(self) -> None:
        status = self.process.poll()
        if status is None:
            return
        self.kill()
        steady = time.monotonic() - self.started_at > _STEADY_SECONDS
        self.crashes = 1 if steady else self.crashes + 1
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        if self.crashes >= _CRASH_LIMIT:
            raise CrashLoopError(
                f"“{self.name}” {how}, and has now ended {self.crashes} times in a row, "
                "so Everynode has stopped. Its own messages are above."
            )
        logger.warning("“%s” %s. Starting it again.", self.name, how)
        self._start()

    def kill(self) -> None:
        # macOS answers PermissionError for a group that holds only zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def supervise(
    commands: list[list[str]],
    is_ready: Callable[[], bool],
    announce: Callable[[], None],
    further_commands: Callable[[], list[list[str]]] = list,
) -> None:
    """Runs each `everynode` command until a signal to stop, and calls `announce` once when ready.

    `further_commands` is asked every few seconds. Those of its commands that do not run yet are started.
    """
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a hang-up is meant to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: signals.append(received))
    children = [Child(*command) for command in commands]
    announced, ask_at = False, 0.0
    try:
        while not signals:
            for child in children:
                child.restart_if_ended()
            if time.monotonic() >= ask_at:
                running = {child.command for child in children}
                children += [Child(*each) for each in further_commands() if tuple(each) not in running]
                ask_at = time.monotonic() + _ASK_SECONDS
            if not announced and is_ready():
                announce()
                announced = True
            time.sleep(_CHECK_SECONDS)
    finally:
        _stop(children)


def _stop(children: list[Child]) -> None:
    for child in children:
        child.process.terminate()
    deadline = time.monotonic() + _STOP_SECONDS
    for child in children:
        # Work that is cut short is taken up again when its lease expires.
        with suppress(subprocess.TimeoutExpired):
            child.process.wait(max(0, deadline - time.monotonic()))
        child.kill()


def die_with_supervisor() -> None:
    """In a child of `serve`, watches for the one end that `serve` cannot act on: SIGKILL."""
    if pid := os.environ.pop(_SUPERVISOR_PID, ""):
        threading.Thread(target=_watch_parent, args=(int(pid),), daemon=True).start()


def _watch_parent(pid: int) -> None:
    while os.getppid() == pid:
        time.sleep(_CHECK_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)
