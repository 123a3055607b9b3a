"""Reads the written-out table of who may use each route: every file in roles/.

A page is `ROLE PATTERN`, with the pattern as in the URL configuration:

    operator  /clusters/<int:pk>/poll/

A route that takes a token is `ROLE METHOD PATH`, with the path as in the OpenAPI document:

    operator  POST /api/v1/clusters/{id}/poll

ROLE is the least that is let in: public, viewer, operator or admin. It is `own-key` for a route
with a credential of its own, which no user's token opens.
"""

from dataclasses import dataclass
from pathlib import Path

from dashboard.roles import Role

PUBLIC = "public"
OWN_KEY = "own-key"


@dataclass(frozen=True)
class Row:
    who: str
    path: str
    method: str | None = None

    @property
    def role(self):
        return Role[self.who.upper()]

    def admits(self, role):
        return self.who != OWN_KEY and role >= self.role


def _rows():
    for file in sorted(Path(__file__).with_name("roles").glob("*.txt")):
        for line in file.read_text().splitlines():
            match line.partition("#")[0].split():
                case [who, path]:
                    yield Row(who, path)
                case [who, method, path]:
                    yield Row(who, path, method)
                case words:
                    assert not words, f"{file.name} has a line that is not a row: {line}"


PAGE_ROWS = [row for row in _rows() if not row.method]
ENDPOINT_ROWS = [row for row in _rows() if row.method]
