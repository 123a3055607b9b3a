"""Refuses a form that was opened before somebody else changed the same setting."""

from typing import Any

from auditlog.models import LogEntry
from django import forms
from django.db import connection, transaction
from django.db.models import Model
from django.utils.crypto import salted_hmac

from dashboard.audit import entries
from dashboard.audit.fields import audited_fields

NOT_STORED = "none"


class VersionField(forms.CharField):
    def __init__(self) -> None:
        # Not required: a script that posts its own fields has no old page to be misled by.
        super().__init__(widget=forms.HiddenInput, required=False)


class VersionedForm(forms.ModelForm):  # type: ignore[type-arg]
    """Save it with `save_if_valid`. The admin site has a transaction of its own."""

    MANAGED_NOTE = "The configuration file manages this. The next “everynode apply” undoes edits made here."

    version = VersionField()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance._state.adding:
            self.initial["version"] = version_of(self.instance)

    def clean(self) -> Any:
        refuse_if_stale(self, self.instance)
        return super().clean()


def refuse_if_stale(form: forms.BaseForm, row: Model) -> None:
    """For the `clean` of a form that has a VersionField."""
    opened = form.cleaned_data.get("version")
    # A form that changes nothing, such as one that was sent twice, can undo nothing.
    if opened and set(form.changed_data) - {"version"} and opened != _stored_version(row):
        last = LogEntry.objects.get_for_object(row).order_by("pk").last() if row.pk else None
        author = entries.who(last) if last else ""
        changed = f"{author} changed this" if author else "This was changed"
        advice = "Open it again, and repeat your edit."
        form.add_error(None, f"Nothing was saved. {changed} after you opened the page. {advice}")


def _stored_version(row: Model) -> str:
    # PostgreSQL cannot lock a row together with the outer joins that its usual order may need.
    rows = type(row)._base_manager.filter(pk=row.pk).order_by("pk")
    stored = (rows.select_for_update() if connection.in_atomic_block else rows).first()
    return version_of(stored) if stored else NOT_STORED


def version_of(row: Model) -> str:
    if row.pk is None:
        return NOT_STORED
    values = [row.serializable_value(name) for name in audited_fields(type(row))]
    for field in row._meta.many_to_many:
        values.append(sorted(getattr(row, field.name).values_list("pk", flat=True)))
    return salted_hmac(__name__, repr(values), algorithm="sha256").hexdigest()[:32]


def save_if_valid(form: Any) -> bool:
    """Holds the row from the check of its version until it is saved."""
    if not form.is_bound:
        return False
    with transaction.atomic():
        if form.is_valid():
            form.save()
    return bool(form.is_valid())
