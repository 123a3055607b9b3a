from django import forms

from clusters.analysis.vocabulary import Code
from clusters.errors import InputError
from clusters.secrets import seal
from dashboard.forms.audience import AUDIENCE_WIDGETS, AudienceForm
from dashboard.forms.clusters import (
    CHOICE_FIELDS,
    CHOICE_LABELS,
)
from dashboard.models import Channel
from dashboard.models.audience import addresses_in
from dashboard.reports.alerts.services import service_name


class ChannelForm(AudienceForm):
    url = forms.CharField(
        label="URL",
        required=False,
        max_length=4000,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="A Slack or Teams webhook address, pagerduty://INTEGRATION_KEY@API_KEY, jsons://host/path, "
        "or any other Apprise URL. It is encrypted and never shown again. Empty keeps the stored one.",
    )
    codes = forms.MultipleChoiceField(
        label="Findings",
        required=False,
        choices=[(code.value, code.value) for code in Code],
        widget=forms.CheckboxSelectMultiple,
        help_text="With none ticked, every kind is sent.",
    )

    class Meta:
        model = Channel
        fields = [
            *("name", "kind", "recipients", "url", *CHOICE_FIELDS, "min_severity", "codes"),
            *("hold_minutes", "recovery_minutes", "enabled"),
        ]
        labels = CHOICE_LABELS
        widgets = AUDIENCE_WIDGETS

    def clean(self) -> None:
        super().clean()
        if self.cleaned_data.get("kind") == Channel.Kind.APPRISE:
            self._take_url()
            return
        self.instance.sealed_url = self.instance.service = ""
        if "recipients" not in self.errors and not addresses_in(self.cleaned_data.get("recipients", "")):
            self.add_error("recipients", "Give at least one address.")

    def _take_url(self) -> None:
        if url := self.cleaned_data.get("url"):
            try:
                self.instance.service = service_name(url)
                self.instance.sealed_url = seal(url.encode())
            except InputError as error:
                self.add_error("url", str(error))
        elif not self.instance.sealed_url and "url" not in self.errors:
            self.add_error("url", "Give the service's URL.")
