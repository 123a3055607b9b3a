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


def _moment_field(label: str) -> forms.DateTimeField:
    widget = forms.DateTimeInput({"type": "datetime-local", "step": 1})
    return forms.DateTimeField(label=label, widget=widget)


class MomentsForm(forms.Form):
    """Two moments in a cluster's history. Left out, they are a day ago and now."""

    before = _moment_field("From")
    after = _moment_field("To")

    def __init__(self, query: QueryDict, cluster: Cluster, earliest: datetime) -> None:
        self.cluster, self.earliest, self.latest = cluster, earliest, latest_moment(cluster)
        usual = {"before": max(earliest, self.latest - timedelta(days=1)), "after": self.latest}
        zone = query.get("zone", "")
        given = {name: _in_own_zone(query.get(name, ""), zone) for name in usual}
        super().__init__({name: given[name] or _typed(moment) for name, moment in usual.items()})

    def link_query(self) -> str:
        """The same two moments for anyone, wherever and whenever they open it."""
        moments = {name: self.cleaned_data[name].astimezone(UTC) for name in self.fields}
        return urlencode({name: f"{moment:%Y-%m-%dT%H:%M:%SZ}" for name, moment in moments.items()}, safe=":")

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


def _in_own_zone(text: str, zone: str) -> str:
    """A link may come from another zone, and the field shows no offset. Other text is left to the field."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        if moment.tzinfo is None and zone in known_zones():
            moment = moment.replace(tzinfo=ZoneInfo(zone))
        if moment.tzinfo:
            return _typed(moment)
    return text


def _typed(moment: datetime) -> str:
    return f"{timezone.localtime(moment):%Y-%m-%dT%H:%M:%S}"
