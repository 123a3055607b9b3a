"""An Observation, indexed the way that the rules look things up."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from clusters.analysis.nodes import GRACE, liveness
from clusters.analysis.policy import Policy
from clusters.analysis.verdicts import Memory
from clusters.kube.observation import DaemonSet, Event, Node, Observation, Pod, Revision
from clusters.kube.pool_names import pool_of

LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
# Events and objects are stamped to the second, by different components.
_CLOCK_SLACK = timedelta(seconds=5)


def latest(*times: datetime | None) -> datetime:
    return max(filter(None, times), default=LONG_AGO)


class Scene:
    def __init__(
        self, observation: Observation, policy: Policy, memory: Memory, previous: Observation | None
    ) -> None:
        self.observation = observation
        self.policy = policy
        self.memory = memory
        self.now = observation.cluster_time
        self.nodes = {node.name: node for node in sorted(observation.nodes, key=lambda node: node.name)}
        joined = set(memory.joined)
        self.liveness = {
            name: liveness(node, self.now, node.uid in joined) for name, node in self.nodes.items()
        }
        pools = ((name, pool_of(node, policy.pool_label)) for name, node in self.nodes.items())
        self.pools = {name: pool for name, pool in pools if pool}

        self.pods: dict[str, dict[str, list[Pod]]] = defaultdict(dict)
        for pod in observation.pods:
            finished = pod.gone_by is not None and pod.phase in ("Failed", "Succeeded")
            if pod.node_name in self.nodes and not finished:
                self.pods[pod.owner_uid].setdefault(pod.node_name, []).append(pod)
        self.revisions: dict[str, list[Revision]] = defaultdict(list)
        for revision in sorted(observation.revisions, key=lambda revision: -revision.number):
            self.revisions[revision.owner_uid].append(revision)
        self._events: dict[str, list[Event]] = defaultdict(list)
        for event in sorted(observation.events, key=lambda event: latest(event.last_seen_at), reverse=True):
            self._events[event.object_uid].append(event)

        # The nodes and DaemonSets seen so lately that a pod missing now must have just gone.
        self.watched: set[str] = set()
        if previous and self.now - previous.cluster_time < GRACE and "pods" not in previous.missing:
            self.watched = {node.uid for node in previous.nodes} | {ds.uid for ds in previous.daemonsets}
        self.podless_since: dict[str, datetime] = {}

    def last_event(self, uid: str, reasons: Iterable[str]) -> Event | None:
        return next((event for event in self._events.get(uid, ()) if event.reason in reasons), None)


class Agent:
    """One DaemonSet in a Scene, with its pods and revisions."""

    def __init__(self, daemonset: DaemonSet, scene: Scene) -> None:
        self.daemonset = daemonset
        self.scene = scene
        self.pods = scene.pods[daemonset.uid]
        self.revisions = tuple(scene.revisions[daemonset.uid])
        self.min_ready = timedelta(seconds=daemonset.min_ready_seconds)
        self.grace = GRACE + self.min_ready
        current = self.revisions[0] if self.revisions else None
        self.current_hash = current.hash if current else self._infer_hash()
        self.revised_at = latest(
            daemonset.created_at,
            current.created_at if current else None,
            scene.memory.revised_at.get(daemonset.uid),
        )
        self.failed_create = scene.last_event(daemonset.uid, ("FailedCreate",))
        self.refused_at = self._refused_at()

    def all_pods(self) -> Iterable[Pod]:
        return (pod for pods in self.pods.values() for pod in pods)

    def is_updated(self, pod: Pod) -> bool:
        if pod.revision_hash == self.current_hash:
            return True
        own, wanted = pod.template_generation, self.daemonset.template_generation
        # Lists are read at different moments, so a pod can be newer than the DaemonSet that we hold.
        return bool(own and wanted) and (len(own), own) >= (len(wanted), wanted)

    def has_been_ready_long_enough(self, pod: Pod) -> bool:
        if not pod.ready or not self.min_ready:
            return pod.ready
        return pod.ready_changed_at is not None and self.scene.now - pod.ready_changed_at >= self.min_ready

    def is_available(self, pod: Pod) -> bool:
        return pod.gone_by is None and self.has_been_ready_long_enough(pod)

    def note_podless(self, node: Node) -> datetime:
        """Remembers that the node lacks its pod, and gives the time that grace runs from."""
        scene, key = self.scene, f"{self.daemonset.uid}/{node.uid}"
        saw_it_go = node.uid in scene.watched and self.daemonset.uid in scene.watched
        since = scene.memory.podless_since.get(key, scene.now if saw_it_go else LONG_AGO)
        scene.podless_since[key] = since
        return latest(since, node.created_at, self.revised_at)

    def _infer_hash(self) -> str | None:
        """Without ControllerRevisions, the newest pod of the current template shows the current hash."""
        wanted = self.daemonset.template_generation
        pods = [pod for pod in self.all_pods() if not wanted or pod.template_generation in ("", wanted)]
        return max(pods, key=lambda pod: latest(pod.created_at)).revision_hash if pods else None

    def _refused_at(self) -> datetime | None:
        """When a pod was last refused, unless a new template or a new pod has overtaken that."""
        if self.failed_create is None:
            return None
        refused_at = self.failed_create.last_seen_at or self.scene.now
        overtaken_at = latest(self.revised_at, *(pod.created_at for pod in self.all_pods()))
        return refused_at if refused_at + _CLOCK_SLACK >= overtaken_at else None
