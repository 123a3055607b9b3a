"""What an operator can put right: which DaemonSets are one agent, its name, and a bad pair that is wrong."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from clusters.fleet.directory import Directory
from clusters.models import AgentInstall, AgentReview, BadPair
from clusters.models.incidents import incident_key


@transaction.atomic
def name_agent(key: str, installs: QuerySet[AgentInstall], name: str) -> str:
    """Moves some DaemonSets to the agent with this name, which is made if need be. Gives its key."""
    moved = list(installs.filter(agent=key))
    takes_all = not AgentInstall.objects.current().filter(agent=key).exclude(pk__in=installs).exists()
    existing = next((agent.key for agent in Directory.of(None).agents if agent.name == name), None)
    target = existing or (key if takes_all else f"{name} {timezone.now():%Y%m%d%H%M%S%f}")
    for install in moved:
        install.agent, install.chosen_name = target, name
        install.incident = incident_key(target, install.cause_key)
    AgentInstall.objects.bulk_update(moved, ["agent", "chosen_name", "incident"], batch_size=200)
    if takes_all and target != key:
        _move_pairs(key, target)
    AgentReview.objects.bulk_create(AgentReview(agent=agent) for agent in {key, target})
    return target


def _move_pairs(key: str, target: str) -> None:
    known = {row.pair[:3] for row in BadPair.objects.filter(agent=target)}
    rows = [row.pk for row in BadPair.objects.filter(agent=key) if row.pair[:3] not in known]
    BadPair.objects.filter(pk__in=rows).update(agent=target)
    BadPair.objects.filter(agent=key).delete()


def dismiss_pair(row: BadPair, by: str, reason: str) -> None:
    """It stays dismissed, whatever evidence follows, until someone restores it."""
    _set_status(row, BadPair.Status.DISMISSED, by, reason)


def restore_pair(row: BadPair) -> None:
    _set_status(row, BadPair.Status.ACTIVE)


@transaction.atomic
def _set_status(row: BadPair, status: BadPair.Status, by: str = "", reason: str = "") -> None:
    row.status, row.dismissed_by, row.dismissal_reason = status, by, reason
    row.ended_at = None if status == BadPair.Status.ACTIVE else timezone.now()
    row.save(update_fields=["status", "dismissed_by", "dismissal_reason", "ended_at"])
    AgentReview.objects.create(agent=row.agent)
