"""Lays out an answer for people: its verdict, and its clusters grouped by effect.

It works from the answer's JSON, so that a server's answer is shown just as a local one is.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from clusters.analysis.costs import COSTED
from clusters.analysis.vocabulary import Severity
from clusters.analysis.wording import agree, count, listing

Json = Mapping[str, Any]

_SEVERITIES = list(Severity)
_NODES_SHOWN = 4
# The key in the JSON, a title, a tone, and the verb for one agent and for several.
_MOVES = (
    ("stops", "Stops", "bad", "stops", "stop"),
    ("refused", "Refused", "bad", "is refused", "are refused"),
    ("no_room", "No room", "bad", "has no room", "have no room"),
    ("stranded", "Stranded", "stranded", "is stranded", "are stranded"),
    ("preempts", "Preempts", "warn", "preempts other pods", "preempt other pods"),
    ("starts", "Starts", "ok", "starts", "start"),
    ("rescued", "No longer stranded", "ok", "is wanted again", "are wanted again"),
)
_GETS = {"all": "get it", "some": "get it only in part", "none": "do not get it"}


class Verdict(NamedTuple):
    text: str
    tone: str


class Line(NamedTuple):
    title: str
    tone: str
    text: str


class AffectedAgent(NamedTuple):
    subject: str
    lines: list[Line]
    why: str


class CostRow(NamedTuple):
    pool: str
    instance_type: str
    # CPU, memory and pod slots, each as "4.1% → 6.0%".
    shares: list[str]


class Group(NamedTuple):
    """Clusters in which the same things happen to the same agents. Sentences and costs are the first's."""

    names: list[str]
    agents: list[AffectedAgent]
    findings: list[Json]
    warnings: list[str]
    costs: list[CostRow]
    notes: list[str]

    @property
    def is_quiet(self) -> bool:
        return not (self.agents or self.findings or self.warnings)


def verdict_of(answer: Json) -> Verdict:
    judged = [cluster for cluster in answer["clusters"] if cluster["changes"]]
    skipped = len(answer["skipped"])
    unjudged = f"{count(skipped, 'thing')} could not be judged"
    clauses = list(_clauses(judged))
    findings = [finding for cluster in judged for finding in cluster["findings"]]
    if not (clauses or findings):
        if skipped:
            return Verdict(f"Not known: {unjudged}.", "warn")
        if not judged:
            return Verdict("The files change no DaemonSet, pool, namespace or class.", "quiet")
        warnings = sum(len(cluster["warnings"]) for cluster in judged)
        but = f", but there {agree(warnings, 'is', 'are')} {count(warnings, 'warning')}" if warnings else ""
        text = f"No agent stops, is stranded or lacks room in {_clusters(judged, judged)}{but}."
        return Verdict(text, "warn" if warnings else "ok")
    sentences, tones = [], [tone for _, tone in clauses]
    if clauses:
        felt = [cluster for cluster in judged if cluster["daemonsets"]]
        sentences.append(f"In {_clusters(felt, judged)}, {listing([text for text, _ in clauses], 4)}.")
    if findings:
        worst = min((Severity(each["severity"]) for each in findings), key=_SEVERITIES.index)
        opening = [cluster for cluster in judged if cluster["findings"]]
        lead = "It" if clauses else f"In {_clusters(opening, judged)}, it"
        sentences.append(f"{lead} would open {count(len(findings), 'finding')} (worst: {worst.value}).")
        tones.append({Severity.CRITICAL: "bad", Severity.WARNING: "warn"}.get(worst, "ok"))
    if skipped:
        sentences.append(f"{unjudged}.")
        tones.append("warn")
    return Verdict(" ".join(sentences), "bad" if "bad" in tones else "ok" if set(tones) == {"ok"} else "warn")


def oldest_reading(answer: Json) -> datetime | None:
    times = (datetime.fromisoformat(each["observed_at"]) for each in answer["clusters"] if each["changes"])
    return min(times, default=None)


def failure_of(answer: Json, threshold: Severity) -> str:
    """Why the change does not pass, or ""."""
    severe = _SEVERITIES[: _SEVERITIES.index(threshold) + 1]
    found = sum(each["severity"] in severe for cluster in answer["clusters"] for each in cluster["findings"])
    if found:
        return f"The change would open {count(found, 'finding')} of severity {threshold.value} or worse."
    if skipped := len(answer["skipped"]):
        return f"{count(skipped, 'thing')} could not be judged, which is not a pass."
    return ""


def _clusters(some: Sequence[Json], judged: Sequence[Json]) -> str:
    if len(some) == 1:
        return str(some[0]["name"])
    return (
        f"{len(some):,} clusters"
        if len(some) == len(judged)
        else f"{len(some):,} of {len(judged):,} clusters"
    )


def _clauses(clusters: Sequence[Json]) -> Iterator[tuple[str, str]]:
    effects = [(cluster["name"], effect) for cluster in clusters for effect in cluster["daemonsets"]]
    previous = ""
    for key, _, tone, singular, plural in _MOVES:
        hit = [(name, effect, nodes) for name, effect in effects if (nodes := _nodes(effect, key))]
        if hit:
            agents = _agents(effect for _, effect, _ in hit)
            number = len({(name, node) for name, _, nodes in hit for node in nodes})
            who = _who(agents)
            verb = agree(len(agents), singular, plural)
            subject = "" if who == previous and len(agents) == 1 else f"{who} "
            yield f"{subject}{verb} on {count(number, 'node')}", tone
            previous = who
    for tone, words in (("warn", "lack"), ("ok", "get")):
        agents = _agents(e for _, e in effects if any(line.tone == tone for line in _new_node_lines([e])))
        # A gain is no headline beside anything else.
        if agents and not (tone == "ok" and (previous or any(each["findings"] for each in clusters))):
            yield f"new nodes {words} {_who(agents)}", tone


