"""Spellings that the EKS and GKE APIs, and Terraform's plans, have in common."""

import re
from collections.abc import Iterable, Iterator

from clusters.analysis.taints import NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE
from clusters.kube.observation import Taint
from clusters.kube.wire import Json
from clusters.pools.providers.base import Problem
from clusters.pools.spec import PoolSpec

_SPELLINGS = {NO_SCHEDULE: "NO_SCHEDULE", PREFER_NO_SCHEDULE: "PREFER_NO_SCHEDULE", NO_EXECUTE: "NO_EXECUTE"}
_EFFECTS = {spelling: effect for effect, spelling in _SPELLINGS.items()}


def read_taints(items: Iterable[Json] | None) -> tuple[Taint, ...]:
    taints = []
    for item in items or ():
        effect = item.get("effect") or ""
        taints.append(Taint(item.get("key") or "", item.get("value") or "", _EFFECTS.get(effect, effect)))
    return tuple(sorted(taints))


def written_taints(taints: Iterable[Taint]) -> list[Json]:
    return [
        {"key": taint.key, "value": taint.value, "effect": _SPELLINGS.get(taint.effect, taint.effect)}
        for taint in taints
    ]


def block(values: Json, name: str) -> Json:
    """A plan holds each block in a list, even one that can appear only once."""
    return next(iter(values.get(name) or ()), None) or {}


def text_map(pairs: Json | None) -> dict[str, str]:
    """A plan has null for a value that is not set."""
    return {key: value for key, value in (pairs or {}).items() if value is not None}


def present(values: Json) -> Json:
    """Without the keys that hold nothing. 0 and False are something."""
    return {key: value for key, value in values.items() if value not in (None, "", (), [], {})}


def misspelt_fields(spec: PoolSpec, forms: dict[str, tuple[str, str]]) -> Iterator[Problem]:
    """`forms` gives each field's pattern, and the same rule in words."""
    for name, (pattern, rule) in forms.items():
        if (text := spec.value_of(name)) and not re.fullmatch(pattern, str(text)):
            yield Problem(name, f"Must be {rule}.")
