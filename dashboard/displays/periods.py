"""The stretch of history that a page shows."""

from datetime import datetime, timedelta

from django.utils import timezone

from clusters.models import Cluster

PERIODS = {
    "1h": timedelta(hours=1),
    "6h": timedelta(hours=6),
    "24h": timedelta(days=1),
    "7d": timedelta(days=7),
    "30d": timedelta(days=30),
    "90d": timedelta(days=90),
}


def latest_moment(cluster: Cluster) -> datetime:
    """Now, or a dump's own time."""
    return cluster.observed_at if cluster.observed_at and not cluster.goes_stale else timezone.now()


def earliest_moment(cluster: Cluster) -> datetime | None:
    return cluster.spans.order_by("ended_at").values_list("started_at", flat=True).first()


def usual_period(length: timedelta) -> str:
    """The shortest that holds all of a young history, and otherwise a week."""
    return next((name for name in ("1h", "6h", "24h") if length <= PERIODS[name]), "7d")
