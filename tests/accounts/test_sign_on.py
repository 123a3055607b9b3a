"""Single sign-on against oidc-provider-mock, an OpenID Connect provider that runs on loopback."""

import time
from urllib.parse import parse_qs, urlsplit

import jwt
import pytest
import requests
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from oidc_provider_mock import run_server_in_thread

from clusters.models import Cluster, Grant
from dashboard.accounts.oidc import Backend
from dashboard.roles import Role, role_of
from tests.security.two_teams import labelled_cluster
from tests.tools import free_port

pytestmark = pytest.mark.django_db


@pytest.fixture(scope="module")
def issuer():
    with pytest.MonkeyPatch.context() as patch, run_server_in_thread(require_nonce=True) as provider:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        yield f"http://localhost:{provider.server_port}"


@pytest.fixture
def sign_on(client, settings, issuer):
    settings.OIDC_ISSUER = issuer
    settings.OIDC_RP_CLIENT_ID = "everynode"
    settings.OIDC_RP_CLIENT_SECRET = "client-secret"
    settings.OIDC_ROLE_GROUPS = {"ADMIN": ["platform"], "OPERATOR": ["on-call", "sre"], "VIEWER": ["staff"]}

    def run(subject="subject-1", action="allow", **claims):
        """Goes to the provider and back. Returns the response to the callback."""
        requests.put(
            f"{issuer}/users/{subject}", json={"email": "ana@example.com", **claims}
        ).raise_for_status()
        client.logout()
        provider_page = client.get("/oidc/login/", {"next": "/password/"}).url
        answer = requests.post(provider_page, {"sub": subject, "action": action}, allow_redirects=False)
        assert answer.is_redirect, answer.text
        return client.get(answer.headers["Location"], follow=True)

    return run


@pytest.mark.parametrize(
    ("groups", "role"),
    [
        (["staff"], Role.VIEWER),
        (["staff", "sre"], Role.OPERATOR),
        (["staff", "platform", "on-call"], Role.ADMIN),
        ("on-call", Role.OPERATOR),
        (["sales"], None),
        ("platform-fans", None),
        ([{"name": "platform"}], None),
        (None, None),
    ],
)
def test_groups_give_the_highest_role_that_they_map_to(client, sign_on, groups, role):
    page = sign_on(groups=groups)
    assert role_of(get_user(client)) is role
    assert ("not in a group" in page.text) == (role is None)
    assert User.objects.exists() == (role is not None)


def test_it_uses_pkce_and_returns_to_the_page_that_was_asked_for(client, sign_on):
    assert "/oidc/login/?next=%2Fnodes%2F" in client.get("/login/?next=/nodes/").text
    assert parse_qs(urlsplit(client.get("/oidc/login/").url).query)["code_challenge_method"] == ["S256"]
    assert sign_on(groups=["staff"]).redirect_chain == [("/password/", 302)]
    assert client.session.get_expiry_age() <= 12 * 3600
    assert not get_user(client).has_usable_password()


def test_everyone_can_be_let_in_and_the_claim_can_be_named(client, sign_on, settings):
    settings.OIDC_ROLE_GROUPS = {"ADMIN": ["platform"], "VIEWER": ["*"]}
    settings.OIDC_GROUPS_CLAIM = "roles"
    sign_on(groups=["platform"])
    assert role_of(get_user(client)) is Role.VIEWER
    sign_on(roles=["platform"])
    assert role_of(get_user(client)) is Role.ADMIN


def test_the_role_follows_the_groups_at_each_login(client, sign_on):
    sign_on(groups=["platform"])
    sign_on(groups=["sre"], email="renamed@example.com")
    assert role_of(User.objects.get()) is Role.OPERATOR
    sign_on(groups=[])
    assert not get_user(client).is_authenticated
    assert role_of(User.objects.get()) is Role.VIEWER


