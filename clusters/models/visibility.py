"""`visible_to(user)`, through which everything that is shown to a person goes."""

from typing import Self, TypeVar

from django.apps import apps
from django.db import models

from clusters.models.grants import Person, Role, reach_of

_Model = TypeVar("_Model", bound=models.Model)
# Their rows outlast a removed cluster, until a worker has deleted them.
_HISTORY = {
    *("Node", "DaemonSet", "Finding", "TimelineEvent", "ObservedSpan", "Rollout"),
    *("NodeSnapshot", "DaemonSetSnapshot", "NodeState", "PastNodeState"),
}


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
        if ids is not None:
            return self.within(ids)
        if self.model.__name__ not in _HISTORY:
            return self.all()
        removed = apps.get_model("clusters", "Cluster").removed.order_by().values("pk")
        return self.exclude(**{f"{self._cluster_path}__in": removed})

    def within(self, cluster_ids: list[int]) -> Self:
        """The rows that tell of no other cluster."""
        return self.filter(**{f"{self._cluster_path}__in": cluster_ids})

    @property
    def _cluster_path(self) -> str:
        return getattr(self.model, "CLUSTER_PATH", "cluster")
