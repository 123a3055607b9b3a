"""Reads logs beside the pusher's main loop, so that a slow kubelet never holds back a change."""

import threading
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from clusters.errors import ClusterError
from clusters.kube.api import KubeApi
from clusters.kube.observation import Observation
from clusters.observing import with_logs


class BackgroundLogs:
    def __init__(self, open_api: Callable[[], KubeApi], notify: Callable[[], None]) -> None:
        """`notify` is called when there is something new for `add_to`."""
        self._open_api = open_api
        self._notify = notify
        self._lock = threading.Lock()
        self._wanted: tuple[Observation, bool] | None = None
        self._is_reading = False
        self._read: Observation | None = None

    def add_to(self, observation: Observation, logs: bool) -> Observation:
        """With what has been read so far."""
        read = self._read or observation
        return replace(observation, logs=(read.logs or ()) if logs else None, probe_kills=read.probe_kills)

    def request(self, observation: Observation, logs: bool) -> None:
        """If a read is under way, only the latest request follows it."""
        with self._lock:
            self._wanted = observation, logs
            if not self._is_reading:
                self._is_reading = True
                threading.Thread(target=self._work, name="logs", daemon=True).start()

    def read_now(self, observation: Observation, logs: bool) -> None:
        with self._open_api() as api:
            self._read = with_logs(api, observation, self._read, logs)

    def _work(self) -> None:
        while wanted := self._take():
            before = self.add_to(*wanted)
            # The main loop meets the same failure, and reports it.
            with suppress(ClusterError):
                self.read_now(*wanted)
            after = self.add_to(*wanted)
            if (before.logs, before.probe_kills) != (after.logs, after.probe_kills):
                self._notify()

    def _take(self) -> tuple[Observation, bool] | None:
        with self._lock:
            wanted, self._wanted = self._wanted, None
            self._is_reading = wanted is not None
            return wanted
