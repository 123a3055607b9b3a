"""`visible_to(user)`, through which everything that is shown to a person goes."""

from typing import Self, TypeVar

from django.apps import apps
from django.db import models

from clusters.models.grants import Person, Role, reach_of

_Model = TypeVar("_Model", bound=models.Model)


def cluster_ids_for(user: Person | None, role: Role = Role.VIEWER) -> list[int] | None:
    """The clusters on which the user has the role, or None if nothing limits them.

    A user of None is Everynode itself: a command or a task.
    """
    if user is None:
        return None
    reach = reach_of(user)
    if reach.everywhere(role):
        return None
    rows = apps.get_model("clusters", "Cluster").objects.order_by().values_list("pk", "labels")
    return [pk for pk, labels in rows if reach.allows(role, labels)]


class VisibleQuerySet(models.QuerySet[_Model]):
    """For rows that belong to one cluster. A model sets CLUSTER_PATH if its key is not `cluster`."""

    def visible_to(self, user: Person | None, role: Role = Role.VIEWER) -> Self:
        ids = cluster_ids_for(user, role)
        return self.all() if ids is None else self.within(ids)

    def within(self, cluster_ids: list[int]) -> Self:
        """The rows that tell of no other cluster."""
        path = getattr(self.model, "CLUSTER_PATH", "cluster")
        return self.filter(**{f"{path}__in": cluster_ids})
