from django.conf import settings
from django.urls import reverse


def link(name: str, *args: object) -> str:
    """A page's full address, for a reader who is not on the site."""
    return f"{settings.BASE_URL}{reverse(name, args=args)}"
