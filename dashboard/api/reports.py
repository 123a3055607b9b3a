from django.http import HttpRequest
from ninja import Query, Router, Status

from clusters.documents import Document, fields
from dashboard.access import visible_or_404
from dashboard.api import schemas
from dashboard.api.auth import Token
from dashboard.api.parameters import Id, Page, Paging, Period, narrowed
from dashboard.models import Report, Schedule
from dashboard.reports import archive
from dashboard.roles import Role

router = Router(tags=["Reports"])


class ReportFilter(Paging, Period):
    schedule_id: Id | None = None


@router.get("/schedules", response=Page[schemas.Schedule])
def list_schedules(request: HttpRequest, query: Query[Paging]) -> object:
    return query.page(Schedule.objects.visible_to(request.user), _schedule)


@router.post(
    "/schedules/{id}/send", response={202: schemas.Report}, auth=Token(Role.OPERATOR, per_cluster=True)
)
def send_now(request: HttpRequest, id: Id) -> object:
    """Has a worker build and send an extra report. Needs the operator role."""
    report = archive.send_now(visible_or_404(request, Schedule, pk=id), request.user.get_username())
    return Status(202, _report(report))


@router.get("/reports", response=Page[schemas.Report])
def list_reports(request: HttpRequest, query: Query[ReportFilter]) -> object:
    """The archive, newest first. The period applies to when each report's own period ended."""
    rows = narrowed(
        Report.objects.visible_to(request.user).defer(*Report.CONTENTS).prefetch_related("deliveries"),
        schedule=query.schedule_id,
        period_end__gte=query.since,
        period_end__lt=query.until,
    )
    return query.page(rows, _report)


@router.get("/reports/{id}", response=schemas.FullReport)
def get_report(request: HttpRequest, id: Id) -> object:
    report = visible_or_404(request, Report, pk=id)
    return _report(report) | fields(report, *Report.CONTENTS)


def _schedule(row: Schedule) -> Document:
    copied = fields(row, "id", "name", "enabled", "time_zone")
    return copied | {"cron": row.expression, "next_runs": row.upcoming_runs}


def _report(row: Report) -> Document:
    deliveries = [fields(each, "address", "status", "attempts", "error") for each in row.deliveries.all()]
    copied = fields(row, "id", "name", "schedule_id", "period_start", "period_end", "headline")
    return copied | {"built": row.is_built, "deliveries": deliveries}
