"""Brings one resource's objects up to date, with a short watch from where the last read ended."""

import math
import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from clusters.errors import ClusterError
from clusters.kube.api import KubeApi, decode
from clusters.kube.claims import Tally
from clusters.kube.resources import Objects, Resource
from clusters.kube.wire import Bookmark, Status, WatchEvent

# The shortest that the API allows.
WATCH_SECONDS = 1
# A watch that was silent for this long before its time-out had nothing more to send.
IDLE_SECONDS = 0.5
# Past this many watches, the backlog is so long that a list is cheaper.
ROUNDS = 5


@dataclass
class Copy:
    """Our copy of one resource, as of one resourceVersion."""

    resource: Resource
    api_version: str
    objects: Objects
    version: str
    # Only for pods: it counts those that are not kept.
    tally: Tally | None = None
    # How many of a watch's events have changed `objects`.
    edits: int = 0

    @property
    def path(self) -> str:
        return self.resource.path(self.api_version)

    def put(self, source: Any, known: Objects) -> None:
        """Keeps the known object if it is equal, so that later steps can tell no change by identity."""
        uid = source.metadata.key
        if (kept := self.resource.reduce(source, self.api_version)) is None:
            self.objects.pop(uid, None)
            if self.tally:
                self.tally.add(source)
        else:
            self.objects[uid] = before if (before := known.get(uid)) == kept else kept

    def change(self, event_type: str, source: Any) -> None:
        """Applies a watch's ADDED, MODIFIED or DELETED event."""
        uid = source.metadata.key
        before = self.objects.get(uid)
        if self.tally and event_type != "ADDED" and before is None:
            self.tally.remove(source)
        if event_type == "DELETED":
            self.objects.pop(uid, None)
        else:
            self.put(source, self.objects)
        if self.objects.get(uid) is not before:
            self.edits += 1


def catch_up(api: KubeApi, copy: Copy, target: int) -> bool:
    """Applies every change up to the resourceVersion `target`. False if it could not be sure of that."""
    is_current, rounds = int(copy.version) >= target, 0
    while not is_current and rounds < ROUNDS:
        is_current = _watch(api, copy, target) or int(copy.version) >= target
        rounds += 1
    return is_current


def watch_events(api: KubeApi, copy: Copy, seconds: int) -> Generator[WatchEvent, None, None]:
    """What happens after the copy's version, until the server ends the watch in `seconds`."""
    query = {
        "watch": "true",
        "resourceVersion": copy.version,
        "timeoutSeconds": seconds,
        "allowWatchBookmarks": "true",
        "fieldSelector": copy.resource.field_selector,
    }
    with closing(api.stream(copy.path, query, seconds - WATCH_SECONDS)) as lines:
        for line in lines:
            yield decode(line, WatchEvent)


def _watch(api: KubeApi, copy: Copy, target: int) -> bool:
    started = heard = time.monotonic()
    with closing(watch_events(api, copy, WATCH_SECONDS)) as events:
        for event in events:
            # A busy resource is never idle, but it soon passes the target.
            if apply_event(event, copy, target):
                return True
            heard = time.monotonic()
    # The version stays at the last change seen, so even a wrong guess here loses nothing for good.
    ended = time.monotonic()
    return ended - started >= WATCH_SECONDS and ended - heard >= IDLE_SECONDS


def apply_event(event: WatchEvent, copy: Copy, target: float = math.inf) -> bool:
    """True once the target is reached. Later changes are left for the next read."""
    body = bytes(event.object)
    if event.type == "ERROR":
        code = decode(body, Status).code
        raise ClusterError("gone" if code == 410 else "server", f"A watch ended with status {code}.", code)
    source: Any = decode(body, Bookmark if event.type == "BOOKMARK" else copy.resource.wire_type)
    if (version := ordinal(source.metadata.resource_version)) is None:
        raise ClusterError("gone", "A watch gave a resourceVersion that is not a number.")
    if version <= target and event.type != "BOOKMARK":
        copy.change(event.type, source)
    copy.version = str(min(version, target))
    return version >= target


def ordinal(version: str) -> int | None:
    """The versions of one resource are ordered numbers on any server backed by etcd or kine."""
    return int(version) if version.isascii() and version.isdigit() and len(version) < 40 else None
