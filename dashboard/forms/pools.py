"""The pool editor. Its fields follow from what the pool's provider declares."""

from collections import Counter
from typing import Any

from django import forms
from django.http import QueryDict

from clusters.changes import drafts
from clusters.changes.drafts import Draft
from clusters.changes.inventory import Pool
from clusters.kube.observation import Observation, Taint
from clusters.models import Cluster
from clusters.pools.marks import LabelsAndTaints, MarkEdit, uneven_labels, uneven_taints
from clusters.pools.providers.base import Field, Problem, Provider
from clusters.pools.rules import REQUIRED, describe_problem
from clusters.pools.spec import TITLES, CloudProviderProfile, PoolSpec
from dashboard.forms.editor import Editor
from dashboard.forms.rows import LabelRows, TagRows, TaintRows

_PROFILE = "cloud_provider_profile"
_PROFILE_PARTS = {"vnet_subnet_ids": "Subnet IDs", "storage_space_ids": "Storage space IDs"}
_UNEVEN_SHOWN = 20


class ListField(forms.CharField):
    def clean(self, value: Any) -> tuple[str, ...]:
        return tuple(super().clean(value).replace(",", " ").split())


class PoolEditor(Editor):
    """With no `pool`, it makes one."""

    def __init__(
        self,
        cluster: Cluster,
        observation: Observation,
        pool: Pool | None,
        data: QueryDict | None,
        source: str = "",
    ) -> None:
        super().__init__(data)
        self._cluster, self._observation, self._pool = cluster, observation, pool
        if pool:
            self.provider: Provider = pool.provider
            spec = pool.spec
        else:
            link = drafts.link_of(cluster, source)
            self.provider, spec = link.provider, drafts.blank_spec(link)
        self._base = base = self.opened_on(spec, PoolSpec, data)
        labels = {key: value for key, value in base.node_labels.items() if not self.provider.owns_label(key)}
        taints = tuple(taint for taint in base.node_taints if not self.provider.owns_taint(taint.key))
        self._own = LabelsAndTaints(labels, taints)
        self.locked = [line for line in base.marks.lines() if line not in self._own.lines()]
        self._taints, self._labels = TaintRows(taints, data), LabelRows(list(labels.items()), data)
        self._tags = TagRows(list(base.tags.items()), data)
        self._settable = self.provider.settable(creating=pool is None)
        fixed = self.provider.fixed_fields(base) if pool else {}
        self._settable = {name: field for name, field in self._settable.items() if name not in fixed}
        self.fixed_reasons = list(dict.fromkeys(fixed.values()))
        self.wide = [name for name, field in self._settable.items() if field.is_long]
        self.lists = [
            rows for rows in (self._taints, self._labels, self._tags) if rows.name in self._settable
        ]
        self._add_fields()
        self._add_uneven_marks()

    def settings(self) -> list[forms.BoundField]:
        return [field for field in self if field.name in self._settable or field.name in _PROFILE_PARTS]

    def _add_fields(self) -> None:
        listed = {rows.name for rows in self.lists}
        for name in dict.fromkeys((*TITLES, *self._settable)):
            if name not in self._settable or name in listed:
                continue
            if name == _PROFILE:
                self.fields |= {
                    part: ListField(label=label, required=False) for part, label in _PROFILE_PARTS.items()
                }
            else:
                self.fields[name] = _form_field(
                    self.provider.title_of(name), self._settable[name], self._base.value_of(name)
                )

    def _add_uneven_marks(self) -> None:
        """A pool that is only its nodes can also shed what just some of them have."""
        self._uneven: dict[str, MarkEdit] = {}
        if self._pool is None or self._pool.row:
            return
        labels, taints = uneven_labels(self._pool.members), uneven_taints(self._pool.members)
        keys: Counter[str] = Counter()
        for (key, _), number in labels.items():
            keys[key] += number
        found = [
            *(
                (f"Taint {t}", n, MarkEdit(remove_taints=(t,)))
                for t, n in taints.items()
                if self._may_shed(t)
            ),
            *((f"Label {k}", n, MarkEdit(remove_labels=(k,))) for k, n in keys.items() if self._may_shed(k)),
        ][:_UNEVEN_SHOWN]
        self._uneven = {text: edit for text, _, edit in found}
        if found:
            total = len(self._pool.members)
            choices = [(text, f"{text}, on {number:,} of {total:,}") for text, number, _ in found]
            self.fields["shed"] = forms.MultipleChoiceField(
                label="Remove from the nodes that have it",
                required=False,
                choices=choices,
                widget=forms.CheckboxSelectMultiple,
            )

    def _may_shed(self, mark: Taint | str) -> bool:
        return not (
            self.provider.owns_taint(mark.key) if isinstance(mark, Taint) else self.provider.owns_label(mark)
        )

    def make_draft(self) -> Draft:
        marks = MarkEdit.between(
            self._own, LabelsAndTaints(dict(self._labels.items), tuple(self._taints.items))
        )
        for text in self.cleaned_data.get("shed", ()) if self.is_bound else ():
            marks |= self._uneven[text]
        if self._pool:
            draft = drafts.draft_edit_of(self._pool, self._observation, marks, self._edited())
        else:
            draft = drafts.draft_new_pool(self._cluster, marks, self._edited(), self.provider.key)
        for problem in draft.problems if self.is_bound else ():
            self._show(problem)
        return draft

    def _edited(self) -> dict[str, object]:
        if not self.is_bound:
            return {}
        values = {name: value for name, value in self.cleaned_data.items() if name in self._settable}
        if _PROFILE in self._settable:
            values[_PROFILE] = CloudProviderProfile(*(self.cleaned_data[part] for part in _PROFILE_PARTS))
        # The form hides whichever of the count and the bounds does not apply.
        if values.get("autoscaling") is False:
            values |= {"min_count": None, "max_count": None}
        elif values.get("autoscaling") and self._pool:
            del values["count"]
        edited = {name: value for name, value in values.items() if value != self._base.value_of(name)}
        tags = dict(self._tags.items)
        if "tags" in self._settable and tags != self._base.tags:
            current = self._pool.spec.tags if self._pool else {}
            edit = MarkEdit.between(LabelsAndTaints(self._base.tags), LabelsAndTaints(tags))
            edited["tags"] = edit.applied_to(LabelsAndTaints(current)).labels
        return edited

    def _show(self, problem: Problem) -> None:
        # The live preview does not report required fields that are still empty.
        if problem.message.startswith(REQUIRED) and self.data.get("action") != "review":
            return
        if rows := next((rows for rows in self.lists if rows.name == problem.field), None):
            rows.add_error(problem.message, problem.key)
        elif problem.field in self.fields:
            self.add_error(problem.field, problem.message)
        else:
            self.add_error(None, describe_problem(problem))


def _form_field(title: str, declared: Field, value: Any) -> forms.Field:
    """Reads the text only. The rules judge the value, as they do for the API."""
    options: dict[str, Any] = {"label": title, "required": False, "initial": value}
    if isinstance(value, bool):
        return forms.BooleanField(**options)
    if declared.choices:
        choices = dict.fromkeys((*declared.choices, value))
        return forms.ChoiceField(choices=[(each, each or "None") for each in choices], **options)
    if declared.high is not None:
        hint = {"inputmode": "numeric", "placeholder": f"{declared.low} to {declared.high:,}"}
        return forms.IntegerField(widget=forms.TextInput(hint), **options)
    widget = forms.TextInput({"placeholder": declared.example})
    if isinstance(value, tuple):
        return ListField(widget=widget, **options | {"initial": ", ".join(value)})
    return forms.CharField(widget=widget, **options)
