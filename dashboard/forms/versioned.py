"""Refuses a form that was opened before somebody else changed the same setting."""

from typing import Any

from auditlog.models import LogEntry
from django import forms
from django.db import connection, transaction
from django.db.models import Model
from django.utils.crypto import salted_hmac

from dashboard.audit import entries
from dashboard.audit.fields import audited_fields


class VersionedForm(forms.ModelForm):  # type: ignore[type-arg]
    """Save it with `save_if_valid`. The admin site has a transaction of its own."""

    MANAGED_NOTE = "The configuration file manages this. The next “everynode apply” undoes edits made here."

    # Not required: a script that posts its own fields has no old page to be misled by.
    version = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance._state.adding:
            self.initial["version"] = version_of(self.instance)

    def clean(self) -> Any:
        opened = self.cleaned_data.get("version")
        # A form that changes nothing, such as one that was sent twice, can undo nothing.
        if opened and set(self.changed_data) - {"version"} and opened != self._stored_version():
            self.add_error(None, self._refusal())
        return super().clean()

    def _stored_version(self) -> str:
        rows = type(self.instance)._base_manager.filter(pk=self.instance.pk)
        stored = (rows.select_for_update() if connection.in_atomic_block else rows).first()
        return version_of(stored) if stored else ""

    def _refusal(self) -> str:
        last = LogEntry.objects.get_for_object(self.instance).order_by("pk").last()
        author = entries.who(last) if last else ""
        changed = f"{author} changed this" if author else "This was changed"
        return f"Nothing was saved. {changed} after you opened the page. Open it again, and repeat your edit."


def version_of(row: Model) -> str:
    values = [row.serializable_value(name) for name in audited_fields(type(row))]
    for field in row._meta.many_to_many:
        values.append(sorted(getattr(row, field.name).values_list("pk", flat=True)))
    return salted_hmac(__name__, repr(values), algorithm="sha256").hexdigest()[:32]


def save_if_valid(form: VersionedForm) -> bool:
    """Holds the row from the check of its version until it is saved."""
    if not form.is_bound:
        return False
    with transaction.atomic():
        if form.is_valid():
            form.save()
    return form.is_valid()
