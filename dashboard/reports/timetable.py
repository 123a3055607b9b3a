"""When a schedule runs."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from clusters.errors import InputError

CRON_FIELDS = 5


def check_cron(expression: str, now: datetime) -> None:
    if len(expression.split()) != CRON_FIELDS:
        raise InputError("Give five fields: minute, hour, day of month, month and day of week.")
    try:
        runs = next_runs(expression, "UTC", now, 2)
    except (CronSimError, ValueError) as error:
        raise InputError(f"That is not a cron expression: {str(error).lower()}.") from None
    if len(runs) < 2:
        raise InputError("That expression never comes round.")


def next_runs(expression: str, zone: str, after: datetime, count: int) -> list[datetime]:
    """A time that daylight saving skips runs when the clocks change; one that it repeats runs once."""
    return list(islice(_runs(expression, zone, after.astimezone(UTC)), count))


def _runs(expression: str, zone: str, after: datetime) -> Iterator[datetime]:
    for local in CronSim(expression, after.astimezone(ZoneInfo(zone))):
        # Started in the second pass of a repeated hour, CronSim offers times from the first pass.
        if (run := local.astimezone(UTC)) > after:
            after = run
            yield run


def explain(expression: str) -> str:
    return CronSim(expression, datetime.now(UTC)).explain()
