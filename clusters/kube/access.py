"""The connection test: can the cluster be reached, and is any permission missing?"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

from clusters.errors import ClusterError
from clusters.kube.api import KubeApi
from clusters.kube.diagnosis import timed_out
from clusters.kube.reader import head, read_version
from clusters.kube.resources import RESOURCES, Resource

# A person is waiting for the page.
TEST_SECONDS = 8.0


class Lack(NamedTuple):
    verb: str
    resource: Resource

    def __str__(self) -> str:
        return f"{self.verb} {self.resource.plural}.{self.resource.group}".rstrip(".")

    @property
    def is_fatal(self) -> bool:
        return self.verb == "list" and not self.resource.optional

    @property
    def cost(self) -> str:
        if self.verb == "watch":
            return "Polls will be slower"
        if self.resource.extra:
            return "Previews cannot tell which pods would be preempted"
        return "Polls will fail" if self.is_fatal else "Some failures will go unexplained"


class Access(NamedTuple):
    server_version: str = ""
    error: str = ""
    lacks: tuple[Lack, ...] = ()
    # Logs have a manifest of their own, and an admin may rightly withhold it.
    lacks_logs: bool = False

    @property
    def can_poll(self) -> bool:
        return not self.error and not any(lack.is_fatal for lack in self.lacks)

    @property
    def is_complete(self) -> bool:
        # The roles of earlier releases lack the extras, and are enough to connect with.
        return not self.error and all(lack.resource.extra for lack in self.lacks)


def check_access(apis: Sequence[KubeApi]) -> list[Access]:
    """Tests all at once, for TEST_SECONDS at most, and closes them."""
    pool = ThreadPoolExecutor(max(len(apis), 1), "access")
    checks = [pool.submit(_check, api) for api in apis]
    finished = wait(checks, TEST_SECONDS).done
    # Nothing can interrupt a DNS lookup, so a thread may be left to end by itself.
    pool.shutdown(wait=False)
    for api in apis:
        api.close()
    return [
        check.result() if check in finished else Access(error=str(timed_out(api.connection)))
        for api, check in zip(apis, checks, strict=True)
    ]


def _check(api: KubeApi) -> Access:
    try:
        version = read_version(api)
        lacks = [Lack(verb, resource) for resource in RESOURCES for verb in _refused_verbs(api, resource)]
        lacks_logs = not _may_read_logs(api)
    except ClusterError as error:
        return Access(error=str(error))
    lacks.sort(key=lambda lack: (not lack.is_fatal, lack.verb))
    return Access(version, lacks=tuple(lacks), lacks_logs=lacks_logs)


def _may_read_logs(api: KubeApi) -> bool:
    try:
        return api.allows("get", "", "pods/log")
    except ClusterError as error:
        if error.kind != "forbidden":
            raise
        return False


def _refused_verbs(api: KubeApi, resource: Resource) -> list[str]:
    refused = []
    try:
        head(api, resource)
    except ClusterError as error:
        if error.kind == "not-found" and resource.optional:
            return []
        if error.kind != "forbidden":
            raise
        refused.append("list")
    try:
        may_watch = api.allows("watch", resource.group, resource.plural)
    except ClusterError as error:
        # An anonymous caller is forbidden even to ask what it may do.
        if error.kind != "forbidden":
            raise
        may_watch = not refused
    return refused if may_watch else [*refused, "watch"]
