"""What the forms of schedules and channels share. The admin site uses both, so its rules are the same."""

from django import forms
from django.db import models

AUDIENCE_WIDGETS = {
    "clusters": forms.CheckboxSelectMultiple,
    "recipients": forms.Textarea(attrs={"rows": 2}),
}


def require_clusters(form: forms.BaseForm) -> None:
    if not form.cleaned_data.get("all_clusters") and not form.cleaned_data.get("clusters"):
        form.add_error("all_clusters", "Choose all clusters, or at least one.")


class AudienceForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model: type[models.Model]

    def clean(self) -> None:
        super().clean()
        require_clusters(self)
