"""Previews a proposal on each cluster. The answer is the JSON of the command and the API."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from clusters.analysis.forecast.documents import cost_document, effect_document
from clusters.analysis.forecast.engine import foresee
from clusters.analysis.forecast.shapes import Preview
from clusters.analysis.preview import Effect
from clusters.analysis.verdicts import Finding
from clusters.analysis.wording import count, listing
from clusters.kube.observation import Observation
from clusters.previews.applying import Applier
from clusters.previews.matching import match
from clusters.previews.proposal import Change, Proposal, Skipped
from clusters.previews.sensitive import revealed
from clusters.previews.summary import verdict_of
from clusters.previews.targets import Scope, Target

Document = dict[str, Any]


def answer(proposal: Proposal, scope: Scope) -> Document:
    matches = match(proposal.changes, scope)
    skipped = [*proposal.skipped, *matches.skipped]
    clusters = []
    # The names of the clusters on which each thing could not be judged.
    unjudged: dict[Skipped, list[str]] = defaultdict(list)
    for target in scope.chosen:
        changes = matches.changes.get(target.name, [])
        observation = target.observation()
        if why := _why_unknown(target, observation):
            if changes:
                skipped.append(Skipped(f"cluster {target.name}", why))
        elif observation:
            document, left_out = _judge(target, observation, revealed(changes, observation, proposal.salt))
            document["warnings"][:0] = dict.fromkeys(matches.cautions.get(target.name, ()))
            clusters.append(document)
            for each in left_out:
                unjudged[each].append(target.name)
    skipped += (Skipped(f"{each.what}, in {listing(names, 5)}", each.why) for each, names in unjudged.items())
    notes = [f"Left out: {count(proposal.ignored, 'object')} with no bearing on agents."] * bool(
        proposal.ignored
    )
    # If these are the whole change, then nothing was judged, which is no good news.
    asides = [*matches.elsewhere, *proposal.unread]
    if matches.changes:
        notes += (f"{each.what}: {each.why}" for each in asides)
    else:
        skipped += asides
    parts = {"clusters": clusters, "skipped": [msgspec.to_builtins(each) for each in skipped], "notes": notes}
    return {"verdict": verdict_of(parts).text, **parts}


def _why_unknown(target: Target, observation: Observation | None) -> str:
    if target.unknown_reason or observation is None:
        return f"Its data is unknown. {target.unknown_reason or 'It has not been read yet.'}"
    if lacking := [name for name in ("nodes", "daemonsets") if name in observation.missing]:
        return f"Its data is unknown: its {listing(lacking)} were not read."
    return ""


def _judge(target: Target, before: Observation, changes: Sequence[Change]) -> tuple[Document, list[Skipped]]:
    applier = Applier(target, before)
    after = applier.apply(changes)
    preview = foresee(before, after, target.policy(), in_full=True) if applier.applied else Preview()
    document = {
        "name": target.name,
        "observed_at": f"{before.observed_at:%Y-%m-%dT%H:%M:%SZ}",
        "changes": applier.applied,
        "warnings": preview.warnings,
        "findings": list(map(_finding, preview.findings)),
        "daemonsets": list(map(_effect, preview.effects)),
        "costs": list(map(cost_document, preview.costs)),
        "notes": list(preview.notes),
    }
    return document, [*applier.skipped, *_about_room(preview.unjudged)]


def _about_room(reasons: Iterable[str]) -> list[Skipped]:
    return [Skipped("Room for the pods", why) for why in reasons]


def _effect(effect: Effect) -> Document:
    """A pipeline asks which pods the merge takes away, so those lost in a rollout count as stopped too."""
    return effect_document(effect) | {"stops": sorted({*effect.stops, *effect.rolled_off})}


def _finding(finding: Finding) -> Document:
    return {
        "code": finding.code.value,
        "severity": finding.severity.value,
        "subject": finding.subject,
        "message": finding.message,
        "fix": finding.fix,
        "nodes": list(finding.nodes),
        "opened_at": None,
        "silenced": False,
    }
