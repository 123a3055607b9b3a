"""The stored settings as YAML that `apply` takes. The same settings give the same text."""

import sys
from typing import Any

import yaml

from dashboard.configuration.section import Section
from dashboard.configuration.sections import SECTIONS


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_sequence(self, tag: str, sequence: Any, flow_style: bool | None = None) -> Any:
        node = super().represent_sequence(tag, sequence, flow_style)
        # Each key of an entry gets a line, which keeps a review's differences small.
        for entry in node.value:
            if isinstance(entry, yaml.MappingNode):
                entry.flow_style = False
        return node


def export() -> str:
    document = {section.key: _written(section({})) for section in SECTIONS}
    return yaml.dump(
        document,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=sys.maxsize,
    )


def _written(section: Section[Any, Any]) -> list[dict[str, Any]]:
    """Sorted here, since the two databases order text differently."""
    entries = [section.entry_of(row) for row in section.rows()]
    entries.sort(key=lambda entry: (getattr(entry, "name", ""), section.title(entry), repr(entry)))
    return [entry.written() for entry in entries]
