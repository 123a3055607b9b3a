"""How to take aws_eks_node_group in a plan."""

from collections.abc import Sequence

from clusters.kube.wire import Json
from clusters.pools.providers.plans import PlanRules


def _region_and_account(values: Json) -> Sequence[str | None]:
    arn = (values.get("arn") or "").split(":")
    return arn[3:5] or [values.get("region")]


PLAN_RULES = PlanRules(decisive=("labels", "taint"), qualifiers=_region_and_account)
