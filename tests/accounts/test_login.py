import time
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.utils import timezone

from dashboard.accounts.first_admin import setup_path
from dashboard.roles import Role, role_of

pytestmark = pytest.mark.django_db

PASSWORD = "correct-horse-battery"
NEW_ADMIN = {"username": "first", "password1": PASSWORD, "password2": PASSWORD}


@pytest.fixture
def log_in(client):
    User.objects.create_user("ana", password=PASSWORD)
    return lambda password, username="ana", **extra: client.post(
        "/login/", {"username": username, "password": password}, **extra
    )


def test_the_setup_link_creates_one_admin_and_logs_them_in(client):
    link = setup_path()
    assert client.post(link, NEW_ADMIN).url == "/"
    assert role_of(User.objects.get()) is Role.ADMIN
    assert client.get("/admin/").status_code == 200
    assert client.post(link, NEW_ADMIN | {"username": "second"}).status_code == 404
    assert User.objects.count() == 1


def test_a_wrong_or_old_setup_link_creates_nobody(client, monkeypatch):
    link = setup_path()
    assert client.post(link[:-3] + "/", NEW_ADMIN).status_code == 404
    in_two_days = time.time() + 2 * 86_400
    monkeypatch.setattr(time, "time", lambda: in_two_days)
    assert client.post(link, NEW_ADMIN).status_code == 404
    assert not User.objects.exists()


def test_a_weak_password_does_not_use_up_the_link(client):
    link = setup_path()
    weak = client.post(link, NEW_ADMIN | {"password1": "password", "password2": "password"})
    assert "too common" in weak.text
    assert client.post(link, NEW_ADMIN).status_code == 302


def test_the_login_page_says_how_to_make_the_first_admin(client):
    assert "no admin yet" in client.get("/login/").text
    User.objects.create_superuser("root")
    assert "no admin yet" not in client.get("/login/").text


def test_five_wrong_passwords_lock_that_user_at_that_address_for_a_while(log_in):
    assert [log_in("wrong").status_code for _ in range(5)] == [200, 200, 200, 200, 429]
    locked = log_in(PASSWORD)
    assert locked.status_code == 429
    assert "15 min" in locked.text
    assert log_in("wrong", username="someone-else").status_code == 200
    assert log_in(PASSWORD, REMOTE_ADDR="127.0.0.2").status_code == 302
    assert log_in(PASSWORD).status_code == 429
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert log_in(PASSWORD).status_code == 302


@pytest.mark.parametrize(("proxied", "other_client"), [(True, 302), (False, 429)])
def test_only_the_proxys_own_word_on_the_address_counts(log_in, settings, proxied, other_client):
    settings.BEHIND_TLS_PROXY = proxied
    for attempt in range(5):
        log_in("wrong", headers={"X-Forwarded-For": f"127.9.9.{attempt}, 127.0.0.7"})
    assert log_in(PASSWORD, headers={"X-Forwarded-For": "127.0.0.7"}).status_code == 429
    assert log_in(PASSWORD, headers={"X-Forwarded-For": "127.0.0.8"}).status_code == other_client


def test_a_wrong_password_is_not_stored(log_in):
    log_in("nearly-right")
    assert "nearly-right" not in str(AccessAttempt.objects.values().get())


@pytest.mark.parametrize("username", ["a\0b", "a" * 5000, ""], ids=["nul", "long", "empty"])
def test_an_odd_user_name_is_just_wrong(log_in, username):
    assert log_in(PASSWORD, username=username).status_code == 200


def test_an_expired_login_sends_the_whole_page_to_log_in(client):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://testserver/nodes/?pool=gpu"}
    response = client.get("/password/", headers=headers)
    assert response.headers["HX-Redirect"] == "/login/?next=/nodes/%3Fpool%3Dgpu"
    assert response.content == b""


def test_login_returns_only_to_this_site(client, log_in):
    fields = {"username": "ana", "password": PASSWORD}
    assert client.post("/login/", fields | {"next": "/nodes/?pool=gpu"}).url == "/nodes/?pool=gpu"
    assert client.post("/login/", fields | {"next": "https://elsewhere.example/"}).url == "/"


def test_anyone_can_change_their_own_password_and_log_out(client, log_in):
    log_in(PASSWORD)
    fields = {
        "old_password": PASSWORD,
        "new_password1": "another-long-one",
        "new_password2": "another-long-one",
    }
    assert client.post("/password/", fields).url == "/"
    assert client.get("/password/").status_code == 200
    assert client.post("/logout/").url == "/login/"
    assert client.get("/password/").status_code == 302
    assert log_in(PASSWORD).status_code == 200
    assert log_in("another-long-one").status_code == 302


def test_healthz_needs_no_login_known_host_or_database(client, django_assert_num_queries):
    with django_assert_num_queries(0):
        assert client.get("/healthz", headers={"Host": "pod-address"}).text == "ok\n"
    assert client.get("/login/", headers={"Host": "pod-address"}).status_code == 400


@pytest.mark.parametrize(("ana", "other"), [("127.0.0.7", "127.0.0.8"), ("[fd00::7]", "[fd00::8]")])
def test_a_forwarded_address_may_have_a_port(log_in, settings, ana, other):
    settings.BEHIND_TLS_PROXY = True
    for port in range(50000, 50005):
        log_in("wrong", headers={"X-Forwarded-For": f"{ana}:{port}"})
    assert log_in(PASSWORD, headers={"X-Forwarded-For": ana.strip("[]")}).status_code == 429
    assert log_in(PASSWORD, headers={"X-Forwarded-For": f"{other}:50000"}).status_code == 302


def test_an_admins_reset_lifts_a_lock_out(log_in, admin_client):
    for _ in range(5):
        log_in("wrong")
    assert log_in(PASSWORD).status_code == 429
    reset = {"usable_password": "true", "password1": f"{PASSWORD}2", "password2": f"{PASSWORD}2"}
    admin_client.post(f"/admin/auth/user/{User.objects.get(username='ana').pk}/password/", reset)
    assert log_in(f"{PASSWORD}2").status_code == 302


def test_the_last_admin_with_a_password_keeps_it(admin_client, admin_user):
    address, turn_off = (
        f"/admin/auth/user/{admin_user.pk}/password/",
        {"usable_password": "false", "unset-password": "1"},
    )
    assert 'href="/password/"' in admin_client.get("/").text
    User.objects.create_superuser("signs-on")
    assert "could shut everyone out" in admin_client.post(address, turn_off).text
    User.objects.create_superuser("second", password=PASSWORD)
    assert admin_client.post(address, turn_off).status_code == 302
