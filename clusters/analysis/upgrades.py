"""What to do about a pool that mixes software, given where agents are failing."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clusters.analysis.drift import SOFTWARE_FIELDS
from clusters.analysis.failures import IMAGE_REASONS
from clusters.analysis.index import ClusterIndex
from clusters.analysis.verdicts import DaemonSetVerdict
from clusters.analysis.vocabulary import State
from clusters.kube.observation import Node

_FINISH = "Finish the pool's upgrade, or reimage its older nodes."


class _Blame(NamedTuple):
    is_newest: bool
    software: str
    agent: str


def upgrade_advice(nodes: Sequence[Node], verdicts: Sequence[DaemonSetVerdict], index: ClusterIndex) -> str:
    blames = [blame for verdict in verdicts for blame in _blames(nodes, verdict, index)]
    for blame in blames:
        if blame.is_newest:
            return (
                f"Pause the pool's upgrade: {blame.agent} fails on the new {blame.software}, and more nodes "
                "may follow. Go on once the agent works there."
            )
    if blames:
        return f"{_FINISH} That may also mend {blames[0].agent}, which fails on {blames[0].software}."
    return _FINISH


def _blames(nodes: Sequence[Node], verdict: DaemonSetVerdict, index: ClusterIndex) -> Iterator[_Blame]:
    """Far less proof than a suspect needs: one bad canary is reason enough to stop."""
    bad = {
        name: node.revision
        for name, node in verdict.nodes.items()
        if node.state is State.FAILING and node.reason not in IMAGE_REASONS
    }
    if not bad:
        return
    # Only pods of the same revision show that the node, and not the revision, makes the difference.
    revisions = set(bad.values())
    failing = [index.nodes[name] for name in bad]
    working = [
        index.nodes[name]
        for name, node in verdict.nodes.items()
        if node.covered and node.revision in revisions
    ]
    for field, word in SOFTWARE_FIELDS.items():
        values = sorted({getattr(node.info, field) for node in nodes} - {""}, key=_numbers)
        for value in values if len(values) > 1 else ():
            failing_with = sum(getattr(node.info, field) == value for node in failing)
            working_with = sum(getattr(node.info, field) == value for node in working)
            # It fails on a larger share of the nodes with this value than of the others.
            if failing_with * len(working) > working_with * len(failing):
                yield _Blame(value == values[-1], f"{word} {value}", verdict.daemonset.subject)


def _numbers(version: str) -> tuple[list[int], str]:
    return [int(digits) for digits in re.findall(r"[0-9]{1,18}", version)], version
