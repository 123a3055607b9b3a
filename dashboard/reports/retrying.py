"""Whether a message that was not delivered may still be sent."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from dashboard.models import Alert, Channel, Delivery, Notification

_PAUSED = "The channel is paused. Resume it, and try again."
_OVER = "What it tells of is over, so it would mislead."
_BACK = "The problem has come back since, so it would mislead."
_PARTLY_OVER = "Part of it is over. A new message will tell of the rest."


def why_unwanted(delivery: Delivery) -> str:
    """A sentence if its recipient has been removed since it was queued, else ""."""
    if delivery.notification:
        channel = delivery.notification.channel
        recipients = channel.addresses if channel.kind == Channel.Kind.EMAIL else [""]
    elif delivery.report and delivery.report.schedule:
        recipients = delivery.report.schedule.addresses
    else:
        return ""
    if delivery.address.lower() in map(str.lower, recipients):
        return ""
    return f"{delivery.address or 'The URL'} is no longer a recipient."


@transaction.atomic
def try_again(deliveries: QuerySet[Delivery]) -> tuple[int, list[str]]:
    """Gives how many were queued, and why the others were not."""
    queued, refusals, now = 0, [], timezone.now()
    for delivery in deliveries.filter(status__in=[Delivery.Status.PENDING, Delivery.Status.FAILED]):
        row = Delivery.objects.filter(pk=delivery.pk, status=delivery.status)
        if reason := why_unwanted(delivery) or _why_outdated(delivery):
            row.update(status=Delivery.Status.DROPPED, error=reason)
            refusals.append(reason)
        elif delivery.notification and not delivery.notification.channel.enabled:
            refusals.append(_PAUSED)
        else:
            queued += row.update(status=Delivery.Status.PENDING, queued_at=now, next_attempt_at=now)
    if _PARTLY_OVER in refusals:
        # The channel then counts as never told, so the next tick alerts afresh.
        for notification in Notification.objects.filter(pk__in=deliveries.values("notification")):
            notification.alerts.all().delete()
    return queued, list(dict.fromkeys(refusals))


def _why_outdated(delivery: Delivery) -> str:
    """One that is still pending is not outdated: later messages wait behind it."""
    if delivery.status == Delivery.Status.PENDING:
        return ""
    if delivery.report:
        return "" if delivery.report.schedule else "Its schedule has been deleted."
    notification = delivery.notification
    if notification is None or notification.kind == Notification.Kind.TEST:
        return ""
    if notification.kind == Notification.Kind.RESOLVED:
        # A service that tracks incidents has a new one for the comeback, and still has to close the old.
        is_back = not notification.channel.tracks_incidents and _is_contradicted(notification)
        return _BACK if is_back else ""
    if not notification.alerts.exists() and not _tells_of_open_incident(notification):
        return _OVER
    return _PARTLY_OVER if _is_contradicted(notification) else ""


def _tells_of_open_incident(notification: Notification) -> bool:
    """The message of a spread has no alerts of its own: they are with the incident's first message."""
    keys = [item["incident"] for item in notification.items if item.get("incident")]
    alerts = Alert.objects.filter(notification__channel=notification.channel)
    return alerts.filter(finding__daemonset__installs__incident__in=keys).exists()


def _is_contradicted(notification: Notification) -> bool:
    later = notification.channel.notifications.filter(pk__gt=notification.pk, deliveries__isnull=False)
    opposite = later.exclude(kind__in=[notification.kind, Notification.Kind.TEST])
    own = _subjects(notification)
    return any(notification.omitted or each.omitted or own & _subjects(each) for each in opposite)


def _subjects(notification: Notification) -> set[tuple[str, str]]:
    return {
        (cluster, item["subject"])
        for item in notification.items
        for cluster in item.get("clusters") or [item["cluster"]]
    }
