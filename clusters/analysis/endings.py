"""What becomes of an open finding that an assessment lacks. Being absent is not being well."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from clusters.analysis.nodes import is_leaving, is_ready
from clusters.analysis.policy import Policy, RequiredAgent
from clusters.analysis.required import required_nodes, waived_nodes
from clusters.analysis.taints import is_lasting
from clusters.analysis.verdicts import Assessment, DaemonSetVerdict, Finding, NodeVerdict
from clusters.analysis.vocabulary import HEALTH_CODES, Code, Health, State, SubjectKind
from clusters.analysis.wording import agree, listing
from clusters.kube.observation import Observation

_PLACEMENT_CODES = frozenset({Code.COVERAGE_GAP, Code.STRANDED_PODS, Code.RUNS_NOWHERE})
# Each says that the agent is not doing its work on some nodes, so each can take over from a milder one.
_ABSENCE_CODES = HEALTH_CODES | _PLACEMENT_CODES
_POD_CODES = HEALTH_CODES | {Code.FREQUENT_RESTARTS}


class Outcome(StrEnum):
    RECOVERED = "recovered"
    # The subject, or every node that the finding named, no longer exists.
    DELETED = "deleted"
    # Nothing was mended: someone changed what is asked for.
    WITHDRAWN = "withdrawn"
    # The same nodes now have another finding, which carries the alert on.
    CONTINUED = "continued"
    # Not an end: the finding stays open as it was.
    UNCONFIRMED = "unconfirmed"


class Ending(NamedTuple):
    outcome: Outcome
    note: str = ""
    successor: Finding | None = None


_RECOVERED = Ending(Outcome.RECOVERED, "Seen to be well again.")
_NO_LONGER_AHEAD = Ending(
    Outcome.WITHDRAWN,
    "The cluster is no longer moving towards that pair, or the pair no longer counts as bad.",
)
_NODES_GONE = Ending(Outcome.DELETED, "The nodes that it affected were deleted from the cluster.")


def _unconfirmed(reason: str) -> Ending:
    return Ending(Outcome.UNCONFIRMED, reason)


def why_left_out(observation: Observation, subject: str) -> str:
    """A sentence if the observation would not hold this DaemonSet even if it exists, else ""."""
    if "daemonsets" in observation.missing:
        return "The latest data holds no DaemonSets."
    if subject in observation.skipped_daemonsets:
        return "The latest dump gives it a kind or apiVersion that is not known, so it was skipped."
    namespace = subject.partition("/")[0]
    if not observation.only_namespaces or namespace in observation.only_namespaces:
        return ""
    # Its whole namespace is seen to be gone.
    if observation.namespaces and all(each.name != namespace for each in observation.namespaces):
        return ""
    return (
        f"The latest dump covers only {listing(observation.only_namespaces)}. Make one with -A, or if "
        "this was, import it with --all-namespaces."
    )


class Endings:
    """Judges open findings by one observation and its assessment."""

    def __init__(
        self, observation: Observation, assessment: Assessment, policy: Policy, is_new_data: bool = True
    ) -> None:
        self.is_new_data = is_new_data
        self.observation = observation
        self.assessment = assessment
        self.policy = policy
        self.nodes = {node.name: node for node in observation.nodes}
        self.verdicts = {verdict.daemonset.subject: verdict for verdict in assessment.daemonsets}

    def unseen(self, finding: Finding) -> str:
        """A sentence if the observation lacks what the finding was drawn from, else ""."""
        is_about_agent = finding.subject_kind is SubjectKind.DAEMONSET
        is_absent = is_about_agent and finding.subject not in self.verdicts
        if is_absent and (reason := why_left_out(self.observation, finding.subject)):
            return reason
        if skipped := [name for name in self.observation.skipped_nodes if name in finding.nodes]:
            return f"The latest dump skips or leaves out {listing(skipped)}, and shows no deletion."
        if not is_about_agent and finding.code is not Code.REQUIRED_AGENT_MISSING:
            needed = ["nodes"]
        elif finding.nodes or finding.code not in HEALTH_CODES:
            needed = ["daemonsets", "nodes", "pods"]
        else:
            needed = ["daemonsets"]
        lacking = [
            kind.replace("daemonsets", "DaemonSets") for kind in needed if kind in self.observation.missing
        ]
        if finding.code is Code.VERSION_SKEW and not self.observation.server_version:
            lacking.append("server version")
        return f"The latest data has no {' or '.join(lacking)}." if lacking else ""

    def of(self, finding: Finding) -> Ending:
        if gone := self._subject_gone(finding):
            return gone
        if unseen := self.unseen(finding):
            return _unconfirmed(unseen)
        if finding.subject_kind is SubjectKind.DAEMONSET:
            ending = self._of_daemonset(finding, self.verdicts[finding.subject])
            is_let_off = ending.outcome is Outcome.WITHDRAWN and finding.code is not Code.BAD_PAIR_AHEAD
            return (is_let_off and self._as_requirement(finding.subject, finding.nodes)) or ending
        if finding.code is Code.REQUIRED_AGENT_MISSING and (agent := self._required(finding.subject)):
            return self._of_requirement(finding, agent)
        if finding.subject_kind is SubjectKind.REQUIREMENT:
            return Ending(Outcome.RECOVERED, "Its node selector matches nodes now.")
        if finding.subject_kind is SubjectKind.WAIVER:
            return Ending(Outcome.RECOVERED, "The waiver matches nodes now, or has ended.")
        return self._of_nodes(finding)

    def _required(self, name: str) -> RequiredAgent | None:
        return next((agent for agent in self.policy.required if agent.name == name), None)

    def _subject_gone(self, finding: Finding) -> Ending | None:
        kind, subject, missing = finding.subject_kind, finding.subject, self.observation.missing
        if kind in (SubjectKind.REQUIREMENT, SubjectKind.WAIVER) and not self._required(subject):
            return Ending(Outcome.WITHDRAWN, "The requirement was deleted, or no longer covers this cluster.")
        is_absent = kind is SubjectKind.DAEMONSET and subject not in self.verdicts
        if is_absent and not why_left_out(self.observation, subject):
            return Ending(Outcome.DELETED, "The DaemonSet was deleted.")
        if "nodes" in missing or not set(self.observation.skipped_nodes).isdisjoint(finding.nodes):
            return None
        if kind is SubjectKind.NODE and subject not in self.nodes:
            return Ending(Outcome.DELETED, "The node was deleted from the cluster.")
        if kind is SubjectKind.POOL and subject not in self.assessment.pools.values():
            return Ending(Outcome.DELETED, "The pool's nodes were deleted, or now belong to another pool.")
        return None

    def _of_daemonset(self, finding: Finding, verdict: DaemonSetVerdict) -> Ending:
        if verdict.health is Health.UNKNOWN:
            return _unconfirmed(verdict.summary)
        if finding.code is Code.BAD_PAIR_AHEAD:
            return self._continued(finding, [finding.subject]) or _NO_LONGER_AHEAD
        if finding.code is Code.FREQUENT_RESTARTS and (worse := self._health_finding(finding.subject)):
            return _continued_as(worse)
        if finding.code not in HEALTH_CODES and (ending := self._continued(finding, [finding.subject])):
            return ending
        present = [name for name in finding.nodes if name in verdict.nodes]
        stranded = [name for name in present if _hides_a_pod(verdict.nodes[name])]
        if finding.code in _POD_CODES and stranded:
            return self._as_requirement(finding.subject, stranded) or _unconfirmed(
                f"Its pod on {listing(stranded)} is stranded by a taint, and has not been seen to be well."
            )
        if finding.code is Code.ROLLOUT_STALLED and present and _went_around(verdict, present):
            return _recovered_but_for(present, [verdict])
        if reason := _not_yet_well(present, [verdict]) or _still_moving(finding, verdict, present):
            return _unconfirmed(reason)
        if finding.nodes and not present:
            return _NODES_GONE
        if finding.code in HEALTH_CODES and verdict.health is Health.IDLE:
            return Ending(Outcome.WITHDRAWN, "The agent is no longer meant to run on any node.")
        if present and not any(verdict.nodes[name].desired for name in present):
            return Ending(
                Outcome.WITHDRAWN, "The agent is no longer meant to run on the nodes that it named."
            )
        if finding.code in HEALTH_CODES and present and not any(verdict.nodes[n].covered for n in present):
            return _unconfirmed(f"The agent has not been seen running on {listing(present)}.")
        relapsed = sorted(set(present).intersection(verdict.stumbling_nodes))
        if finding.code in _POD_CODES and relapsed:
            return _unconfirmed(f"Its new pod on {listing(relapsed)} has just crashed too, and restarted.")
        return _recovered_but_for(present, [verdict])

    def _of_requirement(self, finding: Finding, agent: RequiredAgent) -> Ending:
        present = [self.nodes[name] for name in finding.nodes if name in self.nodes]
        names = [node.name for node in required_nodes(agent, present)]
        variants = [self.verdicts[subject] for subject in agent.daemonsets if subject in self.verdicts]
        variants = [variant for variant in variants if variant.nodes]
        if finding.nodes and not present:
            return _NODES_GONE
        if present and not names:
            change = "waived" if waived_nodes(agent, present) else "no longer among those required"
            return Ending(Outcome.WITHDRAWN, f"The nodes that lacked the agent are {change}.")
        for found in self.assessment.findings:
            if agent.name in found.requirements and (not names or set(names) & set(found.nodes)):
                return _continued_as(found)
        if reason := _not_yet_well(names, variants):
            return _unconfirmed(reason)
        if names and not any(variant.nodes[name].covered for variant in variants for name in names):
            return _unconfirmed(f"The agent has not been seen running on {listing(names)}.")
        if not self.is_new_data:
            return Ending(Outcome.WITHDRAWN, "The requirement was changed, and is met as it now stands.")
        return _recovered_but_for(names, variants)

    def _as_requirement(self, subject: str, names: Sequence[str]) -> Ending | None:
        required = {agent.name for agent in self.policy.required if subject in agent.daemonsets}
        for found in self.assessment.findings:
            is_its_own = found.code is Code.REQUIRED_AGENT_MISSING and found.subject in required
            if is_its_own and not set(names).isdisjoint(found.nodes):
                return _continued_as(found)
        return None

    def _health_finding(self, subject: str) -> Finding | None:
        found = self.assessment.findings
        return next((each for each in found if each.subject == subject and each.code in HEALTH_CODES), None)

    def _continued(self, finding: Finding, subjects: Sequence[str]) -> Ending | None:
        affected = set(finding.nodes)
        for found in self.assessment.findings:
            if found.subject in subjects and found.code in _ABSENCE_CODES and affected & set(found.nodes):
                return _continued_as(found)
        return None

    def _of_nodes(self, finding: Finding) -> Ending:
        present = [self.nodes[name] for name in finding.nodes if name in self.nodes]
        if finding.nodes and not present:
            return _NODES_GONE
        names = listing([node.name for node in present])
        if finding.subject_kind is SubjectKind.NODE and not all(map(is_ready, present)):
            return _unconfirmed(f"{names} is not Ready, and is joining, leaving or down.")
        if finding.code is Code.POOL_DRIFT and present and all(map(is_leaving, present)):
            return _unconfirmed(f"{names} {agree(len(present), 'is', 'are')} being removed.")
        return _RECOVERED


def _continued_as(successor: Finding) -> Ending:
    return Ending(Outcome.CONTINUED, f"Not over: it goes on as {successor.code}.", successor)


def _hides_a_pod(node: NodeVerdict) -> bool:
    """A taint makes a failing pod `stranded`, and mends nothing. A passing one changes no intent either."""
    is_tainted = node.state is State.STRANDED and node.reason == "UntoleratedTaint"
    return is_tainted and not (node.covered and any(map(is_lasting, node.taints)))


def _went_around(verdict: DaemonSetVerdict, blockers: list[str]) -> bool:
    """The nodes that blocked the rollout are down, and it has finished on all the others."""
    are_down = all(verdict.nodes[name].state is State.NODE_DOWN for name in blockers)
    states = {node.state for node in verdict.nodes.values()}
    return are_down and verdict.health is Health.HEALTHY and State.READY in states


def _recovered_but_for(names: list[str], variants: list[DaemonSetVerdict]) -> Ending:
    down = [name for name in names if any(v.nodes[name].state is State.NODE_DOWN for v in variants)]
    if not down:
        return _RECOVERED
    is_down = agree(len(down), "is", "are")
    return Ending(Outcome.RECOVERED, f"Seen to be well again, but for {listing(down)}, which {is_down} down.")


def _not_yet_well(names: list[str], variants: list[DaemonSetVerdict]) -> str:
    """Why the agent cannot be said to work on these nodes, if there is a reason."""
    lacking = [name for name in names if not any(variant.nodes[name].covered for variant in variants)]

    def in_state(state: State, among: list[str]) -> list[str]:
        return [name for name in among if any(variant.nodes[name].state is state for variant in variants)]

    if starting := in_state(State.STARTING, names):
        return f"The agent is starting on {listing(starting)}, and has not been seen to work there."
    if len(lacking) == len(names) and (down := in_state(State.NODE_DOWN, lacking)):
        return f"{listing(down)} {agree(len(down), 'is', 'are')} down, so the agent cannot be seen there."
    passing = [name for name in lacking if any(v.nodes[name].reason == "TemporaryTaint" for v in variants)]
    if passing and len(lacking) == len(names):
        return f"A passing taint keeps the agent off {listing(passing)} for now."
    return ""


def _still_moving(finding: Finding, verdict: DaemonSetVerdict, present: list[str]) -> str:
    if finding.code is Code.AWAITING_RESTART:
        is_waiting = verdict.progress.old and verdict.daemonset.strategy == "OnDelete"
        return f"Old pods remain. {verdict.summary}" if is_waiting else ""
    if verdict.health is not Health.PROGRESSING:
        return ""
    if finding.code is Code.RUNS_NOWHERE:
        return "" if verdict.coverage.covered else f"It runs on no node yet. {verdict.summary}"
    if finding.code not in HEALTH_CODES:
        return ""
    daemonset = verdict.daemonset
    is_rolling = verdict.progress.old and daemonset.strategy == "RollingUpdate"
    is_edited = daemonset.status.observed_generation < daemonset.generation
    is_new = any(
        node.state is State.STARTING and node.reason not in ("NodeJoining", "NodeWarmingUp")
        for node in verdict.nodes.values()
    )
    # Where the bad nodes were replaced, the new ones have to show that they do better.
    if is_rolling or is_edited or not present or (is_new and finding.code is Code.ROLLOUT_STALLED):
        return f"It stays open until the DaemonSet has settled. {verdict.summary}"
    return ""
