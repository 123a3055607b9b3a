"""Why an image cannot be pulled."""

import re
from typing import NamedTuple

from clusters.analysis.causes.advice import NETWORK, PROCESSOR, RUNTIME
from clusters.analysis.causes.case import Case, Diagnosis
from clusters.analysis.causes.quoting import pattern, quoted, unwrapped
from clusters.analysis.vocabulary import CauseCode
from clusters.kube.observation import Container


class PullFailure(NamedTuple):
    signs: re.Pattern[str]
    why: str
    fix: str
    about: tuple[str, ...] | None = NETWORK
    is_edit: bool = True


# The first that matches wins: a registry's "not found" also ends other errors.
_FAILURES = (
    PullFailure(
        pattern(
            r"no match for platform|no matching manifest for[^:]*|no image found in (?:manifest|image) \w+"
        ),
        "it has no build for this platform",
        "Publish the image for these nodes' platform too, or keep the agent off them with a "
        "kubernetes.io/arch or kubernetes.io/os selector.",
        PROCESSOR,
    ),
    PullFailure(
        pattern(r"pull QPS exceeded"),
        "the kubelet is limiting its own pulls",
        "Wait, or raise registryPullQPS and registryBurst in the kubelet's configuration.",
        is_edit=False,
    ),
    PullFailure(
        pattern(
            r"429 Too Many Requests|toomanyrequests|too many requests|rate limit|(?<=\s)429\b|quota exceeded"
        ),
        "the registry's rate limit is reached",
        "Authenticate the pull with a pull secret, or use a mirror. With a pinned tag and "
        "imagePullPolicy: IfNotPresent, each node pulls only once.",
    ),
    PullFailure(
        pattern(r"no space left on device|disk quota exceeded"),
        "the node's disk is full",
        "Free or enlarge the disk that holds images on these nodes.",
        ("age", "pods", "pool"),
        is_edit=False,
    ),
    PullFailure(
        pattern(r"x509: .*|server gave HTTP response to HTTPS client|tls: (?!failed to verify).*"),
        "TLS to the registry fails",
        "Give these nodes' container runtime the registry's certificate authority, or its right address "
        "and scheme. Check their clocks too.",
        is_edit=False,
    ),
    PullFailure(
        pattern(r"lookup \S+.*|no such host"),
        "the registry's name does not resolve",
        "Check the registry's name in the image, and the DNS servers of the nodes themselves.",
    ),
    PullFailure(
        pattern(
            r"(?:proxyconnect|dial|read) tcp.*|no route to host|network is unreachable|i/o timeout"
            r"|connection (?:refused|reset)|TLS handshake timeout|while waiting for connection"
        ),
        "there is no route to the registry",
        "Check that the registry is up, and these nodes' way to it: routes, NAT, firewall and proxy.",
        is_edit=False,
    ),
    PullFailure(
        pattern(
            r"schema ?(?:version )?1|manifest\.v1\+\w+|unsupported (?:media ?type|manifest)"
            r"|media type +is no longer supported"
        ),
        "the runtime does not support the image's format",
        "Use an image that was built and pushed with current tools.",
        RUNTIME,
    ),
    PullFailure(
        pattern(r"no basic auth credentials"),
        "the node has no credentials for the registry",
        "Give the agent a pull secret, or let these nodes' identity read the registry.",
    ),
    PullFailure(
        pattern(r"repository does not exist or may require \w+"),
        "the repository does not exist, or needs credentials",
        "Check the repository's name. If it is right, give the agent a pull secret that can read it.",
    ),
    PullFailure(
        pattern(
            r"40[13] \w+|unauthori[sz]ed.*|forbidden|denied.*|authentication required|insufficient_scope"
        ),
        "the registry refuses permission",
        "Give the agent a pull secret with valid credentials, or let these nodes' identity read the "
        "repository.",
    ),
    PullFailure(
        pattern(r"\b50[0-4] [A-Z][\w ]+"),
        "the registry is failing",
        "Check the registry or its mirror. The kubelet keeps trying.",
        is_edit=False,
    ),
    PullFailure(
        pattern(r"short.name.*|invalid reference format.*|couldn't parse image.*"),
        "its name is not valid here",
        "Write the image's name in full: registry, repository and tag.",
        RUNTIME,
    ),
    PullFailure(
        pattern(r"pull policy of Never"),
        "it is not on the node, and may not be pulled",
        "Load the image on these nodes, or change imagePullPolicy to IfNotPresent.",
    ),
    PullFailure(
        pattern(r"signature.*|source image rejected.*"),
        "its signature is not accepted",
        "Sign the image with a key that these nodes' policy trusts.",
        is_edit=False,
    ),
    PullFailure(
        pattern(r"(?:failed size validation|digest (?:mismatch|did not match)|layer verification failed).*"),
        "a layer arrives damaged",
        "Check the mirror, proxy or cache between these nodes and the registry, and clear its copy.",
        is_edit=False,
    ),
    PullFailure(
        pattern(
            r"(?:content digest|blob|snapshot|failed to extract|failed to register layer|unexpected commit).*"
        ),
        "a layer cannot be fetched or unpacked",
        "Remove the image from these nodes (`crictl rmi`), so that it is pulled afresh. If that fails too, "
        "push it again.",
        RUNTIME,
        is_edit=False,
    ),
    PullFailure(
        pattern(r"manifest unknown|name unknown|not found"),
        "the registry has no such image or tag",
        "Correct the image's name and tag, or push that tag.",
        None,
    ),
    PullFailure(
        pattern(r"context (?:deadline exceeded|canceled)|unexpected EOF"),
        "the pull is cut off before it ends",
        "Check these nodes' bandwidth to the registry, and the runtime's pull timeout.",
        is_edit=False,
    ),
)
# An image's own name may hold any of the words above.
_NAMES = re.compile(r'"[^"\s]*[/:][^"\s]*"|https?://\S+|\[manifests [^\]]*\]')
_BARE = re.compile(r'(?:Error: )?(?:ErrImagePull|ImagePullBackOff|Back-off pulling image "[^"]*")?')


