"""What static/js/chart.js draws."""

import json
from datetime import datetime, timedelta
from typing import NamedTuple

from clusters.history.series import series
from clusters.history.spans import gaps
from clusters.models import DaemonSet

_GAPS_HATCHED = 300


class Chart(NamedTuple):
    data: str
    unobserved: timedelta


def chart(daemonset: DaemonSet, start: datetime, end: datetime) -> Chart | None:
    """None unless there is a line to draw."""
    points = series(daemonset, start, end)
    if sum(point.desired is not None for point in points) < 2:
        return None
    unseen = sorted(gaps(daemonset.cluster, start, end), key=lambda gap: gap[1] - gap[0])
    times, *numbers = zip(*points, strict=True)
    data = {
        "start": start.timestamp(),
        "end": end.timestamp(),
        "columns": [[at.timestamp() for at in times], *numbers],
        "gaps": [[edge.timestamp() for edge in gap] for gap in unseen[-_GAPS_HATCHED:]],
    }
    unobserved = sum((until - since for since, until in unseen), timedelta())
    return Chart(json.dumps(data, separators=(",", ":")), unobserved)
