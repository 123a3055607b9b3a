"""An agent that fails for lack of another agent, which is down on the same nodes.

Failing together is not enough, since a bad node breaks unrelated agents. Something must link the two.
"""

import re
from collections.abc import Collection, Sequence

from clusters.analysis.causes.case import Diagnosis
from clusters.analysis.causes.quoting import pattern
from clusters.analysis.causes.setting_up import POD_NETWORK
from clusters.analysis.network_plugins import is_network_plugin
from clusters.analysis.verdicts import DaemonSetVerdict
from clusters.analysis.vocabulary import BROKEN_STATES, State
from clusters.kube.observation import DaemonSet

_ABSENT = BROKEN_STATES | {State.UNCOVERED}
# Words that the names of unrelated agents share.
_COMMON_WORDS = frozenset(
    {"agent", "node", "nodes", "daemon", "daemonset", "plugin", "kube", "k8s", "system", "linux", "service"}
    | {"server", "container", "local", "host", "log", "logs", "config", "pod", "network", "the", "for", "run"}
)
_API_SERVICE = pattern(r"\b\d+\.\d+\.\d+\.1:443\b|kubernetes\.default")
_DNS = pattern(r":53\b|name resolution")
_TIMEOUT = pattern(
    r"i/o timeout|no route to host|network is unreachable|(?:connect|dial).*(?:deadline exceeded|timed out)"
)


def needed_agents(
    own: DaemonSetVerdict, found: Diagnosis, nodes: Collection[str], verdicts: Sequence[DaemonSetVerdict]
) -> list[DaemonSetVerdict]:
    """Those that it may be waiting for, the likeliest first."""
    if not found.needs:
        return []
    linked = [
        (strength, other)
        for other in verdicts
        if other is not own
        and other.nodes
        and (strength := _link(own.daemonset, other.daemonset, found.needs))
        if all(other.nodes[name].state in _ABSENT for name in nodes) and not _does_without(own, other)
    ]
    return [other for _, other in sorted(linked, key=lambda pair: -pair[0])]


def _does_without(own: DaemonSetVerdict, other: DaemonSetVerdict) -> bool:
    """Whether it works where the other never runs. Where the other has only just broken, it may."""
    return any(
        node.state is State.READY and other.nodes[name].state in (State.UNCOVERED, State.EXCLUDED)
        for name, node in own.nodes.items()
    )


def _link(own: DaemonSet, other: DaemonSet, needs: str) -> int:
    strength = 2 * len((_words(other.name) - _words(own.name)) & _words(needs))
    if strength and own.namespace != other.namespace and not _is_infrastructure(other):
        # Across namespaces one word is too easily chance.
        strength = strength if _words(other.name) <= _words(needs) else 0
    strength += sum(path in needs for path in _host_paths(other) & _host_paths(own) if path.count("/") > 2)
    uses_pod_network = not own.scheduling.host_network
    if is_network_plugin(other):
        strength += 3 * needs.startswith(POD_NETWORK) + bool(uses_pod_network and _TIMEOUT.search(needs))
    if "kube-proxy" in other.name and _API_SERVICE.search(needs):
        strength += 3
    if "dns" in other.name and _DNS.search(needs):
        strength += 3
    return strength


def _is_infrastructure(daemonset: DaemonSet) -> bool:
    return is_network_plugin(daemonset) or bool({"csi", "driver", "device"} & _words(daemonset.name))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z][a-z0-9]{2,}", text.lower())) - _COMMON_WORDS


def _host_paths(daemonset: DaemonSet) -> set[str]:
    settings = daemonset.blueprint.settings if daemonset.blueprint else ()
    return {each.value.removeprefix("host path ") for each in settings if each.value.startswith("host path ")}
