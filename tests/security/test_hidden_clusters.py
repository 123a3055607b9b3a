"""Asks for every route as a user who is limited to some clusters. Another team's must leave no trace."""

import re
from datetime import datetime
from difflib import unified_diff
from pathlib import Path
from string import Template
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest
from django.db import transaction
from django.test import Client
from django.urls import resolve
from django.utils import timezone

from clusters.models import Requirement
from dashboard.models import ApiToken
from dashboard.roles import Role
from tests.security import role_table
from tests.security.routes import all_routes
from tests.security.two_teams import (
    MARKER,
    add_hidden_team,
    furnished_cluster,
    labelled_cluster,
    limited_user,
)

pytestmark = pytest.mark.django_db

ZERO = "00000000-0000-0000-0000-000000000000"
ABSENT_ID, ABSENT_NAME = 987654, "no-such-thing"
ADD_A_ROW = "Each route that a limited user can reach needs a row in tests/security/crawled.txt"
# A CSRF token, or the time and signature of a signed value.
RANDOM = re.compile(r"\b[A-Za-z0-9]{64}\b|:\w{6}:[\w-]{43}")
TABLE = [*role_table.PAGE_ROWS, *role_table.ENDPOINT_ROWS]


class Call(NamedTuple):
    method: str
    address: str
    body: str = ""

    @property
    def names(self):
        return Template(self.address + self.body).get_identifiers()

    def filled(self, values):
        return Call(self.method, *(Template(text).substitute(values) for text in self[1:]))

    @property
    def route(self):
        return self.method, route_of(self.filled(dict.fromkeys(self.names, 1)).address)


def route_of(address):
    return resolve(urlsplit(address).path).route


def call_of(row):
    return Call(
        row.method or "GET", re.sub(r"\{\w+\}|<[^>]+>", "1", row.path.replace("<uuid:draft_id>", ZERO))
    )


LINES = Path(__file__).with_name("crawled.txt").read_text().splitlines()
CALLS = [Call(*line.split(maxsplit=2)) for line in LINES if line and not line.startswith("#")]
CRAWLED = {call.route for call in CALLS}


def is_crawled(row):
    method, route = call_of(row).route
    return (method, route) in CRAWLED or (not row.method and ("POST", route) in CRAWLED)


class Visitor:
    def __init__(self, user):
        self.client = Client(headers={"Authorization": f"Bearer {ApiToken.issue(user, 'crawl')}"})
        self.client.force_login(user)

    def ask(self, call):
        """The status and all the text. Whatever the call changed is undone."""
        kind = "application/x-www-form-urlencoded" if call.body[:1].isalpha() else "application/json"
        target = urlsplit(call.address).fragment
        headers = {"HX-Request": "true", "HX-Target": target} if target else {}
        with transaction.atomic():
            response = self.client.generic(call.method, call.address, call.body, kind, headers=headers)
            transaction.set_rollback(True)
        notices = [str(each) for each in getattr(response.wsgi_request, "_messages", ())]
        self.client.cookies.pop("messages", None)
        text = "\n".join([response.get("Location", ""), *notices, response.getvalue().decode()])
        return response.status_code, RANDOM.sub("", text)


@pytest.fixture
def still(slow_polls, monkeypatch):
    """Stops Django's clock, so that a page can be compared with its earlier self."""
    moment = timezone.now()
    monkeypatch.setattr(timezone, "datetime", type("Still", (datetime,), {"now": lambda tz: moment}))


def test_every_other_route_is_closed_to_a_limited_user():
    visitor = Visitor(limited_user("ana", (Role.ADMIN, "")))
    others = [row for row in TABLE if row.who != role_table.PUBLIC and not is_crawled(row)]
    closed = [call_of(row) for row in others]
    closed += [Call("GET", route.address()) for route in all_routes() if route.pattern.startswith("/admin/")]
    closed.remove(Call("GET", "/admin/login/"))
    assert [call for call in closed if visitor.ask(call)[0] not in (401, 403)] == [], ADD_A_ROW


def test_the_table_of_roles_leaves_no_route_out():
    known = {call_of(row).route[1] for row in TABLE} | {"^api/"}
    routed = {route.pattern[1:] for route in all_routes() if not route.pattern.startswith("/admin/")}
    assert routed - known == set(), ADD_A_ROW


def test_a_hidden_cluster_answers_as_if_it_did_not_exist(still, admin_user):
    Requirement.objects.create(name="Sensor", daemonsets=["agents/sensor", "agents/other"])
    user = limited_user("ana", (Role.ADMIN, "team=web"))
    visible = furnished_cluster("web", "", user)
    visitor = Visitor(user)
    before = {call: visitor.ask(call.filled(visible)) for call in CALLS}
    assert {call: status for call, (status, _) in before.items() if status in (401, 403, 404, 405)} == {}

    hidden = add_hidden_team()
    absent = {name: ABSENT_ID if isinstance(value, int) else ABSENT_NAME for name, value in hidden.items()}
    leaks = []
    for call in CALLS:
        answer = visitor.ask(call.filled(visible))
        leaks += [f"{call}: {line}" for line in answer[1].splitlines() if MARKER in line]
        if call.method == "GET":
            # Unlike a marker, this also shows a count or an age that took in a hidden cluster.
            leaks += _differences(call, before[call], answer)
        if call.names:
            answers = [_without_echo(visitor.ask(call.filled(each)), call, each) for each in (hidden, absent)]
            leaks += _differences(call, *answers)
    assert not leaks, "\n".join(leaks)

    admin = Visitor(admin_user)
    shared = (f"/incidents/{visible['incident']}/", "/agents/sensor/", "/required/")
    for address in ("/", "/findings/", "/alerts/", "/reports/", "/status/", "/metrics", *shared):
        assert MARKER in admin.ask(Call("GET", address))[1], address


def _differences(call, one, other):
    lines = ([str(status), *re.split(r"\n|(?<=\},)", text)] for status, text in (one, other))
    return [f"{call}: {line}" for line in unified_diff(*lines, n=0) if line[:2] not in ("--", "++", "@@")]


def _without_echo(answer, call, values):
    """A page may repeat what was asked for."""
    status, text = answer
    for name in call.names:
        value = values[name]
        if isinstance(value, str):
            text = text.replace(value, "*")
        else:
            text = re.sub(rf"(?<={name}=){value}\b", "*", text)
    return status, text


def test_a_limited_user_is_not_told_that_nobody_is_alerted():
    visitor = Visitor(limited_user("ana", (Role.VIEWER, "team=web")))
    assert "No channel is about your clusters alone" in visitor.ask(Call("GET", "/alerts/"))[1]
    assert "No schedule is about your clusters alone" in visitor.ask(Call("GET", "/reports/"))[1]


def test_a_role_on_one_cluster_opens_nothing_on_another(still):
    user = limited_user("ana", (Role.VIEWER, "team=web"), (Role.ADMIN, "team=data"))
    labelled_cluster("prod-data", "data")
    visible = furnished_cluster("web", "", user)
    visitor = Visitor(user)
    above = {call_of(row).route for row in TABLE if row.who in ("operator", "admin")}
    pages = {call_of(row).route[1] for row in role_table.PAGE_ROWS if row.who in ("operator", "admin")}
    guarded = [call for call in CALLS if call.route in above or call.route[1] in pages]
    assert len(guarded) > 30
    assert [call for call in guarded if visitor.ask(call.filled(visible))[0] != 403] == []
