"""Gives each DaemonSet's verdict its causes, and a summary that leads with the first."""

import logging
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from clusters.analysis.causes.case import Case, Diagnosis, Records
from clusters.analysis.causes.dependencies import needed_agents
from clusters.analysis.causes.grouping import Group, group_cases
from clusters.analysis.causes.quoting import within
from clusters.analysis.causes.telling import SUMMARY_LIMIT, as_sentence, tell
from clusters.analysis.fixes import repair_node
from clusters.analysis.index import ClusterIndex, IndexedDaemonSet
from clusters.analysis.nodes import why_down
from clusters.analysis.restarts import restarting_nodes, stumbling_nodes
from clusters.analysis.stakes import broken_nodes
from clusters.analysis.verdicts import Cause, DaemonSetVerdict, Evidence
from clusters.analysis.vocabulary import CauseCode, Health, State
from clusters.analysis.wording import agree, count

logger = logging.getLogger(__name__)

CAUSES_KEPT = 10
_HINTS_KEPT = 5
# For these, a node's own detail would only say that the container crashes or is not ready.
_BETTER_THAN_DETAIL = (
    *(CauseCode.CRASH, CauseCode.PROBE_KILL, CauseCode.HOOK, CauseCode.CLEAN_EXIT),
    *(CauseCode.INIT_WAITS, CauseCode.WAITS_FOR_AGENT),
)


def with_causes(
    agents: Sequence[IndexedDaemonSet], verdicts: Sequence[DaemonSetVerdict], index: ClusterIndex
) -> tuple[DaemonSetVerdict, ...]:
    explainer = _Explainer(agents, verdicts, Records(index))
    explained = []
    for agent, verdict in zip(agents, verdicts, strict=True):
        try:
            verdict = explainer.explain(agent, verdict)
        except Exception:
            # The verdict stands without its cause.
            logger.exception("The cause of %r could not be named", agent.daemonset.subject)
        explained.append(replace(verdict, summary=within(verdict.summary, SUMMARY_LIMIT)))
    return tuple(explained)


