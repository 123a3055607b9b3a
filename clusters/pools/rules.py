"""Whether a provider would take a pool edit. Only what the edit changes is judged."""

from collections.abc import Iterator, Sequence

from clusters.pools.marks import LabelsAndTaints, MarkEdit
from clusters.pools.providers.base import Field, Problem, Provider
from clusters.pools.spec import SIZE_FIELDS, PoolSpec, changed_fields, field_lines, title_of

REQUIRED = "Required"
_LONGEST_LINE = 1000


def pool_problems(
    provider: Provider,
    before: PoolSpec | None,
    after: PoolSpec | None,
    others: Sequence[PoolSpec] = (),
    blank: PoolSpec | None = None,
) -> list[Problem]:
    """`before` is None for a new pool, and `after` for a deletion. `others` are its siblings.

    `blank` has the fields of a new pool that its provider fills in.
    """
    if not (provider.manages_pools or (before and after)):
        return [Problem("name", "Link the cluster to its cloud to create and delete pools.")]
    if not (provider.creates_pools or (before and after)):
        return [
            Problem("name", f"Everynode edits {provider.title} pools, but does not create or delete them.")
        ]
    problems = list(provider.problems(before, after, others))
    if after is not None:
        problems += _field_problems(provider, before, after, blank)
        problems += mark_problems(
            provider, MarkEdit.between(before.marks if before else LabelsAndTaints(), after.marks)
        )
        if SIZE_FIELDS.intersection(changed_fields(before, after)):
            problems += _size_problems(provider, before, after)
        if before is None and any(other.name.lower() == after.name.lower() for other in others):
            problems.append(Problem("name", "The cluster already has a pool of this name."))
    return problems


def mark_problems(provider: Provider, edit: MarkEdit) -> Iterator[Problem]:
    rule = "belongs to the platform, and cannot be set or removed here."
    for key in filter(provider.owns_label, (*edit.set_labels, *edit.remove_labels)):
        yield Problem("node_labels", f"The key {key} {rule}", key)
    for key in filter(provider.owns_taint, (taint.key for taint in (*edit.add_taints, *edit.remove_taints))):
        yield Problem("node_taints", f"The key {key} {rule}", key)


def describe_problem(problem: Problem) -> str:
    return f"{title_of(problem.field)}: {problem.message}"


def _field_problems(
    provider: Provider, before: PoolSpec | None, after: PoolSpec, blank: PoolSpec | None
) -> Iterator[Problem]:
    settable = provider.settable(creating=before is None)
    fixed = provider.fixed_fields(before) if before else {}
    changed = changed_fields(before or blank or PoolSpec("", after.cluster, after.resource_group), after)
    for name in changed:
        if name not in provider.fields:
            yield Problem(name, f"A pool on {provider.title} has no such field.")
        elif name not in settable:
            yield Problem(name, "Cannot be changed here.")
        elif name in fixed:
            yield Problem(name, fixed[name])
    for name, field in settable.items():
        if (before is None or name in changed) and (message := _breach(field, after, name)):
            yield Problem(name, message)


def _breach(field: Field, spec: PoolSpec, name: str) -> str:
    value = spec.value_of(name)
    if value in (None, "", ()):
        return f"{REQUIRED}." if field.required else ""
    if field.choices and value not in field.choices:
        return f"Must be one of {', '.join(field.choices)}."
    if isinstance(value, int) and field.low is not None and field.high is not None:
        return "" if field.low <= value <= field.high else f"Must be from {field.low} to {field.high:,}."
    if all(line.isprintable() and len(line) <= _LONGEST_LINE for line in field_lines(spec, name)):
        return ""
    return f"Must be printable text of at most {_LONGEST_LINE:,} characters."


def _size_problems(provider: Provider, before: PoolSpec | None, after: PoolSpec) -> Iterator[Problem]:
    low, high, count = after.min_count, after.max_count, after.count
    for name in ("min_count", "max_count"):
        given = getattr(after, name) is not None
        if "autoscaling" in provider.fields and given != after.autoscaling:
            yield Problem(name, "Only for autoscaling." if given else f"{REQUIRED} for autoscaling.")
    if low is not None and high is not None and low > high:
        yield Problem("max_count", f"Must be at least the min count, {low}.")
    elif before and after.autoscaling:
        if count != before.count:
            yield Problem("count", "The autoscaler sets the count. Change its bounds, or turn it off.")
    elif count is not None and low is not None and count < low:
        yield Problem("count", f"Must be at least the min count, {low}.")
    elif count is not None and high is not None and count > high:
        yield Problem("count", f"Must be at most the max count, {high}.")
