"""How to take aws_eks_node_group in a plan."""

from collections.abc import Sequence

from clusters.kube.wire import Json
from clusters.pools.providers.plans import ContextForm, PlanRules


def _region_and_account(values: Json) -> Sequence[str | None]:
    arn = (values.get("arn") or "").split(":")
    return arn[3:5] or [values.get("region")]


PLAN_RULES = PlanRules(
    decisive=("labels", "taint", "instance_types"),
    defaulted=("instance_types",),
    qualifiers=_region_and_account,
    context_forms=(ContextForm(r"(?:.*@)?([^.@]+)\.[a-z0-9-]+\.eksctl\.io", is_complete=False),),
)
