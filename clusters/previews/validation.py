"""The API server's checks on the fields that a preview judges. What it would refuse cannot be previewed."""

from msgspec.structs import replace

from clusters.errors import InputError
from clusters.kube import wire
from clusters.kube.observation import DaemonSet, Expression, Toleration
from clusters.kube.quantities import parse_amount, parse_amounts
from clusters.pools.spec import PoolSpec
from clusters.pools.syntax import EFFECTS, quoted
from clusters.pools.tolerations import check_toleration

_WITH_VALUES = ("In", "NotIn", "Gt", "Lt")
_WITHOUT_VALUES = ("Exists", "DoesNotExist")


def check_daemonset(source: wire.DaemonSet, daemonset: DaemonSet) -> None:
    template = source.spec.template.spec
    if not template.containers or not all(daemonset.images):
        raise InputError(
            "it has no container, or one with no image. If it is a patch, or was cut off, "
            "preview what `kustomize build` or `helm template` prints"
        )
    for container in (*template.containers, *template.init_containers):
        _check_resources(container)
    for toleration in template.tolerations:
        # Only the cluster knows whether these two are switched on.
        if toleration.operator not in ("Gt", "Lt"):
            _check_toleration(toleration)
    for term in daemonset.scheduling.affinity or ():
        for expression in term.match_expressions:
            _check_expression(expression)
    _check_strategy(daemonset)


def check_pool(what: str, spec: PoolSpec) -> None:
    for taint in spec.node_taints:
        if taint.effect not in EFFECTS:
            raise InputError(f"{what} is not valid: the taint {quoted(taint.key)} has no known effect.")


def _check_toleration(toleration: Toleration) -> None:
    try:
        # Without its value, which a message would quote.
        check_toleration(replace(toleration, value="x" if toleration.value else ""))
    except InputError as error:
        raise InputError(f"one of its tolerations is refused. {error}") from None


def _check_resources(container: wire.Container) -> None:
    resources = container.resources
    for name, quantity in (*resources.requests.items(), *resources.limits.items()):
        if parse_amount(name, quantity) is None:
            raise InputError(
                f"the {quoted(name)} of container {quoted(container.name)} is not a quantity, "
                "such as 250m or 512Mi"
            )
    limits = parse_amounts(resources.limits)
    for name, amount in parse_amounts(resources.requests).items():
        if amount > limits.get(name, amount):
            raise InputError(f"container {quoted(container.name)} requests more {name} than its limit")


def _check_expression(expression: Expression) -> None:
    if expression.operator not in (_WITH_VALUES if expression.values else _WITHOUT_VALUES):
        raise InputError(
            f"in its node affinity, {quoted(expression.key)} needs In, NotIn, Gt or Lt with values, "
            "or Exists or DoesNotExist with none"
        )


def _check_strategy(daemonset: DaemonSet) -> None:
    if daemonset.unreadable:
        raise InputError(daemonset.unreadable)
    if daemonset.strategy not in ("RollingUpdate", "OnDelete"):
        raise InputError("its updateStrategy must be RollingUpdate or OnDelete")
    budgets = [amount not in (0, "0%") for amount in (daemonset.max_unavailable, daemonset.max_surge)]
    if daemonset.strategy == "RollingUpdate" and sum(budgets) != 1:
        raise InputError("exactly one of maxUnavailable, which is 1 by default, and maxSurge must be 0")
