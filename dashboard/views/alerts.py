from django.conf import settings
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from dashboard.forms.channels import ChannelForm
from dashboard.models import Channel, Notification
from dashboard.reports import delivery
from dashboard.reports.alerts import routing
from dashboard.roles import Role, requires
from dashboard.views.audiences import AudiencePages
from dashboard.views.listing import paginate

_CHANNELS = AudiencePages(
    ChannelForm,
    "channel",
    "alerts",
    "Its log goes with it, and alerts that it has sent will not be resolved.",
)


@requires(Role.VIEWER)
def alerts(request: HttpRequest) -> HttpResponse:
    channels = Channel.objects.annotate(firing=Count("notifications__alerts")).prefetch_related("clusters")
    sent = Notification.objects.defer("items").select_related("channel").prefetch_related("deliveries")
    context = {
        "channels": channels.order_by("name"),
        "page": paginate(request, sent, 25),
        "lacks_mail_server": not settings.EMAIL_HOST and channels.filter(kind=Channel.Kind.EMAIL).exists(),
    }
    return render(request, "alerts/list.html", context)


@sensitive_post_parameters("url")
@requires(Role.ADMIN)
def edit_channel(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    return _CHANNELS.edit(request, pk)


@requires(Role.ADMIN)
@require_POST
def delete_channel(request: HttpRequest, pk: int) -> HttpResponse:
    return _CHANNELS.delete(request, pk)


@requires(Role.ADMIN)
@require_POST
def test_channel(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=pk)
    routing.send_test(channel)
    messages.info(request, f"Sending a test to “{channel}”. Its outcome appears under Messages.")
    return redirect("alerts")


@requires(Role.OPERATOR)
@require_POST
def retry_alert(request: HttpRequest, pk: int) -> HttpResponse:
    delivery.retry(get_object_or_404(Notification, pk=pk).deliveries.all())
    return redirect("alerts")
