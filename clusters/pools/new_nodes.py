"""The nodes that a pool would make from its spec."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product

from clusters.analysis.selectors import holds, parse_int64
from clusters.kube.observation import Expression, Node, Scheduling
from clusters.pools.marks import LabelsAndTaints, MarkEdit
from clusters.pools.providers.base import ARCH_LABEL, OS_LABEL, SIZE_LABEL, Provider
from clusters.pools.spec import PoolSpec

# For one DaemonSet. It would need to select on many open labels at once to reach this.
_MOST_VARIANTS = 256
# Stands for the values that nobody has named.
_OTHER = "other"
_OLD_NAMES = {
    f"beta.{ARCH_LABEL}": ARCH_LABEL,
    f"beta.{OS_LABEL}": OS_LABEL,
    "beta.kubernetes.io/instance-type": SIZE_LABEL,
}


def new_nodes(
    provider: Provider,
    spec: PoolSpec,
    members: Sequence[Node],
    cluster: Sequence[Node],
    templates: Iterable[Scheduling] = (),
    current: PoolSpec | None = None,
) -> list[LabelsAndTaints]:
    """One node, or several where the platform may choose among values that one of `templates` tells apart.

    A DaemonSet runs on every new node if it is placed on all of these, and on some if on any.
    `current` is the spec that `members` were made from, if that is not `spec`.
    """
    made = provider.new_node(spec, members, cluster)
    inherited = provider.inherited(current or spec, members)
    base = MarkEdit(made.labels, add_taints=made.taints).applied_to(inherited)
    limits = provider.open_labels(spec)

    def values_of(key: str, asked: Sequence[Expression]) -> list[str | None]:
        own_limits = [each for each in limits if each.key == key]
        if key in made.labels or not (own_limits or provider.chooses_label(key)):
            return [base.labels.get(key)]
        seen = dict.fromkeys(node.labels.get(key) for node in members)
        return _distinct(key, _allowed(key, own_limits, asked, list(seen)), asked)

    usual = base.labels | {each.key: values_of(each.key, ())[0] for each in limits}
    variants = [usual]
    for template in templates:
        questions = _questions(template)
        choices = [values_of(key, asked) for key, asked in questions.items()]
        for values in islice(product(*choices), _MOST_VARIANTS):
            variants.append(usual | dict(zip(questions, values, strict=True)))
    distinct = {tuple(sorted(_finished(labels).items())) for labels in variants[1:]}
    first = _finished(usual)
    others = [dict(pairs) for pairs in sorted(distinct) if dict(pairs) != first]
    return [LabelsAndTaints(labels, base.taints) for labels in (first, *others)]


def instance_types(provider: Provider, spec: PoolSpec | None) -> tuple[str, ...]:
    if spec is None:
        return ()
    limits = [each for each in provider.open_labels(spec) if each.key == SIZE_LABEL]
    named = [value for each in limits if each.operator == "In" for value in each.values] or [spec.vm_size]
    allowed = (name for name in named if name and all(holds(each, {SIZE_LABEL: name}) for each in limits))
    return tuple(dict.fromkeys(allowed))


def _finished(labels: dict[str, str | None] | dict[str, str]) -> dict[str, str]:
    known = {key: value for key, value in labels.items() if value is not None}
    return known | {old: known[new] for old, new in _OLD_NAMES.items() if new in known}


def _questions(template: Scheduling) -> dict[str, list[Expression]]:
    """By label, what the template asks of it."""
    asked = [Expression(key, "In", (value,)) for key, value in template.node_selector.items()]
    asked += [each for term in template.affinity or () for each in term.match_expressions]
    questions: dict[str, list[Expression]] = {}
    for each in asked:
        key = _OLD_NAMES.get(each.key, each.key)
        questions.setdefault(key, []).append(Expression(key, each.operator, each.values))
    return questions


def _allowed(
    key: str, limits: Sequence[Expression], asked: Sequence[Expression], seen: list[str | None]
) -> list[str | None]:
    """The values that a new node may have, with those of present nodes first. None is no such label."""
    if not limits:
        # What the pool has made so far says more than "anything is possible".
        return seen or [None, *_named(asked)]
    candidates = [*seen, *_named(limits), *_named(asked), _OTHER]
    allowed = [value for value in candidates if value and all(holds(each, {key: value}) for each in limits)]
    return [*allowed] if allowed else [None]


def _named(expressions: Sequence[Expression]) -> Iterator[str]:
    for each in expressions:
        if each.operator == "Exists":
            yield _OTHER
        for value in each.values:
            yield value
            if each.operator in ("Gt", "Lt") and (bound := parse_int64(value)) is not None:
                yield from (str(bound - 1), str(bound + 1))


def _distinct(key: str, values: Sequence[str | None], asked: Sequence[Expression]) -> list[str | None]:
    """One value for each set of answers."""
    by_answers: dict[tuple[bool, ...], str | None] = {}
    for value in values:
        labels = {} if value is None else {key: value}
        by_answers.setdefault(tuple(holds(each, labels) for each in asked), value)
    return list(by_answers.values())