def test_the_same_email_never_opens_someone_elses_account(client, sign_on):
    local = User.objects.create_superuser("ana@example.com", "ana@example.com")
    sign_on("subject-1", groups=["staff"])
    sign_on("subject-2", groups=["staff"])
    assert get_user(client).username == "ana@example.com-3"
    local.refresh_from_db()
    assert role_of(local) is Role.ADMIN


def test_a_deactivated_user_is_out(client, sign_on):
    sign_on(groups=["platform"])
    User.objects.update(is_active=False)
    assert client.get("/password/").status_code == 302
    assert "deactivated" in sign_on(groups=["platform"]).text
    assert not get_user(client).is_authenticated


@pytest.mark.parametrize("claim", ["aud", "iss", "sub"])
def test_a_token_about_another_party_is_refused(client, sign_on, monkeypatch, claim):
    verify = Backend.verify_token
    monkeypatch.setattr(Backend, "verify_token", lambda *args, **kw: verify(*args, **kw) | {claim: "other"})
    assert "another application" in sign_on(groups=["platform"]).text
    assert not User.objects.exists()


def test_a_cancelled_or_stale_login_gets_a_message(client, sign_on):
    assert "refused or cancelled" in sign_on(action="deny").text
    assert "failed" in client.get("/oidc/callback/?code=old&state=unknown", follow=True).text


def test_refusals_do_not_lock_out_others_at_the_same_address(client, sign_on):
    for _ in range(6):
        sign_on(groups=[])
    sign_on("subject-2", groups=["staff"])
    assert get_user(client).is_authenticated


def test_local_login_works_while_the_provider_is_down(client, sign_on, settings):
    settings.OIDC_ISSUER = f"http://127.0.0.1:{free_port()}"
    assert "Single sign-on failed" in client.get("/oidc/login/", follow=True).text
    User.objects.create_user("local", password="local-password")
    assert (
        client.post("/login/?code=a&state=b", {"username": "local", "password": "wrong"}).status_code == 200
    )
    assert client.post("/login/", {"username": "local", "password": "local-password"}).status_code == 302


def test_it_is_off_until_it_is_set_up(client):
    assert "single sign-on" not in client.get("/login/").text
    assert client.get("/oidc/login/").status_code == 404


def test_a_grant_lets_a_group_in_to_its_clusters_alone(client, sign_on):
    web, _ = labelled_cluster("web", "web"), labelled_cluster("data", "data")
    Grant.objects.create(group="web-team", role=Role.OPERATOR, cluster_selector="team=web")
    sign_on(groups=["web-team"])
    assert role_of(get_user(client)) is None
    assert list(Cluster.objects.visible_to(get_user(client), Role.OPERATOR)) == [web]
    assert "not in a group" in sign_on(groups=["sales"]).text
    assert not Cluster.objects.visible_to(User.objects.get()).exists()


@pytest.mark.parametrize(("ahead", "is_let_in"), [(5, True), (600, False)])
def test_the_providers_clock_may_be_a_little_ahead(client, sign_on, monkeypatch, ahead, is_let_in):
    class Behind(jwt.api_jwt.datetime):
        @classmethod
        def now(cls, tz):
            return cls.fromtimestamp(time.time() - ahead, tz)

    monkeypatch.setattr(jwt.api_jwt, "datetime", Behind)
    sign_on(groups=["staff"])
    assert get_user(client).is_authenticated == is_let_in


@pytest.mark.parametrize("way", ["client_secret_basic", "client_secret_post"])
def test_the_client_authenticates_in_the_way_that_is_set(client, sign_on, settings, monkeypatch, way):
    settings.OIDC_CLIENT_AUTH = way
    sent, send = {}, requests.Session.send

    def noting(session, request, **options):
        if "grant_type" in str(request.body):
            sent.update(client_secret_basic="Authorization" in request.headers)
            sent.update(client_secret_post="client_secret" in request.body)
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", noting)
    sign_on(groups=["staff"])
    assert [each for each in sent if sent[each]] == [way]
    assert get_user(client).is_authenticated
