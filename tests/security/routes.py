"""Finds every route in the URL configuration, so that a new one is tested without being listed."""

import re
import uuid
from dataclasses import dataclass

from django.urls import URLResolver, get_resolver

_ARGUMENT = re.compile(r"\(\?P<\w+>[^)]*\)|<[\w:]+>")


@dataclass(frozen=True)
class Route:
    pattern: str
    view: object

    def __str__(self):
        return self.pattern

    def address(self, argument=1):
        """With the same value for each argument."""
        path = self.pattern.replace("^", "").replace("$", "")
        return _ARGUMENT.sub(lambda found: _fitting(found[0], argument), path)

    @property
    def takes_a_token(self):
        return self.address().startswith(("/api/", "/metrics")) and not self.declared_role

    @property
    def declared_role(self):
        return getattr(self.view, "required_role", None)


def _fitting(placeholder, argument):
    if placeholder.startswith("<uuid:"):
        return str(uuid.UUID(int=1))
    choices = re.fullmatch(r"\(\?P<\w+>(\w+)(\|\w+)*\)", placeholder)
    return choices[1] if choices else str(argument)


def all_routes(resolver=None, prefix="/"):
    routes = []
    for entry in (resolver or get_resolver()).url_patterns:
        pattern = prefix + str(entry.pattern)
        routes += (
            all_routes(entry, pattern) if isinstance(entry, URLResolver) else [Route(pattern, entry.callback)]
        )
    return routes
