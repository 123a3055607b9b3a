"""Joins the nodes that are broken for the same reason."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from clusters.analysis.causes.case import Case, Diagnosis
from clusters.analysis.causes.diagnosing import diagnose
from clusters.analysis.vocabulary import CauseCode
from clusters.kube.logs.templates import template_of


@dataclass
class Group:
    # Of its first node.
    diagnosis: Diagnosis
    cases: list[Case]
    # Nodes with the same symptom, whose own log or events were not seen.
    presumed: list[Case] = field(default_factory=list)

    # By node name: its own clause, whose quotation may differ in a name or an address.
    clauses: dict[str, str] = field(default_factory=dict)

    @property
    def nodes(self) -> list[str]:
        return sorted(case.node.name for case in (*self.cases, *self.presumed))


def group_cases(cases: Iterable[Case]) -> list[Group]:
    """The largest first."""
    groups: dict[object, Group] = {}
    blind = []
    # By symptom, and then by kind of node: the groups that were seen to have it.
    seen: dict[object, dict[object, set[object]]] = defaultdict(lambda: defaultdict(set))

    def add(case: Case, found: Diagnosis) -> object:
        key = found.code, template_of(found.what, (case.verdict.pod, case.node.name))
        group = groups.setdefault(key, Group(found, []))
        group.cases.append(case)
        group.clauses[case.node.name] = found.what
        return key

    for case in cases:
        found = diagnose(case)
        if found.lacks_evidence:
            blind.append((case, found))
        else:
            seen[found.symptom][_kind_of_node(case)].add(add(case, found))
    for case, found in blind:
        by_kind = seen[found.symptom]
        keys = by_kind.get(_kind_of_node(case)) or set().union(*by_kind.values())
        if len(keys) == 1:
            groups[next(iter(keys))].presumed.append(case)
        else:
            add(case, found)
    return sorted(groups.values(), key=_order)


def _kind_of_node(case: Case) -> object:
    info = case.node.info
    return info.architecture, info.kernel_version, info.os_image


def _order(group: Group) -> tuple[bool, int]:
    """Nodes that only went unread come last: they probably belong to the other groups."""
    is_unread = group.diagnosis.lacks_evidence and group.diagnosis.code is CauseCode.UNEXPLAINED
    return is_unread, -len(group.cases) - len(group.presumed)
