"""django-auditlog records each change of a setting. This adds who made it and how, and hides secrets."""

import getpass
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from auditlog.models import LogEntry
from auditlog.registry import auditlog
from celery import current_task
from django.contrib.auth.hashers import is_password_usable
from django.db.models import Model
from django.db.models.signals import pre_save
from django.http import HttpRequest, HttpResponse

from clusters.analysis.wording import printable
from dashboard.accounts.throttling import client_address
from dashboard.audit.fields import audited_fields, audited_models, is_secret

SECRET = "(secret)"
FILE = "file"
_WAYS_BY_PATH = {"/admin/": "admin site", "/api/": "API", "/oidc/": "sign-on"}
WAYS = ("page", *_WAYS_BY_PATH.values(), FILE, "command", "task")

_request: ContextVar[HttpRequest | None] = ContextVar("request", default=None)
_way: ContextVar[str] = ContextVar("way", default="")


def start() -> None:
    for model in audited_models():
        fields = audited_fields(model)
        auditlog.register(
            model,
            include_fields=fields,
            mask_fields=[name for name in fields if is_secret(name)],
            mask_callable=f"{__name__}.mask",
            m2m_fields={field.name for field in model._meta.many_to_many if field.name == "clusters"},
        )
    pre_save.connect(_sign, sender=LogEntry)


def mask(value: str) -> str:
    """The library passes a missing value as "None"."""
    return SECRET if value not in ("", "None") and is_password_usable(value) else ""


def note_change(row: Model, name: str, old: object, new: object) -> None:
    """For a setting that is not one field, such as a user's role."""
    if old != new:
        LogEntry.objects.log_create(row, action=LogEntry.Action.UPDATE, changes={name: [old, new]})


@contextmanager
def by_way_of(way: str) -> Iterator[None]:
    token = _way.set(way)
    try:
        yield
    finally:
        _way.reset(token)


def middleware(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """The library's own takes the user at this point, before the API has read its token."""

    def handle(request: HttpRequest) -> HttpResponse:
        token = _request.set(request)
        try:
            return get_response(request)
        finally:
            _request.reset(token)

    return handle


def _sign(instance: LogEntry, **kwargs: Any) -> None:
    request = _request.get()
    if request:
        instance.remote_addr = client_address(request) or None
    # By name, so that the entry outlives the account.
    who = request.user.get_username() if request else _shell_user()
    instance.additional_data = {"who": who, "way": _way.get() or _way_of(request)}


def _shell_user() -> str:
    """Who ran the command, as far as the environment says. In a container, it often names nobody."""
    if current_task:
        return ""
    try:
        name = os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        name = f"uid {os.getuid()}"
    return f"{printable(name)} (shell)"


def _way_of(request: HttpRequest | None) -> str:
    if request is None:
        return "task" if current_task else "command"
    ways = (way for prefix, way in _WAYS_BY_PATH.items() if request.path.startswith(prefix))
    return next(ways, "page")
