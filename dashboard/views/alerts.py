from django.conf import settings
from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from clusters.models import Cluster
from dashboard.access import visible_or_404
from dashboard.forms.channels import ChannelForm
from dashboard.models import Channel, Notification
from dashboard.reports.alerts import routing
from dashboard.roles import Role, requires
from dashboard.views.audiences import AudiencePages
from dashboard.views.listing import paginate
from dashboard.views.retrying import retry_and_tell

_CHANNELS = AudiencePages(
    ChannelForm,
    "channel",
    "alerts",
    "Its log goes with it, and alerts that it has sent will not be resolved.",
)


@requires(Role.VIEWER)
def alerts(request: HttpRequest) -> HttpResponse:
    seen = Q(notifications__alerts__cluster__in=Cluster.objects.visible_to(request.user))
    visible = Channel.objects.visible_to(request.user).prefetch_related("clusters")
    channels = visible.annotate(firing=Count("notifications__alerts", filter=seen))
    sent = Notification.objects.visible_to(request.user).defer("items")
    sent = sent.select_related("channel").prefetch_related("deliveries")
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
    channel = visible_or_404(request, Channel, pk=pk)
    routing.send_test(channel)
    messages.info(request, f"Sending a test to “{channel}”. Its outcome appears under Messages.")
    return redirect("alerts")


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def retry_alert(request: HttpRequest, pk: int) -> HttpResponse:
    retry_and_tell(request, visible_or_404(request, Notification, pk=pk).deliveries.all())
    return redirect("alerts")
