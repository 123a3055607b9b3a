from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.api.reference import Reference
from dashboard.api.root import openapi_document
from dashboard.roles import Role, requires


@requires(Role.VIEWER)
def api_reference(request: HttpRequest) -> HttpResponse:
    reference = Reference(openapi_document())
    context = {
        "groups": reference.endpoints_by_tag(),
        "shapes": reference.shapes(),
        "base_url": settings.BASE_URL,
    }
    return render(request, "api/reference.html", context)
