"""Encryption of stored credentials."""

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings


class LostKeyError(Exception):
    def __init__(self) -> None:
        super().__init__(
            "The stored credentials were encrypted with a key that this server no longer has. "
            "Restore the key, or enter the credentials again. Nothing else is affected."
        )


def _keys() -> MultiFernet:
    return MultiFernet([Fernet(key) for key in settings.ENCRYPTION_KEYS])


def seal(secret: bytes) -> str:
    """Encrypts for a column whose name starts with `sealed_`, which is how key rotation finds it."""
    return _keys().encrypt(secret).decode()


def unseal(sealed: str) -> bytes:
    try:
        return _keys().decrypt(sealed)
    except InvalidToken:
        raise LostKeyError from None
