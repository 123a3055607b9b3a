"""Exact tests on counts of failing nodes. Each gives the logarithm of a one-sided p-value."""

from collections.abc import Iterable
from math import erfc, exp, log, sqrt
from typing import NamedTuple

from clusters.analysis.suspects import log_choose, log_p_value

# Past this many possible totals, the exact sum is slow and the normal curve is close to it.
_WIDEST_EXACT_SUM = 400
_SMALLEST = 1e-300


class Split(NamedTuple):
    """The failures among some nodes, and among the nodes that they are compared with."""

    failing_with: int = 0
    total_with: int = 0
    failing_without: int = 0
    total_without: int = 0

    @property
    def failing(self) -> int:
        return self.failing_with + self.failing_without

    @property
    def total(self) -> int:
        return self.total_with + self.total_without

    @property
    def share_with(self) -> float:
        return self.failing_with / max(self.total_with, 1)

    @property
    def share_without(self) -> float:
        return self.failing_without / max(self.total_without, 1)

    @property
    def log_p(self) -> float:
        """Fisher's exact test."""
        return log_p_value(self.failing_with, self.total_with, self.failing, self.total)

    def minus(self, part: "Split") -> "Split":
        return Split(*(whole - taken for whole, taken in zip(self, part, strict=True)))


def pooled(splits: Iterable[tuple[int, int, int, int]]) -> Split:
    return Split(*map(sum, zip(*splits, strict=True)))


def stratified_log_p(strata: Iterable[Split]) -> float:
    """The exact Cochran-Mantel-Haenszel test: nodes are compared only within their own stratum."""
    telling = [each for each in strata if len(_possible(each)) > 1]
    if len(telling) <= 1:
        return pooled(telling).log_p
    if sum(len(_possible(each)) - 1 for each in telling) > _WIDEST_EXACT_SUM:
        return _approximate_log_p(telling)
    chances = [1.0]
    for stratum in telling:
        chances = _convolve(chances, _chances(stratum))
    above_least = sum(each.failing_with - _possible(each).start for each in telling)
    return log(max(sum(chances[above_least:]), _SMALLEST))


def _possible(split: Split) -> range:
    """The values that `failing_with` could take, had the same failures fallen elsewhere."""
    return range(max(0, split.failing - split.total_without), min(split.failing, split.total_with) + 1)


def _chances(split: Split) -> list[float]:
    ways = log_choose(split.total, split.failing)
    return [
        exp(log_choose(split.total_with, hits) + log_choose(split.total_without, split.failing - hits) - ways)
        for hits in _possible(split)
    ]


def _convolve(one: list[float], other: list[float]) -> list[float]:
    result = [0.0] * (len(one) + len(other) - 1)
    for first, first_chance in enumerate(one):
        for second, second_chance in enumerate(other):
            result[first + second] += first_chance * second_chance
    return result


def _approximate_log_p(strata: list[Split]) -> float:
    excess = variance = 0.0
    for each in strata:
        share = each.failing / each.total
        excess += each.failing_with - each.total_with * share
        variance += each.total_with * each.total_without * share * (1 - share) / (each.total - 1)
    deviations = (excess - 0.5) / sqrt(variance)
    return log(max(erfc(deviations / sqrt(2)) / 2, _SMALLEST))
