"""Learns, keeps and retires bad pairs, from the summaries of the whole fleet."""

from collections import defaultdict
from collections.abc import Collection

import msgspec
from django.db import transaction
from django.db.models import Exists, Max, OuterRef
from django.utils import timezone

from clusters.analysis.fleet.cohorts import Sighting
from clusters.analysis.fleet.identity import Signature
from clusters.analysis.fleet.pairs import Pair, find_pairs, is_contradicted, measure_pair
from clusters.analysis.policy import KnownPair
from clusters.analysis.vocabulary import Code
from clusters.fleet.sightings import AgentRuns, known_pair, load_members, load_runs
from clusters.models import AgentInstall, AgentReview, BadPair, Cluster, Finding
from clusters.models.prepared import Prepared, assign

# For an agent in more clusters than this, a review is too much work for a poll or a push to wait on.
_FEW_CLUSTERS = 50
# The witnesses grow with the fleet, and a poll needs none of them.
_active_pairs = Prepared(
    lambda _: BadPair.objects.filter(status=BadPair.Status.ACTIVE).defer("witnesses").order_by("pk")
)
_current_agents = Prepared(
    lambda pk: AgentInstall.objects.current().filter(cluster=pk).values_list("agent", "subject")
)
_marked_agents = Prepared(
    lambda pk: AgentInstall.objects.filter(
        Exists(AgentReview.objects.filter(agent=OuterRef("agent"))), cluster=pk
    ).values_list("agent", flat=True)
)


def pairs_for(cluster: Cluster, with_absent_agents: bool = False) -> tuple[KnownPair, ...]:
    """Those of the cluster's agents. A preview may also install an agent that the cluster lacks."""
    rows = _active_pairs()
    if not rows:
        return ()
    subjects, software = defaultdict(set), defaultdict(set)
    for agent, subject in _current_agents(cluster.pk):
        subjects[agent].add(subject)
    if with_absent_agents:
        installs = AgentInstall.objects.current().filter(agent__in={row.agent for row in rows})
        for agent, *signature in installs.values_list("agent", *Signature._fields).distinct():
            software[agent].add(Signature(*signature).software)
    return tuple(
        known_pair(row, subjects[row.agent], software[row.agent])
        for row in rows
        if subjects[row.agent] or software[row.agent]
    )


def quick_to_review(cluster: Cluster) -> list[str]:
    """Those of the cluster's agents that are marked, and can be reviewed without a worker."""
    return list(filter(is_quick_to_review, sorted(set(_marked_agents(cluster.pk)))))


def is_quick_to_review(agent: str) -> bool:
    return AgentInstall.objects.filter(agent=agent).count() <= _FEW_CLUSTERS


def review_agents(agents: Collection[str] | None = None) -> set[int]:
    """Of those that are marked, or of all that are. Gives the clusters whose warnings are now out of date."""
    marked = AgentReview.objects.all() if agents is None else AgentReview.objects.filter(agent__in=agents)
    outdated: set[int] = set()
    latest_marks = list(marked.values_list("agent").annotate(Max("pk")))
    members = load_members(Cluster.objects.all()) if latest_marks else {}
    for agent, latest in latest_marks:
        runs = load_runs(members, [agent])[agent]
        found = find_pairs(runs.all_evidence())
        with transaction.atomic():
            # Of two workers, only the one that takes the marks goes on.
            if not AgentReview.objects.filter(agent=agent, pk__lte=latest).delete()[0]:
                continue
            active = _reconcile(agent, runs, found)
        outdated |= _outdated_clusters(runs, active)
    return outdated


def _reconcile(agent: str, runs: AgentRuns, found: list[Pair]) -> list[BadPair]:
    """Gives the pairs that are active afterwards."""
    rows = _by_present_name(list(BadPair.objects.select_for_update().filter(agent=agent)), runs)
    current = runs.current()
    for pair in found:
        row = rows.get(pair[:3])
        if row is None and not _is_contradicted(pair, current):
            new = {"version": pair.version, "attribute": pair.attribute, "value": pair.value}
            row, _ = BadPair.objects.get_or_create(agent=agent, **new, defaults={"witnesses": _pack(pair)})
            rows[pair[:3]] = row
        elif (
            row
            and row.status == BadPair.Status.ACTIVE
            and pair.split.failing_with >= row.pair.split.failing_with
        ):
            _update(row, witnesses=_pack(pair))
    if any(row.status == BadPair.Status.CONTRADICTED for row in rows.values()):
        # Only what fails now brings one back. What is remembered has been answered.
        for pair in find_pairs(current):
            if (row := rows.get(pair[:3])) and row.status == BadPair.Status.CONTRADICTED:
                _update(row, witnesses=_pack(pair), status=BadPair.Status.ACTIVE, ended_at=None)
    active = [row for row in rows.values() if row.status == BadPair.Status.ACTIVE]
    for row in active:
        digests = {digest for digest, version in runs.tags.items() if version == row.version}
        _update(row, digests=sorted({*row.digests, *digests}))
        if _is_contradicted(row.pair, current):
            _update(row, status=BadPair.Status.CONTRADICTED, ended_at=timezone.now())
    return [row for row in active if row.status == BadPair.Status.ACTIVE]


def _by_present_name(rows: list[BadPair], runs: AgentRuns) -> dict[tuple[str, str, str], BadPair]:
    """A digest goes by its tag once some cluster shows the two together, and it is still the same pair."""
    running = {run.version for run in runs.runs}
    kept = {row.pair[:3]: row for row in rows}
    for row in rows:
        names = [row.version, *row.digests]
        present = (runs.tags.get(name, name) for name in names)
        name = next((each for each in present if each in running), row.version)
        if name == row.version:
            continue
        del kept[row.pair[:3]]
        if kept.setdefault((name, row.attribute, row.value), row) is row:
            _update(row, version=name, digests=sorted(set(names) - {name}))
        else:
            row.delete()
    return kept


def _is_contradicted(pair: Pair, current: list[Sighting]) -> bool:
    return is_contradicted(pair.split, measure_pair(current, *pair[:3]).split)


def _pack(pair: Pair) -> bytes:
    return msgspec.msgpack.encode(pair.witnesses)


def _update(row: BadPair, **values: object) -> None:
    row.save(update_fields=assign(row, **values))


def _outdated_clusters(runs: AgentRuns, active: list[BadPair]) -> set[int]:
    moving = {(install.cluster, install.subject) for install, _, risk in runs.risks(active) if risk.is_moving}
    warned = set(Finding.objects.open().filter(code=Code.BAD_PAIR_AHEAD).values_list("cluster", "subject"))
    warned &= {(install.cluster, install.subject) for install in runs.installs if install.is_known}
    return {cluster for cluster, _ in moving ^ warned}
