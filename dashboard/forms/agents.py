from datetime import UTC, datetime, timedelta

from django import forms
from django.core.validators import RegexValidator
from django.http import QueryDict
from django.utils import timezone

from clusters.errors import InputError
from clusters.fleet.directory import Directory
from clusters.fleet.evidence import parse_time, record_began
from clusters.models.grants import Person
from dashboard.forms.filters import Filters

_AGENT_NAME = RegexValidator(
    r"^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?\Z", "Use letters and digits, with - . or _ between them."
)


class AgentFilters(Filters):
    menu_names = ()
    cluster = None  # type: ignore[assignment]

    def directory(self) -> Directory:
        """It chooses no cluster if a filter cannot be read."""
        try:
            return Directory.of(self.user, self.chosen.get("selector", ""), choose_none=bool(self.errors))
        except InputError as error:
            self.add_error("selector", str(error))
            return Directory.of(self.user, choose_none=True)

    @property
    def offers_selector(self) -> bool:
        return True


class AgentListFilters(AgentFilters):
    search_hint = "Search agents"


class NameForm(forms.Form):
    """Says which agent some DaemonSets are."""

    daemonsets = forms.MultipleChoiceField(label="DaemonSets", widget=forms.CheckboxSelectMultiple)
    name = forms.CharField(
        label="Are the agent",
        max_length=63,
        validators=[_AGENT_NAME],
        help_text="Another agent's name joins them to it. A new name splits them off, or renames this agent.",
    )

    def __init__(self, data: QueryDict | None, kinds: list[tuple[str, str]]) -> None:
        super().__init__(data, initial={"daemonsets": [value for value, _ in kinds]})
        self.fields["daemonsets"].choices = kinds  # type: ignore[attr-defined]


class DismissForm(forms.Form):
    reason = forms.CharField(max_length=500)


class EvidenceForm(forms.Form):
    """Left out, the period is the last 90 days, or as much of them as is on record."""

    requirement = forms.ChoiceField()
    since = forms.CharField(label="From", max_length=40)
    until = forms.CharField(label="Until", max_length=40)

    def __init__(self, query: QueryDict, names: list[str], user: Person) -> None:
        today, chosen = timezone.now().date(), query.get("requirement", "")
        usual = {
            "requirement": chosen if chosen in names else next(iter(names), ""),
            "since": str(today - timedelta(days=90)),
            "until": str(today + timedelta(days=1)),
        }
        if began := record_began(usual["requirement"], user):
            usual["since"] = max(usual["since"], f"{began:%Y-%m-%d %H:%M:%S}")
        super().__init__({name: query.get(name) or value for name, value in usual.items()})
        self.fields["requirement"].choices = [(name, name) for name in names]  # type: ignore[attr-defined]
        for name in ("since", "until"):
            if len(self.data[name]) == len(str(today)):
                self.fields[name].widget = forms.DateInput({"type": "date"})

    def clean_since(self) -> datetime:
        return self._moment("since")

    def clean_until(self) -> datetime:
        return self._moment("until")

    def _moment(self, name: str) -> datetime:
        try:
            with timezone.override(UTC):
                return parse_time(self.cleaned_data[name], "This")
        except InputError as error:
            raise forms.ValidationError(str(error)) from None
