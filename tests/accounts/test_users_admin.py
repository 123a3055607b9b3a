import pytest
from django.contrib.auth.models import User

from dashboard.roles import Role, role_of

PASSWORDS = {"password1": "correct-horse-battery", "password2": "correct-horse-battery"}


@pytest.mark.parametrize("first", Role)
@pytest.mark.parametrize("second", Role)
def test_a_role_is_one_choice(admin_client, first, second):
    admin_client.post("/admin/auth/user/add/", {"username": "ana", "role": first.value, **PASSWORDS})
    ana = User.objects.get(username="ana")
    assert role_of(ana) is first
    assert ana.check_password(PASSWORDS["password1"])
    address = f"/admin/auth/user/{ana.pk}/change/"
    page = admin_client.get(address)
    assert page.context["adminform"].form["role"].value() == first.value
    assert ana.password.split("$")[1][:6] not in page.text
    admin_client.post(address, {"role": second.value, "is_active": "on"})
    assert role_of(User.objects.get(username="ana")) is second


def test_an_admin_cannot_lock_themselves_out_but_can_remove_another(admin_client, admin_user):
    own = f"/admin/auth/user/{admin_user.pk}"
    assert admin_client.post(f"{own}/change/", {"role": Role.VIEWER.value}).status_code == 302
    assert admin_client.post(f"{own}/delete/", {"post": "yes"}).status_code == 403
    assert role_of(User.objects.get()) is Role.ADMIN

    other = User.objects.create_superuser("other")
    admin_client.post(f"/admin/auth/user/{other.pk}/change/", {"role": Role.VIEWER.value, "is_active": "on"})
    assert role_of(User.objects.get(pk=other.pk)) is Role.VIEWER
    admin_client.post(f"/admin/auth/user/{other.pk}/delete/", {"post": "yes"})
    assert User.objects.count() == 1
