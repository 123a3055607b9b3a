from django.contrib.auth.models import User
from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer

from dashboard.models import ApiToken
from dashboard.roles import Role, admits

NEEDS_TOKEN = "Send a valid API token as “Authorization: Bearer TOKEN”."
CHALLENGE = {"WWW-Authenticate": "Bearer"}


class Token(HttpBearer):
    """Makes the token's owner the request's user. Cookies count for nothing here, so there is no CSRF."""

    def __init__(self, role: Role = Role.VIEWER, per_cluster: bool = False) -> None:
        super().__init__()
        self.role = role
        self.per_cluster = per_cluster

    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        found = ApiToken.use(token.strip())
        if found is None:
            return None
        request.user = found.owner
        if not admits(request, self.role, self.per_cluster):
            raise HttpError(403, f"This needs a token whose owner has the {self.role.name.lower()} role.")
        return found.owner
