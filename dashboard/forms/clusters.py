"""Fields for a cluster's labels, and for choosing clusters."""

from typing import Any

from django import forms
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from clusters.models.labels import parse_labels, written_labels
from dashboard.forms.posting import as_form_error


class LabelsField(forms.CharField):
    def __init__(self) -> None:
        super().__init__(
            required=False,
            widget=forms.TextInput({"placeholder": "env=prod, team=payments", "class": "vLargeTextField"}),
            help_text="Requirements, channels, schedules and grants choose clusters by these.",
        )

    def prepare_value(self, value: Any) -> Any:
        return written_labels(value) if isinstance(value, dict) else value

    def clean(self, value: Any) -> dict[str, str]:
        with as_form_error():
            return parse_labels(super().clean(value))

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.prepare_value(initial), data)


class ClusterBoxes(forms.CheckboxSelectMultiple):
    """Django renders several templates for each box, which is slow for a thousand clusters."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        ticked = set(self.format_value(value) or ())
        rows = ((name, pk, " checked" if str(pk) in ticked else "", label) for pk, label in self.choices)
        boxes = format_html_join("", '<label><input type="checkbox" name="{}" value="{}"{}> {}</label>', rows)
        return format_html('<div class="cluster-boxes" id="{}">{}</div>', (attrs or {}).get("id", ""), boxes)


CHOICE_FIELDS = ("all_clusters", "cluster_selector", "clusters")
CHOICE_WIDGETS = {
    "cluster_selector": forms.TextInput({"placeholder": "env=prod", "class": "vLargeTextField"}),
    "clusters": ClusterBoxes,
}
CHOICE_LABELS = {"cluster_selector": "Or the clusters with these labels", "clusters": "And these clusters"}


def require_clusters(form: forms.BaseForm) -> None:
    everywhere, selector, listed = map(form.cleaned_data.get, CHOICE_FIELDS)
    if everywhere and selector:
        form.add_error("cluster_selector", "Untick the box for all clusters, or leave this empty.")
    elif everywhere and listed:
        form.add_error("clusters", "Untick the box for all clusters, or tick none of these.")
    elif not (everywhere or selector or listed or form.errors.keys() & CHOICE_FIELDS):
        form.add_error("all_clusters", "Choose all clusters, or at least one.")
