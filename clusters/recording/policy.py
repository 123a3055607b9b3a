"""Gathers what people have declared about a cluster."""

from django.utils import timezone

from clusters.analysis.policy import Policy, RequiredAgent, Waiver
from clusters.models import Cluster, Requirement
from clusters.models.prepared import Prepared
from clusters.models.requirements import applying_to
from clusters.recording.declared import declared_pools
from clusters.recording.pairs import pairs_for

_requirements = Prepared(lambda _: Requirement.objects.all())


def policy_for(cluster: Cluster) -> Policy:
    return Policy(
        cluster.name,
        cluster.pool_label,
        _required_agents(cluster),
        declared_pools(cluster),
        cluster.context,
        pairs=pairs_for(cluster),
    )


def _required_agents(cluster: Cluster) -> tuple[RequiredAgent, ...]:
    requirements = applying_to(cluster, _requirements())
    waivers = list(cluster.waivers.filter(expires_at__gt=timezone.now())) if requirements else []
    return tuple(
        RequiredAgent(
            requirement.name,
            tuple(requirement.daemonsets),
            requirement.node_selector,
            tuple(
                Waiver(each.node_selector, each.owner, each.reason, each.expires_at)
                for each in waivers
                if each.requirement_id == requirement.pk
            ),
            requirement.pk,
        )
        for requirement in requirements
    )
