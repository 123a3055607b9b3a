from datetime import datetime
from typing import Any

from django import forms

from clusters.connecting import NAME_LIMIT, check_dump_time, check_name
from clusters.kube.files import MEGABYTE, Upload
from dashboard.forms.connect import as_upload
from dashboard.forms.posting import as_form_error

# It is read while the browser waits.
UPLOAD_LIMIT = 50 * MEGABYTE


class FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    widget = FilesInput

    def clean(self, data: Any, initial: Any = None) -> list[Upload]:
        clean_one = super().clean
        uploads = [as_upload(clean_one(file, initial)) for file in data or [None]]
        if sum(upload.size for upload in uploads) > UPLOAD_LIMIT:
            raise forms.ValidationError(
                f"An upload can be at most {UPLOAD_LIMIT // MEGABYTE} MB. "
                "Run “everynode import_dump” on the server."
            )
        return uploads


class DumpForm(forms.Form):
    name = forms.CharField(
        label="Cluster name",
        max_length=NAME_LIMIT,
        help_text="Use an earlier dump's name to add to its history.",
    )
    dump = FilesField(
        label="Files",
        allow_empty_file=True,
        help_text="JSON or YAML, or a .zip, .tar.gz or .gz of them. They are read as one moment. "
        f"Up to {UPLOAD_LIMIT // MEGABYTE} MB together, once unpacked.",
    )
    as_of = forms.DateTimeField(
        label="Made at (optional)",
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local"}),
        help_text="In your time zone. If left empty, the dump's newest timestamp is used.",
    )

    replace = forms.BooleanField(
        required=False,
        help_text="If the name stands for another cluster than this dump's, forget that one's history.",
    )

    def clean_as_of(self) -> datetime | None:
        with as_form_error():
            return check_dump_time(self.cleaned_data["as_of"])

    def clean_name(self) -> str:
        with as_form_error():
            return check_name(self.cleaned_data["name"])
