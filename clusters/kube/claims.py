"""What pods take from a node, counted as the scheduler counts it."""

from collections import Counter
from collections.abc import Iterable, Mapping

from clusters.kube import wire
from clusters.kube.observation import Claim, ContainerResources, HostPort
from clusters.kube.quantities import CPU, MEMORY, Amounts, parse_amounts

FINISHED_PHASES = ("Succeeded", "Failed")


def requests_of(resources: wire.Resources) -> Amounts:
    """A request that is left out defaults to its limit."""
    return parse_amounts(resources.limits | resources.requests)


def container_resources(spec: wire.PodSpec) -> tuple[ContainerResources, ...]:
    return tuple(
        ContainerResources(each.name, requests_of(each.resources), parse_amounts(each.resources.limits))
        for each in (*(spec.containers or ()), *spec.init_containers)
    )


def claim_of(spec: wire.PodSpec) -> Claim:
    """Of a pod, or of a template before admission has added its priority and overhead."""
    amounts = _container_requests(spec)
    if spec.resources is not None:
        amounts = parse_amounts(spec.resources.limits) | amounts | parse_amounts(spec.resources.requests)
    if spec.overhead:
        _add(amounts, parse_amounts(spec.overhead))
    return make_claim(amounts, spec.priority, _host_ports(spec))


def make_claim(
    amounts: Amounts, priority: int = 0, host_ports: Iterable[HostPort] = (), pods: int = 1
) -> Claim:
    others = [(name, amount) for name, amount in amounts.items() if amount > 0 and name not in (CPU, MEMORY)]
    return Claim(
        cpu=max(amounts.get(CPU, 0), 0),
        memory=max(amounts.get(MEMORY, 0), 0),
        priority=priority,
        pods=pods,
        others=tuple(sorted(others)),
        host_ports=tuple(sorted(host_ports)),
    )


def _container_requests(spec: wire.PodSpec) -> Amounts:
    """Init containers run one at a time, each beside the sidecars that started before it."""
    running: Amounts = {}
    peak: Amounts = {}
    for container in spec.init_containers:
        requests = requests_of(container.resources)
        if container.is_sidecar:
            _add(running, requests)
        else:
            _add(requests, running)
            _raise_to(peak, requests)
    for container in spec.containers or ():
        _add(running, requests_of(container.resources))
    _raise_to(running, peak)
    return running


def _add(total: Amounts, more: Amounts, times: int = 1) -> None:
    for name, amount in more.items():
        total[name] = total.get(name, 0) + times * amount


def _raise_to(total: Amounts, floor: Amounts) -> None:
    for name, amount in floor.items():
        total[name] = max(total.get(name, 0), amount)


def _host_ports(spec: wire.PodSpec) -> list[HostPort]:
    sidecars = [container for container in spec.init_containers if container.is_sidecar]
    found = []
    for container in (*(spec.containers or ()), *sidecars):
        for port in container.ports:
            number = port.host_port or (port.container_port if spec.host_network else 0)
            if number > 0:
                address = "" if port.host_ip == "0.0.0.0" else port.host_ip
                found.append(HostPort(number, port.protocol or "TCP", address))
    return found


def combined(total: Claim, claim: Claim, times: int = 1) -> Claim:
    """`total` with the claim added or, if `times` is -1, taken away."""
    amounts = total.amounts
    _add(amounts, claim.amounts, times)
    ports: Iterable[HostPort] = total.host_ports
    if claim.host_ports:
        held, changed = Counter(total.host_ports), Counter(claim.host_ports)
        ports = (held + changed if times > 0 else held - changed).elements()
    return make_claim(amounts, total.priority, ports, total.pods + times * claim.pods)


class Tally:
    """Sums the claims of pods that are not daemons, by node and priority, without keeping the pods.

    A watch shows only a pod's new state. To know whether it was counted before, the tally remembers the few
    that are not: those that are unbound or finished. A pod resized in place is corrected by the next list.
    """

    def __init__(self, sums: Mapping[str, tuple[Claim, ...]] | None = None, idle: Iterable[str] = ()) -> None:
        self.sums = dict(sums or {})
        self.idle = set(idle)

    def add(self, pod: wire.Pod) -> None:
        if pod.spec.node_name and pod.status.phase not in FINISHED_PHASES:
            self._count(pod, 1)
        else:
            self.idle.add(pod.metadata.key)

    def remove(self, pod: wire.Pod) -> None:
        """Undoes the `add` of an earlier state of the same pod."""
        if pod.metadata.key in self.idle:
            self.idle.remove(pod.metadata.key)
        else:
            self._count(pod, -1)

    def _count(self, pod: wire.Pod, times: int) -> None:
        claim = claim_of(pod.spec)
        by_priority = {each.priority: each for each in self.sums.pop(pod.spec.node_name, ())}
        total = by_priority.get(claim.priority) or Claim(priority=claim.priority, pods=0)
        by_priority[claim.priority] = combined(total, claim, times)
        if kept := tuple(each for _, each in sorted(by_priority.items()) if each.pods > 0):
            self.sums[pod.spec.node_name] = kept
