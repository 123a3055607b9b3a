"""Label syntax and selectors, by Kubernetes' rules."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from clusters.errors import InputError
from clusters.kube.observation import Expression

_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_PREFIX = re.compile(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*")
_PREFIX_LIMIT = 253
_INTEGER = re.compile(r"[+-]?0*[0-9]{1,19}")
_SELECTOR_LIMIT = 2000
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")
_CLAUSE = re.compile(
    r"(?P<absent>!\s*)?(?P<key>[^\s!=<>(),]+)"
    r"(?:\s*(?P<sign>==|!=|=|<|>)\s*(?P<value>\S*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?"
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


def is_label_key(key: str) -> bool:
    prefix, slash, name = key.rpartition("/")
    if slash and not (len(prefix) <= _PREFIX_LIMIT and _PREFIX.fullmatch(prefix)):
        return False
    return bool(_NAME.fullmatch(name))


def is_label_value(value: str) -> bool:
    return not value or bool(_NAME.fullmatch(value))


def parse_int64(text: str) -> int | None:
    if len(text) > _PREFIX_LIMIT or not _INTEGER.fullmatch(text):
        return None
    number = int(text)
    return number if -(2**63) <= number < 2**63 else None


@lru_cache(maxsize=4096)
def is_valid(expression: Expression) -> bool:
    values = expression.values
    if not is_label_key(expression.key) or not all(map(is_label_value, values)):
        return False
    match expression.operator:
        case "In" | "NotIn":
            return bool(values)
        case "Exists" | "DoesNotExist":
            return not values
        case "Gt" | "Lt":
            return len(values) == 1 and parse_int64(values[0]) is not None
    return False


def holds(expression: Expression, labels: Mapping[str, str]) -> bool:
    if not is_valid(expression):
        return False
    actual = labels.get(expression.key)
    match expression.operator:
        case "In":
            return actual in expression.values
        case "NotIn":
            return actual not in expression.values
        case "Exists":
            return actual is not None
        case "DoesNotExist":
            return actual is None
    number, bound = parse_int64(actual or ""), int(expression.values[0])
    return number is not None and (number > bound if expression.operator == "Gt" else number < bound)


def selects(selector: Iterable[Expression], labels: Mapping[str, str]) -> bool:
    return all(holds(expression, labels) for expression in selector)


def parse_selector(text: str) -> tuple[Expression, ...]:
    """Reads kubectl's -l syntax, such as `tier=web,zone in (a,b),!legacy`."""
    if len(text) > _SELECTOR_LIMIT:
        raise InputError(f"A selector can be at most {_SELECTOR_LIMIT:,} characters long.")
    if not text.strip():
        return ()
    return tuple(_parse_clause(clause.strip()) for clause in _COMMA_OUTSIDE_BRACKETS.split(text))


def _parse_clause(clause: str) -> Expression:
    if found := _CLAUSE.fullmatch(clause):
        if operator := found["sign"] or found["word"]:
            values = found["values"].split(",") if found["word"] else [found["value"]]
            expression = Expression(found["key"], _OPERATORS[operator], tuple(v.strip() for v in values))
        else:
            expression = Expression(found["key"], "DoesNotExist" if found["absent"] else "Exists")
        if is_valid(expression) and not (operator and found["absent"]):
            return expression
    raise InputError(
        f"“{clause}” is not a label selector. Write key=value, key!=value, key in (a,b), key or !key, "
        "separated by commas."
    )


def describe(expression: Expression) -> str:
    key, values = expression.key, ",".join(expression.values)
    single = len(expression.values) == 1
    return {
        "In": f"{key}={values}" if single else f"{key} in ({values})",
        "NotIn": f"{key}!={values}" if single else f"{key} notin ({values})",
        "Exists": key,
        "DoesNotExist": f"!{key}",
        "Gt": f"{key}>{values}",
        "Lt": f"{key}<{values}",
    }.get(expression.operator, f"{key} {expression.operator} ({values})")
