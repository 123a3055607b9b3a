"""Editing and deleting, which are the same for a channel and a schedule."""

from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from dashboard.forms.audience import AudienceForm
from dashboard.forms.posting import posted
from dashboard.forms.versioned import save_if_valid


@dataclass(frozen=True)
class AudiencePages:
    form_class: type[AudienceForm]
    noun: str
    # The route of the page that lists them.
    listing: str
    # What someone should know before deleting one.
    on_delete: str

    def find(self, request: HttpRequest, pk: int) -> Any:
        return get_object_or_404(self.form_class.Meta.model, pk=pk)

    def edit(self, request: HttpRequest, pk: int | None, **defaults: object) -> HttpResponse:
        row = None if pk is None else self.find(request, pk)
        form = self.form_class(posted(request), instance=row, initial={} if row else defaults)
        if save_if_valid(form):
            messages.success(request, f"Saved “{form.instance}”.")
            return redirect(self.listing)
        return render(request, "reports/audience_form.html", {"form": form, "pages": self})

    def delete(self, request: HttpRequest, pk: int, note: str = "") -> HttpResponse:
        row = self.find(request, pk)
        row.delete()
        messages.success(request, f"Deleted “{row}”. {note}".strip())
        return redirect(self.listing)
