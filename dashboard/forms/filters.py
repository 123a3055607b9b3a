"""The filters above each list. They live in the URL, so any list can be linked to."""

from collections.abc import Iterable
from functools import cached_property
from html import escape
from typing import Any, NamedTuple, Self

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest, QueryDict
from django.utils.safestring import mark_safe

from clusters.analysis.vocabulary import Code, EventKind, Health, Severity
from clusters.models import Change, Cluster, DaemonSet, TimelineEvent
from clusters.models.cluster import ClusterQuerySet
from clusters.models.findings import FindingQuerySet
from clusters.models.grants import Person
from clusters.models.labels import validate_selector
from dashboard import selections
from dashboard.access import note_subject
from dashboard.displays.health import NEEDS_ATTENTION
from dashboard.selections import FindingSelection
from dashboard.selections import containing as containing
from dashboard.selections import daemonsets_named as daemonsets_named
from dashboard.templatetags.ui import shorten
from dashboard.wording import words

SEARCH_LIMIT = 300


class _MenuFields(NamedTuple):
    name: str
    label: str
    options: list[tuple[str, str]]
    chosen: str


# Apart from its fields, since mypy crashes here on a NamedTuple that has a method.
class Menu(_MenuFields):
    def options_html(self) -> str:
        """A template's loop, and even `format_html`, is too slow for a thousand clusters."""
        options = (
            f'<option value="{escape(str(value))}"{" selected" * (value == self.chosen)}>'
            f"{escape(shorten(label, 70))}</option>"
            for value, label in self.options
        )
        return mark_safe("".join(options))


def choice(values: Iterable[str], label: str) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, required=False, choices=[(v, words(v)) for v in values])


class Filters(forms.Form):
    q = forms.CharField(label="Search", required=False, max_length=SEARCH_LIMIT)
    cluster = forms.ModelChoiceField(Cluster.objects.none(), required=False)
    selector = forms.CharField(label="Cluster labels", required=False, validators=[validate_selector])

    search_hint = ""
    menu_names: tuple[str, ...] = ("cluster",)

    def __init__(self, query: QueryDict, user: Person | None = None) -> None:
        super().__init__(query)
        self.user = user
        self.visible = Cluster.objects.visible_to(user)
        for name, field in self.fields.items():
            # A hidden row is then refused in the same words as an absent one.
            if isinstance(field, forms.ModelChoiceField) and field.queryset is not None and query.get(name):
                field.queryset = field.queryset.model.objects.visible_to(user)
        self.full_clean()
        self.chosen: dict[str, Any] = {name: value for name, value in self.cleaned_data.items() if value}

    @classmethod
    def of(cls, request: HttpRequest) -> Self:
        """What a page uses: it lists only what its user may see."""
        filters = cls(request.GET, request.user)
        if "cluster" in filters.chosen:
            note_subject(request, filters.chosen["cluster"])
        return filters

    @cached_property
    def _offered_clusters(self) -> list[tuple[int, str, dict[str, str]]]:
        return list(self.visible.values_list("pk", "name", "labels"))

    @property
    def offers_selector(self) -> bool:
        if self["selector"].value():
            return True
        is_fleet_wide = "cluster" in self.menu_names and "cluster" not in self.chosen
        return is_fleet_wide and any(labels for _, _, labels in self._offered_clusters)

    @property
    def narrows(self) -> bool:
        """Whether an empty list may be the filters' doing."""
        return bool(self.errors or self.chosen.keys() - {"cluster", "daemonset"})

    def options(self, name: str) -> list[tuple[str, str]]:
        if name == "cluster":
            return [(str(pk), label) for pk, label, _ in self._offered_clusters]
        return list(self[name].field.widget.choices)

    def menus(self) -> list[Menu]:
        return [
            Menu(name, str(self[name].label), self.options(name), self[name].value() or "")
            for name in self.menu_names
        ]

    def chips(self) -> list[tuple[forms.BoundField, object, str]]:
        """The filters in force that have no menu, each with the query that drops it."""
        chips = []
        for name in self.chosen:
            if name not in ("q", "selector", *self.menu_names):
                rest = QueryDict(mutable=True)
                rest.update({other: self[other].value() for other in self.chosen if other != name})
                chips.append((self[name], self.chosen[name], rest.urlencode()))
        return chips

    @property
    def text(self) -> str:
        return str(self.chosen.get("q", ""))

    def clusters(self) -> ClusterQuerySet:
        """The clusters whose rows are listed. None if a filter cannot be read."""
        if self.errors:
            return Cluster.objects.none()
        chosen = self.chosen.get("cluster")
        clusters = self.visible.filter(pk=chosen.pk) if chosen else self.visible
        return clusters.matching(self.chosen.get("selector", ""))

    def exactly(self, *names: str) -> Q:
        """A filter that cannot be read matches nothing, so that its list is not taken for an answer."""
        if self.errors:
            return Q(pk__in=[])
        given = Q(**{name: self.chosen[name] for name in names if name in self.chosen})
        return given & Q(cluster__in=self.clusters()) if "cluster" in names else given


