"""The commands that start a pusher, ready to paste."""

import re
import shlex

from django.conf import settings

from clusters.remote import TOKEN_VARIABLE

IMAGE_PLACEHOLDER = "YOUR_REGISTRY/everynode"
_IMAGE = re.compile(r"(?P<repository>[a-z0-9][\w.:/-]*?)(:(?P<tag>\w[\w.-]*))?", re.ASCII)


def _split_image(image: str) -> tuple[str, str]:
    """The repository and the tag. Either is empty if it is not given."""
    found = _IMAGE.fullmatch(image)
    return (found["repository"], found["tag"] or "") if found else ("", "")


def helm_command(secret: str) -> str:
    repository, tag = _split_image(settings.PUSHER_IMAGE)
    values = {
        "image.repository": repository or IMAGE_PLACEHOLDER,
        "image.tag": tag,
        "push.server": settings.BASE_URL,
        "push.token": secret,
    }
    lines = [
        "helm upgrade --install everynode-push deploy/chart",
        "--namespace everynode --create-namespace --set rbac.logs=true",
        *(f"--set-string {shlex.quote(f'{name}={value}')}" for name, value in values.items() if value),
    ]
    return " \\\n  ".join(lines)


def plain_command(secret: str) -> str:
    return f"{TOKEN_VARIABLE}={secret} everynode push --server {shlex.quote(settings.BASE_URL)}"
