"""How a pool's nodes differ from its spec, or from each other."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clusters.analysis.policy import DeclaredPool
from clusters.analysis.wording import agree, count, listing
from clusters.kube.observation import Node

SOFTWARE_FIELDS = {
    "kernel_version": "kernel",
    "os_image": "OS image",
    "container_runtime_version": "runtime",
    "kubelet_version": "kubelet",
}


class Drift(NamedTuple):
    text: str
    nodes: tuple[str, ...]
    from_spec: bool = False


def pool_drift(nodes: Sequence[Node], declared: DeclaredPool | None) -> list[Drift]:
    from_spec = [drift for drift in _from_spec(nodes, declared) if drift.nodes] if declared else []
    return [*from_spec, *_from_each_other(nodes)]


def _from_spec(nodes: Sequence[Node], declared: DeclaredPool) -> Iterator[Drift]:
    for key, value in declared.labels.items():
        yield _lacking([n for n in nodes if n.labels.get(key) != value], f"label {key}={value}")
    for taint in declared.taints:
        yield _lacking([n for n in nodes if taint not in n.taints], f"taint {taint}")
    for key in declared.dropped_label_keys:
        yield _keeping([n for n in nodes if key in n.labels], f"label {key}")
    for taint in declared.dropped_taints:
        yield _keeping([n for n in nodes if taint in n.taints], f"taint {taint}")


def _lacking(nodes: list[Node], mark: str) -> Drift:
    return _spec_drift(nodes, f"{agree(len(nodes), 'lacks', 'lack')} the pool's {mark}")


def _keeping(nodes: list[Node], mark: str) -> Drift:
    return _spec_drift(nodes, f"still {agree(len(nodes), 'has', 'have')} the removed {mark}")


def _spec_drift(nodes: list[Node], difference: str) -> Drift:
    names = tuple(node.name for node in nodes)
    return Drift(f"{count(len(names), 'node')} {difference}.", names, from_spec=True)


def _from_each_other(nodes: Sequence[Node]) -> Iterator[Drift]:
    # A pool may span architectures by design, and each has its own kernel build.
    platforms = defaultdict(list)
    for node in nodes:
        platforms[node.info.operating_system, node.info.architecture].append(node)
    for peers in platforms.values():
        for field, word in SOFTWARE_FIELDS.items():
            values = {node.name: value for node in peers if (value := getattr(node.info, field))}
            spread = Counter(values.values()).most_common()
            if len(spread) > 1:
                mix = listing([f"{value} on {number:,}" for value, number in spread])
                odd = tuple(name for name, value in values.items() if value != spread[0][0])
                yield Drift(f"Its nodes run {count(len(spread), word)}: {mix}.", odd)
