"""Finds the snapshot that held at a given moment."""

from datetime import datetime
from typing import Any

from django.db.models import FloatField, Func, OuterRef, Subquery

from clusters.models import DaemonSetSnapshot, NodeSnapshot


class UnixTime(Func):
    """Plain numbers can be grouped in SQL, and are read many times faster than datetimes."""

    output_field = FloatField()
    template = "EXTRACT(EPOCH FROM %(expressions)s)::float8"
    # A Julian day is too coarse for the fraction of a second, which is read from the text.
    sqlite_template = (
        "(round((julianday(substr(%(expressions)s, 1, 19)) - 2440587.5) * 86400)"
        " + substr(%(expressions)s, 20))"
    )

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template=self.sqlite_template, **context)


class RoughUnixTime(UnixTime):
    """Within a millisecond, and faster."""

    sqlite_template = "((julianday(%(expressions)s) - 2440587.5) * 86400)"


def of_daemonset(moment: datetime, field: str = "pk") -> Subquery:
    """For annotating DaemonSets."""
    held = DaemonSetSnapshot.objects.filter(daemonset=OuterRef("pk"), at__lte=moment)
    return Subquery(held.order_by("-at", "-pk").values(field)[:1])


def of_node(moment: datetime, field: str = "pk") -> Subquery:
    """For annotating nodes."""
    held = NodeSnapshot.objects.filter(node=OuterRef("pk"), at__lte=moment)
    return Subquery(held.order_by("-at", "-pk").values(field)[:1])
