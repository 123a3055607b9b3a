"""What may be typed, and what each provider takes."""

from itertools import product

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from clusters.kube.errors import InputError
from clusters.kube.observation import Taint, Toleration
from clusters.pools.marks import MarkEdit, Marks
from clusters.pools.providers.aks import Aks
from clusters.pools.providers.arc import Arc
from clusters.pools.providers.kubernetes import Kubernetes
from clusters.pools.rules import pool_problems
from clusters.pools.spec import PoolSpec
from clusters.pools.syntax import EFFECTS, parse_label, parse_taint
from clusters.pools.tolerations import check_distinct, check_toleration
from tests.controlplane import manifests
from tests.controlplane.kubelets import NODES, RUNTIME_CLASSES
from tests.controlplane.plane import ApiError

KEYS = ("", "a", "example.com/a_b", "A.b", "-a", "a/b/c", "UPPER.com/a", "a" * 63, "a" * 64, "é", "/a")
VALUES = ("", "b", "b c", "b-", "b" * 63, "b" * 64)
USER = PoolSpec("work", count=3, mode="User", os_type="Linux", vm_size="Standard_D4s_v5", priority="Regular")
SYSTEM = replace(USER, name="system", mode="System")


def passes(check, *arguments):
    try:
        check(*arguments)
    except InputError:
        return False
    return True


def server_takes(plane, path, body):
    try:
        plane.post(f"{path}?dryRun=All", body)
    except ApiError as error:
        assert error.status == 422, error
        return False
    return True


def test_taints_and_labels_are_judged_as_the_api_server_judges_them(control_plane):
    for key, value in product(KEYS, VALUES):
        labelled = manifests.node("trial", labels={key: value})
        assert passes(parse_label, f"{key}={value}") == server_takes(control_plane, NODES, labelled)
        for effect in ("NoSchedule", "noschedule", ""):
            tainted = manifests.node("trial", taints=[{"key": key, "value": value, "effect": effect}])
            ours = passes(parse_taint, f"{key}={value}:{effect}")
            assert ours == server_takes(control_plane, NODES, tainted), (key, value, effect)


def test_tolerations_are_judged_as_the_api_server_judges_them(control_plane):
    path = "/apis/apps/v1/namespaces/default/daemonsets"
    cells = (
        ("", "a", "-a"),
        ("", "Equal", "Exists", "In"),
        ("", "b", "b c"),
        ("", "NoExecute", "No"),
        (None, -1),
    )
    for key, operator, value, effect, seconds in product(*cells):
        toleration = Toleration(key, operator, value, effect, seconds)
        body = manifests.daemonset("trial", tolerations=[msgspec.to_builtins(toleration)])
        assert passes(check_toleration, toleration) == server_takes(control_plane, path, body), toleration


def test_a_runtime_class_may_not_repeat_a_toleration(control_plane):
    first = Toleration("a", "Exists", effect="NoExecute")
    for second in (first, replace(first, toleration_seconds=5), replace(first, key="b")):
        scheduling = {"tolerations": msgspec.to_builtins([first, second])}
        body = {"metadata": {"name": "trial"}, "handler": "runsc", "scheduling": scheduling}
        assert passes(check_distinct, [first, second]) == server_takes(control_plane, RUNTIME_CLASSES, body)


@given(st.lists(st.sampled_from(["a", "b.c/", "=", ":", "-", " ", "\n", "é", *EFFECTS])).map("".join))
def test_a_taint_is_refused_or_survives_a_round_trip(text):
    if passes(parse_taint, text):
        assert parse_taint(str(parse_taint(text))) == parse_taint(text)


WORDS = st.sampled_from("abc")
TAINTS = st.builds(Taint, WORDS, WORDS, st.sampled_from(EFFECTS))
MARKS = st.builds(
    Marks,
    st.dictionaries(WORDS, WORDS),
    st.lists(TAINTS, unique_by=lambda taint: (taint.key, taint.effect)).map(tuple),
)


