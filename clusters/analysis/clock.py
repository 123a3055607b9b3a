"""The time, as the rules ask for it. It notes for how long each answer holds, and so when to judge again."""

from datetime import datetime, timedelta

_NO_TIME = timedelta(0)


class Clock:
    def __init__(self, now: datetime) -> None:
        self._now = now
        # For each answer that time alone will change: how long that takes.
        self.lifetimes: list[timedelta] = []

    @property
    def now(self) -> datetime:
        """What is made of this holds for no time at all, so prefer the questions below."""
        self.lifetimes.append(_NO_TIME)
        return self._now

    def is_past(self, since: datetime, span: timedelta) -> bool:
        """Whether more than `span` has gone by."""
        return self._left(since, span) < _NO_TIME

    def is_within(self, since: datetime | None, span: timedelta) -> bool:
        """Whether less than `span` has gone by. False if the start is not known."""
        return since is not None and self._left(since, span) > _NO_TIME

    def _left(self, since: datetime, span: timedelta) -> timedelta:
        left = span - (self._now - since)
        if left >= _NO_TIME:
            self.lifetimes.append(left)
        return left
