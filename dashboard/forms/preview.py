import io
from typing import Any

from django import forms

from clusters.kube.files import MEGABYTE, Upload
from clusters.models.cluster import ClusterQuerySet
from clusters.previews.proposal import Proposal
from clusters.previews.reading import UPLOAD_LIMIT, read_proposal
from dashboard.forms.connect import as_upload
from dashboard.forms.upload import FilesInput
from dashboard.forms.widgets import SecretTextarea


class _OptionalFiles(forms.FileField):
    widget = FilesInput

    def clean(self, data: Any, initial: Any = None) -> list[Upload]:
        return [as_upload(file) for file in data or ()]


class PreviewForm(forms.Form):
    text = forms.CharField(
        label="Paste, or drop files here",
        required=False,
        strip=False,
        widget=SecretTextarea({"rows": 9, "spellcheck": "false", "autocomplete": "off"}),
    )
    uploads = _OptionalFiles(
        label="Or choose files",
        required=False,
        help_text=f"Rendered manifests, or a plan as JSON. Up to {UPLOAD_LIMIT // MEGABYTE} MB in all.",
    )
    cluster = forms.ChoiceField(required=False)
    selector = forms.CharField(
        label="Cluster labels",
        required=False,
        max_length=600,
        widget=forms.TextInput({"placeholder": "env=prod"}),
    )
    namespace = forms.CharField(
        label="Default namespace",
        required=False,
        max_length=63,
        widget=forms.TextInput({"placeholder": "default"}),
    )
    delete = forms.CharField(
        label="Also deleted",
        required=False,
        max_length=5000,
        widget=forms.TextInput({"placeholder": "agents/old-shipper"}),
    )

    def __init__(self, clusters: ClusterQuerySet, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        names = clusters.values_list("name", flat=True)
        self.fields["cluster"] = forms.ChoiceField(
            required=False, choices=[("", "All clusters"), *zip(names, names, strict=True)]
        )

    def proposal(self) -> Proposal:
        given = self.cleaned_data
        uploads = list(given["uploads"])
        if given["text"].strip():
            data = given["text"].encode()
            uploads.append(Upload("The pasted text", io.BytesIO(data), len(data)))
        deletions = given["delete"].replace(",", " ").split()
        return read_proposal(uploads, given["namespace"], deletions, UPLOAD_LIMIT)
