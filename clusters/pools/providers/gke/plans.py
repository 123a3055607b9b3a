"""How to take the Google provider's clusters and node pools in a plan."""

from clusters.kube.wire import Json
from clusters.pools.providers.cloud_forms import block, read_taints
from clusters.pools.providers.plans import ContextForm, PlanRules

# GKE adds these itself, whatever list of taints it is sent.
_OWN_TAINTS = ("nvidia.com/gpu", "kubernetes.io/arch", "sandbox.gke.io/runtime", "node.kubernetes.io/os")


def _in_either(*names: str) -> tuple[str, ...]:
    return tuple(f"{pool}node_config.{name}" for pool in ("", "node_pool.") for name in names)


def _with_all_taints(before: Json, after: Json) -> tuple[Json, Json]:
    """`taint` has only Terraform's own. `effective_taints` has all, but is stale in `after`."""
    old, new = block(before, "node_config"), block(after, "node_config")
    keys = {taint["key"] for taint in old.get("taint", ())}
    others = [taint for taint in old.get("effective_taints", ()) if taint["key"] not in keys]
    if not others:
        return before, after
    kept = others
    if read_taints(old.get("taint")) != read_taints(new.get("taint")):
        # The new list is sent whole, and so drops what was set by other means.
        kept = [taint for taint in others if taint["key"] in _OWN_TAINTS]
    return _with_taints(before, others), _with_taints(after, kept)


def _with_taints(values: Json, taints: list[Json]) -> Json:
    config = block(values, "node_config")
    return values and values | {"node_config": [config | {"taint": [*config.get("taint", ()), *taints]}]}


def _completed(before: Json, after: Json) -> tuple[Json, Json]:
    before, after = _with_all_taints(before, after)
    olds, news = ({pool.get("name"): pool for pool in side.get("node_pool", ())} for side in (before, after))
    for name in olds.keys() & news.keys():
        olds[name], news[name] = _with_all_taints(olds[name], news[name])
    return before and before | {"node_pool": [*olds.values()]}, after and after | {
        "node_pool": [*news.values()]
    }


PLAN_RULES = PlanRules(
    decisive=_in_either("labels", "taint", "machine_type"),
    defaulted=_in_either("labels", "machine_type"),
    qualifiers=lambda values: (values.get("project"), values.get("location")),
    context_forms=(ContextForm(r"gke_.+_([^_]+)"),),
    completed=_completed,
)
