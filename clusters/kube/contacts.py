"""What a worker keeps open to its clusters between polls: connections and, for the largest, watches."""

import resource
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice

from clusters.kube.api import KubeApi
from clusters.kube.observation import Cursor, Observation
from clusters.kube.open_watches import OpenWatches
from clusters.kube.reader import watched_resources

# An API server closes a connection after 90 s of silence, and many load balancers drop one after 60 s.
IDLE_SECONDS = 55
# What a read has noted is kept for longer, or a late poll would cost more and make the next one later still.
_FORGOTTEN_SECONDS = 300
# Each open watch takes a thread. A small cluster can do without, as listing it again is cheap.
WATCHED_CLUSTERS = 16
# A later poll needs one for each watch. A first poll, or one that reads logs, leaves more.
_MOST_CONNECTIONS = 6
# Its connections, and as many again for the rest of the process.
_FILES_PER_CLUSTER = 16
_MOST_FILES = 65_536
# With more clusters than this, only every fourth poll of a quiet one asks for what rarely changes.
SPARING_FROM = 100
_WHOLE_POLL_EVERY = 4


class Contact:
    """With one cluster. Only the holder of the cluster's lease uses it."""

    def __init__(self) -> None:
        self.api: KubeApi | None = None
        self.watches: OpenWatches | None = None
        self.pods = 0
        self.polls = 0
        self.used_at = time.monotonic()

    def latest(
        self, observation: Observation | None, cursor: Cursor | None
    ) -> tuple[Observation | None, Cursor | None]:
        watches = self.watches
        return (
            watches.latest(observation, cursor)
            if watches and observation and cursor
            else (observation, cursor)
        )

    def stop_watching(self) -> None:
        watches, self.watches = self.watches, None
        if watches:
            watches.close()

    def hang_up(self) -> None:
        api, self.api = self.api, None
        if api:
            api.close()


class Contacts:
    def __init__(self) -> None:
        # Set by a process that polls the same clusters again and again.
        self.are_kept = False
        self._lock = threading.Lock()
        # By cluster ID, the longest unused first. One that is in use is not among them.
        self._idle: dict[int, Contact] = {}
        self._watching: set[Contact] = set()

    @contextmanager
    def using(self, pk: int, api: KubeApi) -> Iterator[Contact]:
        """Gives `api` the last poll's connections, and keeps its own unless the block fails."""
        with self._lock:
            contact = self._idle.pop(pk, None) or Contact()
        if contact.api and contact.api.connection != api.connection:
            contact.stop_watching()
        elif contact.api:
            if time.monotonic() - contact.used_at >= IDLE_SECONDS:
                contact.api.disconnect()
            api.take_over(contact.api)
            contact.polls += 1
            # Each cluster has its own turn.
            api.is_sparing = len(self._idle) >= SPARING_FROM and (contact.polls + pk) % _WHOLE_POLL_EVERY > 0
        contact.hang_up()
        contact.api = api
        try:
            yield contact
        except BaseException:
            contact.hang_up()
            contact.stop_watching()
            raise
        api.keep_connections(_MOST_CONNECTIONS)
        contact.used_at = time.monotonic()
        with self._lock:
            self._idle[pk] = contact
            self._tidy()

    def follow(self, contact: Contact, observation: Observation, cursor: Cursor, seconds: float) -> None:
        """Keeps watches open for `seconds`, if the cluster is among the largest."""
        assert contact.api is not None
        connection = contact.api.connection
        contact.pods = len(observation.pods)
        with self._lock:
            if contact.watches is None and self._has_room_for(contact):
                contact.watches = OpenWatches(lambda: KubeApi(connection))
                self._watching.add(contact)
            if contact.watches:
                contact.watches.follow(observation, cursor, seconds, watched_resources(observation))

    def close(self) -> None:
        with self._lock:
            while self._idle:
                _, contact = self._idle.popitem()
                contact.hang_up()
                contact.stop_watching()

    def _has_room_for(self, contact: Contact) -> bool:
        for each in list(self._watching):
            if not (each.watches and each.watches.is_wanted):
                each.stop_watching()
                self._watching.remove(each)
        if len(self._watching) < WATCHED_CLUSTERS:
            return True
        smallest = min(self._watching, key=lambda each: each.pods)
        # Clusters of about one size would take the place from each other in turn.
        if smallest.pods * 2 >= contact.pods:
            return False
        smallest.stop_watching()
        self._watching.remove(smallest)
        return True

    def _tidy(self) -> None:
        """Forgets the clusters that have not come by for long, or are too many."""
        unused_since = time.monotonic() - _FORGOTTEN_SECONDS
        for pk, contact in list(islice(self._idle.items(), WATCHED_CLUSTERS + 2)):
            if contact.used_at > unused_since:
                break
            if not (contact.watches and contact.watches.is_wanted):
                del self._idle[pk]
                contact.hang_up()
                contact.stop_watching()
        if len(self._idle) > _most_clusters() and not next(reversed(self._idle.values())).watches:
            self._idle.popitem()[1].hang_up()


@cache
def _most_clusters() -> int:
    """As many as the limit on open files allows, once that is raised as far as a process may."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted // _FILES_PER_CLUSTER
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        soft = wanted
    return soft // _FILES_PER_CLUSTER
