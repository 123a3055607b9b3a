import io
from functools import cached_property
from typing import Any

import msgspec
from django import forms

from clusters.connecting import NAME_LIMIT, check_name, differs
from clusters.errors import InputError
from clusters.kube.access import Access
from clusters.kube.connection import Connection
from clusters.kube.files import MEGABYTE, Upload
from clusters.kube.kubeconfig import Kubeconfig, read_uploaded
from clusters.models import Cluster, PoolLink
from clusters.pools.tokens import issuer_for, provider_of, signed_in
from dashboard.forms.pool_link import LinkForm, link_through
from dashboard.forms.posting import as_form_error
from dashboard.forms.widgets import SecretTextarea

CONTEXT_LIMIT = 200
# Django refuses a larger form outright, with no message.
PASTE_LIMIT = 2 * MEGABYTE


class Offer(msgspec.Struct):
    """A context that the admin may pick: its connection, or why it has none."""

    context: str
    connection: Connection | None = None
    refusal: str = ""


def as_upload(file: Any) -> Upload:
    return Upload(file.name, file.file, file.size)


class KubeconfigForm(forms.Form):
    text = forms.CharField(
        label="Paste a kubeconfig",
        required=False,
        strip=False,
        max_length=PASTE_LIMIT,
        widget=SecretTextarea(
            {"rows": 11, "class": "font-monospace", "spellcheck": "false", "autocomplete": "off"}
        ),
    )
    file = forms.FileField(label="Or upload one", required=False, allow_empty_file=True)

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return {}
        text, file = self.cleaned_data["text"], self.cleaned_data["file"]
        if bool(text.strip()) == (file is not None):
            raise forms.ValidationError("Paste a kubeconfig or choose a file: one of the two.")
        pasted = text.encode()
        with as_form_error():
            upload = as_upload(file) if file else Upload("The pasted text", io.BytesIO(pasted), len(pasted))
            kubeconfig = read_uploaded(upload)
        if len(kubeconfig.contexts) > CONTEXT_LIMIT:
            raise forms.ValidationError(
                f"It has more than {CONTEXT_LIMIT} contexts. Run “everynode import_kubeconfig” on the server."
            )
        offers = [_offer(kubeconfig, context) for context in kubeconfig.contexts]
        if not any(offer.connection for offer in offers):
            raise forms.ValidationError(list(dict.fromkeys(offer.refusal for offer in offers))[:3])
        return {"offers": offers}


def _offer(kubeconfig: Kubeconfig, context: str) -> Offer:
    try:
        return Offer(context, kubeconfig.connection(context, issuer_for))
    except InputError as error:
        return Offer(context, refusal=str(error))


class ContextForm(forms.Form):
    chosen = forms.BooleanField(required=False)
    name = forms.CharField(label="Name in Everynode", required=False, max_length=NAME_LIMIT)
    replace = forms.BooleanField(
        label="Replace that cluster", required=False, help_text="It keeps its history, and becomes read-only."
    )

    def __init__(self, data: Any, number: int, context: str, connection: Connection, chosen: bool) -> None:
        super().__init__(data, prefix=str(number), initial={"name": context, "chosen": chosen})
        self.fields["chosen"].label = context
        self.connection = connection
        self.name_is_taken = False
        self.access: Access | None = None

    @cached_property
    def link_form(self) -> LinkForm | None:
        """For a context whose plug-in Everynode stands in for: the cloud credentials that it needs."""
        issuer = self.connection.identity.issuer
        if issuer is None or (linking := provider_of(issuer).linking) is None:
            return None
        known = Cluster.objects.filter(name=self["name"].value()).first()
        link = link_through(linking, known) if known and not differs(known, self.connection) else None
        data = self.data if self.is_bound and self["chosen"].value() else None
        link = link or PoolLink(resource_id=issuer.resource_id, role=issuer.role)
        return LinkForm(linking, link, data, prefix=f"{self.prefix}-link")  # type: ignore[arg-type]

    def signed_in_connection(self) -> Connection:
        if self.link_form is None:
            return self.connection
        link = self.link_form.filled_link()
        return signed_in(self.connection, link.resource_id, link.sign_in())

    def save_link(self, cluster: Cluster) -> None:
        if form := self.link_form:
            if form.link.pk is None and (outdated := link_through(form.linking, cluster)):
                outdated.delete()
            form.link.cluster = cluster
            form.save()

    def clean(self) -> None:
        if self.errors or not self.cleaned_data["chosen"]:
            return
        if self.link_form and not self.link_form.is_valid():
            self.add_error(None, "Correct the cloud credentials.")
        try:
            known = Cluster.objects.filter(name=check_name(self.cleaned_data["name"])).first()
        except InputError as error:
            raise forms.ValidationError({"name": str(error)}) from None
        if known and (difference := differs(known, self.connection)):
            self.name_is_taken = True
            if not self.cleaned_data["replace"]:
                self.add_error("name", f"{difference} Choose another name, or replace it.")


def context_forms(data: Any, offers: list[Offer], renewed: Cluster | None) -> list[ContextForm]:
    """One for each usable context. With `renewed`, whichever is ticked updates that cluster."""
    usable = [(offer.context, offer.connection) for offer in offers if offer.connection]
    found = [ContextForm(data, number, *each, chosen=len(usable) == 1) for number, each in enumerate(usable)]
    if renewed is None:
        _suggest_known_names(found)
        return found
    for form in found:
        form.initial["name"] = renewed.name
        form.fields["name"].disabled = True
    if fitting := [form for form in found if not differs(renewed, form.connection)]:
        fitting[0].initial["chosen"] = True
    return found


def _suggest_known_names(found: list[ContextForm]) -> None:
    """A cluster that is known under another name than its context's would otherwise be added twice."""
    taken = {form.initial["name"] for form in found}
    known = list(Cluster.objects.filter(server__in={form.connection.server for form in found}))
    for form in found:
        names = [cluster.name for cluster in known if not differs(cluster, form.connection)]
        if names and taken.isdisjoint(names):
            form.initial["name"] = names[0]
            form.fields["name"].help_text = "This cluster is already connected, and gets new credentials."
            taken.add(names[0])
