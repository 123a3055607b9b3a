"""The admin site: for the admin role alone, behind the same login as every other page."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import admin
from django.contrib.admin.apps import SimpleAdminConfig
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.decorators import method_decorator


class Config(SimpleAdminConfig):
    default_site = "dashboard.admin_site.Site"


class Site(admin.AdminSite):
    site_header = site_title = "Everynode admin"
    index_title = "Clusters, users and records"

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        # This module is loaded before the models are.
        from dashboard.roles import Role, requires

        staff_only = super().admin_view(view, cacheable)

        @requires(Role.ADMIN)
        @wraps(staff_only)
        def guarded(request: HttpRequest, /, *args: Any, **kwargs: Any) -> Any:
            # Django hands filters and ids to the database as they are, and PostgreSQL refuses NUL.
            if "%00" in request.get_full_path():
                raise BadRequest("The address holds a NUL character.")
            return staff_only(request, *args, **kwargs)

        return guarded

    def has_permission(self, request: HttpRequest) -> bool:
        from dashboard.roles import Role, has_role

        return has_role(request.user, Role.ADMIN)

    @method_decorator(login_not_required)
    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return redirect(reverse("login", query={"next": reverse("admin:index")}))
