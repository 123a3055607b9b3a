"""The scheduler's part of a preview: where the fresh pods stay Pending, and whom they preempt."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from clusters.analysis.fit import Resident, fits
from clusters.analysis.forecast.moves import Fate, Mover
from clusters.analysis.placement import unmet_label
from clusters.analysis.stalls import budget_of
from clusters.analysis.wording import count, listing
from clusters.kube.claims import FINISHED_PHASES
from clusters.kube.observation import Node
from clusters.kube.quantities import CPU, MEMORY, format_amount


class Scheduler:
    """Places every fresh pod, and writes the outcome into each fate's effect."""

    def __init__(self, mover: Mover, fates: Sequence[Fate]) -> None:
        self._mover = mover
        self._fates = {fate.daemonset.uid: fate for fate in fates}
        admission = mover.admission
        self._claims = {uid: admission.claim(fate.daemonset) for uid, fate in self._fates.items()}
        self._priorities = {uid: admission.priority(fate.daemonset) for uid, fate in self._fates.items()}
        self._selectors = {
            uid: admission.added_selectors(fate.daemonset) for uid, fate in self._fates.items()
        }
        self._surging = {uid for uid, fate in self._fates.items() if surges(fate)}
        # Those whose new pod asks for just what the old one did.
        self._alike = {
            uid
            for uid, fate in self._fates.items()
            if fate.old and mover.old_admission.claim(fate.old) == self._claims[uid]
        }
        # Each by the DaemonSet's UID, and then by node name.
        self._obstacles: dict[str, dict[str, str]] = defaultdict(dict)
        self._victims: dict[str, dict[str, Sequence[Resident]]] = defaultdict(dict)
        self._unmeasured: set[str] = set()
        self._needs_room = False

    def run(self) -> list[str]:
        """Gives what could not be judged."""
        arriving: dict[str, list[str]] = defaultdict(list)
        for uid in sorted(self._fates, key=lambda uid: -self._claims[uid].priority):
            fate = self._fates[uid]
            for name in () if fate.effect.refused else fate.fresh | fate.deferred:
                arriving[name].append(uid)
        residents = self._residents(arriving)
        for name, uids in sorted(arriving.items()):
            self._schedule(self._mover.nodes[name], uids, residents[name])
        for uid, fate in self._fates.items():
            self._record(fate, self._obstacles[uid], self._victims[uid])
        return list(self._unjudged())

    def doubts(self) -> Iterator[str]:
        if self._needs_room and (namespaces := self._mover.before.only_namespaces):
            yield (
                f"The dump holds only the pods of {listing(namespaces)}. If it was made without -A, "
                "the nodes have less room than was judged."
            )

    def _residents(self, arriving: dict[str, list[str]]) -> dict[str, list[Resident]]:
        """Who is on each node once the pods that the change removes have gone."""
        before = self._mover.before
        residents: dict[str, list[Resident]] = {name: [] for name in arriving}
        # A new machine gets its daemons before anything else.
        lived_in = arriving.keys() - self._mover.after.replaced_nodes
        for name in lived_in:
            residents[name] += map(Resident, (before.workloads or {}).get(name, ()))
        removed = {uid: fate.removed for uid, fate in self._fates.items()}
        for pod in before.pods:
            name, uid = pod.node_name, pod.owner_uid
            if name not in lived_in or not pod.bound or pod.gone_by or pod.phase in FINISHED_PHASES:
                continue
            # Under surge an old pod stays until the new one is available, unless it is broken itself.
            gives_way = uid in arriving[name] and not (uid in self._surging and pod.ready)
            if pod.claim and not gives_way and name not in removed.get(uid, ()):
                residents[name].append(Resident(pod.claim, uid))
        return residents

    def _schedule(self, node: Node, uids: list[str], residents: Sequence[Resident]) -> None:
        queue = list(uids)
        pushed_out_by: dict[str, str] = {}
        while queue:
            uid = queue.pop(0)
            if unmet := self._unmet_selector(uid, node):
                self._obstacles[uid][node.name] = unmet
                continue
            if self._needs_measuring(uid, node):
                self._needs_room = True
                if not node.allocatable or self._mover.before.workloads is None:
                    self._unmeasured.add(node.name)
            if not node.allocatable:
                continue
            claim = self._claims[uid]
            fit = fits(claim, node.allocatable, residents, self._priorities[uid].preempts)
            if not fit.has_room:
                beside_old = any(each.owner_uid == uid for each in residents)
                self._obstacles[uid][node.name] = _obstacle(fit.obstacles, beside_old, pushed_out_by.get(uid))
                continue
            residents = [*(each for each in fit.survivors if each.owner_uid != uid), Resident(claim, uid)]
            if fit.victims:
                self._victims[uid][node.name] = fit.victims
            for victim in fit.victims:
                # A preempted daemon pod is made again, and has nowhere else to go.
                if victim.owner_uid in self._fates and victim.owner_uid not in (uid, *queue, *pushed_out_by):
                    pushed_out_by[victim.owner_uid] = self._fates[uid].daemonset.subject
                    queue.append(victim.owner_uid)

    def _unmet_selector(self, uid: str, node: Node) -> str:
        for source, selector in self._selectors[uid].items():
            if unmet := unmet_label(selector, node):
                return f"the node selector of {source} needs {unmet}"
        return ""

    def _needs_measuring(self, uid: str, node: Node) -> bool:
        """A pod that takes the place of one just like it needs no measuring, nor does an empty machine."""
        fate = self._fates[uid]
        takes_a_place = node.name in fate.replacing or node.name in fate.deferred
        if uid in self._alike and takes_a_place and uid not in self._surging:
            return False
        return node.name not in self._mover.after.replaced_nodes

    def _record(self, fate: Fate, obstacles: dict[str, str], victims: dict[str, Sequence[Resident]]) -> None:
        if obstacles:
            name, obstacle = next(iter(obstacles.items()))
            fate.effect = replace(
                fate.effect, no_room=tuple(obstacles), why_no_room=f"On {name}, {obstacle}."
            )
        if victims:
            everyone = [victim for on_node in victims.values() for victim in on_node]
            fate.effect = replace(fate.effect, preempts=tuple(victims), pushes_out=self._describe(everyone))

    def _describe(self, victims: Sequence[Resident]) -> str:
        pods = count(sum(victim.claim.pods for victim in victims), "pod")
        totals = {
            CPU: sum(victim.claim.cpu for victim in victims),
            MEMORY: sum(victim.claim.memory for victim in victims),
        }
        freed = ", ".join(
            f"{format_amount(name, total)} of {name}" for name, total in totals.items() if total
        )
        highest = max(victim.claim.priority for victim in victims)
        text = f"It pushes out about {pods} of priority {highest:,} or less ({freed or 'with no requests'})."
        owners = Counter(victim.owner_uid for victim in victims if victim.owner_uid in self._fates)
        if owners:
            text += f" Among them: {listing([self._fates[uid].daemonset.subject for uid in owners])}."
        return text

    def _unjudged(self) -> Iterator[str]:
        if self._unmeasured:
            nodes = f"{count(len(self._unmeasured), 'node')} ({listing(sorted(self._unmeasured))})"
            yield f"Whether pods fit on {nodes} is not known: their size or their other pods were not read."
        for uid, fate in self._fates.items():
            if fate.effect.no_room and not self._priorities[uid].is_known:
                yield (
                    f"Whether {fate.daemonset.subject} can preempt is not known: PriorityClass "
                    f"{fate.daemonset.priority_class} was not read. Let Everynode list priorityclasses."
                )
            runtime_class = fate.daemonset.runtime_class
            is_newly_named = fate.old is None or fate.old.runtime_class != runtime_class
            if is_newly_named and fate.fresh and not self._mover.admission.knows_runtime_class(runtime_class):
                yield (
                    f"Where {fate.daemonset.subject} can start is not known: RuntimeClass {runtime_class} "
                    "was not read. Let Everynode list runtimeclasses, or give the class with the files."
                )


def surges(fate: Fate) -> bool:
    return fate.rolls and bool(fate.replacing) and budget_of(fate.daemonset, len(fate.fresh)).surge


def _obstacle(obstacles: list[str], beside_old_pod: bool, pushed_out_by: str | None) -> str:
    text = "; ".join(obstacles)
    if pushed_out_by:
        return f"{pushed_out_by} is likely to preempt it, and then {text}"
    return f"maxSurge keeps the old pod beside the new one, so {text}" if beside_old_pod else text
