"""Image references, and the versions that they stand for."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

UNKNOWN_VERSION = "unknown"
# As much of a digest as `docker images` shows.
_DIGEST_DIGITS = 12
_LONGEST_PART = 200
_NUMBERED = re.compile(r"v?[0-9]+(?:$|[.\-_+])")
_NUMBER = re.compile(r"[0-9]{1,18}")
_PRE_RELEASE = re.compile(r"[-.](?:alpha|beta|rc|pre|dev)", re.IGNORECASE)


class Image(NamedTuple):
    # Without the registry's host.
    repository: str
    tag: str
    # Shortened.
    digest: str

    @property
    def name(self) -> str:
        return self.repository.rpartition("/")[2]

    @property
    def version(self) -> str:
        """The tag. One such as `latest` moves from build to build, so it comes with its digest."""
        if not self.tag:
            return self.digest or "latest"
        if self.digest and not _NUMBER.search(self.tag):
            return f"{self.tag}@{self.digest}"
        return self.tag


@lru_cache(maxsize=4096)
def parse_image(reference: str) -> Image:
    named, _, digest = reference.strip().partition("@")
    *folders, last = named.split("/")
    name, _, tag = last.partition(":")
    if folders and (folders[0] == "localhost" or "." in folders[0] or ":" in folders[0]):
        folders = folders[1:]
    repository = "/".join([*folders, name]).lower().removeprefix("library/")
    return Image(repository[-_LONGEST_PART:], tag[:_LONGEST_PART], short_digest(digest))


def short_digest(digest: str) -> str:
    algorithm, colon, digits = digest.partition(":")
    return f"{algorithm[:16]}:{digits[:_DIGEST_DIGITS]}" if colon else ""


def version_aliases(seen: Iterable[tuple[str, str]]) -> dict[str, str]:
    """From (version, digest) pairs: the version to use for a bare digest, and for v2.1 beside 2.1."""
    seen = sorted(seen)
    versions = {version for version, _ in seen}
    plain = {f"v{each}": each for each in versions if is_numbered(each) and f"v{each}" in versions}
    tagged = {digest: version for version, digest in seen if digest and digest not in version}
    return plain | {digest: plain.get(version, version) for digest, version in tagged.items()}


def spellings_of(tag: str) -> tuple[str, ...]:
    """Registries differ on whether a release has a v before its number."""
    if not is_numbered(tag):
        return (tag,)
    return tag, tag[1:] if tag.startswith("v") else f"v{tag}"


def is_numbered(version: str) -> bool:
    return bool(_NUMBERED.match(version))


def numbers_in(text: str) -> tuple[int, ...]:
    return tuple(map(int, _NUMBER.findall(text)))


def version_order(version: str) -> tuple[bool, tuple[int, ...], bool, tuple[int, ...], str]:
    """Sorts oldest first: 2.9, 2.10-rc1, 2.10. Digests and words have no order, and come before all."""
    if not is_numbered(version):
        return False, (), False, (), version
    release, *pre_release = _PRE_RELEASE.split(version, maxsplit=1)
    return True, numbers_in(release), not pre_release, numbers_in("".join(pre_release)), version


def is_newer(version: str, other: str) -> bool:
    """False where either has no number to go by, or they are two vendors' builds of one release."""
    if not (is_numbered(version) and is_numbered(other)):
        return False
    (release, builder), (other_release, other_builder) = _build_of(version), _build_of(other)
    if release == other_release and builder != other_builder and not _PRE_RELEASE.search(version + other):
        return False
    return version_order(version)[:-1] > version_order(other)[:-1]


def _build_of(version: str) -> tuple[str, str]:
    """("1.34.0", "eksbuild") for v1.34.0-eksbuild.2."""
    release, *suffix = re.split(r"[-+_]", version.removeprefix("v"), maxsplit=1)
    return release, "".join(filter(str.isalpha, "".join(suffix)))
