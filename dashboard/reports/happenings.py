"""The sections of a report that tell what changed during its period."""

from collections import Counter, defaultdict
from datetime import timedelta

from django.db.models import Count, Q
from django.utils import timezone

from clusters.analysis.vocabulary import EventKind
from clusters.analysis.wording import count, listing
from clusters.history.spans import Period, gaps_by_cluster
from clusters.models import Change, Cluster, DaemonSet, Node, Rollout, TimelineEvent
from clusters.models.cluster import freshness
from dashboard.displays.changes import TONES, change_rows
from dashboard.reports.links import link
from dashboard.reports.outline import Entry, Scope, Section
from dashboard.wording import duration, local_time, words

_ROLLOUT_TONES = {"completed": "ok", "running": "warn", "rolled_back": "warn"}
_NODE_VERBS = {
    EventKind.NODE_JOINED: "joined",
    EventKind.NODE_LEFT: "left",
    EventKind.NODE_DOWN: "went down",
    EventKind.REBOOT: "rebooted",
    EventKind.UPGRADE: "changed version",
    EventKind.TAINTS: "changed taints",
    EventKind.LABELS: "changed labels",
}
_VERSIONS = {
    "kubelet_version": "Kubelet",
    "kernel_version": "Kernel",
    "os_image": "Image",
    "container_runtime_version": "Runtime",
}


def rollouts(scope: Scope) -> Section:
    overlapping = (
        Rollout.objects.filter(daemonset__cluster__in=scope.clusters, started_at__lte=scope.end)
        .filter(Q(ended_at=None) | Q(ended_at__gt=scope.start))
        .select_related("daemonset")
        .defer(*(f"daemonset__{field}" for field in ("definition", "revisions", "pool_counts")))
    )
    running_first = sorted(overlapping, key=lambda rollout: rollout.ended_at is not None)
    entries = [_rollout(rollout, scope) for rollout in running_first]
    return Section("Rollouts", entries, "No rollout was seen.", link("daemonsets"))


def _rollout(rollout: Rollout, scope: Scope) -> Entry:
    daemonset = rollout.daemonset
    context = [
        scope.clusters[daemonset.cluster_id].name,
        f"revision {rollout.revision_number}",
        f"began {local_time(rollout.started_at)}",
    ]
    if rollout.duration is not None:
        context.append(f"took {duration(rollout.duration)}")
    if rollout.ever_stalled:
        context.append("has stalled" if rollout.ended_at is None else "stalled on the way")
    old = [image for image in rollout.previous_images if image not in rollout.images]
    new = [image for image in rollout.images if image not in rollout.previous_images]
    return Entry(
        title=daemonset.subject,
        url=link("daemonset", daemonset.pk),
        context=" · ".join(context),
        text=f"{listing(old)} → {listing(new)}" if old and new else listing(new),
        label=words(rollout.outcome),
        tone=_ROLLOUT_TONES.get(rollout.outcome, "quiet"),
    )


def removed_agents(scope: Scope) -> Section:
    """These are absent from the table of agents, which would otherwise look the better for it."""
    removed = DaemonSet.objects.filter(cluster__in=scope.clusters, **scope.during("removed_at"))
    entries = [
        Entry(f"{namespace}/{name}", link("daemonset", pk), f"{scope.clusters[cluster]} · {local_time(at)}")
        for pk, cluster, namespace, name, at in removed.order_by("-removed_at").values_list(
            "pk", "cluster", "namespace", "name", "removed_at"
        )
        if at
    ]
    return Section("Agents deleted", entries, "", link("daemonsets"))


def node_changes(scope: Scope) -> Section:
    events = TimelineEvent.objects.filter(
        cluster__in=scope.clusters, kind__in=_NODE_VERBS, **scope.during("at")
    )
    totals: dict[int, dict[str, int]] = defaultdict(dict)
    for pk, kind, nodes in (
        events.order_by().values_list("cluster", "kind").annotate(n=Count("node", distinct=True))
    ):
        totals[pk][kind] = nodes
    upgrades = defaultdict(list)
    by_message = (
        events.filter(kind=EventKind.UPGRADE).values_list("cluster", "message").annotate(n=Count("pk"))
    )
    for pk, message, nodes in by_message.order_by("-n", "message"):
        upgrades[pk].append(f"{message.rstrip('.')} ({count(nodes, 'node')})")
    entries = [
        Entry(cluster.name, link("cluster", pk), _node_totals(totals[pk]), listing(upgrades[pk]))
        for pk, cluster in scope.clusters.items()
        if pk in totals
    ]
    return Section("Node changes", entries, "No node was seen to change.", link("nodes"))


