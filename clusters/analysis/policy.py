"""What people have declared about a cluster, as the analysis takes it."""

from datetime import datetime

from clusters.kube.observation import Taint, Value


class Waiver(Value, frozen=True):
    """Excuses the nodes that match; an empty selector excuses the whole cluster."""

    node_selector: str = ""
    # For the record of coverage.
    owner: str = ""
    reason: str = ""
    expires_at: datetime | None = None


class RequiredAgent(Value, frozen=True):
    name: str
    # "namespace/name" of each variant. Any one of them covers a node.
    daemonsets: tuple[str, ...]
    # In kubectl's -l syntax. Empty is every node.
    node_selector: str = ""
    waivers: tuple[Waiver, ...] = ()
    # What its findings and its record of coverage are kept under, whatever it is renamed to.
    requirement_id: int | None = None


class DeclaredPool(Value, frozen=True):
    """The labels and taints that a provider says a pool's nodes have."""

    name: str
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    # Taken out of the spec by an edit, so drift if a node still has them.
    dropped_label_keys: tuple[str, ...] = ()
    dropped_taints: tuple[Taint, ...] = ()


class KnownPair(Value, frozen=True):
    """A version of an agent and a node attribute that fail together across the fleet."""

    # The version, then the digests that stand for it.
    versions: tuple[str, ...]
    attribute: str
    value: str
    # The agent's DaemonSets in this cluster, and what identifies one that is not there yet.
    subjects: tuple[str, ...] = ()
    software: tuple[str, ...] = ()

    @property
    def version(self) -> str:
        return self.versions[0]


class Policy(Value, frozen=True):
    cluster_name: str = ""
    # A label that names pools, tried before the well-known ones.
    pool_label: str = ""
    required: tuple[RequiredAgent, ...] = ()
    pools: tuple[DeclaredPool, ...] = ()
    # What suggested commands give as --context.
    context: str = ""
    pairs: tuple[KnownPair, ...] = ()