def classify(message: str, image: str = "") -> tuple[PullFailure, str] | None:
    """The kind of failure, and the words that show it."""
    if image:
        message = re.sub(rf"(?<!\w){re.escape(image)}(?!\w)", "", message)
    text = _NAMES.sub("", message)
    for failure in _FAILURES:
        if found := failure.signs.search(text):
            return failure, unwrapped(found[0])
    return None


def pull_failure(case: Case, container: Container) -> Diagnosis:
    events = case.events("Failed", "InspectFailed", "ErrImageNeverPull", container=container)
    quotes = [case.quote("status", container.waiting_message, container), *map(case.quote_event, events)]
    telling = [quote for quote in quotes if not _BARE.fullmatch(quote.text)]
    named = re.search(r'image "([^"]+)"', container.waiting_message)
    image = container.image or (named[1] if named else "")
    # A digest is long, and tells a reader nothing.
    shown = re.sub(r"(@sha256:.{8}).+", r"\1…", image)
    lead = f"{case.who(container)} cannot pull {shown or 'its image'}"
    symptom = ("pull", image)
    for quote in telling:
        if known := classify(quote.text, image):
            failure, words = known
            what = f"{lead}: {failure.why} ({quoted(words)})"
            fix = case.edit(failure.fix) if failure.is_edit else failure.fix
            found = Diagnosis(CauseCode.IMAGE_PULL, what, fix, (quote,), failure.about, symptom=symptom)
            return _with_missing_secret(case, found) if "pull secret" in failure.fix else found
    fix = case.edit(f"Check the image's name, tag and pull secret. Its events: {case.describe_command()}.")
    if telling:
        what = f"{lead}: {quoted(unwrapped(telling[0].text))}"
        return Diagnosis(CauseCode.IMAGE_PULL, what, fix, (telling[0],), symptom=symptom)
    status = case.quote("status", container.waiting_message or container.waiting_reason, container)
    what = f"{lead}, and no event says why"
    found = Diagnosis(CauseCode.IMAGE_PULL, what, fix, (status,), symptom=symptom, lacks_evidence=True)
    return _with_missing_secret(case, found)


def _with_missing_secret(case: Case, found: Diagnosis) -> Diagnosis:
    for event in case.events("FailedToRetrieveImagePullSecret"):
        if names := re.search(r"\(([^)]+)\)", event.message):
            namespace = case.agent.daemonset.namespace
            return found._replace(
                remarks=(f"Its pull secret {names[1]} cannot be found.",),
                fix=f"Create the pull secret {names[1]} in namespace {namespace}, or correct its name.",
                evidence=(*found.evidence, case.quote_event(event)),
            )
    return found
