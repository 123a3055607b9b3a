from collections.abc import Collection, Iterable

from django import template

from dashboard.models import Delivery
from dashboard.wording import percent_text

register = template.Library()
register.filter("share", percent_text)


@register.filter
def any_failed(deliveries: Iterable[Delivery]) -> bool:
    return any(delivery.error and delivery.status != Delivery.Status.DROPPED for delivery in deliveries)


@register.inclusion_tag("partials/delivery_outcome.html")
def outcome(deliveries: Collection[Delivery], if_none: str) -> dict[str, object]:
    """Sums up one message's deliveries."""
    dropped = [each for each in deliveries if each.status == Delivery.Status.DROPPED]
    failed = [each for each in deliveries if each.status == Delivery.Status.FAILED]
    retrying = [each for each in deliveries if each.status == Delivery.Status.PENDING and each.error]
    return {
        "total": len(deliveries) - len(dropped),
        "dropped": dropped,
        "sent": sum(each.status == Delivery.Status.SENT for each in deliveries),
        "failed": failed,
        "retry_at": min((each.next_attempt_at for each in retrying), default=None),
        "problem": next(iter(failed + retrying + dropped), None),
        "if_none": if_none,
    }
