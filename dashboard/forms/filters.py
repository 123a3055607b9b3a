"""The filters above each list. They live in the URL, so any list can be linked to."""

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple

from django import forms
from django.db.models import F, Q, QuerySet
from django.http import QueryDict
from django.utils import timezone

from clusters.analysis.vocabulary import Code, EventKind, Health, Severity
from clusters.models import Change, Cluster, DaemonSet, Finding, TimelineEvent
from clusters.models.findings import FindingQuerySet
from dashboard.displays.health import NEEDS_ATTENTION, with_health
from dashboard.wording import words

SEARCH_LIMIT = 300
_WORDS_SEARCHED = 10


class Menu(NamedTuple):
    name: str
    label: str
    options: list[tuple[str, str]]
    chosen: str


def containing(text: str, *columns: str) -> Q:
    """Every word of the text is in one column or another."""
    typed = text.split()[:_WORDS_SEARCHED]
    return Q(*(reduce(operator.or_, (Q(**{f"{c}__icontains": word}) for c in columns)) for word in typed))


def daemonsets_named(text: str) -> Q:
    return containing(text.replace("/", " "), "namespace", "name")


def choice(values: Iterable[str], label: str) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, required=False, choices=[(v, words(v)) for v in values])


class Filters(forms.Form):
    q = forms.CharField(label="Search", required=False, max_length=SEARCH_LIMIT)
    cluster = forms.ModelChoiceField(Cluster.objects.all(), required=False)

    search_hint = ""
    menu_names: tuple[str, ...] = ("cluster",)

    def __init__(self, query: QueryDict) -> None:
        super().__init__(query)
        self.full_clean()
        self.chosen: dict[str, Any] = {name: value for name, value in self.cleaned_data.items() if value}

    @property
    def narrows(self) -> bool:
        """Whether an empty list may be the filters' doing."""
        return bool(self.errors or self.chosen.keys() - {"cluster", "daemonset"})

    def options(self, name: str) -> list[tuple[str, str]]:
        if name == "cluster":
            return [(str(pk), label) for pk, label in Cluster.objects.values_list("pk", "name")]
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
            if name not in ("q", *self.menu_names):
                rest = QueryDict(mutable=True)
                rest.update({other: self[other].value() for other in self.chosen if other != name})
                chips.append((self[name], self.chosen[name], rest.urlencode()))
        return chips

    def exactly(self, *names: str) -> Q:
        """A filter that cannot be read matches nothing, so that its list is not taken for an answer."""
        if self.errors:
            return Q(pk__in=[])
        return Q(**{name: self.chosen[name] for name in names if name in self.chosen})


class DaemonSetFilters(Filters):
    health = choice(["needs_attention", *Health], "Health")
    coverage = choice(["incomplete", "complete"], "Coverage")
    namespace = forms.CharField(required=False, max_length=SEARCH_LIMIT)

    search_hint = "Search by name, namespace or image"
    menu_names = ("cluster", "namespace", "health", "coverage")

    def options(self, name: str) -> list[tuple[str, str]]:
        if name != "namespace":
            return super().options(name)
        rows = DaemonSet.objects.current().filter(self.exactly("cluster"))
        return [(each, each) for each in rows.order_by(name).values_list(name, flat=True).distinct()[:200]]

    def daemonsets(self) -> QuerySet[DaemonSet]:
        text = self.chosen.get("q", "")
        rows = with_health(DaemonSet.objects.current()).filter(
            self.exactly("cluster", "namespace"), daemonsets_named(text) | containing(text, "images")
        )
        if health := self.chosen.get("health"):
            rows = rows.filter(
                Q(present_health__in=NEEDS_ATTENTION if health == "needs_attention" else [health])
            )
        if coverage := self.chosen.get("coverage"):
            complete = Q(covered=F("eligible")) & ~Q(present_health=Health.UNKNOWN)
            rows = rows.filter(complete if coverage == "complete" else ~complete)
        return rows


class FindingFilters(Filters):
    severity = choice(Severity, "Severity")
    code = choice(Code, "Kind")
    status = choice(["unacknowledged", "silenced", "resolved"], "Open")

    search_hint = "Search by subject or message"
    menu_names = ("cluster", "severity", "code", "status")

    def findings(self) -> FindingQuerySet:
        rows = Finding.objects.filter(
            self.exactly("cluster", "severity", "code"),
            containing(self.chosen.get("q", ""), "subject", "message"),
        )
        match self.chosen.get("status"):
            case "resolved":
                return rows.exclude(resolved_at=None).order_by("-resolved_at", "-id")
            case "silenced":
                return rows.open().silenced().worst_first()
            case "unacknowledged":
                rows = rows.filter(Q(acknowledged_at=None) | Q(acknowledged_until__lte=timezone.now()))
        return rows.open().unsilenced().worst_first()


class CoverageFilters(Filters):
    search_hint = "Search agents"


class TimelineFilters(Filters):
    kind = choice(EventKind, "Kind")

    search_hint = "Search by node, DaemonSet or change"
    menu_names = ("kind",)

    def events(self, cluster: Cluster) -> QuerySet[TimelineEvent]:
        text = self.chosen.get("q", "")
        return cluster.events.filter(
            self.exactly("kind"), containing(text, "message", "node__name", "daemonset__name")
        )


class PoolFilters(Filters):
    search_hint = "Search by pool, cluster or VM size"


class ChangeFilters(Filters):
    status = forms.ChoiceField(label="Status", required=False, choices=Change.Status.choices)

    search_hint = "Search by target, person or reason"
    menu_names = ("cluster", "status")

    def changes(self) -> QuerySet[Change]:
        columns = ("title", "cluster_name", "reason", "proposed_by", "approved_by", "applied_by")
        text = self.chosen.get("q", "")
        return Change.objects.filter(self.exactly("cluster", "status"), containing(text, *columns))
