from typing import Any

from auditlog import admin as library_admin
from auditlog.models import LogEntry
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html_join
from django.utils.text import Truncator

from clusters.admin_base import ReadOnlyAdmin
from dashboard.audit import entries
from dashboard.audit.fields import audited_models
from dashboard.audit.recording import WAYS

admin.site.unregister(library_admin.LogEntry)

_LINE_LENGTH = 160


class KindFilter(admin.SimpleListFilter):
    title = parameter_name = "kind"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return sorted((str(each._meta.model_name), str(each._meta.verbose_name)) for each in audited_models())

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(content_type__model=self.value()) if self.value() else queryset


class WayFilter(admin.SimpleListFilter):
    title = parameter_name = "way"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(way, way) for way in WAYS]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(additional_data__way=self.value()) if self.value() else queryset


@admin.register(LogEntry)
class AuditAdmin(ReadOnlyAdmin):
    list_display = ["timestamp", "who", "way", "what", "in_short"]
    list_filter = [KindFilter, WayFilter, "timestamp"]
    list_select_related = ["content_type"]
    list_per_page = 50
    search_fields = ["object_repr", "additional_data__who"]
    fields = ["timestamp", "who", "way", "remote_addr", "what", "differences"]
    ordering = ["-id"]
    sortable_by = ()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        # The differences need the width.
        return super().changelist_view(request, {"title": "Audit log", "is_nav_sidebar_enabled": False})

    def who(self, entry: LogEntry) -> str:
        return entries.who(entry) or "—"

    def way(self, entry: LogEntry) -> str:
        return entries.way(entry)

    def what(self, entry: LogEntry) -> str:
        return f"{entries.action(entry).capitalize()} {entry.content_type.name} “{entry.object_repr}”"

    @admin.display(description="From what to what")
    def in_short(self, entry: LogEntry) -> str:
        lines = [Truncator(str(each)).chars(_LINE_LENGTH) for each in entries.differences(entry)]
        if entry.action != LogEntry.Action.UPDATE:
            lines = [Truncator("; ".join(lines)).chars(_LINE_LENGTH)]
        return format_html_join("", "<div>{}</div>", ([line] for line in lines))

    @admin.display(description="From what to what")
    def differences(self, entry: LogEntry) -> str:
        return format_html_join("", "<div>{}</div>", ([str(each)] for each in entries.differences(entry)))
