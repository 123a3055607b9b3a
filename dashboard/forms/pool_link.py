"""The form that links a cluster to a source of pools. Its fields follow from what the provider declares."""

import re
from typing import Any

from django import forms
from django.core.validators import RegexValidator
from django.db import transaction
from django.http import QueryDict
from django.utils import timezone

from clusters.changes.linking import read_from_holder
from clusters.models import Cluster, PoolLink
from clusters.pools.providers import PROVIDERS
from clusters.pools.providers.links import LinkField, Linking
from clusters.secrets import seal
from dashboard.forms.posting import as_form_error
from dashboard.forms.versioned import VersionField, refuse_if_stale, version_of
from dashboard.forms.widgets import SecretTextarea

_SECRET = "client_secret"
_SIGN_IN_COLUMNS = (
    "method",
    "cloud",
    "tenant_id",
    "client_id",
    "sealed_client_secret",
    "role",
    "external_id",
)
_LONGEST_VALUE, _LONGEST_SECRET = 253, 10_000


def link_through(linking: Linking, cluster: Cluster) -> PoolLink | None:
    """A cluster has at most one link of each kind."""
    links = (link for link in cluster.pool_links.all() if not link.is_found)
    return next((link for link in links if link.provider.linking is linking), None)


class LinkForm(forms.Form):
    version = VersionField()

    def __init__(self, linking: Linking, link: PoolLink, data: QueryDict | None, **options: Any) -> None:
        """`link` is unsaved for a new one."""
        names = ("resource_id", "method", "holder", *linking.fields)
        initial = {name: getattr(link, name) for name in names if name != _SECRET}
        initial["version"] = version_of(link)
        # What is needed depends on the method, so the browser cannot be the judge.
        options = {"use_required_attribute": False, "label_suffix": "", **options}
        super().__init__(data, initial=initial, **options)
        self.linking, self.link = linking, link
        if linking.through_cluster:
            others = Cluster.objects.exclude(pk=link.cluster_id)
            self.fields["holder"] = forms.ModelChoiceField(others, label="Management cluster")
        self.fields["resource_id"] = forms.CharField(
            label=linking.resource_label, help_text=linking.resource_help, max_length=600
        )
        if linking.methods:
            self._add_sign_in()

    def _add_sign_in(self) -> None:
        others = PoolLink.objects.filter(holder=None).exclude(pk=self.link.pk).select_related("cluster")
        self._lenders = {
            f"like-{other.pk}": other for other in others if other.provider.linking is self.linking
        }
        choices = [
            *((str(key), method.title) for key, method in self.linking.methods.items()),
            *((key, f"A copy of the sign-in of {other.cluster}") for key, other in self._lenders.items()),
        ]
        self.fields["method"] = forms.ChoiceField(label="Sign in with", choices=choices)
        for name, declared in self.linking.fields.items():
            self.fields[name] = self._secret_field(declared) if name == _SECRET else _plain_field(declared)

    def _secret_field(self, declared: LinkField) -> forms.Field:
        keeping = "Leave this empty to keep the stored one." if self.link.sealed_client_secret else ""
        long = SecretTextarea({"rows": 4, "spellcheck": "false", "autocomplete": "off"})
        return forms.CharField(
            label=declared.label,
            required=False,
            max_length=_LONGEST_SECRET,
            widget=long if declared.is_long else forms.PasswordInput({"autocomplete": "new-password"}),
            help_text=f"{declared.help_text} It is stored encrypted. {keeping}".strip(),
        )

    def clean_resource_id(self) -> str:
        # The clouds' commands print it in quotes.
        resource_id = self.linking.tidy(self.cleaned_data["resource_id"].strip('"').rstrip("/"))
        if not any(each.linking is self.linking and each.answers_for(resource_id) for each in PROVIDERS):
            raise forms.ValidationError(self.linking.resource_rule)
        if (
            PoolLink.objects.filter(cluster=self.link.cluster_id, resource_id=resource_id)
            .exclude(pk=self.link.pk)
            .exists()
        ):
            raise forms.ValidationError("Those pools are already found in the cluster itself.")
        return resource_id

    def clean_client_secret(self) -> str:
        secret: str = self.cleaned_data[_SECRET]
        if secret and (check := self.linking.fields[_SECRET].check):
            with as_form_error():
                check(secret)
        return secret

    def clean(self) -> None:
        refuse_if_stale(self, self.link)
        values = self.cleaned_data
        if method := self.linking.methods.get(values.get("method", "")):
            for name in method.needs:
                if values.get(name) == "" and not (name == _SECRET and self.link.sealed_client_secret):
                    self.add_error(name, f"{method.title} needs this.")

    def filled_link(self) -> PoolLink:
        """Not yet saved."""
        link, values = self.link, self.cleaned_data
        link.resource_id, link.holder = values["resource_id"], values.get("holder")
        if not self.linking.methods:
            return link
        if lender := self._lenders.get(values["method"]):
            for column in _SIGN_IN_COLUMNS:
                setattr(link, column, getattr(lender, column))
            link.role = values.get("role") or link.role
            return link
        for name in {"method", *self.linking.fields} - {_SECRET}:
            setattr(link, name, values[name])
        if _SECRET not in self.linking.methods[link.method].needs:
            link.sealed_client_secret = ""
        elif values[_SECRET]:
            link.sealed_client_secret = seal(values[_SECRET].encode())
        return link

    @transaction.atomic
    def save(self) -> PoolLink:
        link = self.filled_link()
        stored = PoolLink.objects.filter(pk=link.pk).values_list("resource_id", "cloud", "holder").first()
        if stored and stored != (link.resource_id, link.cloud, link.holder_id):
            link.pools.all().delete()
            link.refreshed_at = None
        link.next_refresh_at, link.error = timezone.now(), ""
        link.save()
        read_from_holder(link)
        return link


def _plain_field(declared: LinkField) -> forms.Field:
    if declared.choices:
        return forms.ChoiceField(label=declared.label, choices=list(declared.choices.items()))
    rule = RegexValidator(re.compile(rf"\A(?:{declared.pattern or '.*'})\Z"), f"Must be {declared.rule}.")
    return forms.CharField(
        label=declared.label,
        help_text=declared.help_text,
        required=False,
        max_length=_LONGEST_VALUE,
        validators=[rule],
    )
