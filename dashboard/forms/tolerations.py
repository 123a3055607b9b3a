from collections.abc import Callable, Sequence

from django.http import QueryDict

from clusters.analysis.taints import is_lasting, tolerates
from clusters.analysis.wording import count, listing
from clusters.changes.drafts import Draft
from clusters.kube.observation import Node, Taint, Toleration
from clusters.pools.tolerations import carried_over, taints_in_use
from dashboard.forms.editor import Editor
from dashboard.forms.rows import TolerationRows

_TAINTS_SHOWN = 12


class TolerationEditor(Editor):
    def __init__(
        self,
        current: tuple[Toleration, ...],
        nodes: Sequence[Node],
        drafter: Callable[[Sequence[Toleration]], Draft],
        data: QueryDict | None,
    ) -> None:
        super().__init__(data)
        self._current, self._drafter = current, drafter
        self._base = self.opened_on(current, tuple[Toleration, ...], data)
        self._taints = taints_in_use(nodes)
        self._rows = TolerationRows(self._base, data)
        self.lists = [self._rows]
        for row in self._rows.rows:
            if row.item is not None:
                matched = [each for each in self._taints if tolerates(row.item, each[0])]
                row.remark = _describe_matches(matched)

    def make_draft(self) -> Draft:
        return self._drafter(carried_over(self._base, self._rows.items, self._current))

    def unmatched(self) -> list[tuple[Taint, int]]:
        """The cluster's lasting taints that no row matches, with how many nodes have each."""
        rows = self._rows.items
        lasting = (each for each in self._taints if is_lasting(each[0]))
        return [each for each in lasting if not any(tolerates(row, each[0]) for row in rows)][:_TAINTS_SHOWN]


def _describe_matches(matched: list[tuple[Taint, int]]) -> str:
    if not matched:
        return "Matches no taint that a node has now."
    taints = [f"{taint} on {count(nodes, 'node')}" for taint, nodes in matched]
    return f"Matches {listing(taints, _TAINTS_SHOWN)}."
