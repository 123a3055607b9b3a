"""The answer when a request fails. It must not need the database, which may be the cause."""

import sys

from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from dashboard.api.root import refusal

NO_DATABASE = "Everynode cannot use its database, so health is unknown. It may be down, or its disk full."
UNEXPECTED = "Everynode could not answer. The cause is in the server's log."


def server_error(request: HttpRequest) -> HttpResponse:
    status, detail = (
        (503, NO_DATABASE) if isinstance(sys.exception(), OperationalError) else (500, UNEXPECTED)
    )
    if request.path.startswith("/api/v1/"):
        return refusal(status, detail)
    return HttpResponse(render_to_string("500.html", {"detail": detail}), status=status)
