from typing import Any

from django import forms

from clusters.models import Cluster


class ClusterSettingsForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Cluster
        fields = ["allow_changes", "require_approval", "pool_label"]
        labels = {"require_approval": "Require a second approver"}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance.is_writable:
            del self.fields["allow_changes"], self.fields["require_approval"]
