"""Follows one cluster from the inside, and sends out each change as it happens."""

import logging
import time
from collections.abc import Callable
from datetime import timedelta

from msgspec.structs import replace

from clusters.errors import ClusterError
from clusters.kube.api import KubeApi
from clusters.kube.connection import Connection
from clusters.kube.differences import same_objects
from clusters.kube.observation import Cursor, Observation, PoolObject
from clusters.kube.open_watches import OpenWatches
from clusters.kube.pool_objects import read_pool_objects, with_pool_objects
from clusters.kube.reader import read_cluster
from clusters.push.evidence import BackgroundLogs
from clusters.push.messages import Outcome
from clusters.push.sending import Sender
from clusters.remote import ServerError

logger = logging.getLogger(__name__)

READ_SECONDS = 600
# The pages of a list are most of a pusher's memory.
PAGE_SIZE = 200
# One event in a cluster changes several objects, which arrive on separate watches.
SETTLE_SECONDS = 0.2
# The least time from one message to the next.
GAP_SECONDS = 1.0
RETRY_SECONDS = 3.0
# After the server has refused a message, the same one is unlikely to do better soon.
REFUSED_SECONDS = 20.0
# How long the pusher that wrote last is given to send a change, before another does.
COURTESY_SECONDS = 1.0
# However long the server's interval, a liveness probe sees signs of life this often.
LONGEST_WAIT_SECONDS = 60.0
ONCE_ATTEMPTS = 3


class Pusher:
    def __init__(self, connect: Callable[[], Connection], sender: Sender, logs: bool = True) -> None:
        """Without `logs`, none is read, whatever the server asks for."""
        self._connect = connect
        self._sender = sender
        self._logs = logs
        self._watches = OpenWatches(lambda: KubeApi(connect()))
        self._evidence = BackgroundLogs(self._open_api, self._watches.stirred.set)
        # They have no watch, and are read at each check. Then the kinds that could not be read.
        self._pools: tuple[list[PoolObject], list[str]] = [], []
        self._last: tuple[Observation, Cursor] | None = None
        # These are moments of time.monotonic().
        self._read_at = self._check_at = 0.0
        self._trouble = ""
        self._is_stopped = False

    def push_once(self) -> Observation:
        """Raises if the cluster cannot be read, or the server does not end up with data this fresh."""
        self._sender.ask()
        for _ in range(ONCE_ATTEMPTS):
            # A long first list may arrive too late to count. The next read only catches up, and is quick.
            observation = self._read()
            outcome = self._sender.send(observation, self._read_at)
            if outcome == Outcome.RECORDED or self._sender.holds_data_since(self._read_at):
                return observation
        raise ServerError(f"{self._sender.url} ignored each message as late. Is the link too slow?")

    def run(self, is_alive: Callable[[], None] = lambda: None) -> None:
        """Outlasts every failure but a token that the server does not accept."""
        try:
            while not self._is_stopped:
                is_alive()
                started = time.monotonic()
                pause = self._try_push()
                time.sleep(max(started + pause - time.monotonic(), 0))
                if self._watches.stirred.wait(min(self._check_at - time.monotonic(), LONGEST_WAIT_SECONDS)):
                    time.sleep(SETTLE_SECONDS)
        finally:
            self._watches.close()

    def stop(self) -> None:
        self._is_stopped = True
        self._watches.stirred.set()

    def _try_push(self) -> float:
        """Gives the least time until the next try."""
        try:
            pause = self._push()
        except ServerError as error:
            if error.status == 401:
                raise
            return self._fail(error, REFUSED_SECONDS if error.status in (413, 422, 429) else RETRY_SECONDS)
        except ClusterError as error:
            return self._fail(error, RETRY_SECONDS)
        if self._trouble:
            logger.info("Pushing again.")
            self._trouble = ""
        return pause

    def _fail(self, error: Exception, pause: float) -> float:
        if str(error) != self._trouble:
            logger.warning("%s Trying again.", error)
            self._trouble = str(error)
        self._check_at = 0.0
        return pause

    def _push(self) -> float:
        interval = self._sender.status.interval_seconds
        self._watches.stirred.clear()
        started, before = time.monotonic(), self._last
        is_check = before is None or self._watches.is_broken or started >= self._check_at
        if before is None or is_check:
            observation = self._read(follow=True)
            self._check_at = started + interval
        else:
            observation = self._hear(*before)
        has_changed = before is None or _is_urgent(before[0], observation)
        if not (has_changed or is_check):
            return 0.0
        self._evidence.request(observation, self._reads_logs)
        # What another pusher would have sent by now, if it is alive.
        expected_since = started - (SETTLE_SECONDS if has_changed else interval * 1.5)
        if not self._is_left_to_another(expected_since):
            outcome = self._sender.send(observation, self._read_at)
            if outcome != Outcome.RECORDED and not self._is_left_to_another(expected_since):
                self._check_at = 0.0
        return RETRY_SECONDS if self._watches.is_broken else GAP_SECONDS

    def _is_left_to_another(self, expected_since: float) -> bool:
        """Two pushers that took turns would each have to send the whole cluster every time."""
        if not self._sender.was_overtaken:
            return False
        if self._sender.holds_data_since(expected_since):
            return True
        time.sleep(COURTESY_SECONDS)
        return self._sender.holds_data_since(expected_since)

    def _open_api(self) -> KubeApi:
        api = KubeApi(self._connect(), READ_SECONDS)
        api.page_size = PAGE_SIZE
        return api

    @property
    def _reads_logs(self) -> bool:
        return self._logs and self._sender.status.read_logs

    def _read(self, follow: bool = False) -> Observation:
        """Checks everything against the API server. A failure is reported to the server, then raised."""
        read_at = time.monotonic()
        try:
            with self._open_api() as api:
                earlier = self._watches.latest(*self._last) if self._last else ()
                observation, cursor = read_cluster(api, *earlier)
                self._pools = read_pool_objects(api)
            if follow:
                self._watches.follow(observation, cursor)
            if self._last is None:
                # A server that holds these causes from our last run would otherwise lose them for a moment.
                self._evidence.read_now(observation, self._reads_logs)
        except ClusterError as error:
            self._sender.report(error)
            raise
        return self._keep(observation, cursor, read_at)

    def _hear(self, before: Observation, cursor: Cursor) -> Observation:
        """Takes the open watches at their word, which needs no request."""
        read_at = time.monotonic()
        observation, cursor = self._watches.latest(before, cursor)
        passed = timedelta(seconds=read_at - self._read_at)
        observation = replace(
            observation, observed_at=before.observed_at + passed, cluster_time=before.cluster_time + passed
        )
        return self._keep(observation, cursor, read_at)

    def _keep(self, observation: Observation, cursor: Cursor, read_at: float) -> Observation:
        observation = self._evidence.add_to(with_pool_objects(observation, *self._pools), self._reads_logs)
        self._last, self._read_at = (observation, cursor), read_at
        return observation


def _is_urgent(before: Observation, after: Observation) -> bool:
    """Other pods come and go all the time. Their sums can wait for the next message."""
    return not same_objects(before, after, but_for=("workloads",))
