from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from dashboard.access import visible_or_404
from dashboard.forms.schedules import ScheduleForm
from dashboard.models import Report, Schedule
from dashboard.reports import archive, formats
from dashboard.reports.contents import gather
from dashboard.reports.rendering import html_document
from dashboard.roles import Role, requires
from dashboard.views.audiences import AudiencePages
from dashboard.views.listing import paginate
from dashboard.views.retrying import retry_and_tell

_SCHEDULES = AudiencePages(ScheduleForm, "schedule", "reports", "Its reports stay in the archive.")


@requires(Role.VIEWER)
def reports(request: HttpRequest) -> HttpResponse:
    archived = Report.objects.visible_to(request.user).defer(*Report.CONTENTS).prefetch_related("deliveries")
    context = {
        "schedules": Schedule.objects.visible_to(request.user).prefetch_related("clusters"),
        "page": paginate(request, archived, 25),
        "has_mail_server": bool(settings.EMAIL_HOST),
    }
    return render(request, "reports/list.html", context)


@requires(Role.VIEWER)
def report(request: HttpRequest, pk: int) -> HttpResponse:
    row = visible_or_404(request, Report.objects.defer("text", "csv").prefetch_related("deliveries"), pk=pk)
    return render(request, "reports/detail.html", {"report": row})


@requires(Role.VIEWER)
def download(request: HttpRequest, pk: int, kind: str) -> HttpResponse:
    row = visible_or_404(request, Report, pk=pk, build_at=None)
    content = row.csv if kind == "csv" else html_document(str(row), row.html)
    disposition = content_disposition_header(True, f"{row.file_stem}.{kind}")
    return HttpResponse(content, f"text/{kind}; charset=utf-8", headers={"Content-Disposition": disposition})


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def retry_report(request: HttpRequest, pk: int) -> HttpResponse:
    row = visible_or_404(request, Report.objects.only("pk"), pk=pk)
    retry_and_tell(request, row.deliveries.all())
    return redirect(row)


@requires(Role.ADMIN)
def edit_schedule(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    return _SCHEDULES.edit(request, pk, time_zone=timezone.get_current_timezone_name())


@requires(Role.ADMIN)
@require_POST
def delete_schedule(request: HttpRequest, pk: int) -> HttpResponse:
    return _SCHEDULES.delete(request, pk, _SCHEDULES.on_delete)


@requires(Role.VIEWER)
def preview_schedule(request: HttpRequest, pk: int) -> HttpResponse:
    schedule = visible_or_404(request, Schedule, pk=pk)
    now = timezone.now()
    with timezone.override(schedule.time_zone):
        contents = gather(schedule.chosen_clusters(), schedule.period_start(now), now, schedule.name)
        html = formats.as_html(contents.abridged())
    return render(request, "reports/preview.html", {"schedule": schedule, "html": html})


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def send_now(request: HttpRequest, pk: int) -> HttpResponse:
    return redirect(archive.send_now(visible_or_404(request, Schedule, pk=pk), request.user.get_username()))
