from collections.abc import Sequence
from typing import Self

from clusters.kube.observation import Value


class Difference(Value, frozen=True):
    """The lines that an edit takes from one field, and those that it adds."""

    title: str
    before: tuple[str, ...]
    after: tuple[str, ...]

    @classmethod
    def between(cls, title: str, before: Sequence[str], after: Sequence[str]) -> Self:
        return cls(
            title,
            tuple(line for line in before if line not in after),
            tuple(line for line in after if line not in before),
        )
