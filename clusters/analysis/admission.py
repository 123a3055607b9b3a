"""What the API server does to a DaemonSet's pod as it is created: refuses it, or adds to it."""

import re
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from clusters.analysis.index import ClusterIndex, IndexedDaemonSet
from clusters.analysis.policy import Policy
from clusters.analysis.states import refusal
from clusters.analysis.verdicts import RecentHistory
from clusters.analysis.wording import listing, sentence
from clusters.kube.claims import combined, make_claim
from clusters.kube.observation import Claim, DaemonSet, Observation
from clusters.kube.pod_security import BASELINE, RESTRICTED

_BUILT_IN_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_ENFORCED = re.compile(r'violates PodSecurity "(baseline|restricted):')


class Priority(NamedTuple):
    value: int = 0
    preempts: bool = True
    is_known: bool = True


class Admission:
    """Judges by the objects of `cluster`. `seen` is that cluster as it was last read, with its events."""

    def __init__(self, cluster: Observation, seen: Observation) -> None:
        self._seen = seen
        self._namespaces = {each.name: each for each in cluster.namespaces}
        self._runtime_classes = {each.name: each for each in cluster.runtime_classes}
        self._priority_classes = {each.name: each for each in cluster.priority_classes or ()}

    def refusal(self, daemonset: DaemonSet, is_new_template: bool = False) -> str:
        """Why its next pod would be refused, or ""."""
        if breached := self._pod_security_refusal(daemonset):
            return breached
        if self._lacks_priority_class(daemonset.priority_class):
            return f"The API server refuses its pods: there is no PriorityClass {daemonset.priority_class}."
        if self._lacks_runtime_class(daemonset.runtime_class):
            return f"The API server refuses its pods: there is no RuntimeClass {daemonset.runtime_class}."
        said = self._refusals_seen.get(daemonset.uid, "")
        # The three above were judged afresh. Other refusals, such as a quota's, are known only from events.
        is_judged = any(word in said for word in ("PodSecurity", "PriorityClass", "RuntimeClass"))
        if said and not is_new_template and not (is_judged and daemonset.claim):
            return sentence(f"Its pods are being refused: {said}")
        return ""

    def priority(self, daemonset: DaemonSet) -> Priority:
        name = daemonset.priority_class
        defaults = [each for each in self._priority_classes.values() if each.global_default]
        default = min(defaults, key=lambda each: each.value, default=None)
        if found := (self._priority_classes.get(name) if name else default):
            return Priority(found.value, found.preempts)
        if name in _BUILT_IN_PRIORITIES:
            return Priority(_BUILT_IN_PRIORITIES[name])
        if self._seen.priority_classes is None and name in self._priorities_seen:
            return Priority(self._priorities_seen[name])
        return Priority(is_known=not name)

    def claim(self, daemonset: DaemonSet) -> Claim:
        claim = replace(daemonset.claim or Claim(), priority=self.priority(daemonset).value)
        if runtime := self._runtime_classes.get(daemonset.runtime_class):
            return combined(claim, make_claim(runtime.overhead, pods=0))
        return claim

    def knows_runtime_class(self, name: str) -> bool:
        """Whether it is known what the class adds to a pod, or that there is no such class."""
        return "runtimeclasses" not in self._seen.missing or name in ("", *self._runtime_classes)

    def added_selectors(self, daemonset: DaemonSet) -> dict[str, dict[str, str]]:
        """By their source, node selectors that the pod gains. The controller knows nothing of them."""
        selectors = {}
        if runtime := self._runtime_classes.get(daemonset.runtime_class):
            selectors[f"RuntimeClass {runtime.name}"] = runtime.node_selector
        if namespace := self._namespaces.get(daemonset.namespace):
            selectors[f"namespace {namespace.name}"] = namespace.node_selector
        return {source: selector for source, selector in selectors.items() if selector}

    def _pod_security_refusal(self, daemonset: DaemonSet) -> str:
        namespace = self._namespaces.get(daemonset.namespace)
        level = namespace.pod_security if namespace else ""
        # A level set for the whole cluster is in the API server's own files. Only a refusal shows it.
        if not level and (enforced := _ENFORCED.search(self._refusals_seen.get(daemonset.uid, ""))):
            level = enforced[1]
        if level in ("", "privileged"):
            return ""
        # The API server takes a level that it does not know for the strictest.
        levels = (BASELINE,) if level == BASELINE else (BASELINE, RESTRICTED)
        checks = dict.fromkeys(each.check for each in daemonset.breaches if each.level in levels)
        if not checks:
            return ""
        return (
            f"Pod Security refuses its pods: namespace {daemonset.namespace} enforces {level}, "
            f"which forbids {listing(checks, 6)}."
        )

    def _lacks_priority_class(self, name: str) -> bool:
        were_read = self._seen.priority_classes is not None
        return were_read and name not in ("", *_BUILT_IN_PRIORITIES, *self._priority_classes)

    def _lacks_runtime_class(self, name: str) -> bool:
        return "runtimeclasses" not in self._seen.missing and name not in ("", *self._runtime_classes)

    @cached_property
    def _priorities_seen(self) -> dict[str, int]:
        classes = {each.uid: each.priority_class for each in self._seen.daemonsets}
        generations = {each.uid: each.template_generation for each in self._seen.daemonsets}
        return {
            classes[pod.owner_uid]: pod.claim.priority
            for pod in self._seen.pods
            if pod.claim and pod.template_generation == generations.get(pod.owner_uid)
        }

    @cached_property
    def _refusals_seen(self) -> dict[str, str]:
        refused = {event.object_uid for event in self._seen.events if event.reason == "FailedCreate"}
        if not refused:
            return {}
        index = ClusterIndex(self._seen, Policy(), RecentHistory(), None)
        agents = [IndexedDaemonSet(each, index) for each in self._seen.daemonsets if each.uid in refused]
        return {agent.daemonset.uid: refusal(agent) for agent in agents if agent.refused_at}
