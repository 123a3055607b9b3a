"""The sign-on groups that a user is in, which grants can name."""

from collections.abc import Collection

from django.contrib.auth.models import Group, User

from clusters.models import Grant
from clusters.models.grants import GROUP_NAME_LIMIT, SIGN_ON_PREFIX, fleet_role, forget_reach
from dashboard.audit.recording import note_change


def sign_on_groups(user: User) -> list[str]:
    names = user.groups.filter(name__startswith=SIGN_ON_PREFIX).values_list("name", flat=True)
    return sorted(name.removeprefix(SIGN_ON_PREFIX) for name in names)


def nameable(groups: Collection[object]) -> list[str]:
    """Of whatever a provider sent, the names that a grant could hold."""
    names = {group for group in groups if isinstance(group, str)}
    return sorted(name for name in names if 0 < len(name) <= GROUP_NAME_LIMIT and name.isprintable())


def set_sign_on_groups(user: User, groups: list[str]) -> None:
    """All are kept, so that a grant that is added later counts without another login."""
    before = sign_on_groups(user)
    if before == groups:
        return
    names = [SIGN_ON_PREFIX + group for group in groups]
    Group.objects.bulk_create([Group(name=name) for name in names], ignore_conflicts=True)
    others = user.groups.exclude(name__startswith=SIGN_ON_PREFIX)
    user.groups.set([*others, *Group.objects.filter(name__in=names)])
    forget_reach(user)
    note_change(user, "sign-on groups", before, groups)


def why_idle(grant: Grant) -> str:
    """A grant only adds, which surprises those who expect it to hide the other clusters."""
    held = fleet_role(grant.user) if grant.user else None
    if held is None or held < grant.role:
        return ""
    return (
        f"{grant.holder} already has the {held.name.lower()} role on every cluster, so this grant adds "
        "nothing. To limit them to their grants, set their own role to none."
    )
