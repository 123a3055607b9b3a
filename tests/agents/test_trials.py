"""A quick run of the seeded fleets. `make bench ARGS=agents` runs 1,000 of each, for the docs' figures."""

import itertools
import math

import pytest

from clusters.analysis.fleet.exact import Split, stratified_log_p
from clusters.analysis.fleet.gate import Outcome
from tests.analysis import fleet_trials as trials

TRIALS = 60


@pytest.mark.parametrize("title", trials.HARMLESS)
def test_the_gate_rarely_blocks_a_harmless_version(title):
    assert trials.outcomes(trials.HARMLESS[title], TRIALS)[Outcome.WORSE] < 0.04


@pytest.mark.parametrize("title", trials.HARMFUL)
def test_the_gate_catches_a_harmful_version(title):
    assert trials.outcomes(trials.HARMFUL[title], TRIALS)[Outcome.WORSE] >= 0.9


@pytest.mark.parametrize("make", [trials.scattered, trials.broken_cluster])
def test_failures_with_no_pattern_rarely_get_a_pair(make):
    assert trials.false_pair_rate(make, TRIALS) < 0.04


def test_a_planted_pair_is_found():
    assert trials.found_pair_rate(TRIALS) >= 0.9


def test_the_stratified_test_agrees_with_counting_every_arrangement():
    strata = [Split(2, 3, 1, 4), Split(1, 2, 1, 3), Split(2, 2, 0, 2)]
    hits = [
        [
            sum(node < each.total_with for node in failing)
            for failing in itertools.combinations(range(each.total), each.failing)
        ]
        for each in strata
    ]
    totals = [sum(arrangement) for arrangement in itertools.product(*hits)]
    assert math.exp(stratified_log_p(strata)) == pytest.approx(
        sum(total >= 5 for total in totals) / len(totals)
    )
