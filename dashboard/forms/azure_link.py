"""The released name and arguments of Azure's `LinkForm`."""

import inspect
from typing import Any

from django.forms import ModelForm

from clusters.models import PoolLink
from clusters.pools.providers import LINKINGS
from dashboard.forms.pool_link import LinkForm


class AzureLinkForm(LinkForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Takes a ModelForm's arguments."""
        given = inspect.signature(ModelForm).bind(*args, **kwargs).arguments
        self.instance = given.pop("instance", None) or PoolLink()
        initial = given.pop("initial", None) or {}
        super().__init__(LINKINGS["azure"], self.instance, given.pop("data", None), **given)
        self.initial = {**self.initial, **initial}

    def save(self, commit: bool = True) -> PoolLink:
        return super().save() if commit else self.filled_link()