class DaemonSetFilters(Filters):
    health = choice(["needs_attention", *Health], "Health")
    coverage = choice(["incomplete", "complete"], "Coverage")
    namespace = forms.CharField(required=False, max_length=SEARCH_LIMIT)

    search_hint = "Search by name, namespace or image"
    menu_names = ("cluster", "namespace", "health", "coverage")

    def options(self, name: str) -> list[tuple[str, str]]:
        if name != "namespace":
            return super().options(name)
        rows = DaemonSet.objects.current().filter(cluster__in=self.clusters())
        return [(each, each) for each in rows.order_by(name).values_list(name, flat=True).distinct()[:200]]

    def daemonsets(self) -> QuerySet[DaemonSet]:
        health, coverage = self.chosen.get("health"), self.chosen.get("coverage")
        healths = NEEDS_ATTENTION if health == "needs_attention" else [str(health)]
        return selections.daemonsets(
            self.clusters(),
            text=self.text,
            namespace=self.chosen.get("namespace"),
            healths=healths if health else None,
            complete=coverage == "complete" if coverage else None,
        )


class FindingFilters(Filters):
    severity = choice(Severity, "Severity")
    code = choice(Code, "Kind")
    status = choice(["unacknowledged", "silenced", "resolved"], "Open")
    requirement = forms.CharField(label="Unmet requirement", required=False, max_length=SEARCH_LIMIT)

    search_hint = "Search by subject or message"
    menu_names = ("cluster", "severity", "code", "status")

    def selection(self) -> FindingSelection:
        status, severity = self.chosen.get("status"), self.chosen.get("severity")
        return FindingSelection(
            self.clusters(),
            self.text,
            status="resolved" if status == "resolved" else "open",
            severities=[severity] if severity else None,
            code=self.chosen.get("code"),
            silenced=None if status == "resolved" else status == "silenced",
            only_unacknowledged=status == "unacknowledged",
            requirement=self.chosen.get("requirement"),
        )

    def findings(self) -> FindingQuerySet:
        selection = self.selection()
        rows = selection.stored()
        return rows.order_by("-resolved_at", "-id") if selection.status == "resolved" else rows.worst_first()


class FleetFilters(Filters):
    menu_names = ()

    @property
    def offers_selector(self) -> bool:
        return bool(self["selector"].value()) or any(labels for _, _, labels in self._offered_clusters)


class CoverageFilters(Filters):
    search_hint = "Search agents"


class TimelineFilters(Filters):
    kind = choice(EventKind, "Kind")

    search_hint = "Search by node, DaemonSet or change"
    menu_names = ("kind",)

    def events(self, cluster: Cluster) -> QuerySet[TimelineEvent]:
        clusters = self.clusters().filter(pk=cluster.pk)
        return selections.events(clusters, text=self.text, kind=self.chosen.get("kind"))


class PoolFilters(Filters):
    search_hint = "Search by pool, cluster or VM size"


class ChangeFilters(Filters):
    status = forms.ChoiceField(label="Status", required=False, choices=Change.Status.choices)
    proposed_by = forms.CharField(label="Proposed by", required=False, max_length=SEARCH_LIMIT)
    approved_by = forms.CharField(label="Approved by", required=False, max_length=SEARCH_LIMIT)
    applied_by = forms.CharField(label="Applied by", required=False, max_length=SEARCH_LIMIT)

    search_hint = "Search by target, person or reason"
    menu_names = ("cluster", "status", *Change.PEOPLE)

    def options(self, name: str) -> list[tuple[str, str]]:
        if name not in Change.PEOPLE:
            return super().options(name)
        rows = Change.objects.visible_to(self.user).exclude(**{name: ""}).order_by(name)
        people = dict.fromkeys(
            filter(None, [*rows.values_list(name, flat=True).distinct()[:200], self.chosen.get(name)])
        )
        return [(each, each) for each in people]

    def changes(self) -> QuerySet[Change]:
        rows = Change.objects.visible_to(self.user)
        # Otherwise the changes of removed clusters are listed too.
        if self.errors or self.chosen.keys() & {"cluster", "selector"}:
            rows = rows.filter(cluster__in=self.clusters())
        exact = {name: self.chosen.get(name) for name in ("status", *Change.PEOPLE)}
        return selections.changes(rows, text=self.text, **exact)
