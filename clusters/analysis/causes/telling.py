"""Puts one cause into words: where, why, and what sets those nodes or that revision apart."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from clusters.analysis.causes.case import Diagnosis
from clusters.analysis.causes.contrast import Contrast, Split, contrast
from clusters.analysis.causes.grouping import Group
from clusters.analysis.causes.quoting import squeezed, within
from clusters.analysis.causes.revisions import Change, change_behind
from clusters.analysis.network_plugins import is_network_plugin, lacks_network
from clusters.analysis.ownership import roll_back
from clusters.analysis.suspects import describe_suspect
from clusters.analysis.verdicts import Cause, DaemonSetVerdict, Evidence, Suspect
from clusters.analysis.vocabulary import CauseCode, State
from clusters.analysis.wording import agree, count, listing
from clusters.kube.observation import DaemonSet, Node

SUMMARY_LIMIT = 300
_EVIDENCE_KEPT = 10
_NAMES_WIDTH = 50
# A revision explains these no better than their own words do.
_NOT_OF_REVISION = (CauseCode.WAITS_FOR_AGENT, CauseCode.EVICTED, CauseCode.STUCK_TERMINATING)
# What a change is called, by the code of the causes that it would explain.
_TELLING_CHANGES = {
    CauseCode.OUT_OF_MEMORY: "memory",
    CauseCode.PROBE_KILL: "probe",
    CauseCode.NOT_READY: "probe",
    CauseCode.NO_ROOM: "request",
    CauseCode.MOUNT: "mount",
    CauseCode.IMAGE_PULL: "image",
}


class Told(NamedTuple):
    cause: Cause
    hints: tuple[Suspect, ...]


def as_sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def tell(group: Group, verdict: DaemonSetVerdict, limit: int, is_intermittent: bool = False) -> Told:
    found, nodes, first = group.diagnosis, group.nodes, group.cases[0]
    agent = first.agent
    failing = [agent.index.nodes[name] for name in nodes]
    differs = Contrast()
    if found.about is not None:
        said = " ".join(quote.text for quote in found.evidence)
        differs = contrast(first.records, failing, _working(group, verdict), found.about, said)
        if not differs.splits and _is_of_all_failures(verdict.suspects, len(nodes)):
            differs = Contrast(leaning=verdict.suspects[0])
    change = None if found.code in _NOT_OF_REVISION else change_behind(agent, verdict, set(nodes))

    where, told_apart = _where(nodes, verdict, differs, found)
    habit = "it is mostly Ready but keeps dying: " if is_intermittent else ""
    remarks = [*found.remarks[:1], *told_apart[:1], *found.remarks[1:], *told_apart[1:]]
    if found.lacks_evidence:
        remarks = [*told_apart, *found.remarks]
    fix, evidence = found.fix, [*found.evidence, *_node_evidence(group, differs)]
    if all(map(lacks_network, failing)):
        remarks.insert(0, _not_ready_remark(agent.daemonset, len(nodes)))
    if change and (change.differences or change.is_proven):
        remarks.insert(0, _change_remark(change, found))
        source = "the new revision, against the one before"
        evidence += [Evidence("revision", source, f"It {each}.") for each in change.differences[:5]]
        if change.is_proven:
            undo = roll_back(agent.daemonset, agent.index.policy.context)
            fix = f"The old revision works, so you can {undo}. To go on with this one: {fix}"

    lead = f"{where} {habit}{found.what}{found.figures}."
    if found.adds_nothing:
        lead = f"{first.verdict.state.capitalize()} on {where.removeprefix('On ')}. {first.verdict.detail}"
    sentence = compose(lead, remarks, limit)
    kept = tuple(dict.fromkeys(evidence))[:_EVIDENCE_KEPT]
    gist = found.what
    for name, stand_in in (first.verdict.pod, "POD"), (first.node.name, "NODE"):
        gist = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", stand_in, gist) if name else gist
    cause = Cause(found.code, sentence, fix, tuple(nodes), kept, as_sentence(gist), is_intermittent)
    return Told(cause, tuple(split.suspect for split in differs.splits if not split.is_proof))


def compose(lead: str, remarks: Iterable[str], limit: int) -> str:
    """As many remarks as fit. For the first of them, the lead's quotation gives way a little."""
    text = within(lead, limit)
    for place, remark in enumerate(remarks):
        longer = f"{text} {remark}"
        if place == 0 and len(longer) - limit < 70:
            longer = squeezed(longer, limit)
        if place == 0 and len(longer) > limit and "“" in remark:
            # Two lines in part say more than one in full.
            longer = squeezed(squeezed(longer, limit), limit)
        if len(longer) <= limit:
            text = longer
    return text


