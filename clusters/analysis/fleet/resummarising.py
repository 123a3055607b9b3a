"""Gives what `summarise` would, by summing up again only the agents whose verdict has changed."""

from collections.abc import Sequence

from clusters.analysis.fleet.summary import InstallSummary, summarise
from clusters.analysis.reassessing import Judgement
from clusters.analysis.verdicts import DaemonSetVerdict
from clusters.kube.differences import unequal_objects


def resummarise(
    judgement: Judgement, earlier: Judgement | None, summaries: Sequence[InstallSummary]
) -> list[InstallSummary]:
    """`summaries` are those of `earlier`."""
    verdicts, index = judgement.assessment.daemonsets, judgement.index
    known = {}
    if earlier and _surroundings(earlier) == _surroundings(judgement):
        now = {verdict.daemonset.uid: verdict for verdict in verdicts}
        gone, new = unequal_objects(earlier.observation.pods, judgement.observation.pods)
        stirred = {pod.owner_uid for pod in (*gone, *new)}
        known = {
            uid: summary
            for verdict, summary in zip(earlier.assessment.daemonsets, summaries, strict=True)
            if (uid := verdict.daemonset.uid) not in stirred and _holds(summary, verdict, now.get(uid))
        }
    return summarise(judgement.observation, verdicts, index.pools, known, index.attributes)


def _surroundings(judgement: Judgement) -> tuple[object, ...]:
    return judgement.observation.nodes, judgement.observation.missing, judgement.index.pools


def _holds(summary: InstallSummary, before: DaemonSetVerdict, now: DaemonSetVerdict | None) -> bool:
    """A restart rate falls as time passes, and what a failure means depends on the node's other agents."""
    cohorts = (cohort for version in summary.versions for cohort in version.cohorts)
    return before == now and not any(cohort.restarting or cohort.failing for cohort in cohorts)
