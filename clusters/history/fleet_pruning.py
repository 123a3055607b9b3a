"""Forgets old summaries of agents, and the record of coverage once it is past its own, longer, retention."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, F, OuterRef
from django.utils import timezone

from clusters.models import (
    AgentInstall,
    AgentVersion,
    IncidentHold,
    Ledger,
    LedgerOutage,
    LedgerPage,
    VersionMix,
)
from clusters.models.ledgers import KEPT_FOR


def prune_agents() -> None:
    """A bad pair keeps its own evidence, and so outlives these."""
    now, retention = timezone.now(), timedelta(days=settings.RETENTION_DAYS)
    # Counted back from each cluster's latest data, as the rest of its history is.
    AgentInstall.objects.filter(removed_at__lt=F("cluster__observed_at") - retention).delete()
    AgentVersion.objects.filter(ended_at__lt=F("install__cluster__observed_at") - retention).delete()
    cutoff = now - retention
    recent = VersionMix.objects.filter(install__cluster__observed_at__gt=cutoff)
    recent.filter(until__lt=int(cutoff.timestamp())).delete()
    IncidentHold.objects.filter(expires_at__lt=now).delete()


def prune_ledgers() -> None:
    cutoff = int((timezone.now() - KEPT_FOR).timestamp())
    Ledger.objects.filter(is_open=False, noted_at__lt=cutoff).delete()
    LedgerPage.objects.filter(until__lt=cutoff).delete()
    # An outage goes only after every page that it bears on, or that time would count as observed.
    earlier_pages = LedgerPage.objects.filter(ledger=OuterRef("ledger"), since__lte=OuterRef("until"))
    LedgerOutage.objects.filter(~Exists(earlier_pages), until__lt=cutoff).delete()
