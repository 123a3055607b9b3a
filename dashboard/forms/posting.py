"""What every form that is posted needs."""

from collections.abc import Iterator
from contextlib import contextmanager

from django import forms
from django.http import HttpRequest, QueryDict

from clusters.errors import InputError


def posted(request: HttpRequest) -> QueryDict | None:
    """Unlike `request.POST or None`, this takes a form whose boxes are all unticked."""
    return request.POST if request.method == "POST" else None


@contextmanager
def as_form_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise forms.ValidationError(str(error)) from None
