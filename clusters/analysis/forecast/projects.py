"""OpenShift's controller adds a project's node selector to each template, so a preview does the same."""

from msgspec.structs import replace

from clusters.analysis.forecast.shapes import After
from clusters.analysis.openshift import is_openshift, project_selector
from clusters.analysis.preview import pod_holders
from clusters.kube.observation import DaemonSet, Observation


def within_projects(before: Observation, after: After) -> tuple[Observation, After]:
    if not is_openshift(before):
        return before, after
    holders = pod_holders(before, {node.name for node in before.nodes})
    olds = {each.uid: each for each in before.daemonsets}

    def selected(cluster: Observation) -> tuple[DaemonSet, ...]:
        # A cluster's default selector shows only in where the old template's pods are.
        seen = replace(before, namespaces=cluster.namespaces)
        return tuple(
            _narrowed(each, project_selector(olds.get(each.uid, each), seen, holders[each.uid]))
            for each in cluster.daemonsets
        )

    return replace(before, daemonsets=selected(before)), after.with_objects(
        daemonsets=selected(after.cluster)
    )


def _narrowed(daemonset: DaemonSet, selector: dict[str, str]) -> DaemonSet:
    scheduling = daemonset.scheduling
    return replace(
        daemonset, scheduling=replace(scheduling, node_selector=selector | scheduling.node_selector)
    )
