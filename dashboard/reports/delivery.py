"""Gets reports and notifications to their recipients, at least once, with back-off."""

import logging
from datetime import datetime, timedelta

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from clusters.models.grants import Person
from clusters.models.leases import unleased
from clusters.secrets import LostKeyError
from dashboard.models import Delivery, Notification
from dashboard.reports import archive, mail
from dashboard.reports.alerts import messages, services
from dashboard.reports.errors import DeliveryError
from dashboard.reports.retrying import try_again, why_unwanted

logger = logging.getLogger(__name__)

FIRST_WAIT = timedelta(seconds=15)
LONGEST_WAIT = timedelta(hours=1)
GIVE_UP_AFTER = timedelta(days=1)
FAILURES_COUNT_FOR = timedelta(days=1)
_MOST_DOUBLINGS = 10


def wait_after(attempts: int) -> timedelta:
    wait: timedelta = FIRST_WAIT * 2 ** min(attempts - 1, _MOST_DOUBLINGS)
    return min(wait, LONGEST_WAIT)


def _is_due(now: datetime) -> Q:
    """A paused channel's messages wait until it is resumed. A test was asked for, so it goes."""
    held = Notification.objects.filter(pk=OuterRef("notification"), channel__enabled=False)
    is_held = Exists(held.exclude(kind=Notification.Kind.TEST))
    return Q(~is_held, status=Delivery.Status.PENDING, next_attempt_at__lte=now)


def due_deliveries(now: datetime) -> QuerySet[Delivery]:
    """A channel's messages to one recipient keep their order, or the last word could be the wrong one."""
    earlier = Delivery.objects.filter(
        status=Delivery.Status.PENDING,
        address=OuterRef("address"),
        notification__channel=OuterRef("notification__channel"),
        notification__lt=OuterRef("notification"),
    )
    is_test = Q(notification__kind=Notification.Kind.TEST)
    return Delivery.objects.filter(_is_due(now), unleased(), ~Exists(earlier) | is_test)


def attempt(pk: int) -> None:
    with Delivery.claim(pk, _is_due(timezone.now())) as delivery:
        if delivery is None:
            return
        rows = Delivery.objects.filter(pk=pk)
        if reason := why_unwanted(delivery):
            rows.update(status=Delivery.Status.DROPPED, error=reason)
            return
        attempts = delivery.attempts + 1
        rows.update(attempts=attempts, attempted_at=timezone.now())
        error = _failure_of(delivery)
        if error is None:
            rows.update(status=Delivery.Status.SENT, error="")
        elif error.permanent or _is_last_try(delivery):
            rows.update(status=Delivery.Status.FAILED, error=str(error))
        else:
            rows.update(next_attempt_at=timezone.now() + wait_after(attempts), error=str(error))


def unsent_counts(user: Person | None = None) -> dict[str, int]:
    pending = Q(status=Delivery.Status.PENDING)
    failed_lately = Q(status=Delivery.Status.FAILED, attempted_at__gt=timezone.now() - FAILURES_COUNT_FOR)
    return (
        Delivery.objects.visible_to(user)
        .filter(pending | failed_lately)
        .aggregate(
            waiting=Count("pk", filter=pending & Q(error="")),
            retrying=Count("pk", filter=pending & ~Q(error="")),
            failed=Count("pk", filter=failed_lately),
        )
    )


def retry(deliveries: QuerySet[Delivery]) -> int:
    return try_again(deliveries)[0]


def _is_last_try(delivery: Delivery) -> bool:
    is_test = delivery.notification is not None and delivery.notification.kind == Notification.Kind.TEST
    return is_test or timezone.now() - delivery.queued_at >= GIVE_UP_AFTER


def _failure_of(delivery: Delivery) -> DeliveryError | None:
    try:
        _send(delivery)
    except DeliveryError as error:
        logger.warning("%s failed: %s", delivery, error)
        return error
    except LostKeyError as error:
        return DeliveryError(str(error))
    except Exception as error:
        # Without a back-off, this delivery would crash a worker at every tick.
        logger.exception("%s failed unexpectedly", delivery)
        return DeliveryError(f"Unexpected {type(error).__name__}. See the worker's log.")
    return None


def _send(delivery: Delivery) -> None:
    if report := delivery.report:
        mail.send(archive.email_of(report), delivery.address)
    elif notification := delivery.notification:
        if delivery.address:
            mail.send(messages.email_of(notification), delivery.address)
        else:
            services.send(notification)
