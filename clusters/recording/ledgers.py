"""Notes each change in how a cluster meets its requirements. A poll with no change writes nothing."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db.models import Min
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone

from clusters.analysis.evidence.standing import Standing, entry_for, standing_of
from clusters.analysis.policy import RequiredAgent
from clusters.analysis.verdicts import DaemonSetVerdict
from clusters.kube.observation import Observation
from clusters.models import Cluster, Ledger, LedgerOutage, LedgerPage, Requirement
from clusters.models.ledgers import pack, unpack_entries
from clusters.models.prepared import Prepared

_PAGE_SECONDS = 24 * 3600
# Each change packs its page again, so a page must stay quick to pack.
_PAGE_ENTRIES = 500
_open_ledgers = Prepared(lambda pk: Ledger.objects.filter(cluster=pk, is_open=True))


def record_standings(
    cluster: Cluster,
    required: Sequence[RequiredAgent],
    observation: Observation,
    verdicts: Sequence[DaemonSetVerdict],
    at: datetime,
) -> None:
    ledgers = _open_ledgers(cluster.pk)
    for agent in required:
        ledger = next((each for each in ledgers if _is_of(each, agent)), None)
        if ledger:
            ledgers.remove(ledger)
        elif (ledger := _open(cluster, agent, at)) is None:
            continue
        note(ledger, standing_of(agent, observation, verdicts, ledger.standing), at)
    for ledger in ledgers:
        _close(ledger, cluster, at)


def record_outage(cluster: Cluster, since: datetime, until: datetime) -> None:
    ledgers = cluster.ledgers.filter(is_open=True)
    LedgerOutage.objects.bulk_create(
        LedgerOutage(ledger_id=pk, since=int(since.timestamp()), until=int(until.timestamp()))
        for pk in ledgers.values_list("pk", flat=True)
    )


def _is_of(ledger: Ledger, agent: RequiredAgent) -> bool:
    return ledger.requirement_id is not None and ledger.requirement_id == agent.requirement_id


def _open(cluster: Cluster, agent: RequiredAgent, at: datetime) -> Ledger | None:
    requirement = Requirement.objects.filter(pk=agent.requirement_id or 0).first()
    if requirement is None:
        return None
    others = LedgerPage.objects.filter(ledger__requirement=requirement)
    ledger, is_new = cluster.ledgers.get_or_create(requirement=requirement)
    if is_new and cluster.goes_stale and cluster.observed_at:
        # While both were on record and it did not apply here, nothing was required of this cluster.
        began = others.aggregate(began=Min("since"))["began"]
        if began is not None and at.timestamp() - began > _PAGE_SECONDS:
            _append(ledger, Standing(), began)
    return ledger


def _close(ledger: Ledger, cluster: Cluster, at: datetime) -> None:
    if cluster.observed_at and not cluster.is_watched_until(at):
        ledger.outages.create(since=int(cluster.observed_at.timestamp()), until=int(at.timestamp()))
    note(ledger, Standing(), at)


def note(ledger: Ledger, standing: Standing, at: datetime) -> None:
    if standing != ledger.standing:
        # A poll that began before a change of settings can be recorded after it.
        _append(ledger, standing, max(int(at.timestamp()), ledger.noted_at))


def _append(ledger: Ledger, standing: Standing, at: int) -> None:
    page = ledger.pages.filter(until=None).first()
    entries = unpack_entries(page.entries) if page else []
    if page and at - page.since < _PAGE_SECONDS and len(entries) < _PAGE_ENTRIES:
        page.entries = pack([*entries, entry_for(at, ledger.standing, standing)])
        page.save(update_fields=["entries"])
    else:
        ledger.pages.filter(until=None).update(until=at)
        ledger.pages.create(since=at, entries=pack([entry_for(at, Standing(), standing)]))
    ledger.standing_packed = pack(standing)
    ledger.noted_at = at
    ledger.is_open = standing.terms is not None
    if standing.terms:
        ledger.requirement_name = standing.terms.name
    ledger.save(update_fields=["standing_packed", "noted_at", "is_open", "requirement_name"])


@receiver(pre_delete, sender=Cluster)
def _keep_record_of(instance: Cluster, **_: Any) -> None:
    """An audit of last quarter must still show a cluster that has since been removed."""
    cluster = Cluster._base_manager.get(pk=instance.pk)
    # Nothing is required of a cluster after its last dump: it may have been gone for long.
    ended_at = timezone.now() if cluster.goes_stale else cluster.observed_at or timezone.now()
    for ledger in cluster.ledgers.filter(is_open=True):
        _close(ledger, cluster, ended_at)
    cluster.ledgers.update(cluster_name=cluster.name, cluster_labels=cluster.labels)


@receiver(pre_delete, sender=Requirement)
def _keep_unread_clusters_of(instance: Requirement, **_: Any) -> None:
    """Once its selector is gone, nothing else would show that some of its clusters were never read."""
    if not instance.ledgers.exists():
        return
    unread = instance.chosen_clusters().exclude(ledgers__requirement=instance).values_list("pk", flat=True)
    now = int(timezone.now().timestamp())
    Ledger.objects.bulk_create(
        Ledger(cluster_id=pk, requirement_name=instance.name, is_open=False, noted_at=now) for pk in unread
    )
