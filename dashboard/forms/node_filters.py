"""Which nodes a list, an export or the inventory is about."""

from collections import Counter
from functools import cached_property

from django import forms
from django.db.models import Count, F, Q, QuerySet, Subquery
from django.http import QueryDict

from clusters.analysis import suspects
from clusters.analysis.vocabulary import State
from clusters.models import Cluster, DaemonSet, Finding, Node, NodeState
from clusters.models.grants import Person
from clusters.recording.excluded import excluded_from
from dashboard import selections
from dashboard.displays.definition import column_of
from dashboard.displays.inventory import ATTRIBUTES, IDENTIFIERS, UNSET, tally
from dashboard.forms.filters import SEARCH_LIMIT, Filters, choice

_OPTIONS_SHOWN = 60
_SEARCHED = ("name", *ATTRIBUTES, *IDENTIFIERS)
_STATUSES = {"ready": {"ready": True}, "not_ready": {"ready": False}, "cordoned": {"cordoned": True}}
_ELIGIBLE = ~Q(state__in=[State.EXCLUDED, State.NODE_DOWN])
# The nodes behind each of a DaemonSet's numbers that is not simply a state.
_GROUPS = {
    "covered": _ELIGIBLE & Q(covered=True),
    "not_covered": _ELIGIBLE & Q(covered=False),
    "eligible": _ELIGIBLE,
    "desired": Q(desired=True),
    "available": Q(desired=True, covered=True),
    "unavailable": Q(desired=True, covered=False),
    "updated": Q(desired=True, revision=F("daemonset__revision_hash")),
    "restarted": Q(restarts__gt=0),
}
_COMPARED = "compared"


class NodeFilters(Filters):
    status = choice(_STATUSES, "Status")
    daemonset = forms.ModelChoiceField(DaemonSet.objects.all(), label="DaemonSet", required=False)
    state = choice([*State, *_GROUPS, _COMPARED], "State")
    finding = forms.ModelChoiceField(Finding.objects.all(), required=False)
    # The place of one of the DaemonSet's causes, counting from 1.
    cause = forms.IntegerField(min_value=1, required=False)

    # A suspect, as "kernelVersion=6.8.0": the nodes that lack it.
    unlike = forms.RegexField(f"^({'|'.join(suspects.ATTRIBUTES)})=", label="Without", required=False)

    search_hint = "Search by name, kernel, image, version or ID"
    menu_names: tuple[str, ...] = (
        "cluster",
        "pool",
        "status",
        "kernel_version",
        "os_image",
        "kubelet_version",
    )

    def __init__(self, query: QueryDict, user: Person | None = None) -> None:
        super().__init__(query, user)
        if "daemonset" in self.chosen:
            self.menu_names = ("state", *self.menu_names[1:])
        else:
            self.chosen.pop("state", None)
            self.chosen.pop("cause", None)

    def full_clean(self) -> None:
        for name, label in ATTRIBUTES.items():
            self.fields[name] = forms.CharField(label=label, required=False, max_length=SEARCH_LIMIT)
        super().full_clean()

    @property
    def one_cluster(self) -> Cluster | None:
        """The cluster that every listed node is in, if the filters say."""
        owner = self.chosen.get("daemonset") or self.chosen.get("finding")
        return self.chosen.get("cluster") or (owner.cluster if owner else None)

    @cached_property
    def _in_use(self) -> dict[str, Counter[str]]:
        nodes = Node.objects.current().visible_to(self.user)
        scope = nodes.filter(cluster=self.one_cluster) if self.one_cluster else nodes
        return tally(scope, [name for name in self.menu_names if name in ATTRIBUTES])

    def options(self, name: str) -> list[tuple[str, str]]:
        if name not in ATTRIBUTES:
            return super().options(name)
        values = {value for value, _ in self._in_use[name].most_common(_OPTIONS_SHOWN)}
        return [(value, value) for value in sorted(values | {self.chosen.get(name, "")}) if value]

    def states(self) -> QuerySet[NodeState]:
        state = self.chosen.get("state")
        wanted = _GROUPS.get(state, Q(state=state)) if state else Q()
        if state == _COMPARED:
            wanted = _compared(self.chosen["daemonset"])
        return NodeState.objects.filter(wanted, daemonset=self.chosen["daemonset"])

    def nodes(self) -> QuerySet[Node]:
        chosen = self.chosen
        exact = {name: "" if chosen[name] == UNSET else chosen[name] for name in ATTRIBUTES if name in chosen}
        exact |= _STATUSES.get(chosen.get("status", ""), {})
        nodes = selections.nodes(self.clusters(), text=self.text, searched=_SEARCHED, **exact)
        if unlike := chosen.get("unlike"):
            attribute, _, value = unlike.partition("=")
            nodes = nodes.exclude(**{column_of(attribute): value})
        if finding := chosen.get("finding"):
            nodes = nodes.filter(cluster=finding.cluster_id, name__in=finding.nodes)
        if place := chosen.get("cause"):
            causes = chosen["daemonset"].causes[place - 1 : place]
            nodes = nodes.filter(name__in=causes[0]["nodes"] if causes else [])
        if "daemonset" in chosen:
            matching = Q(pk__in=self.states().values("node"))
            if chosen.get("state") in (None, State.EXCLUDED):
                matching |= excluded_from(chosen["daemonset"])
            nodes = nodes.filter(matching)
        return nodes


def _compared(daemonset: DaemonSet) -> Q:
    """The nodes that suspects are drawn from: failing or working, on the revision that fails most."""
    failing = daemonset.node_states.filter(state=State.FAILING).values("revision")
    commonest = failing.annotate(nodes=Count("pk")).order_by("-nodes").values("revision")[:1]
    return Q(state__in=[State.FAILING, State.READY, State.OUTDATED], revision=Subquery(commonest))


class InventoryFilters(NodeFilters):
    menu_names = ("cluster", "pool")
