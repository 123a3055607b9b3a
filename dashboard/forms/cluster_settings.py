from typing import Any

from clusters.models import Cluster
from dashboard.forms.clusters import (
    LabelsField,
)
from dashboard.forms.versioned import VersionedForm


class ClusterSettingsForm(VersionedForm):
    labels = LabelsField()

    class Meta:
        model = Cluster
        fields = ["labels", "allow_changes", "require_approval", "read_logs", "pool_label", "kube_context"]
        labels = {"require_approval": "Require a second approver", "read_logs": "Read logs"}

    def __init__(self, *args: Any, may_label: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not may_label:
            self.fields["labels"].disabled = True
            self.fields["labels"].help_text = "Labels decide who has access, so only a fleet admin sets them."
            self.initial["labels"] = self.fields["labels"].prepare_value(self.instance.labels)
        self.leave_out_what_does_not_apply()

    def leave_out_what_does_not_apply(self) -> None:
        if not self.instance.is_writable:
            del self.fields["allow_changes"], self.fields["require_approval"]
        if not self.instance.goes_stale:
            del self.fields["read_logs"]

    def save(self, commit: bool = True) -> Any:
        """Writes only the fields that changed, since a poll may have written the others meanwhile."""
        if commit:
            self.instance.save(update_fields=set(self.changed_data) - {"version"})
        return super().save(commit=False)

    @property
    def changes_verdicts(self) -> bool:
        return bool({"labels", "pool_label", "kube_context"} & set(self.changed_data))
