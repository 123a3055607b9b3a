"""Who may do what. A role includes those below it."""

from collections.abc import Callable
from enum import IntEnum
from functools import wraps
from typing import Concatenate, ParamSpec

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser, Group, User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase

_P = ParamSpec("_P")
View = Callable[Concatenate[HttpRequest, _P], HttpResponseBase]

OPERATORS_GROUP = "Operators"


class Role(IntEnum):
    VIEWER = 1
    OPERATOR = 2
    ADMIN = 3


def role_of(user: AbstractBaseUser | AnonymousUser) -> Role | None:
    return granted_role(user) if isinstance(user, User) and user.is_active else None


def granted_role(user: User) -> Role:
    if user.is_superuser:
        return Role.ADMIN
    return Role.OPERATOR if user.groups.filter(name=OPERATORS_GROUP).exists() else Role.VIEWER


def set_role(user: User, role: Role) -> None:
    user.is_superuser = user.is_staff = role is Role.ADMIN
    user.save()
    operators, _ = Group.objects.get_or_create(name=OPERATORS_GROUP)
    user.groups.set([operators] if role is Role.OPERATOR else [])


def has_role(user: AbstractBaseUser | AnonymousUser, role: Role) -> bool:
    held = role_of(user)
    return held is not None and held >= role


def requires(role: Role) -> Callable[[View[_P]], View[_P]]:
    """Every view declares its role with this; a test walks the routes to hold that."""

    def decorate(view: View[_P]) -> View[_P]:
        @wraps(view)
        def guarded(request: HttpRequest, /, *args: _P.args, **kwargs: _P.kwargs) -> HttpResponseBase:
            if not has_role(request.user, role):
                raise PermissionDenied(f"This needs the {role.name.lower()} role.")
            return view(request, *args, **kwargs)

        guarded.__dict__["required_role"] = role
        return guarded

    return decorate


def role_context(request: HttpRequest) -> dict[str, bool]:
    role = role_of(getattr(request, "user", AnonymousUser())) or 0
    return {"is_operator": role >= Role.OPERATOR, "is_admin": role >= Role.ADMIN}
