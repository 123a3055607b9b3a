from django.urls import path

from dashboard.views import reports

urlpatterns = [
    path("reports/", reports.reports, name="reports"),
    path("reports/<int:pk>/", reports.report, name="report"),
    path("reports/<int:pk>.csv", reports.download, {"kind": "csv"}, name="report_csv"),
    path("reports/<int:pk>.html", reports.download, {"kind": "html"}, name="report_html"),
    path("reports/<int:pk>/retry/", reports.retry_report, name="report_retry"),
    path("schedules/new/", reports.edit_schedule, name="schedule_new"),
    path("schedules/<int:pk>/", reports.edit_schedule, name="schedule_edit"),
    path("schedules/<int:pk>/delete/", reports.delete_schedule, name="schedule_delete"),
    path("schedules/<int:pk>/preview/", reports.preview_schedule, name="schedule_preview"),
    path("schedules/<int:pk>/send/", reports.send_now, name="schedule_send"),
]
