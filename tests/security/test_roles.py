"""Walks every route, the admin site's included, as nobody, a viewer, an operator and an admin."""

import re

import pytest
from django.contrib.auth.models import Permission
from django.test import Client

from dashboard.api.root import openapi_document
from dashboard.roles import Role, set_role
from tests.api.fixtures import Caller
from tests.security import role_table
from tests.security.routes import all_routes

pytestmark = pytest.mark.django_db

WRITTEN = {row.path: row for row in role_table.PAGE_ROWS}
PUBLIC = {path for path, row in WRITTEN.items() if row.who == role_table.PUBLIC}
ROUTES = [route for route in all_routes() if route.pattern not in PUBLIC]
PAGES = [route for route in ROUTES if not route.takes_a_token]
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
ABSENT = 987654
NO_SUCH_ENDPOINT = "/^api/"
ADD_A_ROW = "Each route needs one row in a file of tests/security/roles/"


def needed_role(route):
    if route.pattern.startswith("/admin/"):
        return Role.ADMIN
    assert route.pattern in WRITTEN, ADD_A_ROW
    return WRITTEN[route.pattern].role


def without_arguments(path):
    return re.sub(r"<[^>]+>|\{\w+\}", "*", path)


@pytest.fixture
def clients(viewer_client, operator_client, admin_client):
    return {Role.VIEWER: viewer_client, Role.OPERATOR: operator_client, Role.ADMIN: admin_client}


def test_the_walk_finds_the_routes_and_each_declares_a_role():
    assert {route.pattern for route in all_routes()} >= PUBLIC | {"/password/", "/admin/auth/user/add/"}
    own_pages = [route for route in PAGES if not route.pattern.startswith("/admin/")]
    assert [route.pattern for route in own_pages if not route.declared_role] == []


def test_the_table_has_exactly_the_pages():
    own_pages = {route.pattern for route in PAGES if not route.pattern.startswith("/admin/")}
    assert sorted(row.path for row in role_table.PAGE_ROWS) == sorted(own_pages | PUBLIC), ADD_A_ROW


def test_the_table_has_exactly_the_endpoints():
    routed = {route.pattern for route in ROUTES if route.takes_a_token} - {NO_SUCH_ENDPOINT}
    written_paths = {without_arguments(row.path) for row in role_table.ENDPOINT_ROWS}
    assert written_paths == set(map(without_arguments, routed)), ADD_A_ROW

    paths = openapi_document()["paths"]
    documented = {(method.upper(), path) for path in paths for method in paths[path]}
    assert documented <= {(row.method, row.path) for row in role_table.ENDPOINT_ROWS}, ADD_A_ROW


@pytest.mark.parametrize("role", Role, ids=lambda role: role.name.lower())
def test_an_endpoint_is_refused_to_exactly_those_below_its_role(django_user_model, role):
    user = django_user_model.objects.create_user("caller")
    set_role(user, role)
    client = Caller(user).client
    for row in role_table.ENDPOINT_ROWS:
        address = re.sub(r"\{\w+\}|<[^>]+>", str(ABSENT), row.path)
        status = client.generic(row.method, address, "{}", "application/json").status_code
        if row.admits(role):
            assert status not in (401, 403, 405), row
        else:
            assert status in (401, 403), row


def test_every_page_sends_a_stranger_to_log_in(client):
    for route in PAGES:
        for method in METHODS:
            response = client.generic(method, route.address())
            assert response.status_code == 302, (method, route)
            assert response.url.startswith("/login/?next="), (method, route)


@pytest.mark.parametrize("role", Role, ids=lambda role: role.name.lower())
def test_a_page_is_refused_to_exactly_those_below_its_role(clients, role):
    for route in PAGES:
        if route.pattern == "/admin/logout/" and role is Role.ADMIN:
            continue
        for method in ("GET", "POST"):
            status = clients[role].generic(method, route.address(ABSENT)).status_code
            if role < needed_role(route):
                assert status == 403, (method, route)
            else:
                # The admin site also refuses admins, where a record is read-only.
                assert status != 403 or route.pattern.startswith("/admin/"), (method, route)


def test_djangos_own_staff_flag_and_permissions_open_nothing(operator_client):
    operator_client.user.is_staff = True
    operator_client.user.save()
    operator_client.user.user_permissions.set(Permission.objects.all())
    for route in PAGES:
        if needed_role(route) is Role.ADMIN:
            assert operator_client.get(route.address()).status_code == 403, route


def test_no_form_is_taken_without_its_csrf_token(admin_user):
    client = Client(enforce_csrf_checks=True)
    client.force_login(admin_user)
    for route in PAGES:
        assert client.post(route.address()).status_code == 403, route
