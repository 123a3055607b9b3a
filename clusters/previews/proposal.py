"""What is left of manifests and plans once they are read. It holds no secret, so it can go to a server."""

from typing import Annotated

import msgspec

from clusters.errors import InputError
from clusters.kube.bounds import bounded
from clusters.kube.observation import DaemonSet, Namespace, PriorityClass, RuntimeClass, Setting, Value
from clusters.kube.wire import without_nul
from clusters.pools.providers import PROVIDERS
from clusters.pools.providers.base import Provider
from clusters.pools.spec import PoolSpec

MEDIA_TYPE = "application/vnd.everynode.proposal+json"
CHANGES_LIMIT = 1000
DAEMONSET, NAMESPACE = "DaemonSet", "Namespace"
PRIORITY_CLASS, RUNTIME_CLASS = "PriorityClass", "RuntimeClass"

_PROVIDERS = {provider.key: provider for provider in PROVIDERS}


class Skipped(Value, frozen=True):
    what: str
    why: str


class Unread(Skipped, frozen=True):
    """A template that pools refer to. One comes with most pools, so beside a change it is only noted."""


class Whereabouts(Value, frozen=True):
    """What a plan says of a resource's cluster. Any of it may be unknown."""

    # As its cloud, or a kubeconfig's context, names it.
    cluster: str = ""
    # Its region, project, account or resource group, which tell clusters of one name apart.
    qualifiers: tuple[str, ...] = ()
    # The API server's host and port.
    server: str = ""
    # Of the object as it is now.
    uid: str = ""
    exists: bool = False


class ObjectChange(Value, frozen=True, tag="object"):
    # How the files name it: "DaemonSet agents/logs", or a resource's address.
    what: str
    kind: str
    name: str
    namespace: str = ""
    # The one of its kind is set, unless it is deleted.
    daemonset: DaemonSet | None = None
    as_namespace: Namespace | None = None
    priority_class: PriorityClass | None = None
    runtime_class: RuntimeClass | None = None
    # Stands for the settings of a DaemonSet's containers, which are needed only to notice a rollout.
    settings_digest: str = ""
    # A plan shows the whole template, before and after. A manifest does not.
    is_new_template: bool = False
    is_recreated: bool = False
    is_namespace_assumed: bool = False
    # None for a manifest, which is meant for every cluster that is chosen.
    where: Whereabouts | None = None
    # Those of its settings that can keep a pod Pending in ways that a preview does not follow.
    unmodelled: tuple[Setting, ...] = ()

    def __post_init__(self) -> None:
        if self.after is not None and type(self.after).__name__ != self.kind:
            raise ValueError("the object is not of that kind")

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.namespace, self.name

    @property
    def after(self) -> DaemonSet | Namespace | PriorityClass | RuntimeClass | None:
        return self.daemonset or self.as_namespace or self.priority_class or self.runtime_class


class PoolChange(Value, frozen=True, tag="pool"):
    what: str
    # A provider's key.
    provider: str
    name: str
    # None where the files do not say how it is now, or it is new.
    before: PoolSpec | None = None
    # None if it is deleted.
    after: PoolSpec | None = None
    # For a pool that a Kubernetes object defines.
    resource_id: str = ""
    # Why it is deleted and made again, if it is.
    recreation: str = ""
    where: Whereabouts | None = None

    def __post_init__(self) -> None:
        if self.provider not in _PROVIDERS:
            raise ValueError("no provider has that key")

    @property
    def platform(self) -> Provider:
        return _PROVIDERS[self.provider]


Change = ObjectChange | PoolChange


class Proposal(Value, frozen=True):
    changes: Annotated[tuple[Change, ...], msgspec.Meta(max_length=CHANGES_LIMIT)] = ()
    skipped: tuple[Skipped, ...] = ()
    unread: tuple[Unread, ...] = ()
    # How many objects and resources have no bearing on agents.
    ignored: int = 0
    # For the digests that stand in for a plan's sensitive values.
    salt: str = ""


def decode_proposal(body: bytes) -> Proposal:
    try:
        return bounded(msgspec.json.decode(without_nul(body), type=Proposal))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        cause = f" ({error})" if isinstance(error, msgspec.ValidationError) else ""
        raise InputError(
            f"The reduced files cannot be read{cause}. Use the same release of Everynode as the server."
        ) from None
