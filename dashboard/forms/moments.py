from contextlib import suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from django import forms
from django.http import QueryDict
from django.utils import timezone

from clusters.history.spans import observed
from clusters.models import Cluster
from dashboard.displays.periods import latest_moment
from dashboard.viewer import known_zones

_SECOND = timedelta(seconds=1)


class _MomentField(forms.DateTimeField):
    """Takes a time in any zone, and shows it in the viewer's, since the browser's field has no offset."""

    def __init__(self, label: str) -> None:
        super().__init__(label=label, widget=forms.DateTimeInput({"type": "datetime-local", "step": 1}))

    def prepare_value(self, value: object) -> object:
        with suppress(ValueError, OverflowError):
            return _typed(datetime.fromisoformat(str(value)))
        return value


class MomentsForm(forms.Form):
    """Two moments in a cluster's history. Left out, they are a day ago and now."""

    before = _MomentField("From")
    after = _MomentField("To")

    def __init__(self, query: QueryDict, cluster: Cluster, earliest: datetime) -> None:
        self.cluster, self.earliest, self.latest = cluster, earliest, latest_moment(cluster)
        usual = {"before": max(earliest, self.latest - timedelta(days=1)), "after": self.latest}
        zone = query.get("zone", "")
        given = {name: _with_offset(query.get(name, ""), zone) for name in usual}
        super().__init__({name: given[name] or _in_utc(moment) for name, moment in usual.items()})

    def link_query(self) -> str:
        """The same two moments for anyone, wherever and whenever they open it."""
        return urlencode(self.link_parameters(), safe=":")

    def link_parameters(self) -> dict[str, str]:
        return {name: _in_utc(self.cleaned_data[name]) for name in self.fields}

    def clean_before(self) -> datetime:
        return self._in_history(self.cleaned_data["before"])

    def clean_after(self) -> datetime:
        moment = self._in_history(self.cleaned_data["after"])
        if moment < self.cleaned_data.get("before", moment):
            raise forms.ValidationError("This must not come before “From”.")
        return moment

    def _in_history(self, typed: datetime) -> datetime:
        if not self.earliest - _SECOND < typed <= self.latest:
            first, last = (_typed(moment).replace("T", " ") for moment in (self.earliest, self.latest))
            raise forms.ValidationError(f"The history runs from {first} to {last}.")
        # People type whole seconds, so a typed time means the last poll within that second.
        seen = observed(self.cluster, typed, typed + _SECOND - timedelta.resolution)
        return seen[-1][1] if seen else typed


def _with_offset(text: str, zone: str) -> str:
    """`zone` is that of whoever typed the time. Any other text is left to the field."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        if moment.tzinfo is None and zone in known_zones():
            moment = moment.replace(tzinfo=ZoneInfo(zone))
        if moment.tzinfo:
            return _in_utc(moment)
    return text


def _in_utc(moment: datetime) -> str:
    """A local time will not do: when the clocks go back, it names two moments."""
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _typed(moment: datetime) -> str:
    return f"{timezone.localtime(moment):%Y-%m-%dT%H:%M:%S}"
