"""Encryption of stored credentials."""

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.apps import apps
from django.conf import settings
from django.db import models

from clusters.errors import ClusterError


class LostKeyError(ClusterError):
    def __init__(self) -> None:
        super().__init__(
            "credentials",
            "The stored credentials were encrypted with a key that this server no longer has. "
            "Restore the key, or enter the credentials again. Nothing else is affected.",
        )


def _ring(keys: list[str]) -> MultiFernet:
    return MultiFernet([Fernet(key) for key in keys])


def seal(secret: bytes) -> str:
    """Encrypts for a column whose name starts with `sealed_`, which is how key rotation finds it."""
    return _ring(settings.ENCRYPTION_KEYS).encrypt(secret).decode()


def unseal(sealed: str) -> bytes:
    try:
        return _ring(settings.ENCRYPTION_KEYS).decrypt(sealed)
    except InvalidToken:
        raise LostKeyError from None


def holds(sealed: str, secret: bytes) -> bool:
    """Sealing the same secret twice gives two texts, so they cannot be compared."""
    try:
        return unseal(sealed) == secret
    except LostKeyError:
        return False


def sealed_columns() -> list[tuple[type[models.Model], str]]:
    return [
        (model, field.name)
        for model in apps.get_models()
        for field in model._meta.fields
        if field.name.startswith("sealed_")
    ]


def reseal_all(keys: list[str]) -> tuple[int, list[models.Model]]:
    """Encrypts every secret with the first key. Returns how many, and the rows that no key opens."""
    ring = _ring(keys)
    resealed, lost = 0, []
    for model, column in sealed_columns():
        for row in model._base_manager.all():
            if not (old := getattr(row, column)):
                continue
            try:
                new = ring.rotate(old).decode()
            except InvalidToken:
                lost.append(row)
            else:
                # Credentials that were replaced meanwhile are newer, and stay.
                resealed += model._base_manager.filter(pk=row.pk, **{column: old}).update(**{column: new})
    return resealed, lost
