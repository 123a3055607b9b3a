import re
from typing import Any

from django import forms
from django.db import transaction
from django.utils import timezone

from clusters.models import AzureLink
from clusters.pools.azure.credentials import CLOUDS, Method
from clusters.pools.providers import azure_provider
from clusters.secrets import seal
from dashboard.forms.posting import as_form_error

_METHODS = {
    Method.SERVICE_PRINCIPAL: "Service principal",
    Method.WORKLOAD_IDENTITY: "Workload identity of the pod that Everynode runs in",
    Method.MANAGED_IDENTITY: "Managed identity of the machine that Everynode runs on",
    Method.AZURE_CLI: "The Azure CLI's login on that machine",
}
_ID = re.compile(r"[A-Za-z0-9][-A-Za-z0-9.]*")


class AzureLinkForm(forms.ModelForm):  # type: ignore[type-arg]
    cloud = forms.ChoiceField(choices=[(key, cloud.title) for key, cloud in CLOUDS.items()])
    method = forms.ChoiceField(label="Sign in with", choices=list(_METHODS.items()))
    client_secret = forms.CharField(
        required=False,
        max_length=1000,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="For a service principal. It is stored encrypted; leave this empty to keep the stored one.",
    )

    class Meta:
        model = AzureLink
        fields = ["resource_id", "cloud", "method", "tenant_id", "client_id"]
        help_texts = {
            "resource_id": "As “az aks show --query id” prints it. An Arc connected cluster, or a hybrid "
            "provisioned cluster, works too.",
            "client_id": "For a service principal, or an identity that is not the default one.",
        }

    def clean_resource_id(self) -> str:
        # az prints it in quotes.
        resource_id: str = self.cleaned_data["resource_id"].strip('"').rstrip("/")
        with as_form_error():
            azure_provider(resource_id)
        return resource_id

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        needs_all = values.get("method") == Method.SERVICE_PRINCIPAL
        for name in ("tenant_id", "client_id"):
            if values.get(name) and not _ID.fullmatch(values[name]):
                self.add_error(name, "Must hold only letters, digits, “-” and “.”.")
            elif needs_all and values.get(name) == "":
                self.add_error(name, "A service principal needs this.")
        if needs_all and not (values.get("client_secret") or self.instance.sealed_client_secret):
            self.add_error("client_secret", "A service principal needs this.")
        return values

    @transaction.atomic
    def save(self, commit: bool = True) -> AzureLink:
        link: AzureLink = self.instance
        if link.method != Method.SERVICE_PRINCIPAL:
            link.sealed_client_secret = ""
        elif secret := self.cleaned_data["client_secret"]:
            link.sealed_client_secret = seal(secret.encode())
        if link.pk and {"resource_id", "cloud"}.intersection(self.changed_data):
            link.pools.all().delete()
            link.refreshed_at = None
        link.next_refresh_at, link.error = timezone.now(), ""
        super().save(commit)
        return link