class _Explainer:
    def __init__(
        self, agents: Sequence[IndexedDaemonSet], verdicts: Sequence[DaemonSetVerdict], records: Records
    ) -> None:
        self._agents = {agent.daemonset.uid: agent for agent in agents}
        self._verdicts = verdicts
        self._records = records

    def explain(self, agent: IndexedDaemonSet, verdict: DaemonSetVerdict) -> DaemonSetVerdict:
        if not verdict.nodes or verdict.health is Health.UNKNOWN:
            return verdict
        if stumbling := stumbling_nodes(agent):
            verdict = replace(verdict, stumbling_nodes=stumbling)
        broken = broken_nodes(verdict)
        dying = restarting_nodes(agent, verdict, self._records.events_by_node(agent))
        if not (broken or dying or verdict.blocking_nodes):
            return verdict
        groups = self._groups(verdict, broken)
        groups.sort(key=lambda group: set(verdict.blocking_nodes).isdisjoint(group.nodes))
        intermittent = self._groups(verdict, sorted(set(dying).difference(broken)))
        verdict = replace(verdict, restarting_nodes=tuple(dying))

        ending = _ending(verdict, groups)
        limit = SUMMARY_LIMIT - len(ending)
        told = [tell(group, verdict, limit) for group in groups[:CAUSES_KEPT]]
        told += [tell(group, verdict, limit, is_intermittent=True) for group in intermittent[:CAUSES_KEPT]]
        causes = [each.cause for each in told]
        if down := _held_by_down_nodes(agent, verdict):
            causes.insert(0, down)
        proven = {(suspect.attribute, suspect.value) for suspect in verdict.suspects}
        hints = [hint for each in told for hint in each.hints if (hint.attribute, hint.value) not in proven]
        return replace(
            verdict,
            summary=_summary(verdict, causes, ending),
            causes=tuple(causes),
            hints=tuple(dict.fromkeys(hints))[:_HINTS_KEPT],
            nodes=verdict.nodes
            | {
                case.node.name: replace(case.verdict, detail=as_sentence(group.clauses[case.node.name]))
                for group in groups
                if group.diagnosis.code in _BETTER_THAN_DETAIL
                for case in group.cases
            },
        )

    def _groups(
        self, verdict: DaemonSetVerdict, names: Iterable[str], chain: tuple[str, ...] = ()
    ) -> list[Group]:
        """`chain` holds the UIDs of the agents that wait for this one."""
        agent = self._agents[verdict.daemonset.uid]
        groups = group_cases(self._case(agent, verdict, name) for name in names)
        for group in groups[:CAUSES_KEPT]:
            found = self._blaming_another(verdict, group, (*chain, verdict.daemonset.uid))
            if found is not group.diagnosis:
                group.diagnosis, group.clauses = found, dict.fromkeys(group.clauses, found.what)
        return groups

    def _case(self, agent: IndexedDaemonSet, verdict: DaemonSetVerdict, name: str) -> Case:
        node = verdict.nodes[name]
        pod = next((pod for pod in agent.pods.get(name, ()) if pod.name == node.pod), None)
        return Case(self._records, agent, agent.index.nodes[name], node, pod)

    def _blaming_another(self, verdict: DaemonSetVerdict, group: Group, chain: tuple[str, ...]) -> Diagnosis:
        found, name = group.diagnosis, group.cases[0].node.name
        for other in needed_agents(verdict, found, group.nodes, self._verdicts):
            subject, there = other.daemonset.subject, other.nodes[name]
            if other.daemonset.uid in chain or len(chain) > 3:
                continue
            theirs: tuple[Evidence, ...]
            if there.state is State.UNCOVERED:
                why = f"does not run there: it does not tolerate {', '.join(map(str, there.taints))}"
                fix, theirs = f"Add that toleration to {subject}.", ()
            else:
                root = self._groups(other, [name], chain)[0].diagnosis
                # Two agents that lack the same thing do not wait for each other.
                if root.what.partition("“")[2] == found.what.partition("“")[2] != "":
                    continue
                is_link = root.code is CauseCode.WAITS_FOR_AGENT
                why = root.what.removeprefix("it ") if is_link else f"fails there: {root.what}"
                fix, theirs = f"Mend {subject} first. {root.fix}", root.evidence[:2]
                found = found._replace(about=root.about)
            return found._replace(
                code=CauseCode.WAITS_FOR_AGENT,
                what=f"it waits for {subject}, which {why}",
                fix=fix,
                evidence=(*found.evidence, *theirs),
                figures="",
                remarks=(),
            )
        return found


def _held_by_down_nodes(agent: IndexedDaemonSet, verdict: DaemonSetVerdict) -> Cause | None:
    blocking = verdict.blocking_nodes
    if not blocking or verdict.nodes[blocking[0]].state is not State.NODE_DOWN:
        return None
    down = tuple(name for name in blocking if verdict.nodes[name].state is State.NODE_DOWN)
    evidence = Evidence("node", f"node {down[0]}", why_down(agent.index.nodes[down[0]]))
    fix = repair_node(down[0], agent.index.policy.context)
    sentence = within(verdict.summary, SUMMARY_LIMIT)
    return Cause(
        CauseCode.NODE_DOWN, sentence, fix, down, (evidence,), "A node that is down holds the rollout."
    )


def _ending(verdict: DaemonSetVerdict, groups: list[Group]) -> str:
    """What the summary must say after the first cause."""
    ending = ""
    if verdict.health is Health.STALLED:
        ending = f" The rollout is stalled, with {count(verdict.progress.old, 'old pod')} left."
    if others := sum(len(group.nodes) for group in groups[1:]):
        causes = "another cause" if len(groups) == 2 else "other causes"
        ending += f" {count(others, 'more node')} {agree(others, 'has', 'have')} {causes}."
    return ending


def _summary(verdict: DaemonSetVerdict, causes: list[Cause], ending: str) -> str:
    if not causes or causes[0].code is CauseCode.NODE_DOWN:
        return verdict.summary
    first = causes[0]
    if first.is_intermittent:
        both = f"{first.sentence} {verdict.summary}"
        return both if len(both) <= SUMMARY_LIMIT else first.sentence
    if len(causes) > 1 and verdict.health is Health.DEGRADED:
        both = f"{first.sentence} {causes[1].sentence}"
        if len(causes) == 2 and len(both) <= SUMMARY_LIMIT:
            return both
    return first.sentence + ending
