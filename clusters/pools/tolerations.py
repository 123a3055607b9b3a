"""Tolerations: the API server's validation, and what they match."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from clusters.analysis.taints import NO_EXECUTE
from clusters.errors import InputError
from clusters.kube.observation import Node, Taint, Toleration
from clusters.pools.syntax import check_effect, check_key, check_value, quoted

OPERATORS = ("Equal", "Exists")


def check_toleration(toleration: Toleration) -> None:
    if toleration.key:
        check_key(toleration.key)
    elif toleration.operator != "Exists":
        raise InputError("The operator must be Exists when the key is empty, which matches every key.")
    if toleration.operator not in ("", *OPERATORS):
        raise InputError(f"The operator {quoted(toleration.operator)} is unknown: use Equal or Exists.")
    if toleration.operator == "Exists" and toleration.value:
        raise InputError("The value must be empty when the operator is Exists.")
    check_value(toleration.value)
    if toleration.effect:
        check_effect(toleration.effect)
    if toleration.toleration_seconds is not None and toleration.effect != NO_EXECUTE:
        raise InputError("The effect must be NoExecute when tolerationSeconds is set.")
    if not -(2**63) <= (toleration.toleration_seconds or 0) < 2**63:
        raise InputError("tolerationSeconds must fit in 64 bits.")


def carried_over(
    before: Sequence[Toleration], after: Sequence[Toleration], current: Sequence[Toleration]
) -> tuple[Toleration, ...]:
    """Makes the same edit to a list that may have changed since, and keeps what others added to it."""
    if list(current) == list(before):
        return tuple(after)
    kept = [each for each in current if each in after or each not in before]
    return (*kept, *(each for each in after if each not in before and each not in kept))


def check_distinct(tolerations: Sequence[Toleration]) -> None:
    """A RuntimeClass, unlike a pod, may not repeat a toleration, even with other tolerationSeconds."""
    for toleration, number in Counter(replace(each, toleration_seconds=None) for each in tolerations).items():
        if number > 1:
            raise InputError(f"A RuntimeClass cannot hold {describe_toleration(toleration)} twice.")


def describe_toleration(toleration: Toleration) -> str:
    """In the form that the editor takes: with no `=`, the operator is Exists."""
    limit = "" if toleration.toleration_seconds is None else f" for {toleration.toleration_seconds} s"
    if not toleration.key:
        return f"every {toleration.effect} taint{limit}" if toleration.effect else "every taint"
    sign = {"Gt": ">", "Lt": "<"}.get(toleration.operator, "=")
    value = "" if toleration.operator == "Exists" else f"{sign}{toleration.value}"
    effect = f":{toleration.effect}" if toleration.effect else ""
    return f"{toleration.key}{value}{effect}{limit}"


def taints_in_use(nodes: Iterable[Node]) -> list[tuple[Taint, int]]:
    """Each taint with the number of nodes that have it, commonest first."""
    return Counter(taint for node in nodes for taint in node.taints).most_common()