def _is_of_all_failures(suspects: Sequence[Suspect], nodes: int) -> bool:
    """A suspect is of the whole DaemonSet, so it speaks for a cause only if there is no other."""
    return bool(suspects) and suspects[0].failing_with + suspects[0].failing_without == nodes


def _not_ready_remark(daemonset: DaemonSet, nodes: int) -> str:
    if is_network_plugin(daemonset):
        return f"That keeps {agree(nodes, 'the node', 'them')} NotReady."
    return f"{agree(nodes, 'The node stays', 'They stay')} NotReady, with no network plug-in."


def _working(group: Group, verdict: DaemonSetVerdict) -> list[Node]:
    """Like with like: during a rollout, the old revision working says nothing about a node."""
    first, dying = group.cases[0], set(verdict.restarting_nodes)
    return [
        first.agent.index.nodes[name]
        for name, node in verdict.nodes.items()
        if node.state in (State.READY, State.OUTDATED)
        and first.verdict.revision in (node.revision, "")
        and name not in dying
    ]


def _where(
    nodes: Sequence[str], verdict: DaemonSetVerdict, differs: Contrast, found: Diagnosis
) -> tuple[str, list[str]]:
    """The opening words, and sentences about the differences that those leave out."""
    eligible = verdict.coverage.eligible
    if len(nodes) == eligible > 1:
        where = "On both nodes" if eligible == 2 else f"On all {eligible:,} nodes"
    elif len(nodes) == 1 or (len(nodes) == 2 and len(listing(nodes)) <= _NAMES_WIDTH):
        where = f"On {listing(nodes)}"
    else:
        where = f"On {len(nodes):,} of {count(max(eligible, len(nodes)), 'node')}"
    if not differs.splits:
        return where, [describe_suspect(differs.leaning)] if differs.leaning else []

    best = differs.splits[0]
    proof = next((split for split in differs.splits if split.is_proof), None)
    if proof and found.code is CauseCode.UNEXPLAINED:
        # With no cause to name, the strength of the split is the best that is known.
        return where, [describe_suspect(proof.suspect)]
    chosen = proof or best
    also = [_also(split, len(nodes)) for split in differs.splits if split is not chosen][:1]
    if proof:
        return f"On {_those(proof, len(nodes))}", also
    if best.clause:
        return f"{where}, which {best.clause},", also
    if len(nodes) > 1 and best.suspect.attribute in (found.about or ()):
        return f"On {_those(best, len(nodes))}", ["So few nodes are a hint, not proof.", *also]
    they_are = agree(len(nodes), "it is the only node", "they are the only nodes")
    return where, [f"A hint, not proof: {they_are} {best.phrase}.", *also]


def _those(split: Split, nodes: int) -> str:
    return f"the {count(nodes, 'node')} {split.phrase}"


def _also(split: Split, nodes: int) -> str:
    if split.clause:
        return f"{agree(nodes, 'That node', 'Those nodes')} {split.clause}."
    they_are = agree(nodes, "That node is also the only one", "Those nodes are also the only ones")
    return f"{they_are} {split.phrase}."


def _change_remark(change: Change, found: Diagnosis) -> str:
    word = _TELLING_CHANGES.get(found.code)
    said = " ".join(quote.text for quote in found.evidence)

    def is_telling(difference: str) -> bool:
        named = difference.split()[2:3]
        return bool(word and word in difference) or any(len(each) > 5 and each in said for each in named)

    ordered = sorted(change.differences, key=lambda difference: not is_telling(difference))
    shown = listing(ordered, 3 if len("".join(ordered[:3])) < 90 else 1)
    if not change.is_proven:
        return f"Its latest revision {shown}."
    return f"Only the new revision fails: it {shown}." if ordered else "Only the new revision fails."


def _node_evidence(group: Group, differs: Contrast) -> Iterable[Evidence]:
    for split in differs.splits[:3]:
        working = count(split.suspect.total_without, "working node")
        text = f"Nodes {split.phrase}: {split.suspect.total_with:,} here, and none among {working}."
        yield Evidence("node", "the failing nodes, against the working ones", text)
    if group.presumed:
        unseen = len(group.presumed)
        text = (
            f"{count(unseen, 'more node')} {agree(unseen, 'fails', 'fail')} in the same way, by status alone."
        )
        yield Evidence("status", "nodes whose own logs or events were not seen", text)
