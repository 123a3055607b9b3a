"""Reads and validates a cluster's labels, and validates selectors."""

from django.core.exceptions import ValidationError

from clusters.analysis.selectors import is_label_key, is_label_value, parse_selector
from clusters.errors import InputError

MAX_LABELS = 64


def validate_selector(text: str) -> None:
    try:
        parse_selector(text)
    except InputError as error:
        raise ValidationError(str(error)) from None


def parse_labels(text: str) -> dict[str, str]:
    """From key=value pairs, with commas or spaces between them."""
    labels: dict[str, str] = {}
    for pair in text.replace(",", " ").split():
        key, equals, value = pair.partition("=")
        if not equals or not key:
            raise InputError(f"“{pair}” is not a label. Write key=value, with no space around the sign.")
        if labels.setdefault(key, value) != value:
            raise InputError(f"The label “{key}” is given two values.")
    try:
        validate_labels(labels)
    except ValidationError as error:
        raise InputError(error.messages[0]) from None
    return labels


def written_labels(labels: dict[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in sorted(labels.items()))


def validate_labels(labels: object) -> None:
    if not isinstance(labels, dict):
        raise ValidationError("Labels are keys with values, such as env=prod.")
    if len(labels) > MAX_LABELS:
        raise ValidationError(f"A cluster can have at most {MAX_LABELS} labels.")
    for key, value in labels.items():
        if not isinstance(key, str) or not is_label_key(key):
            raise ValidationError(f"“{key}” is not a label's key. Write it as env or example.com/team.")
        if not isinstance(value, str) or not is_label_value(value):
            raise ValidationError(
                f"“{value}” is not a label's value. Use up to 63 letters, digits, dashes, underscores "
                "and dots, with a letter or digit at each end."
            )
