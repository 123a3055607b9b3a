"""Puts /api/v1/ together. Every failure is JSON of the form {"detail": "a sentence"}."""

from functools import cache
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.urls import URLPattern, URLResolver, reverse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, ValidationError
from ninja.openapi.schema import OpenAPISchema
from ninja.operation import Operation

from clusters.errors import InputError
from dashboard.api import (
    agents,
    audit,
    configuration,
    findings,
    fleet,
    history,
    pools,
    previews,
    reports,
    schemas,
)
from dashboard.api.auth import CHALLENGE, NEEDS_TOKEN, Token
from dashboard.api.ignored import warning_of_ignored


class Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        return operation.view_func.__name__

    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        schema = super().get_openapi_schema(**options)
        content = {"application/json": {"schema": schemas.Error.model_json_schema()}}
        for operations in schema["paths"].values():
            for operation in operations.values():
                operation["responses"]["4XX"] = {
                    "description": "Refused, with the reason.",
                    "content": content,
                }
        return schema


api = Api(
    title="Everynode API",
    version="1",
    description="Create a token on the API tokens page, and send it as `Authorization: Bearer TOKEN`.",
    urls_namespace="api",
    auth=Token(),
    openapi_url=None,
)
for module in (fleet, agents, findings, history, pools, previews, reports, audit, configuration):
    api.add_router("", module.router)


def refusal(status: int, detail: str) -> JsonResponse:
    return JsonResponse({"detail": detail}, status=status, headers=CHALLENGE if status == 401 else None)


@api.exception_handler(AuthenticationError)
def _unauthenticated(request: HttpRequest, error: object) -> HttpResponse:
    return refusal(401, NEEDS_TOKEN)


@api.exception_handler(PermissionDenied)
def _forbidden(request: HttpRequest, error: object) -> HttpResponse:
    return refusal(403, str(error))


@api.exception_handler(Http404)
def _absent(request: HttpRequest, error: object) -> HttpResponse:
    return refusal(404, "Nothing has that ID.")


@api.exception_handler(InputError)
def _unusable(request: HttpRequest, error: object) -> HttpResponse:
    return refusal(422, str(error))


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: Any) -> HttpResponse:
    problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors)
    return refusal(422, " ".join(problems))


def patterns() -> tuple[list[URLPattern | URLResolver], str, str]:
    """The endpoints check a token themselves, so the site's login does not apply."""
    routes, app_name, namespace = api.urls
    endpoints = [route for route in routes if isinstance(route, URLPattern)]
    for endpoint in endpoints:
        login_not_required(endpoint.callback)
        endpoint.callback = warning_of_ignored(endpoint.callback, str(endpoint.pattern), openapi_document)
    return list(endpoints), app_name, namespace


@cache
def openapi_document() -> OpenAPISchema:
    return api.get_openapi_schema()


@login_not_required
@require_safe
def openapi(request: HttpRequest) -> HttpResponse:
    if not request.user.is_authenticated and not Token()(request):
        return refusal(401, NEEDS_TOKEN)
    return JsonResponse(openapi_document())


@login_not_required
@require_safe
def index(request: HttpRequest) -> HttpResponse:
    if not Token()(request):
        return refusal(401, NEEDS_TOKEN)
    pages = {"docs": reverse("api_docs"), "openapi": reverse("openapi")}
    return JsonResponse(pages | {"endpoints": list(openapi_document()["paths"])})


@login_not_required
@csrf_exempt
def no_such_endpoint(request: HttpRequest) -> HttpResponse:
    if not Token()(request):
        return refusal(401, NEEDS_TOKEN)
    return refusal(404, "There is no such endpoint. They are listed in /api/v1/openapi.json.")
