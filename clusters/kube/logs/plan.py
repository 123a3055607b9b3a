"""Whose logs are worth reading: a few failing pods of each agent, and a few working ones to compare."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from heapq import nlargest
from itertools import chain, islice, zip_longest
from operator import attrgetter
from typing import NamedTuple

from clusters.kube.observation import Container, DaemonSet, Exit, Node, Observation, Pod

WORKING_PODS = 2
_NEIGHBOURS = 4
# A little under the grace for a pod that is not ready, so that its log is in when it counts as failing.
_SLOW_START = timedelta(minutes=4)
# A container that has run for this long is no longer unready because of its last exit.
_SETTLED = timedelta(minutes=10)
_RESTARTS_OF_NOTE = 3
_RECENT = timedelta(hours=3)
# The container never ran, or was killed from outside with no chance to say anything.
_SILENT_ENDS = ("StartError", "ContainerCannotRun", "OOMKilled", "Unknown", "ContainerStatusUnknown")


class Patient(NamedTuple):
    """A failing container."""

    pod: Pod
    container: Container
    # How its failed run ended. None if it runs, and is not ready.
    ended: Exit | None


class Study(NamedTuple):
    """One container of one DaemonSet."""

    daemonset: DaemonSet
    container: str
    failing: list[Patient]
    working: list[Pod]


def plan_studies(observation: Observation, pods_per_agent: int) -> list[Study]:
    # Nearly every pod has no container with anything to explain.
    noted = list(filter(attrgetter("containers"), observation.pods))
    reporting = {node.name: node for node in observation.nodes if _is_reporting(node)} if noted else {}
    patients: dict[tuple[str, str], list[Patient]] = defaultdict(list)
    for pod in noted:
        if pod.node_name in reporting and not pod.gone_by and pod.phase != "Failed":
            for patient in _patients(pod, observation.cluster_time):
                patients[pod.owner_uid, patient.container.name].append(patient)
    if not patients:
        return []

    daemonsets = {daemonset.uid: daemonset for daemonset in observation.daemonsets}
    unwell = {patient.pod.uid for group in patients.values() for patient in group}
    working: dict[str, list[Pod]] = defaultdict(list)
    for pod in observation.pods:
        if pod.ready and pod.node_name in reporting and not pod.gone_by and pod.uid not in unwell:
            working[pod.owner_uid].append(pod)
    studies = []
    for (owner_uid, container), group in patients.items():
        if owner_uid in daemonsets:
            failing = _varied(group, reporting, pods_per_agent)
            controls = _controls(working[owner_uid], failing[0].pod)
            studies.append(Study(daemonsets[owner_uid], container, failing, controls))
    studies.sort(key=_urgency)
    return [*studies, *_neighbours(studies)]


def _neighbours(studies: list[Study]) -> list[Study]:
    """A container with no readiness probe looks well, even while the one beside it dies for want of it."""
    found = {(study.daemonset.uid, study.container): study for study in studies}
    for study in studies:
        crashing = [each.pod for each in study.failing if each.ended and not each.container.init]
        for name in study.daemonset.container_names[:_NEIGHBOURS] if crashing else ():
            pods = [pod for pod in crashing[:2] if all(each.name != name for each in pod.containers)]
            if pods and not pods[0].ready:
                patients = [Patient(pod, quiet_container(name), None) for pod in pods]
                found.setdefault(
                    (study.daemonset.uid, name), study._replace(container=name, failing=patients)
                )
    return list(found.values())[len(studies) :]


def quiet_container(name: str) -> Container:
    """One that an Observation leaves out, as it is ready and has never restarted."""
    return Container(name, running=True, ready=True)


def _is_reporting(node: Node) -> bool:
    """A silent kubelet would only let the request time out."""
    return any(each.type == "Ready" and each.status in ("True", "False") for each in node.conditions)


def _patients(pod: Pod, now: datetime) -> Iterator[Patient]:
    for container in pod.containers:
        ended = container.exit or container.last_exit
        running_for = now - (container.started_at or pod.created_at or now)
        if container.has_finished:
            continue
        if container.ready:
            is_failing = container.restarts >= _RESTARTS_OF_NOTE and running_for < _RECENT
        elif container.running and (ended is None or running_for > _SETTLED):
            is_failing, ended = running_for > _SLOW_START, None
        else:
            is_failing = ended is not None
        if is_failing and not (ended and ended.reason in _SILENT_ENDS):
            yield Patient(pod, container, ended)


def _varied(patients: list[Patient], nodes: Mapping[str, Node], wanted: int) -> list[Patient]:
    """Pods that ended differently, or on different kinds of node, may have different causes."""
    kinds: dict[object, list[Patient]] = defaultdict(list)
    for patient in patients:
        info = nodes[patient.pod.node_name].info
        code = patient.ended.code if patient.ended else None
        kind = (code, patient.pod.revision_hash, info.architecture, info.kernel_version, info.os_image)
        kinds[kind].append(patient)
    in_turn = chain.from_iterable(zip_longest(*kinds.values()))
    return list(islice(filter(None, in_turn), wanted))


def _controls(working: list[Pod], failing: Pod) -> list[Pod]:
    """The youngest, whose logs still begin with their start. Another revision serves only if it must."""
    alike = [pod for pod in working if pod.revision_hash == failing.revision_hash]
    pods = alike or working
    dated = list(filter(attrgetter("created_at"), pods))
    # Of pods of one age, the first by name is taken, as they come in that order.
    return nlargest(WORKING_PODS, dated, key=attrgetter("created_at")) or pods[:WORKING_PODS]


def _urgency(study: Study) -> tuple[object, ...]:
    """A crash that left no termination message has nothing but its log to explain it."""
    first = study.failing[0]
    has_message = bool(first.ended and first.ended.message)
    return first.container.ready, has_message, -len(study.failing), study.daemonset.subject, study.container
