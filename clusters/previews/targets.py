"""A cluster as a preview needs it, whether it comes from the database or straight from a kubeconfig."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from clusters.analysis.policy import Policy
from clusters.kube.api import KubeApi
from clusters.kube.kubeconfig import find_files, read_files
from clusters.kube.observation import Observation
from clusters.observing import observe
from clusters.pools.definitions import DefinedPool, observed_pools

READ_SECONDS = 600


@dataclass(frozen=True)
class Target:
    name: str
    # Called when needed, so that a fleet is never in memory all at once. None if it was never read.
    observation: Callable[[], Observation | None]
    policy: Callable[[], Policy]
    # Those whose definitions are known.
    pools: Callable[[], Sequence[DefinedPool]]
    server: str = ""
    # Its kubeconfig's context, and the resources in a cloud that it is linked to.
    aliases: tuple[str, ...] = ()
    pool_label: str = ""
    # Why its data cannot be trusted, if that is so.
    unknown_reason: str = ""


@dataclass(frozen=True)
class Scope:
    chosen: Sequence[Target]
    # The other clusters that the user may see. A resource that names one of them is not for a chosen one.
    others: Sequence[Target] = ()
    # Whether the user chose, by name or by selector.
    is_narrowed: bool = False


def read_scope(kubeconfig_file: str, contexts: Sequence[str] = ()) -> Scope:
    """Reads each context's cluster now. With none given, the current one's."""
    kubeconfig = read_files(find_files(kubeconfig_file))
    targets = []
    for context in dict.fromkeys(contexts or [kubeconfig.chosen_context()]):
        connection = kubeconfig.connection(context)
        with KubeApi(connection, READ_SECONDS) as api:
            observation, _ = observe(api, logs=False)
        targets.append(target_of(context, observation, server=connection.server))
    return Scope(targets, is_narrowed=True)


def target_of(name: str, observation: Observation, policy: Policy | None = None, server: str = "") -> Target:
    declared = policy or Policy(name, context=name)
    return Target(name, lambda: observation, lambda: declared, lambda: observed_pools(observation), server)
