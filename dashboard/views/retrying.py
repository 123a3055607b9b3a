from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest

from dashboard.models import Delivery
from dashboard.reports.retrying import try_again


def retry_and_tell(request: HttpRequest, deliveries: QuerySet[Delivery]) -> None:
    _, refusals = try_again(deliveries)
    for refusal in refusals:
        messages.warning(request, f"Not sent again. {refusal}")