def _nodes(effect: Json, key: str) -> list[str]:
    """A pod that stays Pending is in the JSON's `starts` too, but to a reader it has not started."""
    pending = set(effect["no_room"]) if key == "starts" else ()
    return [node for node in effect[key] if node not in pending]


def _agents(effects: Iterable[Json]) -> list[str]:
    return list(dict.fromkeys(f"{effect['namespace']}/{effect['name']}" for effect in effects))


def _who(agents: Sequence[str]) -> str:
    return agents[0].partition("/")[2] if len(agents) == 1 else count(len(agents), "agent")


def _new_node_lines(effects: Sequence[Json]) -> list[Line]:
    pools: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for pool in (pool for effect in effects for pool in effect["new_nodes_by_pool"]):
        before, after = pool["before"], pool["after"]
        if after is None or before == after:
            continue
        is_gain = after == "all" or before == "none"
        # A new pool lacks many agents by design, such as those for another operating system.
        tone = "ok" if is_gain else "warn" if before or "tolerate" in effects[0]["why"] else "quiet"
        words = "no longer get it" if before and after == "none" else _GETS[after]
        pools[tone, words][pool["pool"]] = None
    return [Line("New nodes", tone, f"of {listing(names)} {words}") for (tone, words), names in pools.items()]


def groups_of(answer: Json) -> list[Group]:
    """Worst first."""
    alike: dict[object, list[Json]] = defaultdict(list)
    for cluster in sorted((each for each in answer["clusters"] if each["changes"]), key=_badness):
        alike[_kind_of_effect(cluster)].append(cluster)
    return [_group(clusters) for clusters in alike.values()]


def _badness(cluster: Json) -> tuple[int, ...]:
    ranks = [_SEVERITIES.index(Severity(finding["severity"])) for finding in cluster["findings"]]
    harmed = sum(
        len(each[key]) for each in cluster["daemonsets"] for key, _, tone, *_ in _MOVES if tone != "ok"
    )
    return min(ranks, default=len(_SEVERITIES)), -harmed, not cluster["daemonsets"], not cluster["warnings"]


def _kind_of_effect(cluster: Json) -> object:
    """Node names and counts differ from cluster to cluster, and are left out."""
    effects = frozenset(
        (
            *_agents([effect]),
            *(bool(_nodes(effect, key)) for key, *_ in _MOVES),
            *(line.tone for line in _new_node_lines([effect])),
        )
        for effect in cluster["daemonsets"]
    )
    findings = frozenset((each["code"], each["severity"], each["subject"]) for each in cluster["findings"])
    return effects, findings, tuple(sorted(_gist(warning) for warning in cluster["warnings"]))


def _gist(warning: str) -> tuple[str, ...]:
    """Its first words, which come before any list of nodes."""
    return tuple(word.rstrip("s.,") for word in warning.split() if not word[0].isdigit())[:5]


def _group(clusters: Sequence[Json]) -> Group:
    first = clusters[0]
    by_subject: dict[str, list[tuple[str, Json]]] = defaultdict(list)
    for cluster in clusters:
        for effect in cluster["daemonsets"]:
            by_subject[_agents([effect])[0]].append((cluster["name"], effect))
    said = [finding["message"] for finding in first["findings"]]
    return Group(
        [cluster["name"] for cluster in clusters],
        [agent for subject, effects in by_subject.items() if (agent := _agent(subject, effects)).lines],
        first["findings"],
        [text for text in first["warnings"] if not any(text.endswith(message) for message in said)],
        cost_rows(first["costs"]),
        first["notes"],
    )


def _agent(subject: str, effects: Sequence[tuple[str, Json]]) -> AffectedAgent:
    lines = []
    for key, title, tone, *_ in _MOVES:
        nodes = [(name, _nodes(effect, key)) for name, effect in effects]
        if total := sum(len(names) for _, names in nodes):
            places = (
                nodes[0][1] if len(nodes) == 1 else [f"{len(names):,} in {name}" for name, names in nodes]
            )
            lines.append(Line(title, tone, f"on {count(total, 'node')}: {listing(places, _NODES_SHOWN)}"))
    lines += _new_node_lines([effect for _, effect in effects])
    # It is the reason for a loss, and would puzzle beside nothing but gains.
    return AffectedAgent(
        subject, lines, effects[0][1]["why"] if any(line.tone != "ok" for line in lines) else ""
    )


def cost_rows(costs: Iterable[Json]) -> list[CostRow]:
    """Leaves out changes too small to show."""
    return [row for cost in costs if (row := _cost_row(cost))]


def _cost_row(cost: Json) -> CostRow | None:
    sides = [[_percent(cost[side], resource) for side in ("before", "after")] for resource in COSTED]
    if all(before == after for before, after in sides):
        return None
    shares = [before if before == after else f"{before} → {after}" for before, after in sides]
    return CostRow(cost["pool"] or "no pool", cost["instance_type"], shares)


def _percent(shares: Json | None, resource: str) -> str:
    return "none" if shares is None or shares[resource] is None else f"{shares[resource]:.1f}%"
