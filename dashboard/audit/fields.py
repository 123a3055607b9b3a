"""Which rows are settings, and which of their fields a person sets."""

from django.apps import apps
from django.db.models import Model

from clusters.secrets import sealed_columns

# Each with the fields that count although no form edits them. A model with a secret is a setting too.
_SETTINGS = {
    "auth.User": (),
    "clusters.Cluster": ("source", "server", "ca_fingerprint"),
    "clusters.Grant": (),
    "clusters.PushToken": ("hint", "revoked_at"),
    "clusters.Requirement": (),
    "clusters.Silence": (),
    "clusters.Waiver": (),
    "dashboard.ApiToken": ("hint", "expires_at", "revoked_at"),
    "dashboard.Channel": ("service",),
    "dashboard.Schedule": (),
}
_NEVER = ("id", "created_at", "date_joined", "last_login", "is_staff")


def audited_models() -> list[type[Model]]:
    with_secrets = [model for model, _ in sealed_columns()]
    return list(dict.fromkeys([*map(apps.get_model, _SETTINGS), *with_secrets]))


def audited_fields(model: type[Model]) -> list[str]:
    extras = (*_SETTINGS.get(model._meta.label, ()), "managed_by_file")
    return [
        field.name
        for field in model._meta.fields
        if field.name not in _NEVER and (field.editable or field.name in extras or is_secret(field.name))
    ]


def is_secret(name: str) -> bool:
    return name == "password" or name.startswith("sealed_")
