"""Which DaemonSets are the same software, and what to call it."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from clusters.analysis.fleet.images import Image, parse_image
from clusters.kube.observation import DaemonSet

# Images that run whatever script they are given, so that only the DaemonSet's name tells what it is.
_BASE_IMAGES = frozenset(
    {"alpine", "bash", "busybox", "debian", "kubectl", "pause", "python", "startup-script", "ubi", "ubuntu"}
)
# Names that many vendors use, as in datadog/agent and calico/node.
_COMMON_WORDS = frozenset(
    {"agent", "app", "collector", "controller", "daemon", "daemonset", "driver", "ds", "exporter", "node"}
    | {"operator", "plugin", "proxy", "server"}
)
# Folders in which a mirror keeps anybody's images.
_MIRROR_FOLDER = re.compile(r"(?:.*[-_])?(?:mirrors?|cache|remote|external|images|vendor|third.?party)")
_HELPERS = re.compile(
    r"rbac-proxy|driver-registrar|liveness-?probe|reload|proxyv2|linkerd.*proxy|oauth2?-proxy|sidecar|^pause$"
)
_WORD = re.compile(r"[a-z0-9]+")


class Signature(NamedTuple):
    """What a DaemonSet says about which software it is."""

    name: str
    # Its app.kubernetes.io/name, k8s-app or app label.
    app: str
    # Of the main container's image.
    repository: str

    @property
    def image_name(self) -> str:
        return self.repository.rpartition("/")[2]

    @property
    def vendor(self) -> str:
        """The folder that holds the image. A mirror may keep it, replace it or drop it."""
        folder = self.repository.rpartition("/")[0].rpartition("/")[2]
        return "" if _MIRROR_FOLDER.fullmatch(folder) else folder

    @property
    def runs_base_image(self) -> bool:
        return self.image_name in _BASE_IMAGES or not self.repository

    @property
    def names(self) -> set[str]:
        return {self.name, self.app} - {""}

    @property
    def software(self) -> str:
        """The image's name, or the next best where that says too little."""
        if self.runs_base_image:
            return self.app or self.name
        if self.image_name in _COMMON_WORDS:
            owner = self.vendor or self.app or self.name
            return owner if self.image_name in owner.split("-") else f"{owner}-{self.image_name}"
        return self.image_name


def main_position(daemonset: DaemonSet) -> int:
    """Which of the DaemonSet's images is the agent itself, as opposed to its helpers."""
    names = daemonset.container_names
    if daemonset.default_container in names:
        return names.index(daemonset.default_container)
    own_names = {daemonset.name, daemonset.app}
    own_words = _words(f"{daemonset.name} {daemonset.app}")

    def likeness(position: int) -> tuple[bool, bool, bool]:
        image = parse_image(daemonset.images[position]).name
        container = names[position] if names else ""
        is_named = image in own_names or (bool(container) and container in own_names)
        is_helper = bool(_HELPERS.search(image)) or image in _BASE_IMAGES
        return is_named, not is_helper, bool(own_words & _words(image))

    # Init containers follow the others in `images`.
    containers = len(names) or len(daemonset.images)
    return max(range(containers), key=likeness, default=0)


def main_image(daemonset: DaemonSet) -> Image:
    return parse_image(daemonset.images[main_position(daemonset)] if daemonset.images else "")


def signature_of(daemonset: DaemonSet) -> Signature:
    return Signature(daemonset.name, daemonset.app, main_image(daemonset).repository)


def is_same_agent(one: Signature, other: Signature) -> bool:
    shared_names = one.names & other.names
    if one.runs_base_image or other.runs_base_image:
        return one.runs_base_image and other.runs_base_image and bool(shared_names)
    if one.software == other.software:
        labels_differ = bool(one.app and other.app) and not _words(one.app) & _words(other.app)
        vendors_differ = bool(one.vendor and other.vendor) and one.vendor != other.vendor
        return bool(shared_names) or not (labels_differ and vendors_differ)
    # Some mirrors have no folders, and turn acme/sensor into acme-sensor.
    if f"{one.vendor}-{one.image_name}" == other.image_name:
        return True
    if f"{other.vendor}-{other.image_name}" == one.image_name:
        return True
    if one.image_name == other.image_name and (_names_vendor(one, other) or _names_vendor(other, one)):
        return True
    # A name alone is not enough: one team's log-shipper is Fluent Bit, and another's is Vector.
    if not shared_names - _COMMON_WORDS:
        return False
    return one.image_name == other.image_name or bool(_words(one.image_name) & _words(other.image_name))


def _names_vendor(one: Signature, other: Signature) -> bool:
    """A vendor's folder is datadog in one registry, datadoghq in another, and absent from its own."""
    words = [one.vendor] if one.vendor else _words(" ".join(one.names))
    return any(other.vendor in (word, f"{word}hq", f"{word}io", f"{word}inc") for word in words)


def agent_key(signature: Signature, known: Mapping[Signature, str]) -> str:
    """The key of the known agent that this is, or else a new one."""
    if signature in known:
        return known[signature]
    alike = Counter(key for other, key in sorted(known.items()) if is_same_agent(signature, other))
    if alike:
        return alike.most_common(1)[0][0]
    if signature.software in known.values():
        return " ".join(signature)
    return signature.software


def agent_name(signatures: Mapping[Signature, int]) -> str:
    """The name that most of its labels, DaemonSets and images use. The values count the DaemonSets."""
    votes: Counter[str] = Counter()
    for signature, number in sorted(signatures.items()):
        # A label outweighs the rest, since a Helm release's name is often part of the DaemonSet's.
        for name, weight in ((signature.app, 6), (signature.name, 3), (signature.software, 2)):
            if name and name not in _COMMON_WORDS:
                votes[name] += weight * number
    if not votes:
        return min(signatures).name
    return min(votes, key=lambda name: (-votes[name], len(name), name))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower())) - _COMMON_WORDS