@given(MARKS, MARKS)
def test_the_edit_between_two_sets_of_marks_leads_from_one_to_the_other(before, after):
    reached = MarkEdit.between(before, after).applied_to(before)
    assert (reached.labels, sorted(reached.taints)) == (after.labels, sorted(after.taints))


@pytest.mark.parametrize(
    ("provider", "before", "edit", "field", "rule"),
    [
        (Aks(), USER, {"count": 1001}, "count", "from 0 to 1,000"),
        (Aks(), USER, {"vm_size": "Standard_D8s_v5"}, "vm_size", "Cannot be changed"),
        (Aks(), USER, {"autoscaling": True, "min_count": 1}, "max_count", "Required for autoscaling"),
        (Aks(), USER, {"autoscaling": True, "min_count": 5, "max_count": 2}, "max_count", "at least the min"),
        (Aks(), USER, {"node_labels": {"kubernetes.azure.com/x": "y"}}, "node_labels", "the platform"),
        (Aks(), USER, {"tags": {"Team": "a", "team": "b"}}, "tags", "ignores case"),
        (Aks(), SYSTEM, {"count": 0}, "count", "at least one node"),
        (Aks(), SYSTEM, {"mode": "User"}, "mode", "this is its last"),
        (
            Aks(),
            SYSTEM,
            {"node_taints": (Taint("a", "b", "NoSchedule"),)},
            "node_taints",
            "CriticalAddonsOnly",
        ),
        (Aks(), USER, {"tags": {"a/b": "c"}}, "tags", "a/b"),
        (Aks(), USER, {"tags": dict.fromkeys(map(str, range(51)), "")}, "tags", "at most 50"),
        (Aks(), replace(USER, sized_by_profile=True), {"count": 4}, "count", "sized by its profile"),
        (Aks(), replace(USER, priority="Spot"), {"mode": "System"}, "mode", "cannot be Spot"),
        (Aks(), replace(USER, os_type="Windows"), {"mode": "System"}, "mode", "must be Linux"),
        (Aks(), USER, {"mode": "LB"}, "mode", "one of User, System"),
        (Aks(), None, {"autoscaling": True, "min_count": 4, "max_count": 5}, "count", "at least the min"),
        (Aks(), None, {"autoscaling": True, "min_count": 1, "max_count": 2}, "count", "at most the max"),
        (Aks(), None, {"name": "Work"}, "name", "lower-case"),
        (Aks(), None, {"name": "windows", "os_type": "Windows"}, "name", "at most 6"),
        (Arc(), USER, {"count": 0}, "count", "from 1 to 64"),
        (Kubernetes(), USER, {"count": 4}, "count", "Cannot be changed"),
        (Kubernetes(), USER, {"node_labels": {"agentpool": "other"}}, "node_labels", "the platform"),
    ],
)
def test_a_broken_rule_names_its_field(provider, before, edit, field, rule):
    problems = pool_problems(provider, before, replace(before or USER, **edit))
    assert {problem.field for problem in problems} == {field}
    assert any(rule in problem.message for problem in problems), problems


def test_what_a_pool_already_holds_does_not_block_another_edit():
    odd = replace(USER, max_pods=5, tags={"a/b": "c"})
    assert pool_problems(Aks(), odd, replace(odd, count=4)) == []


@pytest.mark.parametrize(
    ("others", "count", "rule"),
    [(16, 1, "at most 16 pools"), (4, 50, "at most 200 nodes, and this allows 201")],
)
def test_an_arc_cluster_has_limits_of_its_own(others, count, rule):
    new = PoolSpec("new", count=1, os_type="Linux", vm_size="Standard_A4_v2")
    pools = [replace(new, name=f"pool{number}", count=count) for number in range(others)]
    [problem] = pool_problems(Arc(), None, new, pools)
    assert rule in problem.message
    assert pool_problems(Arc(), None, new, pools[1:]) == []
