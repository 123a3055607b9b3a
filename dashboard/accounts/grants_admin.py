from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest

from clusters.analysis.wording import count
from clusters.models import Cluster, Grant
from dashboard.accounts.grants import why_idle
from dashboard.forms.versioned import VersionedForm


class GrantForm(VersionedForm):
    class Meta:
        model = Grant
        fields = ["user", "group", "role", "cluster_selector"]
        widgets = {"cluster_selector": forms.TextInput({"class": "vTextField"})}


@admin.register(Grant)
class GrantAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    form = GrantForm
    list_display = ["holder", "role", "cluster_selector", "matches_now", "managed_by_file"]
    list_filter = ["role", "managed_by_file"]
    list_select_related = ["user"]
    search_fields = ["user__username", "group", "cluster_selector"]

    def matches_now(self, grant: Grant) -> str:
        return count(Cluster.objects.matching(grant.cluster_selector).count(), "cluster")

    def save_model(self, request: HttpRequest, obj: Grant, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if note := why_idle(obj):
            messages.warning(request, note)
