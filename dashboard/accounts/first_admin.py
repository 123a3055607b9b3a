"""The link that creates the first admin. It works only while there is none, so it works once."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.core import signing
from django.urls import reverse

LINK_LIFETIME = timedelta(days=1)
_SALT = "everynode.first-admin"


def admin_exists() -> bool:
    return User.objects.filter(is_superuser=True).exists()


def is_last_with_password(user: User) -> bool:
    others = User.objects.filter(is_superuser=True, is_active=True).exclude(pk=user.pk)
    return user.is_superuser and not any(other.has_usable_password() for other in others)


def setup_path() -> str:
    return reverse("setup", args=[signing.dumps("setup", salt=_SALT)])


def is_valid(token: str) -> bool:
    try:
        signing.loads(token, salt=_SALT, max_age=LINK_LIFETIME)
    except signing.BadSignature:
        return False
    return not admin_exists()
