"""What schedules and channels have in common: some clusters, and who hears about them."""

import re
from typing import Self, TypeVar

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import models

from clusters.models import Cluster
from clusters.models.choosing import ChoosesClusters
from clusters.models.visibility import VisibleQuerySet

MAX_RECIPIENTS = 50
# "Name <address>", as copied from a mail client; or anything else between separators.
_RECIPIENT = re.compile(r'(?:"[^"]*"\s*|[^<>,;@\n"]*)<([^<>]+)>|([^\s,;]+)')
_MAX_RECIPIENTS_LENGTH = 5000


def addresses_in(text: str) -> list[str]:
    found = ((named or bare).strip() for named, bare in _RECIPIENT.findall(text))
    return list({address.lower(): address for address in found}.values())


def validate_recipients(text: str) -> None:
    if len(text) > _MAX_RECIPIENTS_LENGTH or len(addresses_in(text)) > MAX_RECIPIENTS:
        raise ValidationError(f"Give at most {MAX_RECIPIENTS} addresses. For more, use a mailing list.")
    for address in addresses_in(text):
        try:
            validate_email(address)
        except ValidationError:
            raise ValidationError(f"“{address}” is not an email address.") from None


_Audience = TypeVar("_Audience", bound="Audience")


class AudienceQuerySet(VisibleQuerySet[_Audience]):
    def within(self, cluster_ids: list[int]) -> Self:
        """Those that are about some of these clusters, and about no other."""
        fleet, allowed = list(Cluster.objects.only("labels")), set(cluster_ids)
        listed = models.Prefetch("clusters", Cluster.objects.only("pk"))
        rows = self.model._default_manager.filter(all_clusters=False).prefetch_related(listed)
        chosen = {row.pk: {cluster.pk for cluster in row.chosen_among(fleet)} for row in rows}
        return self.filter(pk__in=[pk for pk, ids in chosen.items() if ids and ids <= allowed])


class Audience(ChoosesClusters):
    name = models.CharField(max_length=100, unique=True)
    enabled = models.BooleanField(default=True)
    # A flag, not an empty list: deleting the last chosen cluster must not widen the audience's view.
    all_clusters = models.BooleanField(default=True, help_text="Includes clusters that are added later.")
    clusters = models.ManyToManyField(Cluster, blank=True, related_name="+")
    recipients = models.TextField(
        blank=True,
        validators=[validate_recipients],
        help_text="Email addresses, separated by commas or lines.",
    )

    objects = AudienceQuerySet.as_manager()

    class Meta:
        abstract = True
        ordering = ["name"]

    def __str__(self) -> str:
        return str(self.name)

    @property
    def addresses(self) -> list[str]:
        return addresses_in(self.recipients)
