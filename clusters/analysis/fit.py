"""Whether the scheduler finds room for a pod on a node. The DaemonSet controller never asks."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from clusters.kube.observation import Claim, HostPort, Value
from clusters.kube.quantities import CPU, MEMORY, PODS, Amounts, format_amount

# A sum of more pods than a kubelet can run is split no further.
_MOST_SHARES = 1000


class Resident(NamedTuple):
    """A daemon pod on the node, or all its other pods of one priority."""

    claim: Claim
    # The DaemonSet's UID, or "" for other pods.
    owner_uid: str = ""


class Shortfall(Value, frozen=True):
    resource: str
    wanted: int
    free: int

    def __str__(self) -> str:
        if self.resource == PODS:
            return "it has no free pod slot"
        wanted, free = (format_amount(self.resource, amount) for amount in (self.wanted, self.free))
        return f"it needs {wanted} of {self.resource}, and {free} is free"


class Fit(NamedTuple):
    # What is lacking even once every pod that it may preempt has gone.
    shortfalls: tuple[Shortfall, ...] = ()
    taken_ports: tuple[HostPort, ...] = ()
    # Whom it preempts, and who stays. Within a sum, each pod is taken to be of average size.
    victims: tuple[Resident, ...] = ()
    survivors: tuple[Resident, ...] = ()

    @property
    def has_room(self) -> bool:
        return not self.shortfalls and not self.taken_ports

    @property
    def obstacles(self) -> list[str]:
        ports = [f"another pod holds hostPort {each.port}/{each.protocol}" for each in self.taken_ports]
        return [*map(str, self.shortfalls), *ports]


def fits(claim: Claim, allocatable: Amounts, residents: Sequence[Resident], preempts: bool = True) -> Fit:
    """Whether it has room, and whether it needs to preempt, are exact. Whom it preempts is an estimate."""
    as_it_is = _Room(allocatable, residents).judge(claim)
    if as_it_is.has_room or not preempts:
        return Fit(as_it_is.shortfalls, as_it_is.taken_ports, survivors=tuple(residents))
    survivors = [each for each in residents if each.claim.priority >= claim.priority]
    room = _Room(allocatable, survivors)
    if not (emptied := room.judge(claim)).has_room:
        return emptied._replace(survivors=tuple(residents))
    lower = [each for each in residents if each.claim.priority < claim.priority]
    # The scheduler spares the highest priority first and then the oldest, which daemons usually are.
    lower.sort(key=lambda each: (-each.claim.priority, not each.owner_uid))
    victims = []
    for resident in (pod for each in lower for pod in _single_pods(each)):
        if room.judge(claim, beside=resident.claim).has_room:
            room.take(resident.claim)
            survivors.append(resident)
        else:
            victims.append(resident)
    return Fit(victims=tuple(victims), survivors=tuple(survivors))


class _Room:
    def __init__(self, allocatable: Amounts, residents: Iterable[Resident]) -> None:
        self._free = {CPU: 0, MEMORY: 0, PODS: 0} | allocatable
        self._ports: list[HostPort] = []
        for resident in residents:
            self.take(resident.claim)

    def take(self, claim: Claim) -> None:
        free = self._free
        free[CPU] -= claim.cpu
        free[MEMORY] -= claim.memory
        free[PODS] -= claim.pods
        for resource, amount in claim.others:
            free[resource] = free.get(resource, 0) - amount
        self._ports += claim.host_ports

    def judge(self, claim: Claim, beside: Claim | None = None) -> Fit:
        also_taken = _with_slots(beside) if beside else {}
        shortfalls = []
        for resource, wanted in _with_slots(claim).items():
            free = self._free.get(resource, 0) - also_taken.get(resource, 0)
            # A resource that the pod does not ask for is no obstacle, even on an overcommitted node.
            if wanted > max(free, 0):
                shortfalls.append(Shortfall(resource, wanted, max(free, 0)))
        held = [*self._ports, *(beside.host_ports if beside else ())]
        taken = [port for port in claim.host_ports if any(_collide(port, other) for other in held)]
        return Fit(tuple(shortfalls), tuple(taken))


def _with_slots(claim: Claim) -> Amounts:
    return {CPU: claim.cpu, MEMORY: claim.memory, PODS: claim.pods, **dict(claim.others)}


def _collide(one: HostPort, other: HostPort) -> bool:
    same_address = one.address == other.address or not one.address or not other.address
    return one.port == other.port and one.protocol == other.protocol and same_address


def _single_pods(resident: Resident) -> list[Resident]:
    """Splits a sum evenly, losing nothing. Its host ports are taken to be held by its last pod."""
    total = resident.claim
    shares = min(total.pods, _MOST_SHARES)
    if shares <= 1:
        return [resident]

    def share(amount: int, place: int) -> int:
        return (amount + place) // shares

    return [
        Resident(
            Claim(
                cpu=share(total.cpu, place),
                memory=share(total.memory, place),
                priority=total.priority,
                pods=share(total.pods, place),
                others=tuple((name, share(amount, place)) for name, amount in total.others),
                host_ports=total.host_ports if place == shares - 1 else (),
            )
        )
        for place in range(shares)
    ]
