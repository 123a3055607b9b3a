"""Where a requirement stands in one cluster at one moment, and the entries that note its changes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from clusters.analysis.fleet.sameness import CommonCause, causes_by_node
from clusters.analysis.nodes import runs_daemonsets
from clusters.analysis.policy import RequiredAgent
from clusters.analysis.selectors import parse_selector, selects
from clusters.analysis.verdicts import DaemonSetVerdict
from clusters.analysis.vocabulary import State
from clusters.kube.observation import Observation, Value

_LONGEST_CAUSE = 300


class Terms(Value, frozen=True):
    """The requirement, as it was written at the time."""

    name: str = ""
    daemonsets: tuple[str, ...] = ()
    node_selector: str = ""


class Gap(Value, frozen=True, tag="gap"):
    # A node's state, or "absent" where the cluster has none of the DaemonSets.
    state: str
    cause: str
    cause_key: str = ""


class Excuse(Value, frozen=True, tag="waiver"):
    owner: str
    reason: str
    node_selector: str = ""
    expires_at: datetime | None = None


Lack = Gap | Excuse


class Standing(Value, frozen=True):
    # None while the requirement does not apply to the cluster.
    terms: Terms | None = None
    # How many nodes it applies to.
    nodes: int = 0
    # By name, those of them that the agent does not serve.
    lacking: dict[str, Lack] = {}
    # Why the reading could not show which nodes are served, if that is so.
    unseen: str = ""


class Entry(Value, frozen=True, array_like=True):
    """One change of standing. It names only the nodes that changed, which keeps a year's record small."""

    # Unix time.
    at: int
    nodes: int
    terms: Terms | None
    unseen: str
    lacking: tuple[tuple[Lack, tuple[str, ...]], ...]
    no_longer_lacking: tuple[str, ...]


def standing_of(
    agent: RequiredAgent, observation: Observation, verdicts: Sequence[DaemonSetVerdict], before: Standing
) -> Standing:
    terms = Terms(agent.name, agent.daemonsets, agent.node_selector)
    selector = parse_selector(agent.node_selector)
    nodes = [node for node in observation.nodes if selects(selector, node.labels) and runs_daemonsets(node)]
    variants = [verdict for verdict in verdicts if verdict.daemonset.subject in agent.daemonsets]
    if unread := [kind for kind in ("nodes", "daemonsets", "pods") if kind in observation.missing]:
        number = before.nodes if "nodes" in unread else len(nodes)
        return Standing(terms, number, unseen=f"The data has no {' or '.join(unread)}.")
    if nodes and not all(variant.nodes for variant in variants):
        return Standing(terms, len(nodes), unseen="The DaemonSet could not be judged.")

    waivers = [(parse_selector(each.node_selector), each) for each in agent.waivers]
    causes = [causes_by_node(variant) for variant in variants]
    lacking: dict[str, Lack] = {}
    for node in nodes:
        if any(variant.nodes[node.name].covered for variant in variants):
            continue
        if waiver := next((each for chosen, each in waivers if selects(chosen, node.labels)), None):
            lacking[node.name] = Excuse(waiver.owner, waiver.reason, waiver.node_selector, waiver.expires_at)
        else:
            gap = _gap(node.name, agent, variants, causes)
            lacking[node.name] = _continued(before.lacking.get(node.name), gap)
    return Standing(terms, len(nodes), lacking)


def _gap(
    name: str,
    agent: RequiredAgent,
    variants: Sequence[DaemonSetVerdict],
    causes: Sequence[Mapping[str, CommonCause]],
) -> Gap:
    if not variants:
        return Gap("absent", f"The cluster has no {' or '.join(agent.daemonsets)}.")
    # Of several variants, report the state of the one that selects this node.
    meant = min(range(len(variants)), key=lambda index: variants[index].nodes[name].state is State.EXCLUDED)
    verdict = variants[meant].nodes[name]
    cause = causes[meant].get(name, CommonCause("", verdict.detail))
    return Gap(verdict.state.value, cause.words[:_LONGEST_CAUSE], cause.key)


def _continued(before: Lack | None, gap: Gap) -> Gap:
    """The wording of a crash loop changes at every poll, and it is still one gap."""
    if isinstance(before, Gap) and (before.state, before.cause_key) == (gap.state, gap.cause_key):
        return before
    return gap


def entry_for(at: int, before: Standing, now: Standing) -> Entry:
    changed = defaultdict(list)
    for name, lack in sorted(now.lacking.items()):
        if before.lacking.get(name) != lack:
            changed[lack].append(name)
    return Entry(
        at,
        now.nodes,
        now.terms,
        now.unseen,
        tuple((lack, tuple(names)) for lack, names in changed.items()),
        tuple(sorted(before.lacking.keys() - now.lacking.keys())),
    )
