"""Names the query parameters that an endpoint does not know. A misspelt filter would match everything."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from typing import Any
from urllib.parse import quote

from django.http import HttpRequest
from django.http.response import HttpResponseBase

View = Callable[..., HttpResponseBase]

_NAMED = 10
_NAME_LENGTH = 60
_CONVERTER = re.compile(r"<(?:\w+:)?(\w+)>")


def warning_of_ignored(view: View, route: str, document: Callable[[], dict[str, Any]]) -> View:
    """`document` gives the OpenAPI description, which lists what each endpoint takes."""
    ending = "/" + _CONVERTER.sub(r"{\1}", route)

    @wraps(view)
    def warning_view(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        response = view(request, **arguments)
        if request.GET and response.status_code < 400:
            known = _query_parameters(document(), ending, (request.method or "").lower())
            name_ignored(request, response, known)
        return response

    return warning_view


def name_ignored(request: HttpRequest, response: HttpResponseBase, known: list[str]) -> None:
    if ignored := [name for name in request.GET if name not in known]:
        response["Warning"] = ", ".join(_warning(name, known) for name in ignored[:_NAMED])


def _query_parameters(document: dict[str, Any], ending: str, method: str) -> list[str]:
    shortest = min((path for path in document["paths"] if path.endswith(ending)), key=len, default=None)
    operation = document["paths"].get(shortest, {}).get(method, {})
    return [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]


def _warning(name: str, known: list[str]) -> str:
    """In the form that Kubernetes' API uses. Quoting keeps the name from breaking the header."""
    name = name[:_NAME_LENGTH]
    close = get_close_matches(name.lower(), known, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return f'299 - "Ignored the unknown parameter {quote(name, safe="")}.{hint}"'
