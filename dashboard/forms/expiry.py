from datetime import datetime, timedelta

from django import forms
from django.utils import timezone

_HOURS = {"1 hour": 1, "4 hours": 4, "1 day": 24, "1 week": 168, "30 days": 720, "90 days": 2160}


def _from_now(hours: str) -> datetime:
    return timezone.now() + timedelta(hours=int(hours))


def expiry_field(initial: str) -> forms.TypedChoiceField:
    """Offers lengths of time, and cleans to the moment when the chosen one ends."""
    choices = [(hours, label) for label, hours in _HOURS.items()]
    return forms.TypedChoiceField(
        label="Expires in", choices=choices, coerce=_from_now, initial=_HOURS[initial]
    )
