"""Kubernetes' resource quantities, such as 250m and 1.5Gi, as whole numbers and back."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

CPU, MEMORY, PODS = "cpu", "memory", "pods"
# More than any node has. Sums of such amounts still fit in 64 bits.
LARGEST = 2**50

Quantity = str | int | float
# By resource name. CPU is in thousandths of a core, and the rest in bytes or pieces.
Amounts = dict[str, int]

_QUANTITY = re.compile(r"\+?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE]([+-]?[0-9]{1,2})|([A-Za-z]*))")
_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", start=1)}
_DECIMAL = {letter: Fraction(1000) ** power for power, letter in enumerate([*"num", "", *"kMGTPE"], start=-3)}
_UNITS = _BINARY | _DECIMAL


@lru_cache(maxsize=4096)
def parse_amount(resource: str, quantity: Quantity) -> int | None:
    """Rounded up, as the scheduler does. None if it is not a quantity, or is negative."""
    found = _QUANTITY.fullmatch(str(quantity).strip())
    if found is None:
        return None
    digits, exponent, suffix = found.groups()
    unit = Fraction(10) ** int(exponent) if exponent else _UNITS.get(suffix)
    if unit is None:
        return None
    amount = Fraction(digits) * unit * (1000 if resource == CPU else 1)
    return min(math.ceil(amount), LARGEST)


def parse_amounts(quantities: Mapping[str, Quantity]) -> Amounts:
    """Leaves out what is not a quantity."""
    amounts = {}
    for resource, quantity in quantities.items():
        if (amount := parse_amount(resource, quantity)) is not None:
            amounts[resource] = amount
    return amounts


def format_amount(resource: str, amount: int) -> str:
    """For people: 250m, 2, 512Mi, 7.6Gi."""
    if resource == CPU:
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if resource in (MEMORY, "ephemeral-storage") or resource.startswith("hugepages-"):
        for suffix, unit in reversed(_BINARY.items()):
            if amount >= unit:
                return f"{round(amount / unit, 1):g}{suffix}"
    return str(amount)
