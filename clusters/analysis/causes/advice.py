"""Looks an error up in advice.toml."""

import re
from functools import cache, lru_cache
from pathlib import Path

import msgspec

from clusters.analysis.causes.quoting import pattern

KERNEL = ("kernelVersion", "osImage")
HOST = ("osImage", "containerRuntimeVersion", "kernelVersion")
RUNTIME = ("containerRuntimeVersion", "osImage", "kubeletVersion")
PROCESSOR = ("operatingSystem", "architecture", "instanceType")
NETWORK = ("zone", "pool", "age")
LOAD = ("pods", "cpu", "memory")


class Advice(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    signs: tuple[str, ...]
    fix: str
    # The differences between nodes that could matter most.
    about: tuple[str, ...] = ()
    # What a cryptic error means, where that is beyond doubt.
    meaning: str = ""
    # Whether the remedy may be an edit of the DaemonSet.
    is_edit: bool = False
    # Whether another container or agent could be what is lacking.
    is_dependent: bool = False
    # Whether it is the agent's own bug, which an earlier error often sets off.
    is_bug: bool = False


@cache
def kinds() -> list[tuple[re.Pattern[str], Advice]]:
    table = msgspec.toml.decode(
        Path(__file__).with_suffix(".toml").read_bytes(), type=dict[str, list[Advice]]
    )
    return [(pattern("|".join(advice.signs)), advice) for advice in table["kinds"]]


@lru_cache(maxsize=512)
def advice_for(error: str) -> Advice | None:
    return next((advice for signs, advice in kinds() if signs.search(error)), None)
