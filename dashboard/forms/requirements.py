from datetime import timedelta
from typing import Any

from django import forms
from django.http import QueryDict

from clusters.models import Requirement, Waiver
from clusters.models.cluster import ClusterQuerySet
from clusters.models.grants import Person, Role
from dashboard.forms.clusters import (
    CHOICE_FIELDS,
    CHOICE_LABELS,
    CHOICE_WIDGETS,
)
from dashboard.forms.expiry import expiry_field
from dashboard.forms.versioned import VersionedForm


class SubjectsField(forms.CharField):
    """A list of namespace/name, typed with any spaces, commas or line breaks between them."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return list(dict.fromkeys(super().clean(value).replace(",", " ").split()))


_SENT_TWICE_WITHIN = timedelta(minutes=1)
_WITH_COUNT = "requirements/selector_field.html"


class RequirementForm(VersionedForm):
    daemonsets = SubjectsField(
        label="DaemonSets",
        max_length=4000,
        widget=forms.Textarea({"rows": 3, "class": "mono", "placeholder": "agents/log-shipper"}),
        help_text="One namespace/name on each line. List every variant: any one of them covers a node.",
    )

    class Meta:
        model = Requirement
        fields = ["name", "daemonsets", "node_selector", *CHOICE_FIELDS]
        labels = {"all_clusters": "In every cluster, including those added later", **CHOICE_LABELS}
        widgets = {
            "node_selector": forms.TextInput({"placeholder": "kubernetes.io/os=linux"}),
            **CHOICE_WIDGETS,
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["node_selector"].template_name = _WITH_COUNT  # type: ignore[attr-defined]

    def clean(self) -> None:
        super().clean()
        everywhere, selector, listed = map(self.cleaned_data.get, CHOICE_FIELDS)
        if bool(everywhere) == bool(selector or listed) and not self.errors.keys() & CHOICE_FIELDS:
            place = "cluster_selector" if selector else "clusters"
            self.add_error(place, "Either tick “In every cluster” or choose clusters here.")


class WaiverForm(forms.ModelForm):  # type: ignore[type-arg]
    reason = forms.CharField(max_length=500)
    expires_at = expiry_field("30 days")

    class Meta:
        model = Waiver
        fields = ["cluster", "node_selector", "owner", "reason", "expires_at"]
        help_texts = {"owner": "Who answers for this gap."}
        widgets = {"node_selector": forms.TextInput}

    def __init__(
        self,
        data: QueryDict | None,
        requirement: Requirement,
        initial: dict[str, Any],
        user: Person | None = None,
    ) -> None:
        super().__init__(data, instance=Waiver(requirement=requirement), initial=initial)
        self.initial.pop("expires_at")
        self.fields["node_selector"].template_name = _WITH_COUNT  # type: ignore[attr-defined]
        self.fields["cluster"] = forms.ModelChoiceField(
            clusters_under(requirement).visible_to(user, Role.OPERATOR)
        )

    def save(self, commit: bool = True) -> Waiver:
        """A form that is sent twice adds one waiver."""
        new = self.instance
        same = {
            name: getattr(new, name)
            for name in ("requirement", "cluster", "node_selector", "owner", "reason")
        }
        near = (new.expires_at - _SENT_TWICE_WITHIN, new.expires_at)
        waiver: Waiver = Waiver.objects.filter(expires_at__range=near, **same).first() or super().save(commit)
        return waiver


def clusters_under(requirement: Requirement) -> ClusterQuerySet:
    return requirement.chosen_clusters()
