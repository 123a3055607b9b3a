"""Keeps a watch open on each resource, so that a burst of changes is heard as it happens.

An API server remembers as few as 100 changes. A reader that comes back after a burst has to list everything
again, and one that was listening does not. An open watch can also die without a sound, so what it has heard
is only a head start for `read_cluster`, which checks it against the server.
"""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from clusters.errors import ClusterError
from clusters.kube.api import KubeApi
from clusters.kube.claims import Tally
from clusters.kube.observation import Cursor, Observation
from clusters.kube.reader import head
from clusters.kube.resources import PODS, RESOURCES, Resource, relevant_events
from clusters.kube.watch import WATCH_SECONDS, Copy, apply_event, ordinal, watch_events

# Under the 60 s after which many load balancers drop a silent connection.
OPEN_SECONDS = 50


class _Watch:
    """One resource, followed by a thread of its own until anything goes wrong."""

    def __init__(self, resource: Resource, observation: Observation, cursor: Cursor) -> None:
        objects = getattr(observation, resource.field) or ()
        version = cursor.resource_versions[resource.plural]
        tally = Tally(observation.workloads, cursor.idle_pods) if resource is PODS else None
        self._copy = Copy(resource, "", {each.uid: each for each in objects}, version, tally)
        self._ordered, self._ordered_at_edit = objects, 0
        self._lock = threading.Lock()
        self.is_open = True

    def bring_forward(self, observation: Observation, cursor: Cursor) -> tuple[Observation, Cursor]:
        """Leaves them as they are unless this watch is ahead of the cursor."""
        copy, resource = self._copy, self._copy.resource
        read_up_to = ordinal(cursor.resource_versions.get(resource.plural, ""))
        with self._lock:
            if read_up_to is None or int(copy.version) <= read_up_to:
                return observation, cursor
            if copy.edits != self._ordered_at_edit:
                self._ordered = resource.in_order(copy.objects, self._ordered)
                self._ordered_at_edit = copy.edits
            fields: dict[str, Any] = {resource.field: self._ordered}
            if copy.tally:
                fields["workloads"] = dict(copy.tally.sums)
                cursor = replace(cursor, idle_pods=frozenset(copy.tally.idle))
            versions = cursor.resource_versions | {resource.plural: copy.version}
        return replace(observation, **fields), replace(cursor, resource_versions=versions)

    def listen(self, api: KubeApi, notify: Callable[[], None], is_wanted: Callable[[], bool]) -> None:
        copy = self._copy
        copy.api_version, _ = head(api, copy.resource)
        while is_wanted():
            started = time.monotonic()
            with closing(watch_events(api, copy, OPEN_SECONDS)) as events:
                for event in events:
                    edits = copy.edits
                    with self._lock:
                        apply_event(event, copy)
                    if copy.edits != edits:
                        notify()
            if time.monotonic() - started < WATCH_SECONDS:
                raise ClusterError("broken", "A watch ended as soon as it began.")


class OpenWatches:
    """Call `follow` after each read, and give `latest` to the next one."""

    def __init__(self, open_api: Callable[[], KubeApi]) -> None:
        self._open_api = open_api
        self._api: KubeApi | None = None
        self._watches: dict[Resource, _Watch] = {}
        self._listed_at: datetime | None = None
        self._wanted_until = 0.0
        # Set when an object changes, or a watch breaks. Whoever waits for it clears it.
        self.stirred = threading.Event()
        # Whether a watch has broken since `follow`, so that changes may be going unheard.
        self.is_broken = False

    @property
    def is_wanted(self) -> bool:
        return time.monotonic() < self._wanted_until

    def follow(
        self,
        observation: Observation,
        cursor: Cursor,
        seconds: float = float("inf"),
        resources: Iterable[Resource] = RESOURCES,
    ) -> None:
        """Opens the watches that are not open. They end by themselves unless this is called in `seconds`."""
        if self._api is None or cursor.listed_at != self._listed_at:
            # A new list overrules whatever was heard.
            self.close()
            self._api, self._listed_at = self._open_api(), cursor.listed_at
        self._wanted_until = time.monotonic() + seconds
        self.is_broken = False
        for resource in resources:
            version = cursor.resource_versions.get(resource.plural, "")
            watch = self._watches.get(resource)
            if ordinal(version) is not None and not (watch and watch.is_open):
                watch = self._watches[resource] = _Watch(resource, observation, cursor)
                name = f"watch {resource.plural}"
                threading.Thread(target=self._listen, args=(self._api, watch), name=name, daemon=True).start()

    def latest(self, observation: Observation, cursor: Cursor) -> tuple[Observation, Cursor]:
        """An earlier read, brought forward by whatever the watches have heard since."""
        if cursor.listed_at != self._listed_at:
            return observation, cursor
        events = observation.events
        for watch in self._watches.values():
            observation, cursor = watch.bring_forward(observation, cursor)
        if observation.events and observation.events is not events:
            observation = replace(observation, events=relevant_events(observation))
        return observation, cursor

    def close(self) -> None:
        api, self._api = self._api, None
        self._watches, self._listed_at, self._wanted_until = {}, None, 0.0
        if api:
            api.close()

    def _listen(self, api: KubeApi, watch: _Watch) -> None:
        try:
            watch.listen(api, self.stirred.set, lambda: self.is_wanted and api is self._api)
        except ClusterError as error:
            # Without the permission to watch, reading again sooner would only list everything again.
            if api is self._api and error.kind != "forbidden":
                self.is_broken = True
                self.stirred.set()
        finally:
            watch.is_open = False
