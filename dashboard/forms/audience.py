"""What the forms of schedules and channels share. The admin site uses both, so its rules are the same."""

from django import forms
from django.db import models

from dashboard.forms.clusters import CHOICE_WIDGETS
from dashboard.forms.clusters import require_clusters as require_clusters
from dashboard.forms.versioned import VersionedForm

AUDIENCE_WIDGETS = {**CHOICE_WIDGETS, "recipients": forms.Textarea(attrs={"rows": 2})}


class AudienceForm(VersionedForm):
    class Meta:
        model: type[models.Model]

    def clean(self) -> None:
        super().clean()
        require_clusters(self)
