"""What the pool and toleration editors share."""

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
from django import forms
from django.core import signing
from django.core.exceptions import BadRequest
from django.http import QueryDict

from clusters.changes.drafts import Draft
from clusters.changes.workflow import REASON_LIMIT
from clusters.errors import InputError
from dashboard.forms.rows import Rows

_Base = TypeVar("_Base")


class Editor(forms.Form):
    """Remembers what it was opened on. Only the difference is proposed, so others' edits since are kept."""

    reason = forms.CharField(required=False, max_length=REASON_LIMIT)

    lists: Sequence[Rows[Any]] = ()
    sealed_base = ""

    def opened_on(self, current: _Base, kind: type[_Base], data: QueryDict | None) -> _Base:
        self.sealed_base = (
            data.get("base", "") if data else signing.dumps(msgspec.to_builtins(current), compress=True)
        )
        try:
            return msgspec.convert(signing.loads(self.sealed_base), kind)
        except (signing.BadSignature, msgspec.ValidationError):
            raise BadRequest("The form is damaged. Open the editor again.") from None

    def make_draft(self) -> Draft:
        raise NotImplementedError

    def draft(self) -> Draft | None:
        """None while something cannot be read."""
        if self.has_errors:
            return None
        try:
            return self.make_draft()
        except InputError as error:
            if not self.is_bound:
                raise
            self.add_error(None, str(error))
            return None

    @property
    def has_errors(self) -> bool:
        return bool(self.errors) or any(rows.has_errors for rows in self.lists)
