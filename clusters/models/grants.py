"""Who holds which role on which clusters."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser, User
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.functions import Substr

from clusters.analysis.selectors import parse_selector, selects
from clusters.kube.observation import Expression
from clusters.models.labels import validate_selector
from clusters.models.managed import Managed

Person = AbstractBaseUser | AnonymousUser

# Django's groups hold a user's fleet-wide role, and the groups that the sign-on provider last reported.
OPERATORS_GROUP = "Operators"
LIMITED_GROUP = "Limited to grants"
SIGN_ON_PREFIX = "sign-on:"
GROUP_NAME_LIMIT = 150 - len(SIGN_ON_PREFIX)

_CACHE = "_everynode_reach"


class Role(IntEnum):
    VIEWER = 1
    OPERATOR = 2
    ADMIN = 3


class Grant(Managed):
    """Gives a user or a sign-on group a role on the clusters of a selector. Grants only ever add."""

    user = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="grants")
    group = models.CharField(
        "sign-on group", max_length=GROUP_NAME_LIMIT, blank=True, help_text="As the provider names it."
    )
    role = models.PositiveSmallIntegerField(
        choices=[(role.value, role.name.lower()) for role in Role], default=Role.VIEWER.value
    )
    cluster_selector = models.TextField(
        blank=True, validators=[validate_selector], help_text="Such as team=payments. Empty is every cluster."
    )

    class Meta:
        ordering = ["group", "user__username", "cluster_selector", "role"]

    def __str__(self) -> str:
        return f"{self.holder} on {self.cluster_selector or 'every cluster'}"

    def clean(self) -> None:
        if bool(self.user_id) == bool(self.group):
            raise ValidationError("Name either a user or a sign-on group.")

    @property
    def holder(self) -> str:
        return self.user.get_username() if self.user else f"group {self.group}"


@dataclass(frozen=True)
class Reach:
    """One person's roles: one on the whole fleet, or none, and those that grants add."""

    fleet_role: Role | None = None
    grants: tuple[tuple[Role, tuple[Expression, ...]], ...] = ()

    def everywhere(self, role: Role) -> bool:
        return self.fleet_role is not None and self.fleet_role >= role

    def somewhere(self, role: Role) -> bool:
        return self.everywhere(role) or any(granted >= role for granted, _ in self.grants)

    def allows(self, role: Role, labels: Mapping[str, str]) -> bool:
        if self.everywhere(role):
            return True
        return any(granted >= role and selects(selector, labels) for granted, selector in self.grants)


def fleet_role(user: User) -> Role | None:
    """None for a user who has only what grants give."""
    if user.is_superuser:
        return Role.ADMIN
    groups = {group.name for group in user.groups.all()}
    if OPERATORS_GROUP in groups:
        return Role.OPERATOR
    return None if LIMITED_GROUP in groups else Role.VIEWER


def grants_of(user: User) -> models.QuerySet[Grant]:
    memberships = user.groups.filter(name__startswith=SIGN_ON_PREFIX)
    groups = memberships.values(bare=Substr("name", len(SIGN_ON_PREFIX) + 1))
    return Grant.objects.filter(models.Q(user=user) | models.Q(group__in=groups))


def reach_of(user: Person) -> Reach:
    """Kept on the user object, which lasts for one request, as Django does with permissions."""
    if not isinstance(user, User) or not user.is_active:
        return Reach()
    if user.is_superuser:
        return Reach(Role.ADMIN)
    if not hasattr(user, _CACHE):
        rows = grants_of(user).order_by().values_list("role", "cluster_selector")
        grants = tuple((Role(role), parse_selector(selector)) for role, selector in rows)
        setattr(user, _CACHE, Reach(fleet_role(user), grants))
    reach: Reach = getattr(user, _CACHE)
    return reach


def forget_reach(user: User) -> None:
    if hasattr(user, _CACHE):
        delattr(user, _CACHE)
