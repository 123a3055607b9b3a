"""How a provider lists and writes pools, and follows what it has started."""

from collections.abc import Callable
from typing import NamedTuple, Self

from clusters.errors import ClusterError
from clusters.kube.api import KubeApi
from clusters.kube.observation import Value
from clusters.kube.wire import Json
from clusters.pools.providers.links import SignIn
from clusters.pools.spec import SETTLED_STATES, PoolSpec

TIMEOUT_SECONDS = 20
POLL_SECONDS = 3
THROTTLED_SECONDS = 30
MOST_PAGES = 100
_ERROR_KINDS = {401: "credentials", 403: "forbidden", 404: "not-found", 412: "conflict"}


class ThrottledError(ClusterError):
    def __init__(self, seconds: int, platform: str = "The provider") -> None:
        super().__init__("throttled", f"{platform} is limiting requests, and asks to wait {seconds} s.")
        self.seconds = seconds


class OccupiedError(ClusterError):
    """The write was turned down because another operation is in progress. It can be sent again later."""

    def __init__(self, message: str) -> None:
        super().__init__("occupied", message)


def error_kind(status: int) -> str:
    """The kind "conflict" is kept for a failed precondition: someone else has changed the pool."""
    return "server" if status >= 500 else _ERROR_KINDS.get(status, "invalid")


class Source(NamedTuple):
    """All that a provider needs to reach one cluster's pools."""

    resource_id: str
    sign_in: SignIn
    # Opens the cluster that holds the pools' objects.
    open_api: Callable[[], KubeApi]


class LivePool(Value, frozen=True):
    spec: PoolSpec
    raw: Json


class Operation(Value, frozen=True):
    """Enough for any worker to follow a long-running operation. With no URL, the pool itself is watched."""

    header: str = ""
    # Or whatever else the provider knows the operation by.
    url: str = ""
    # The edit needs another request once this operation has succeeded.
    has_more: bool = False


class Progress(Value, frozen=True):
    state: str
    error: str = ""
    wait_seconds: int = POLL_SECONDS

    @property
    def is_over(self) -> bool:
        return self.state in SETTLED_STATES


class PoolClient:
    """Every failure is a ClusterError. No write is retried here: the worker looks before it sends again."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        raise NotImplementedError

    def list_all(self) -> list[LivePool]:
        raise NotImplementedError

    def get(self, name: str) -> LivePool | None:
        raise NotImplementedError

    def put(self, live: LivePool | None, after: PoolSpec) -> Operation:
        """Creates the pool if `live` is None, and otherwise sends only what differs from it."""
        raise NotImplementedError

    def delete(self, live: LivePool) -> Operation:
        raise NotImplementedError

    def progress(self, operation: Operation, name: str, deleting: bool) -> Progress:
        return self.progress_of_pool(name, deleting)

    def progress_of_pool(self, name: str, deleting: bool) -> Progress:
        if (live := self.get(name)) is None:
            return Progress("Succeeded") if deleting else Progress("Failed", "The pool no longer exists.")
        status = live.spec.status
        if deleting and status.provisioning_state == "Succeeded":
            return Progress("Deleting")
        return Progress(status.provisioning_state or "Succeeded", status.error)
