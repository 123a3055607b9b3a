from typing import Any

from django import forms
from django.forms.utils import flatatt
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from dashboard.forms.audience import AUDIENCE_WIDGETS, AudienceForm
from dashboard.forms.clusters import (
    CHOICE_FIELDS,
    CHOICE_LABELS,
)
from dashboard.models import Schedule
from dashboard.viewer import known_zones


class LongSelect(forms.Select):
    """Django renders a template for each option, which takes a fifth of a second for the time zones."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        rows = ((key, " selected" if key == value else "", label) for key, label in self.choices)
        options = format_html_join("", '<option value="{}"{}>{}</option>', rows)
        return format_html('<select name="{}"{}>{}</select>', name, flatatt(attrs or {}), options)


class ScheduleForm(AudienceForm):
    time_zone = forms.ChoiceField(
        choices=lambda: [(zone, zone) for zone in sorted(known_zones())], initial="UTC", widget=LongSelect
    )

    class Meta:
        model = Schedule
        fields = [
            *("name", "frequency", "weekday", "time_of_day", "cron", "time_zone"),
            *(*CHOICE_FIELDS, "recipients", "enabled"),
        ]
        labels = CHOICE_LABELS
        widgets = {**AUDIENCE_WIDGETS, "time_of_day": forms.TimeInput({"type": "time"}, "%H:%M")}
        help_texts = {
            "recipients": "Email addresses, separated by commas or lines. With none, it is only archived."
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Each is hidden unless the frequency uses it.
        self.fields["weekday"].required = self.fields["time_of_day"].required = False

    def clean(self) -> None:
        super().clean()
        frequency = self.cleaned_data.get("frequency")
        needed = {"weekday": frequency == Schedule.Frequency.WEEKLY, "time_of_day": frequency != "cron"}
        for name, is_needed in needed.items():
            if self.cleaned_data.get(name) in (None, "") and name not in self.errors:
                if is_needed:
                    self.add_error(name, "This field is required.")
                else:
                    self.cleaned_data[name] = getattr(self.instance, name)
        if (
            self.cleaned_data.get("frequency") == Schedule.Frequency.CRON
            and self.cleaned_data.get("cron") == ""
        ):
            self.add_error("cron", "Give a cron expression.")
