"""What a dump leaves out: the objects that were skipped, and the namespaces that were not asked for."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import get_close_matches

from clusters.analysis.wording import count, listing
from clusters.kube.bounds import as_name
from clusters.kube.observation import Observation
from clusters.kube.resources import DAEMONSETS, NODES, PODS, RESOURCES, Resource

_BY_LOWER_KIND = {resource.kind.lower(): resource for resource in RESOURCES}
# What `kubectl cluster-info dump` covers without -A.
_DEFAULT_NAMESPACES = {"default", "kube-system"}
_KINDS_NAMED = 12


class Gaps:
    def __init__(self) -> None:
        self.namespaces: set[str] = set()
        self._namespaces_of_any_kind: set[str] = set()
        # NAMESPACE/NAME of what was probably meant to be a DaemonSet.
        self.daemonsets: list[str] = []
        self.nodes: list[str] = []
        self._skipped: Counter[tuple[str, str]] = Counter()
        self._meant: dict[tuple[str, str], Resource | None] = {}

    def note_namespace(self, resource: Resource, namespace: str) -> None:
        self._namespaces_of_any_kind.add(namespace)
        if resource in (DAEMONSETS, PODS):
            self.namespaces.add(namespace)

    def skip(self, kind: str, api_version: str, namespace: str, name: str) -> None:
        key = as_name(kind), as_name(api_version)
        self._skipped[key] += 1
        if key not in self._meant:
            self._meant[key] = _probably_meant(*key)
        if self._meant[key] is DAEMONSETS:
            self.daemonsets.append(as_name(f"{namespace or 'default'}/{name}"))
        elif self._meant[key] is NODES:
            self.nodes.append(as_name(name))

    def notes(self) -> Iterator[str]:
        others = []
        for (kind, api_version), number in self._skipped.most_common():
            if meant := self._meant[kind, api_version]:
                given = f"kind “{kind}” and apiVersion “{api_version}”" if api_version else f"kind “{kind}”"
                right = f"{meant.kind} of {meant.api_versions[0]}"
                yield f"Skipped {count(number, 'object')} with {given}. Was {right} meant?"
            else:
                of_group = f" of {api_version}" if kind.lower() in _BY_LOWER_KIND else ""
                others.append(f"{kind}{of_group} ({number:,})")
        if others:
            yield f"Skipped kinds that Everynode does not read: {listing(others, _KINDS_NAMED)}."

    def only_namespaces(self, has_namespaces: bool) -> tuple[str, ...]:
        """Those that it holds, if it looks as if it was made without -A."""
        if has_namespaces:
            # The usual command with -n in place of -A still lists them all.
            is_narrow = len(self._namespaces_of_any_kind) == 1
        else:
            is_narrow = len(self.namespaces) == 1 or self.namespaces <= _DEFAULT_NAMESPACES
        return tuple(sorted(map(as_name, self.namespaces))) if is_narrow else ()


def nodes_left_out(observation: Observation) -> list[str]:
    """Those that a DaemonSet still counts and has a pod on. It stops counting a deleted node at once."""
    if "nodes" in observation.missing:
        return []
    listed = {node.name for node in observation.nodes}
    holders = defaultdict(set)
    for pod in observation.pods:
        if pod.bound and not pod.gone_by:
            holders[pod.owner_uid].add(pod.node_name)
    absent: set[str] = set()
    for daemonset in observation.daemonsets:
        if daemonset.status.current_number_scheduled > len(holders[daemonset.uid] & listed):
            absent |= holders[daemonset.uid] - listed
    return sorted(absent)


def _probably_meant(kind: str, api_version: str) -> Resource | None:
    """A custom resource, whose group has a dot, is never a misspelling."""
    group = api_version.rpartition("/")[0]
    if "." in group and group not in {resource.group for resource in RESOURCES}:
        return None
    close = get_close_matches(kind.lower(), _BY_LOWER_KIND, n=1, cutoff=0.66)
    is_alike = close and abs(len(close[0]) - len(kind)) <= 2
    return _BY_LOWER_KIND[close[0]] if is_alike else None
