"""OpenShift's DaemonSet controller, unlike Kubernetes', honours a project's node selector."""

from collections.abc import Collection

from clusters.analysis.placement import Placer
from clusters.kube.observation import DaemonSet, Node, Observation

_ROLE_PREFIX = "node-role.kubernetes.io/"
_NODE_MARK = "node.openshift.io/os_id"


def is_openshift(observation: Observation) -> bool:
    has_projects = any(namespace.is_project for namespace in observation.namespaces)
    return has_projects or any(_NODE_MARK in node.labels for node in observation.nodes)


def project_selector(
    daemonset: DaemonSet, observation: Observation, holders: Collection[str]
) -> dict[str, str]:
    """`holders` names the nodes that have one of the DaemonSet's pods."""
    project = next((each for each in observation.namespaces if each.name == daemonset.namespace), None)
    selector = project.node_selector if project else {}
    if project and project.project_selector is not None:
        return selector | project.project_selector
    placer = Placer(daemonset.scheduling, selector)
    desired = [node for node in observation.nodes if placer(node).desired]
    return selector | _cluster_default(daemonset, desired, holders)


def _cluster_default(daemonset: DaemonSet, desired: list[Node], holders: Collection[str]) -> dict[str, str]:
    """It cannot be read, but shows as a controller that wants fewer nodes, all with a label in common."""
    wanted = daemonset.status.desired_number_scheduled
    served = [node for node in desired if node.name in holders]
    if not served or wanted >= len(desired):
        return {}
    shared = [
        (key, value)
        for key, value in served[0].labels.items()
        if _is_chosen_by_people(key) and all(node.labels.get(key) == value for node in served)
    ]
    choices = [{key: value} for key, value in shared] + [dict(shared)]
    sizes = [sum(choice.items() <= node.labels.items() for node in desired) for choice in choices]
    fitting = [place for place, size in enumerate(sizes) if wanted <= size < len(desired)]
    return choices[min(fitting, key=sizes.__getitem__)] if fitting else {}


def _is_chosen_by_people(key: str) -> bool:
    """A host name or a zone could explain away any node that truly lacks its pod."""
    return key.startswith(_ROLE_PREFIX) or not any(word in key for word in ("kubernetes.io/", "topology"))
