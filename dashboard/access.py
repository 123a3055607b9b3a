"""How a view gets hold of the object that its address names."""

from typing import Any, TypeVar

from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from clusters.models import Cluster
from clusters.models.grants import Role, reach_of

_Row = TypeVar("_Row", bound=Model)


def visible_or_404(request: HttpRequest, rows: type[_Row] | QuerySet[_Row], **lookups: Any) -> _Row:
    """A hidden row is a 404, like an absent one. One on which the route's role is lacking is a 403."""
    candidates: Any = rows._default_manager.all() if isinstance(rows, type) else rows
    row: _Row = get_object_or_404(candidates.visible_to(request.user), **lookups)
    role = needed_role(request)
    depends_on_row = role > Role.VIEWER and not reach_of(request.user).everywhere(role)
    if depends_on_row and not candidates.visible_to(request.user, role).filter(pk=row.pk).exists():
        raise PermissionDenied(f"This needs the {role.name.lower()} role on this cluster.")
    note_subject(request, row)
    return row


def ids_with_role(request: HttpRequest, model: type[Model], role: Role) -> set[int]:
    """For a list whose rows each have their own buttons."""
    if not reach_of(request.user).somewhere(role):
        return set()
    rows: Any = model._default_manager.all()
    return set(rows.visible_to(request.user, role).values_list("pk", flat=True))


def needed_role(request: HttpRequest) -> Role:
    role: Role = vars(request).get("needed_role", Role.VIEWER)
    return role


def note_subject(request: HttpRequest, row: Model | None) -> None:
    """Makes the page offer the buttons that the user's role on this row's cluster allows."""
    vars(request)["subject"] = row


def subject_cluster(request: HttpRequest) -> Cluster | None:
    row = vars(request).get("subject")
    return row if isinstance(row, Cluster) else getattr(row, "cluster", None)
