from typing import Any

from django import forms

from clusters.analysis.selectors import is_label_key
from clusters.models import Cluster


class ClusterSettingsForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Cluster
        fields = ["allow_changes", "require_approval", "pool_label"]
        labels = {"require_approval": "Require a second approver"}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance.is_live:
            del self.fields["allow_changes"], self.fields["require_approval"]

    def clean_pool_label(self) -> str:
        label: str = self.cleaned_data["pool_label"]
        if label and not is_label_key(label):
            raise forms.ValidationError("Give a label's key, such as example.com/pool, with no value.")
        return label
