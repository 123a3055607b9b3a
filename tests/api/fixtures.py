import pytest
from django.test import Client

from dashboard.roles import Role, set_role


class Caller:
    """Calls the API with a token and no cookie, as a script does."""

    def __init__(self, user):
        from dashboard.models import ApiToken

        self.user = user
        self.headers = {"Authorization": f"Bearer {ApiToken.issue(user, 'tests')}"}
        self.client = Client(headers=self.headers, enforce_csrf_checks=True)

    def get(self, path, status=200, /, **query):
        return _checked(self.client.get(f"/api/v1{path}", query), status)

    def post(self, path, status=200, /, **body):
        return _checked(self.client.post(f"/api/v1{path}", body, "application/json"), status)

    def items(self, path, **query):
        return self.get(path, **query)["items"]


def _checked(response, status):
    assert response.status_code == status, response.text
    return response.json()


def _caller(users, name, role):
    user = users.objects.create_user(name)
    set_role(user, role)
    return Caller(user)


@pytest.fixture
def api(django_user_model):
    return _caller(django_user_model, "reader", Role.VIEWER)


@pytest.fixture
def operator_api(django_user_model):
    return _caller(django_user_model, "pipeline", Role.OPERATOR)
