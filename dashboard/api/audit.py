from datetime import datetime
from typing import Any

from auditlog.models import LogEntry
from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from clusters.documents import Document, fields
from dashboard.api.auth import Token
from dashboard.api.parameters import Page, Paging, Period, Text, narrowed
from dashboard.audit import entries
from dashboard.roles import Role

router = Router(tags=["Configuration"])


class AuditFilter(Paging, Period):
    kind: Text | None = Field(None, description="Such as cluster, channel, grant or user.")
    name: Text | None = None
    who: Text | None = None


class ChangedField(Schema):
    field: str
    old: Any
    new: Any


class AuditEntry(Schema):
    id: int
    at: datetime
    who: str = Field(description="A user, or the shell's for a command. Empty for a task or a sign-on.")
    way: str = Field(description="page, admin site, API, sign-on, file, command or task.")
    action: str = Field(description="created, changed or deleted.")
    kind: str
    name: str
    differences: list[ChangedField]


@router.get("/audit", response=Page[AuditEntry], auth=Token(Role.ADMIN))
def list_audit_entries(request: HttpRequest, query: Query[AuditFilter]) -> object:
    """Who changed which setting, newest first. Needs the admin role."""
    rows = narrowed(
        LogEntry.objects.select_related("content_type").order_by("-pk"),
        content_type__model=query.kind,
        object_repr=query.name,
        additional_data__who=query.who,
        timestamp__gte=query.since,
        timestamp__lt=query.until,
    )
    return query.page(rows, _entry)


def _entry(row: LogEntry) -> Document:
    return {
        "id": row.pk,
        "at": row.timestamp,
        "who": entries.who(row),
        "way": entries.way(row),
        "action": entries.action(row),
        "kind": row.content_type.model,
        "name": row.object_repr,
        "differences": [fields(each, "field", "old", "new") for each in entries.differences(row)],
    }
