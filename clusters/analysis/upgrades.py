"""What to do about a pool that mixes software, given where agents are failing."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clusters.analysis.drift import SOFTWARE_FIELDS
from clusters.analysis.failures import IMAGE_REASONS
from clusters.analysis.fleet.cohorts import POSITIONS
from clusters.analysis.fleet.identity import main_image
from clusters.analysis.fleet.pairs import describe_attribute
from clusters.analysis.fleet.risk import UPGRADED
from clusters.analysis.index import ClusterIndex
from clusters.analysis.suspects import attributes_of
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
    if ahead := next(_pairs_ahead(nodes, verdicts, index), None):
        return (
            f"Pause the pool's upgrade: across the fleet, {ahead.agent} fails far more often on the new "
            f"{ahead.software}. Go on once the agent is on a version that works there."
        )
    if blames:
        return f"{_FINISH} That may also mend {blames[0].agent}, which fails on {blames[0].software}."
    return _FINISH


def _pairs_ahead(
    nodes: Sequence[Node], verdicts: Sequence[DaemonSetVerdict], index: ClusterIndex
) -> Iterator[_Blame]:
    """Where no pod fails yet, other clusters may have shown that it will."""
    for pair in index.policy.pairs:
        if pair.attribute not in UPGRADED:
            continue
        values = {attributes_of(node, "")[POSITIONS[pair.attribute]] for node in nodes}
        if len(values) < 2 or pair.value != max(values, key=_numbers):
            continue
        for verdict in verdicts:
            daemonset = verdict.daemonset
            if daemonset.subject not in pair.subjects or main_image(daemonset).version not in pair.versions:
                continue
            if any(verdict.nodes[node.name].desired for node in nodes if node.name in verdict.nodes):
                software = describe_attribute(pair.attribute, pair.value)
                yield _Blame(True, software, f"{daemonset.subject} {pair.version}")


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