def _node_totals(totals: dict[str, int]) -> str:
    return " · ".join(
        f"{count(totals[kind], 'node')} {verb}" for kind, verb in _NODE_VERBS.items() if kind in totals
    )


def version_drift(scope: Scope) -> Section:
    """Windows and Linux nodes are compared apart, since they always differ."""
    nodes = Node.objects.current().filter(cluster__in=scope.clusters)
    groups = nodes.values("cluster", "operating_system", *_VERSIONS).annotate(nodes=Count("pk"))
    tallies: dict[tuple[int, str], dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for group in groups.order_by("cluster__name", "operating_system", *_VERSIONS):
        for field, label in _VERSIONS.items():
            if group[field]:
                tallies[group["cluster"], group["operating_system"]][label][group[field]] += group["nodes"]
    entries = [
        Entry(scope.clusters[pk].name, f"{link('nodes')}?cluster={pk}", f"{system} nodes".strip(), text)
        for (pk, system), versions in tallies.items()
        if (text := _mixed(versions))
    ]
    return Section("Version drift", entries, "No cluster was seen to mix versions.", link("nodes"))


def _mixed(versions: dict[str, Counter[str]]) -> str:
    return " ".join(
        f"{label}: {listing([f'{version} ({nodes:,})' for version, nodes in tally.most_common()])}."
        for label, tally in versions.items()
        if len(tally) > 1
    )


def pool_changes(scope: Scope) -> Section:
    """Edits of pools and DaemonSets that were applied from Everynode, and ended in the period."""
    ended = Change.objects.filter(cluster__in=scope.clusters, **scope.during("finished_at"))
    applied = change_rows(ended.exclude(status=Change.Status.CANCELLED)).order_by("-finished_at")
    entries = [
        Entry(
            title=change.title,
            url=link("change", change.pk),
            context=f"{change.cluster_name} · by {change.applied_by} · {local_time(change.finished_at)}",
            text=change.result,
            label=change.get_status_display().lower(),
            tone=TONES[change.status],
        )
        for change in applied
        if change.finished_at
    ]
    return Section("Pool changes", entries, "No change was applied from Everynode.", link("changes"))


def polling_gaps(scope: Scope) -> Section:
    gaps = gaps_by_cluster(scope.clusters.values(), scope.start, scope.end)
    gaps = {pk: _since_connected(scope.clusters[pk], missed) for pk, missed in gaps.items()}
    entries = []
    for pk, cluster in scope.clusters.items():
        url = link("cluster", pk)
        if not cluster.goes_stale:
            taken = local_time(cluster.observed_at) if cluster.observed_at else "no known time"
            context = f"An imported dump, as of {taken}"
            if cluster.is_old_dump and cluster.observed_at:
                age = f"Nothing is known of the {duration(timezone.now() - cluster.observed_at)} since."
                entries.append(Entry(cluster.name, url, context, age, label="old dump", tone="warn"))
            else:
                entries.append(Entry(cluster.name, url, context, label="dump"))
        elif gaps.get(pk) or cluster.is_unknown:
            missed = gaps.get(pk, [])
            total = sum((end - start for start, end in missed), timedelta())
            spells = listing([f"{local_time(start)} to {local_time(end)}" for start, end in missed])
            context = f"Unobserved for {duration(total)}: {spells}" if missed else ""
            label, tone = ("unknown", "bad") if cluster.is_unknown else ("gap", "warn")
            entries.append(Entry(cluster.name, url, context, cluster.unknown_reason, label=label, tone=tone))
    entries.sort(key=lambda entry: ["bad", "warn", "quiet"].index(entry.tone))
    throughout = "Every cluster was observed throughout." if scope.clusters else ""
    if throughout and any(cluster.created_at > scope.start for cluster in scope.clusters.values()):
        throughout = "Every cluster was observed throughout, or since it was connected."
    return Section("Clusters that could not be polled", entries, throughout, link("fleet"))


def _since_connected(cluster: Cluster, gaps: list[Period]) -> list[Period]:
    """Before a cluster was connected, and while its first poll was on its way, nothing had failed."""
    connected, first_due = cluster.created_at, cluster.created_at + freshness()
    return [(max(start, connected), end) for start, end in gaps if end > first_due or start > connected]
