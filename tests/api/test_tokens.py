import re

import pytest
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone

from dashboard.api.root import openapi_document
from dashboard.models import ApiToken, Schedule
from dashboard.roles import Role, set_role


def endpoints():
    for path, operations in openapi_document()["paths"].items():
        for method in operations:
            yield method, re.sub(r"\{\w+\}", "1", path)


def test_a_token_is_shown_once_and_stored_only_as_a_hash(viewer_client):
    created = viewer_client.post("/tokens/", {"name": "Prometheus", "days": 30})
    secret = re.search(r'id="secret">(\S+)<', created.text)[1]
    assert "no-store" in created["Cache-Control"]
    assert Client().get("/api/v1/clusters", headers={"Authorization": f"Bearer {secret}"}).status_code == 200
    kept = [*ApiToken.objects.values(), *(session.get_decoded() for session in Session.objects.all())]
    assert secret not in viewer_client.get("/tokens/").text + str(kept)
    assert ApiToken.objects.get().last_used_at


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer en_wrong", "Basic YTpi", "Bearer é\x00"])
def test_every_endpoint_needs_a_token_even_when_logged_in(admin_client, header):
    for method, path in [*endpoints(), ("get", "/metrics"), ("get", "/api/v1/nothing"), ("get", "/api/v1/")]:
        response = admin_client.generic(method, path, headers={"Authorization": header})
        assert (response.status_code, response.get("WWW-Authenticate")) == (401, "Bearer"), path


def test_a_viewers_token_can_post_nothing_but_previews(api):
    posts = [path for method, path in endpoints() if method != "get" and not path.endswith("/previews")]
    assert posts
    for path in posts:
        assert api.client.post(path, {}, "application/json").status_code == 403, path


def test_a_token_follows_its_owners_role(operator_api):
    path = f"/schedules/{Schedule.objects.create(name='Daily').pk}/send"
    operator_api.post(path, 202)
    set_role(operator_api.user, Role.VIEWER)
    assert "operator role" in operator_api.post(path, 403)["detail"]
    operator_api.user.is_active = False
    operator_api.user.save()
    operator_api.get("/clusters", 401)


def test_an_expired_token_is_refused(api):
    ApiToken.objects.update(expires_at=timezone.now())
    api.get("/clusters", 401)


def test_only_its_owner_or_an_admin_revokes_a_token(api, operator_client, admin_client):
    path = f"/tokens/{ApiToken.objects.get().pk}/revoke/"
    assert operator_client.post(path).status_code == 404
    api.get("/clusters")
    admin_client.post(path)
    api.get("/clusters", 401)


def test_a_token_opens_no_page(api):
    assert api.client.get("/tokens/").status_code == 302
