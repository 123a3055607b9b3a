from math import comb, exp

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusters.analysis.suspects import log_p_value
from tests.analysis.judging import verdict
from tests.analysis.suspect_trials import planted_ranks_first, scatter_gets_a_suspect, share
from tests.builders import daemonset, nodes, observe, pods, waiting

AGENT = daemonset(version=2, max_unavailable="100%")
NEW_KERNEL = {"kernel_version": "6.8"}


def suspects(failing, working, outdated=()):
    running = [waiting(AGENT, each) for each in failing] + pods(AGENT, working) + pods(AGENT, outdated, 1)
    judged = verdict(observe([*failing, *working, *outdated], [AGENT], running))
    return [(each.attribute, each.value) for each in judged.suspects]


def test_attributes_that_split_the_nodes_alike_are_one_suspect_named_by_the_first():
    failing = nodes(5, "arm", info={"architecture": "arm64", **NEW_KERNEL})
    assert suspects(failing, nodes(10)) == [("architecture", "arm64")]


def test_an_attribute_that_a_better_one_explains_is_not_listed():
    failing = [*nodes(8, "batch", info=NEW_KERNEL), *nodes(2, "web", info=NEW_KERNEL)]
    assert suspects(failing, nodes(30)) == [("kernelVersion", "6.8")]


def test_two_separate_causes_are_both_listed():
    failing = [*nodes(8, "batch", info=NEW_KERNEL), *nodes(6, "arm", info={"architecture": "arm64"})]
    assert suspects(failing, nodes(40)) == [("kernelVersion", "6.8"), ("architecture", "arm64")]


def test_one_odd_node_proves_nothing():
    assert suspects(nodes(1, "odd", info=NEW_KERNEL), nodes(20)) == []


def test_the_old_revision_working_is_no_evidence():
    assert suspects(nodes(5, "batch", info=NEW_KERNEL), [], outdated=nodes(20)) == []


@given(st.tuples(*[st.integers(0, 40)] * 4))
def test_the_exact_test_equals_its_definition(table):
    hits, spared, failing_elsewhere, well = table
    size, failing, total = hits + spared, hits + failing_elsewhere, hits + spared + failing_elsewhere + well
    ways = sum(comb(failing, k) * comb(total - failing, size - k) for k in range(hits, size + 1))
    assert exp(log_p_value(hits, size, failing, total)) == pytest.approx(ways / comb(total, size))


def test_a_planted_cause_ranks_first():
    assert share(planted_ranks_first, 300, hit_rate=0.9, noise=0.02) >= 0.95


def test_scattered_failures_rarely_get_a_suspect():
    assert share(scatter_gets_a_suspect, 1000) <= 0.02
