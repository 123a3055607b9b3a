"""What makes the cause of a failure in one cluster the same as that in another."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from clusters.analysis.verdicts import Cause, DaemonSetVerdict

# What differs from cluster to cluster for one cause: an image's mirror, addresses, IDs, times and amounts.
_MIRROR = re.compile(r"(?<![\w./-])[\w-]+(?:\.[\w-]+)+(?::[0-9]+)?/(?:[\w.-]+/)*")
_WORD_WITH_DIGIT = re.compile(r"(?<![\w.:-])[\w.:-]*?[0-9][\w.:-]*")
# These numbers do tell causes apart.
_STATUS = re.compile(r"\b(?:code|status|signal) ([0-9]{1,3})\b")


class CommonCause(NamedTuple):
    key: str = ""
    # Holds for any node that has this cause.
    words: str = ""


def common_cause(cause: Cause) -> CommonCause:
    words = cause.gist or cause.sentence
    return CommonCause(f"{cause.code} {_pattern(words)}", words)


@lru_cache(maxsize=1024)
def _pattern(words: str) -> str:
    general = _WORD_WITH_DIGIT.sub("#", _MIRROR.sub("", words))
    return " ".join([general, *_STATUS.findall(words)])


def shared_cause(failing_nodes: Iterable[tuple[CommonCause, int]]) -> CommonCause:
    """The one that most of the nodes have, if there is one."""
    nodes: Counter[str] = Counter()
    causes: dict[str, CommonCause] = {}
    for cause, number in failing_nodes:
        nodes[cause.key] += number
        causes.setdefault(cause.key, cause)
    return next((causes[key] for key, number in nodes.items() if number * 2 > nodes.total()), CommonCause())


def causes_by_node(verdict: DaemonSetVerdict) -> dict[str, CommonCause]:
    """A node with several causes has its worst."""
    commons = [(common_cause(cause), cause.nodes) for cause in reversed(verdict.causes)]
    return {name: common for common, names in commons for name in names}
