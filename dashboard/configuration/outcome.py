"""What an apply did, the same whether it ran here or on a server."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, Field

from clusters.analysis.wording import printable

Action = Literal["create", "change", "delete"]
_SIGNS = {"create": "+", "change": "~", "delete": "-"}


class ConfigurationChange(BaseModel):
    action: Action
    kind: str
    title: str
    differences: list[str]


class ApplyOutcome(BaseModel):
    dry_run: bool
    changes: list[ConfigurationChange] = []
    notes: list[str] = Field(default=[], description="What was left alone, or may not do what was meant.")

    def lines(self) -> Iterator[str]:
        for change in self.changes:
            yield printable(f"{_SIGNS[change.action]} {change.kind} {change.title}")
            yield from (printable(f"    {each}") for each in change.differences)
        counts = Counter(change.action for change in self.changes)
        if not counts:
            yield "No changes."
        elif self.dry_run:
            yield f"Dry run: would {', '.join(f'{each} {counts[each]:,}' for each in sorted(counts))}."
        else:
            yield f"Applied: {', '.join(f'{counts[each]:,} {each}d' for each in sorted(counts))}."
