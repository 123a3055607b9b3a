"""Gathers what people have declared about a cluster."""

from django.db.models import Q
from django.utils import timezone

from clusters.analysis.policy import Policy, RequiredAgent, Waiver
from clusters.models import Cluster, Requirement
from clusters.recording.declared import declared_pools


def policy_for(cluster: Cluster) -> Policy:
    return Policy(cluster.name, cluster.pool_label, _required_agents(cluster), declared_pools(cluster))


def _required_agents(cluster: Cluster) -> tuple[RequiredAgent, ...]:
    requirements = Requirement.objects.filter(Q(all_clusters=True) | Q(clusters=cluster)).distinct()
    waivers = cluster.waivers.filter(expires_at__gt=timezone.now())
    return tuple(
        RequiredAgent(
            requirement.name,
            tuple(requirement.daemonsets),
            requirement.node_selector,
            tuple(Waiver(each.node_selector) for each in waivers if each.requirement_id == requirement.pk),
        )
        for requirement in requirements
    )
