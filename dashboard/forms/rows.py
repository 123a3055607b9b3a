"""Lists that are edited row by row, or pasted: taints, labels, tags and tolerations."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, TypeVar

from django.http import QueryDict

from clusters.analysis.selectors import parse_int64
from clusters.errors import InputError
from clusters.kube.observation import Taint, Toleration
from clusters.pools.marks import slot
from clusters.pools.syntax import EFFECTS, checked_label, checked_tag, checked_taint, quoted, split_taint
from clusters.pools.tolerations import OPERATORS, check_toleration

_Item = TypeVar("_Item")
Cells = tuple[str, ...]
Pair = tuple[str, str]

_MOST_PASTED = 50


class Column(NamedTuple):
    name: str
    label: str
    choices: tuple[str, ...] = ()
    placeholder: str = ""


@dataclass
class Row(Generic[_Item]):
    columns: Sequence[Column]
    cells: Cells
    item: _Item | None = None
    error: str = ""
    remark: str = ""
    is_new: bool = False

    def inputs(self) -> Iterator[tuple[Column, str]]:
        return zip(self.columns, self.cells, strict=True)


class Rows(Generic[_Item]):
    """What is in the paste box counts at once, and becomes rows when a button asks for that."""

    name: ClassVar[str]
    title: ClassVar[str]
    noun: ClassVar[str]
    columns: ClassVar[tuple[Column, ...]]
    example: ClassVar[str]
    separator: ClassVar[str] = r"[\s,]+"
    repeat_error: ClassVar[str] = "This key is in the list twice."

    def __init__(self, known: Sequence[_Item], data: QueryDict | None) -> None:
        # These came from the cluster, so they pass unchecked.
        self._known = {self.cells_of(item): item for item in known}
        self.paste = data.get(f"{self.name}-paste", "") if data else ""
        self.paste_error = ""
        self.is_redrawn = False
        self.rows = [self._row(cells) for cells in (self._sent(data) if data else map(self.cells_of, known))]
        self._pasted: list[Row[_Item]] = []
        self._read_paste()
        self._act(data.get("action", "") if data else "")
        if self.repeat_error:
            self._mark_repeats()

    def cells_of(self, item: _Item) -> Cells:
        raise NotImplementedError

    def split(self, text: str) -> Cells:
        raise NotImplementedError

    def checked(self, cells: Cells) -> _Item:
        raise NotImplementedError

    def identity(self, item: _Item) -> Hashable:
        return self.cells_of(item)[0]

    @property
    def items(self) -> list[_Item]:
        return [row.item for row in (*self.rows, *self._pasted) if row.item is not None]

    @property
    def has_errors(self) -> bool:
        return bool(self.paste_error) or any(row.error for row in self.rows)

    def add_error(self, message: str, key: str = "") -> None:
        if row := next((row for row in self.rows if key and row.cells[0] == key), None):
            row.error = row.error or message
        else:
            self.paste_error = self.paste_error or message

    def _sent(self, data: QueryDict) -> Iterator[Cells]:
        return zip(*(data.getlist(f"{self.name}-{column.name}") for column in self.columns), strict=False)

    def _row(self, cells: Cells) -> Row[_Item]:
        row = Row(self.columns, cells, self._known.get(cells))
        if row.item is None and not self.is_blank(cells):
            try:
                row.item = self.checked(self._unpasted(tuple(cell.strip() for cell in cells)))
                row.cells = self.cells_of(row.item)
            except InputError as error:
                row.error = str(error)
        return row

    def is_blank(self, cells: Cells) -> bool:
        return not any(
            cell.strip() for column, cell in zip(self.columns, cells, strict=True) if not column.choices
        )

    def _unpasted(self, cells: Cells) -> Cells:
        """A whole entry may be pasted into the first box of a row."""
        if not cells[1] and re.search("[=:]", cells[0]):
            return tuple(new or old for new, old in zip(self.split(cells[0]), cells, strict=True))
        return cells

    def _read_paste(self) -> None:
        entries = [entry.strip() for entry in re.split(self.separator, self.paste) if entry.strip()]
        if len(entries) > _MOST_PASTED:
            self.paste_error = f"Paste at most {_MOST_PASTED} at a time."
            return
        for entry in entries:
            try:
                item = self.checked(self.split(entry))
                self._pasted.append(Row(self.columns, self.cells_of(item), item))
            except InputError as error:
                self.paste_error = self.paste_error or str(error)

    def _act(self, action: str) -> None:
        verb, _, place = action.partition(":")
        name, _, number = place.partition(":")
        self.is_redrawn = verb == "rows" or name == self.name
        if not self.is_redrawn:
            return
        if verb == "remove":
            self.rows = [row for index, row in enumerate(self.rows) if str(index) != number]
        elif verb == "add" and not self.paste.strip():
            blank = tuple(column.choices[0] if column.choices else "" for column in self.columns)
            self.rows.append(Row(self.columns, blank, is_new=True))
        elif not self.paste_error:
            self.rows, self._pasted, self.paste = [*self.rows, *self._pasted], [], ""

    def _mark_repeats(self) -> None:
        seen = set()
        for index, row in enumerate((*self.rows, *self._pasted)):
            if row.item is None:
                continue
            if self.identity(row.item) not in seen:
                seen.add(self.identity(row.item))
            elif index < len(self.rows):
                row.error = self.repeat_error
            else:
                self.add_error(self.repeat_error)


_KEY, _VALUE = Column("key", "Key", placeholder="key"), Column("value", "Value", placeholder="value")


class TaintRows(Rows[Taint]):
    name, title, noun = "node_taints", "Taints", "taint"
    columns = (_KEY, _VALUE, Column("effect", "Effect", EFFECTS))
    example = "dedicated=batch:NoSchedule"
    repeat_error = "A node can hold only one taint with this key and effect."

    def cells_of(self, item: Taint) -> Cells:
        return item.key, item.value, item.effect

    def split(self, text: str) -> Cells:
        return split_taint(text)

    def checked(self, cells: Cells) -> Taint:
        return checked_taint(*cells)

    def identity(self, item: Taint) -> Hashable:
        return slot(item)


class LabelRows(Rows[Pair]):
    name, title, noun = "node_labels", "Labels", "label"
    columns = (_KEY, _VALUE)
    example = "team=payments"

    def cells_of(self, item: Pair) -> Cells:
        return item

    def split(self, text: str) -> Cells:
        key, _, value = text.partition("=")
        return key.strip(), value.strip()

    def checked(self, cells: Cells) -> Pair:
        return checked_label(*cells)


class TagRows(LabelRows):
    name, title, noun = "tags", "Tags", "tag"
    example = "cost-centre=4711"
    # A tag may hold spaces.
    separator = r"[,\n]"

    def checked(self, cells: Cells) -> Pair:
        return checked_tag(*cells)


class TolerationRows(Rows[Toleration]):
    name, title, noun = "tolerations", "Tolerations", "toleration"
    columns = (
        _KEY,
        _VALUE,
        Column("operator", "Operator", OPERATORS),
        Column("effect", "Effect", (*EFFECTS, "")),
        Column("seconds", "tolerationSeconds", placeholder="seconds"),
    )
    example = "sku=gpu:NoSchedule"
    # A pod may repeat a toleration.
    repeat_error = ""

    def cells_of(self, item: Toleration) -> Cells:
        seconds = "" if item.toleration_seconds is None else str(item.toleration_seconds)
        return item.key, item.value, item.operator or "Equal", item.effect, seconds

    def split(self, text: str) -> Cells:
        key, value, effect = split_taint(text)
        return key, value, "Equal" if "=" in text else "Exists", effect, ""

    def is_blank(self, cells: Cells) -> bool:
        # With no key, Exists is a real toleration: it matches every taint.
        return super().is_blank(cells) and cells[2] != "Exists"

    def checked(self, cells: Cells) -> Toleration:
        key, value, operator, effect, seconds = cells
        if seconds and parse_int64(seconds) is None:
            raise InputError(f"tolerationSeconds must be a whole number, not {quoted(seconds)}.")
        toleration = Toleration(key, operator, value, effect, parse_int64(seconds))
        check_toleration(toleration)
        return toleration
