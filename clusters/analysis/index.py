"""An Observation, indexed the way that the rules look things up."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar

from clusters.analysis.clock import Clock
from clusters.analysis.nodes import GRACE, Liveness, is_ready, liveness, ready_condition
from clusters.analysis.openshift import is_openshift, project_selector
from clusters.analysis.policy import Policy
from clusters.analysis.suspects import attributes_by_node
from clusters.analysis.verdicts import NodeVerdict, RecentHistory
from clusters.kube.differences import unequal_objects
from clusters.kube.observation import DaemonSet, Event, Node, Observation, Pod, Revision
from clusters.kube.pool_names import pool_of

_T = TypeVar("_T")

LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
# Events and objects are stamped to the second, by different components.
_CLOCK_SLACK = timedelta(seconds=5)


def latest(*times: datetime | None) -> datetime:
    return max(filter(None, times), default=LONG_AGO)


class ClusterIndex:
    def __init__(
        self,
        observation: Observation,
        policy: Policy,
        memory: RecentHistory,
        previous: Observation | None,
        earlier: "ClusterIndex | None" = None,
    ) -> None:
        """Any `earlier` index of the same cluster saves work, and changes no answer."""
        self.observation = observation
        self.policy = policy
        self.memory = memory
        now = observation.cluster_time
        self.clock = Clock(now)
        self.nodes: dict[str, Node]
        self.pools: dict[str, str]
        self._of_nodes: dict[object, Any]
        if earlier and (earlier.observation.nodes, earlier.policy) == (observation.nodes, policy):
            self.nodes, self.pools, self._of_nodes = earlier.nodes, earlier.pools, earlier._of_nodes
        else:
            self.nodes = {node.name: node for node in sorted(observation.nodes, key=lambda node: node.name)}
            pools = ((name, pool_of(node, policy.pool_label)) for name, node in self.nodes.items())
            self.pools = {name: pool for name, pool in pools if pool}
            self._of_nodes = {}
        joined = set(memory.joined)
        self.liveness = dict.fromkeys(self.nodes, Liveness.READY)
        # The names of the nodes that are joining or down.
        self.unready = self.of_nodes(_unready)
        for name in self.unready:
            node = self.nodes[name]
            self.liveness[name] = liveness(node, now, node.uid in joined)
            if self.liveness[name] is Liveness.JOINING:
                # Asked so that the clock knows when the node stops joining.
                self.is_young(node)
        self.is_openshift = is_openshift(observation)

        # By the UID of the DaemonSet, then node name. They are in no order.
        self.pods: dict[str, dict[str, list[Pod]]] = defaultdict(dict)
        gone, new = unequal_objects(earlier.observation.pods, observation.pods) if earlier else ((), ())
        # Since `earlier`: as they were, and as they are.
        self.changed_pods: tuple[Pod, ...] = (*gone, *new)
        if earlier and earlier.nodes.keys() == self.nodes.keys():
            self._take_pods(earlier, gone, new)
        else:
            self._add_pods(observation.pods)
        self.revisions: dict[str, list[Revision]] = defaultdict(list)
        for revision in sorted(observation.revisions, key=lambda revision: -revision.number):
            self.revisions[revision.owner_uid].append(revision)
        self._events: dict[str, list[Event]] = defaultdict(list)
        for event in sorted(observation.events, key=lambda event: latest(event.last_seen_at), reverse=True):
            self._events[event.object_uid].append(event)

        # The nodes and DaemonSets seen so lately that a pod missing now must have just gone.
        self.watched: set[str] = set()
        if previous and now - previous.cluster_time < GRACE and "pods" not in previous.missing:
            self.watched = {node.uid for node in previous.nodes} | {ds.uid for ds in previous.daemonsets}

    def _add_pods(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            finished = pod.gone_by is not None and pod.phase in ("Failed", "Succeeded")
            if pod.node_name in self.nodes and not finished:
                own = self.pods[pod.owner_uid]
                beside = own.get(pod.node_name)
                own[pod.node_name] = (
                    sorted([*beside, pod], key=attrgetter("name", "uid")) if beside else [pod]
                )

    def _take_pods(self, earlier: "ClusterIndex", gone: Iterable[Pod], new: Iterable[Pod]) -> None:
        self.pods.update((uid, dict(own)) for uid, own in earlier.pods.items() if own)
        for pod in gone:
            own = self.pods[pod.owner_uid]
            if staying := [each for each in own.pop(pod.node_name, ()) if each.uid != pod.uid]:
                own[pod.node_name] = staying
        self._add_pods(new)

    @property
    def now(self) -> datetime:
        """A verdict that reads this is worked out again at every poll. One that asks `clock` is not."""
        return self.clock.now

    @property
    def attributes(self) -> dict[str, tuple[str, ...]]:
        """By node name, what the suspects are chosen from."""
        return self.of_nodes(_attributes)

    def of_nodes(self, work_out: Callable[["ClusterIndex"], _T]) -> _T:
        """For what follows from the nodes and the policy alone. It is kept until either changes."""
        if work_out not in self._of_nodes:
            self._of_nodes[work_out] = work_out(self)
        found: _T = self._of_nodes[work_out]
        return found

    def is_young(self, node: Node, age: timedelta = GRACE) -> bool:
        return self.clock.is_within(node.created_at, age)

    def is_warming_up(self, node: Node) -> bool:
        """Ready so lately, after joining or a restart, that its kubelet and plug-ins may be starting."""
        condition = ready_condition(node)
        ready_at = condition.last_transition_time if condition else None
        return self.is_young(node) or self.clock.is_within(ready_at, GRACE)

    def last_event(self, uid: str, reasons: Iterable[str]) -> Event | None:
        return next((event for event in self._events.get(uid, ()) if event.reason in reasons), None)


def _unready(index: ClusterIndex) -> list[str]:
    return [name for name, node in index.nodes.items() if not is_ready(node)]


def _attributes(index: ClusterIndex) -> dict[str, tuple[str, ...]]:
    return attributes_by_node(index.nodes.values(), index.pools)


class IndexedDaemonSet:
    """One DaemonSet in a ClusterIndex, with its pods and revisions."""

    def __init__(self, daemonset: DaemonSet, index: ClusterIndex) -> None:
        self.daemonset = daemonset
        self.index = index
        self.pods = index.pods[daemonset.uid]
        self.project_selector = (
            project_selector(daemonset, index.observation, self.pods) if index.is_openshift else {}
        )
        self.revisions = tuple(index.revisions[daemonset.uid])
        self.min_ready = timedelta(seconds=daemonset.min_ready_seconds)
        self.grace = GRACE + self.min_ready
        current = self.revisions[0] if self.revisions else None
        self.current_hash = current.hash if current else self._infer_hash()
        self.revised_at = latest(
            daemonset.created_at,
            current.created_at if current else None,
            index.memory.revised_at.get(daemonset.uid),
        )
        self.failed_create = index.last_event(daemonset.uid, ("FailedCreate",))
        self.refused_at = self._refused_at()
        # Its verdict on each node, if those have been worked out from an earlier judgement's.
        self.judged_nodes: dict[str, NodeVerdict] | None = None

    def all_pods(self) -> Iterable[Pod]:
        """In no order."""
        return chain.from_iterable(self.pods.values())

    def is_updated(self, pod: Pod) -> bool:
        if pod.revision_hash == self.current_hash:
            return True
        own, wanted = pod.template_generation, self.daemonset.template_generation
        # Lists are read at different moments, so a pod can be newer than the DaemonSet that we hold.
        return bool(own and wanted) and (len(own), own) >= (len(wanted), wanted)

    def has_been_ready_long_enough(self, pod: Pod) -> bool:
        if not pod.ready or not self.min_ready:
            return pod.ready
        since = pod.ready_changed_at
        return since is not None and not self.index.clock.is_within(since, self.min_ready)

    def is_available(self, pod: Pod) -> bool:
        return pod.gone_by is None and self.has_been_ready_long_enough(pod)

    def podless_key(self, node: Node) -> str:
        return f"{self.daemonset.uid}/{node.uid}"

    def podless_since(self, node: Node) -> datetime:
        """When a node that has no pod was first seen without one; LONG_AGO if nobody saw it go."""
        index = self.index
        if remembered := index.memory.podless_since.get(self.podless_key(node)):
            return remembered
        saw_it_go = node.uid in index.watched and self.daemonset.uid in index.watched
        return index.now if saw_it_go else LONG_AGO

    @property
    def scene(self) -> ClusterIndex:
        """The released name of `index`."""
        return self.index

    def _infer_hash(self) -> str | None:
        """Without ControllerRevisions, the newest pod of the current template shows the current hash."""
        wanted = self.daemonset.template_generation
        pods = [pod for pod in self.all_pods() if not wanted or pod.template_generation in ("", wanted)]
        return max(pods, key=lambda pod: (latest(pod.created_at), pod.name)).revision_hash if pods else None

    def _refused_at(self) -> datetime | None:
        """When a pod was last refused, unless a new template or a new pod has overtaken that."""
        if self.failed_create is None:
            return None
        refused_at = self.failed_create.last_seen_at or self.index.now
        overtaken_at = latest(self.revised_at, *(pod.created_at for pod in self.all_pods()))
        return refused_at if refused_at + _CLOCK_SLACK >= overtaken_at else None
