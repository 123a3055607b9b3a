from zoneinfo import ZoneInfo

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from clusters.admin import ClusterAdmin
from clusters.analysis.wording import count
from clusters.models import Cluster
from dashboard.forms.channels import ChannelForm
from dashboard.forms.cluster_settings import ClusterSettingsForm
from dashboard.forms.schedules import ScheduleForm
from dashboard.models import Channel, Schedule
from dashboard.reports import archive
from dashboard.reports.alerts import routing


class ClusterAdminForm(ClusterSettingsForm):
    def leave_out_what_does_not_apply(self) -> None:
        """The admin site lays out the same fields for every cluster."""


admin.site.register(Cluster, ClusterAdmin, form=ClusterAdminForm)


@admin.register(Schedule)
class ScheduleAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    form = ScheduleForm
    list_display = ["name", "timing", "time_zone", "enabled", "next_runs", "preview", "managed_by_file"]
    list_filter = ["enabled", "frequency"]
    search_fields = ["name", "recipients"]
    actions = ["send_now"]

    def next_runs(self, schedule: Schedule) -> str:
        zone = ZoneInfo(schedule.time_zone)
        return ", ".join(f"{run.astimezone(zone):%a %d %b %H:%M}" for run in schedule.upcoming_runs)

    def preview(self, schedule: Schedule) -> str:
        return format_html('<a href="{}">Preview</a>', reverse("schedule_preview", args=[schedule.pk]))

    @admin.action(description="Send now", permissions=["change"])
    def send_now(self, request: HttpRequest, schedules: QuerySet[Schedule]) -> None:
        for schedule in schedules:
            archive.send_now(schedule, request.user.get_username())
        self.message_user(request, f"Queued {count(len(schedules), 'report')}.")


@admin.register(Channel)
class ChannelAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    form = ChannelForm
    list_display = ["name", "kind", "service", "min_severity", "hold_minutes", "enabled", "managed_by_file"]
    list_filter = ["enabled", "kind"]
    search_fields = ["name", "recipients"]
    actions = ["test"]

    @admin.action(description="Send test", permissions=["change"])
    def test(self, request: HttpRequest, channels: QuerySet[Channel]) -> None:
        for channel in channels:
            routing.send_test(channel)
        queued = count(len(channels), "test")
        outcomes = format_html('Queued {}. See <a href="{}">the outcome</a>.', queued, reverse("alerts"))
        self.message_user(request, outcomes)
