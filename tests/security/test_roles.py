"""Walks every route, the admin site's included, as nobody, a viewer, an operator and an admin."""

import pytest
from django.contrib.auth.models import Permission
from django.test import Client

from dashboard.roles import Role
from tests.security.routes import all_routes

pytestmark = pytest.mark.django_db

PUBLIC = {"/login/", "/logout/", "/setup/<str:token>/", "/oidc/login/", "/oidc/callback/", "/admin/login/"}
ROUTES = [route for route in all_routes() if route.pattern not in PUBLIC]
PAGES = [route for route in ROUTES if not route.takes_a_token]
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
ABSENT = 987654


def needed_role(route):
    return Role.ADMIN if route.pattern.startswith("/admin/") else route.declared_role


@pytest.fixture
def clients(viewer_client, operator_client, admin_client):
    return {Role.VIEWER: viewer_client, Role.OPERATOR: operator_client, Role.ADMIN: admin_client}


def test_the_walk_finds_the_routes_and_each_declares_a_role():
    assert {route.pattern for route in all_routes()} >= PUBLIC | {"/password/", "/admin/auth/user/add/"}
    assert [route.pattern for route in PAGES if not needed_role(route)] == []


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
