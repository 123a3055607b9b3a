"""One pure function of a cluster before and after. Editors, manifests and plans only make the "after"."""

from collections.abc import Iterator, Sequence

from clusters.analysis.costs import CostChange, agent_costs, cost_changes
from clusters.analysis.fleet.risk import pair_warnings
from clusters.analysis.forecast.empty_nodes import too_small, unknown_sizes
from clusters.analysis.forecast.hazards import (
    control_plane_risk,
    lost_coverage,
    pod_cautions,
    rollout_cautions,
    stall_of,
    template_cautions,
)
from clusters.analysis.forecast.moves import Fate, Mover
from clusters.analysis.forecast.projects import within_projects
from clusters.analysis.forecast.room import Scheduler
from clusters.analysis.forecast.scaling import scale
from clusters.analysis.forecast.settled import findings_opened, settled_pods
from clusters.analysis.forecast.shapes import After, Preview
from clusters.analysis.policy import Policy
from clusters.analysis.preview import Effect
from clusters.analysis.wording import agree, count
from clusters.kube.observation import Observation, Pod

_NO_PODS = "Pods could not be read, so every node that should have a pod is taken to have one."


def foresee(before: Observation, after: After, policy: Policy, in_full: bool = False) -> Preview:
    """`in_full` is for a reader who is not in an editor: it adds the findings, and names each subject."""
    before, after = within_projects(before, after)
    mover = Mover(before, after)
    fates = mover.fates()
    scheduler = Scheduler(mover, fates)
    unjudged = scheduler.run()
    of_scaling = scale(mover, fates, policy)
    pods = settled_pods(mover, fates)
    lost = list(lost_coverage(mover, fates, policy))
    effects = sorted((fate.effect for fate in fates if fate.effect.is_felt), key=_worst_first)
    risks = (*(each.risk(in_full) for each in lost), *after.risks, *control_plane_risk(mover, fates))
    cautions = [*_cautions(mover, fates, in_full), *of_scaling, *after.cautions]
    cramped = list(too_small(mover, fates))
    cautions += [*(f"{each.subject}: {each.sentence}" for each in cramped), *scheduler.doubts()]
    cautions += pair_warnings(before, after.cluster, policy.pairs)
    if "pods" in before.missing:
        cautions.append(_NO_PODS)
    return Preview(
        effects=tuple(effects),
        risks=risks,
        cautions=tuple(cautions),
        notes=(*after.notes, *_notes(mover, fates, in_full)),
        unaffected=len(fates) - len(effects),
        costs=_costs(mover, pods, policy),
        findings=findings_opened(mover, fates, pods, lost, cramped, policy) if in_full else (),
        new_nodes_inherit=all(pool.is_inherited for pool in after.new_nodes),
        unjudged=tuple(unjudged),
    )


def _worst_first(effect: Effect) -> tuple[bool, ...]:
    return not effect.stops, not effect.is_loss, not effect.lacks_toleration, not effect.new_after


def _cautions(mover: Mover, fates: Sequence[Fate], names_subjects: bool) -> Iterator[str]:
    for fate in fates:
        yield from pod_cautions(fate)
        yield from template_cautions(fate, mover)
        if stall := stall_of(fate, mover):
            yield f"{fate.daemonset.subject}: {stall.summary}" if names_subjects else stall.summary
        if not names_subjects:
            yield from rollout_cautions(fate)


def _notes(mover: Mover, fates: Sequence[Fate], names_subjects: bool) -> Iterator[str]:
    for fate in fates if names_subjects else ():
        yield from (f"{fate.daemonset.subject}: {text}" for text in rollout_cautions(fate))
    yield from unknown_sizes(mover)
    down = len(mover.before.nodes) - len(mover.live)
    if down and any(fate.has_new_template for fate in fates):
        yield f"This leaves out {count(down, 'node')} that {agree(down, 'is', 'are')} down."


def _costs(mover: Mover, pods: Sequence[Pod], policy: Policy) -> tuple[CostChange, ...]:
    if "pods" in mover.before.missing:
        return ()
    was = agent_costs(mover.before.nodes, mover.before.pods, policy.pool_label)
    return cost_changes(was, agent_costs(mover.after.cluster.nodes, pods, policy.pool_label))
