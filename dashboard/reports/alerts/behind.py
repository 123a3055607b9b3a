"""Tells a channel once that Everynode is behind with its polls, in place of an alert for each cluster."""

import uuid
from datetime import datetime, timedelta

import msgspec

from clusters import liveness
from clusters.analysis.vocabulary import Code, Severity
from clusters.models.cluster import freshness
from dashboard.models import Channel, Notification
from dashboard.reports.alerts.messages import Item
from dashboard.reports.links import link

CODE = "polling-behind"
_WHO = "Everynode"
_BEHIND = "Everynode cannot keep up with its polls, so some clusters are unknown through no fault of theirs."
_FIX = "Give it more poll workers or cores, or raise EVERYNODE_POLL_SECONDS."
_CAUGHT_UP = "No cluster has been kept waiting for a poll lately."


class _Spell(msgspec.Struct):
    since: datetime
    last_seen: datetime
    # Set once the channel has been told.
    incident: uuid.UUID | None = None


def news_of_lag(channel: Channel, now: datetime) -> Notification | None:
    """The saved message that the channel is due, if any. The caller holds the channel's lease."""
    spell: _Spell | None = msgspec.convert(channel.lag, _Spell | None)
    message = None
    if _is_kept_waiting(channel):
        spell = spell or _Spell(now, now)
        spell.last_seen = now
        if not spell.incident and now - spell.since >= timedelta(minutes=channel.hold_minutes):
            message = _message(channel, Notification.Kind.FIRING, "Warning", _BEHIND, _FIX)
            spell.incident = message.incident
    elif spell and _has_caught_up(spell, channel, now):
        if spell.incident:
            message = _message(channel, Notification.Kind.RESOLVED, "Resolved", _CAUGHT_UP)
            message.closes = [str(spell.incident)]
        spell = None
    if (lag := msgspec.to_builtins(spell)) != channel.lag:
        Channel.objects.filter(pk=channel.pk).update(lag=lag)
    if message:
        message.save()
    return message


def _is_kept_waiting(channel: Channel) -> bool:
    if channel.codes and Code.CLUSTER_UNREACHABLE not in channel.codes:
        return False
    return channel.chosen_clusters().filter(liveness.kept_waiting()).exists()


def _has_caught_up(spell: _Spell, channel: Channel, now: datetime) -> bool:
    """Clusters go stale in turns, so a moment with none proves nothing. Nor does a stopped poller."""
    quiet = max(timedelta(minutes=channel.recovery_minutes), freshness())
    return now - spell.last_seen >= quiet and not liveness.polling_stopped()


def _message(channel: Channel, kind: str, prefix: str, text: str, fix: str = "") -> Notification:
    item = Item(_WHO, CODE, _WHO, Severity.WARNING.value, link("status"), text, fix)
    title = f"[{prefix}] {item.heading}"
    items = msgspec.to_builtins([item])
    return Notification(channel=channel, kind=kind, severity=item.severity, title=title, items=items)
