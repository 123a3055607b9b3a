"""Who may do what. A role includes those below it, and is held on the whole fleet or by a grant."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec

from django.contrib.auth.models import AnonymousUser, Group, User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponseBase

from clusters.models.grants import LIMITED_GROUP, SIGN_ON_PREFIX, Person, fleet_role, forget_reach, reach_of
from clusters.models.grants import OPERATORS_GROUP as OPERATORS_GROUP
from clusters.models.grants import Role as Role
from dashboard.access import subject_cluster
from dashboard.audit.recording import note_change

_P = ParamSpec("_P")
View = Callable[Concatenate[HttpRequest, _P], HttpResponseBase]

_GROUPS = {Role.OPERATOR: OPERATORS_GROUP, None: LIMITED_GROUP}


def role_of(user: Person) -> Role | None:
    """The role on the whole fleet."""
    return fleet_role(user) if isinstance(user, User) and user.is_active else None


def granted_role(user: User) -> Role | None:
    return fleet_role(user)


def role_name(role: Role | None) -> str:
    return role.name.lower() if role else "none"


@transaction.atomic
def set_role(user: User, role: Role | None) -> None:
    """With None, the user has only what grants give."""
    user.save()
    note_change(user, "role", role_name(fleet_role(user)), role_name(role))
    # Not by save(), or the audit log would tell of this change twice.
    user.is_superuser = user.is_staff = role is Role.ADMIN
    User.objects.filter(pk=user.pk).update(is_superuser=user.is_superuser, is_staff=user.is_staff)
    groups = list(user.groups.filter(name__startswith=SIGN_ON_PREFIX))
    if role in _GROUPS:
        groups.append(Group.objects.get_or_create(name=_GROUPS[role])[0])
    user.groups.set(groups)
    forget_reach(user)


def has_role(user: Person, role: Role) -> bool:
    held = role_of(user)
    return held is not None and held >= role


def admits(request: HttpRequest, role: Role, per_cluster: bool) -> bool:
    """Any user may read, since `visible_to` decides what is there to be read."""
    vars(request)["needed_role"] = role
    if role is Role.VIEWER:
        return request.user.is_active
    reach = reach_of(request.user)
    return reach.somewhere(role) if per_cluster else reach.everywhere(role)


def requires(role: Role, per_cluster: bool = False) -> Callable[[View[_P]], View[_P]]:
    """Every view declares its role with this; a test walks the routes to hold that.

    The role is needed on the whole fleet. With `per_cluster`, a grant is enough, and the view must get its
    object from `visible_or_404`, which checks the role on that object's cluster.
    """

    def decorate(view: View[_P]) -> View[_P]:
        @wraps(view)
        def guarded(request: HttpRequest, /, *args: _P.args, **kwargs: _P.kwargs) -> HttpResponseBase:
            if not admits(request, role, per_cluster):
                raise PermissionDenied(f"This needs the {role.name.lower()} role.")
            return view(request, *args, **kwargs)

        guarded.__dict__["required_role"] = role
        return guarded

    return decorate


def role_context(request: HttpRequest) -> dict[str, bool]:
    """`is_operator` and `is_cluster_admin` are about the page's cluster, if it has one."""
    reach = reach_of(getattr(request, "user", AnonymousUser()))
    cluster = subject_cluster(request) if reach.grants else None

    def holds(role: Role) -> bool:
        return reach.allows(role, cluster.labels) if cluster else reach.everywhere(role)

    return {
        "is_operator": holds(Role.OPERATOR),
        "is_cluster_admin": holds(Role.ADMIN),
        "is_admin": reach.everywhere(Role.ADMIN),
        "is_limited": not reach.everywhere(Role.VIEWER),
    }
