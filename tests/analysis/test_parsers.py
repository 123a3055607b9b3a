"""Fuzzes the parsers of versions and label selectors."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusters.analysis.selectors import describe, is_valid, parse_selector, selects
from clusters.analysis.versions import leading_numbers, skew_problem
from clusters.kube.errors import InputError

SELECTOR_PIECES = [
    "a",
    "b.io/c",
    "7",
    "=",
    "==",
    "!=",
    "!",
    " ",
    ",",
    " in ",
    " notin ",
    "(",
    ")",
    "<",
    ">",
    "/",
]


@given(st.lists(st.integers(0, 9999), min_size=1, max_size=5), st.sampled_from(["", "v"]), st.text())
def test_a_vendors_suffix_never_changes_the_numbers(numbers, prefix, suffix):
    assert leading_numbers(f"{prefix}{'.'.join(map(str, numbers))}+{suffix}") == tuple(numbers)


@given(st.text() | st.text("v0123456789.²٣"))
def test_no_version_is_skewed_against_itself(version):
    assert skew_problem(version, version) == ""


@given(st.lists(st.sampled_from(SELECTOR_PIECES), max_size=9).map("".join) | st.text())
def test_a_selector_is_refused_or_survives_a_round_trip(text):
    try:
        selector = parse_selector(text)
    except InputError as error:
        assert "selector" in str(error)
    else:
        assert all(map(is_valid, selector))
        assert parse_selector(",".join(map(describe, selector))) == selector


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("tier=web, size>3", True),
        ("tier == web,size<3", False),
        ("tier in (db, web),!legacy", True),
        ("zone notin (a),zone!=b", True),
        ("zone", False),
    ],
)
def test_selectors_match_as_kubectls_do(text, matches):
    assert selects(parse_selector(text), {"tier": "web", "size": "007"}) == matches


@pytest.mark.parametrize(
    "text", ["a=b c", "a in b", "!a=b", "a,,b", "a>x", "-a", "a=" + "b" * 64, "a," * 1001]
)
def test_a_bad_selector_is_refused(text):
    with pytest.raises(InputError):
        parse_selector(text)
