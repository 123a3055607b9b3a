from collections.abc import Collection, Iterable

from django import template
from django.utils import timezone

from dashboard.models import Delivery
from dashboard.wording import percent_text

register = template.Library()
register.filter("share", percent_text)


@register.filter
def any_failed(deliveries: Iterable[Delivery]) -> bool:
    return any(delivery.error and delivery.status != Delivery.Status.DROPPED for delivery in deliveries)


@register.inclusion_tag("partials/delivery_outcome.html")
def outcome(deliveries: Collection[Delivery], if_none: str, is_paused: bool = False) -> dict[str, object]:
    """Sums up one message's deliveries."""
    dropped = [each for each in deliveries if each.status == Delivery.Status.DROPPED]
    failed = [each for each in deliveries if each.status == Delivery.Status.FAILED]
    retrying = [each for each in deliveries if each.status == Delivery.Status.PENDING and each.error]
    retry_at = min((each.next_attempt_at for each in retrying), default=None)
    return {
        "total": len(deliveries) - len(dropped),
        "dropped": dropped,
        "sent": sum(each.status == Delivery.Status.SENT for each in deliveries),
        "failed": failed,
        "retry_at": retry_at,
        "is_due": retry_at is not None and retry_at <= timezone.now(),
        "is_held": is_paused and any(each.status == Delivery.Status.PENDING for each in deliveries),
        "problem": next(iter(failed + retrying + dropped), None),
        "if_none": if_none,
    }
