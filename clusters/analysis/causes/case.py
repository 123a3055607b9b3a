"""What a rule is given, and what it answers."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from clusters.analysis.index import ClusterIndex, IndexedDaemonSet, latest
from clusters.analysis.kubectl import kubectl
from clusters.analysis.ownership import with_owner
from clusters.analysis.verdicts import Evidence, NodeVerdict
from clusters.analysis.vocabulary import CauseCode
from clusters.kube.observation import Container, Event, LogReading, Node, Pod, Probe
from clusters.kube.resources import GENERATED_LETTERS, pod_name_prefix


class Diagnosis(NamedTuple):
    """Why one DaemonSet is broken on one node."""

    code: CauseCode
    # A clause to follow "On node-1", such as "it exits with “…”". Nodes with the same one share a cause.
    what: str
    fix: str
    evidence: tuple[Evidence, ...] = ()
    # The differences between nodes that could matter most. None, if no difference could.
    about: tuple[str, ...] | None = ()
    # The rest of the clause, where its figures differ from node to node.
    figures: str = ""
    # Sentences to add, if there is room.
    remarks: tuple[str, ...] = ()
    # Words that may name another agent, if the failure is of a kind that another agent can cause.
    needs: str = ""
    # What shows without logs or events. Where those are lacking, nodes with the same symptom are joined.
    symptom: tuple[object, ...] = ()
    lacks_evidence: bool = False
    # It knows no more than the node's own detail, which is then given as it is.
    adds_nothing: bool = False


class Records:
    """The events and logs of a cluster. Nothing is indexed until something is broken."""

    def __init__(self, index: ClusterIndex) -> None:
        self.index = index
        self._observation = index.observation

    @cached_property
    def _newest_first(self) -> list[Event]:
        events = (*self._observation.events, *self._observation.probe_kills)
        return sorted(events, key=lambda event: (latest(event.last_seen_at), event.uid), reverse=True)

    @cached_property
    def events(self) -> dict[str, list[Event]]:
        """By pod UID, newest first."""
        found = defaultdict(list)
        for event in self._newest_first:
            found[event.object_uid].append(event)
        return dict(found)

    @cached_property
    def _events_by_place(self) -> dict[str, dict[str, list[Event]]]:
        found: dict[str, dict[str, list[Event]]] = defaultdict(dict)
        for event in self._newest_first:
            if event.pod:
                found[event.pod[:-GENERATED_LETTERS]].setdefault(event.node_name, []).append(event)
        return found

    def events_by_node(self, agent: IndexedDaemonSet) -> dict[str, list[Event]]:
        """What kubelets said of the agent's pods, including those that are gone."""
        return self._events_by_place.get(pod_name_prefix(agent.daemonset.subject), {})

    @cached_property
    def harmless(self) -> set[tuple[str, str]]:
        """The reasons of the warnings that working pods have, each with its DaemonSet's UID."""
        working = (pod for pod in self._observation.pods if pod.ready and not pod.containers)
        return {(pod.owner_uid, event.reason) for pod in working for event in self.events.get(pod.uid, ())}

    @cached_property
    def readings(self) -> dict[tuple[str, str], LogReading]:
        return {(reading.pod_uid, reading.container): reading for reading in self._observation.logs or ()}

    @cached_property
    def pod_counts(self) -> Counter[str]:
        """By node. Empty if only daemon pods were read."""
        if not (workloads := self._observation.workloads):
            return Counter()
        counts = Counter(pod.node_name for pod in self._observation.pods if pod.bound)
        counts.update({name: sum(claim.pods for claim in claims) for name, claims in workloads.items()})
        return counts


@dataclass(frozen=True)
class Case:
    """One DaemonSet on one node where it is in trouble."""

    records: Records
    agent: IndexedDaemonSet
    node: Node
    verdict: NodeVerdict
    pod: Pod | None

    def events(self, *reasons: str, container: Container | None = None) -> list[Event]:
        """Of its pod, newest first."""
        own = self.records.events.get(self.pod.uid, ()) if self.pod else ()
        names = ("", container.name) if container else None
        return [each for each in own if each.reason in reasons and (not names or each.container in names)]

    def events_on_node(self) -> list[Event]:
        """Of its pod and of the pods that it replaced, newest first."""
        return self.records.events_by_node(self.agent).get(self.node.name, [])

    def reading(self, container: Container) -> LogReading | None:
        return self.records.readings.get((self.pod.uid, container.name)) if self.pod else None

    def probe(self, container: Container, kind: str) -> Probe | None:
        revisions = (each for each in self.agent.revisions if each.hash == self.verdict.revision)
        blueprint = next((each.blueprint for each in revisions), None)
        if blueprint is None and self.pod and self.agent.is_updated(self.pod):
            blueprint = self.agent.daemonset.blueprint
        probes = blueprint.probes if blueprint else ()
        return next((each for each in probes if (each.container, each.kind) == (container.name, kind)), None)

    def who(self, container: Container) -> str:
        if container.init and not container.sidecar:
            return f"init container {container.name}"
        has_several = len(self.agent.daemonset.images) > 1 or (self.pod and len(self.pod.containers) > 1)
        return f"container {container.name}" if has_several else "it"

    def quote(self, kind: str, text: str, container: Container | None = None) -> Evidence:
        source = f"pod {self.verdict.pod}" if self.pod else f"DaemonSet {self.agent.daemonset.subject}"
        return Evidence(kind, f"{source}, container {container.name}" if container else source, text)

    def quote_event(self, event: Event) -> Evidence:
        is_own = self.pod is not None and event.object_uid == self.pod.uid
        pod = self.verdict.pod if is_own else f"{event.pod.partition('/')[2]}, since replaced"
        return Evidence("event", f"pod {pod}, {event.reason}", event.message.strip())

    def edit(self, advice: str) -> str:
        """Advice that may mean editing the DaemonSet, with where to make that edit."""
        return with_owner(advice, self.agent.daemonset)

    def describe_command(self) -> str:
        return self._kubectl("describe pod", self.verdict.pod)

    def node_command(self) -> str:
        return kubectl(self.agent.index.policy.context, "describe node", self.node.name)

    def logs_command(self, container: Container, previous: bool) -> str:
        flags = [f"--container={container.name}", *(["--previous"] if previous else [])]
        return self._kubectl("logs", self.verdict.pod, flags)

    def _kubectl(self, verb: str, name: str, flags: list[str] | None = None) -> str:
        context, namespace = self.agent.index.policy.context, self.agent.daemonset.namespace
        return kubectl(context, verb, name, namespace=namespace, flags=flags or ())
