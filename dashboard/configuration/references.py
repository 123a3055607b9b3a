"""Fetches the secrets that the file refers to, where the command runs. The API never does."""

import os
from pathlib import Path
from typing import NamedTuple

from clusters.errors import InputError
from dashboard.configuration.entries import Configuration, Reference
from dashboard.configuration.reading import SIZE_LIMIT, Source, decoded


class Fetched(NamedTuple):
    text: str
    # Set if it is a file that the server can read again.
    path: Path | None = None


# By the reference, as text.
Secrets = dict[str, Fetched]


def fetch_secrets(source: Source, configuration: Configuration, folder: Path) -> Secrets:
    """A relative path starts from the folder of the configuration file."""
    secrets, problems = {}, []
    for place, reference in configuration.references():
        try:
            secrets[str(reference)] = _fetch(reference, folder)
        except InputError as error:
            problems.append((place, str(error)))
    if problems:
        raise source.refusal(problems)
    return secrets


def _fetch(reference: Reference, folder: Path) -> Fetched:
    if reference.env:
        origin, path = f"The environment variable {reference.env}", None
        content = os.environb.get(reference.env.encode(), b"")
    else:
        path = folder / os.path.expanduser(reference.file)
        origin = f"The file {path}"
        try:
            with path.open("rb") as file:
                content = file.read(SIZE_LIMIT + 1)
        except OSError as error:
            raise InputError(f"{origin} cannot be read: {error.strerror}.") from None
    text = decoded(origin, content)
    if not text.strip():
        raise InputError(f"{origin} is {'empty' if path else 'not set, or empty'}.")
    return Fetched(text, path)
