"""Cuts what a kubelet or a runtime said down to the part that matters, and fits it into a sentence."""

import re
from functools import lru_cache

from clusters.kube.logs.blame import names_a_reason
from clusters.kube.logs.phrases import FAILURE
from clusters.kube.masking import shortened

QUOTE_LIMIT = 220
_SHORTEST_QUOTE = 90

_NAME = r'(?: \\?"[^"]*")?'
# Each layer between the kubelet and the kernel puts its own words in front.
_WRAPPER = re.compile(
    "(?:"
    + "|".join(
        (
            r"\(combined from similar events\)",
            r"Error(?: response from daemon)?|ErrImagePull|Pod was rejected",
            rf"Back-off pulling image{_NAME}",
            rf"[Ff]ailed to (?:pull(?: and unpack)?|get sandbox|resolve) (?:image|reference){_NAME}",
            r"failed to (?:copy|do request|authorize|fetch (?:anonymous|oauth) token)",
            r"httpReadSeeker|failed open|initializing source \S+|pinging container registry \S+",
            r"[Ff]ailed (?:to )?create pod sandbox|failed to get sandbox runtime",
            rf"failed to (?:setup network for|create pod network) sandbox(?:{_NAME}| \S+)",
            r"error adding pod \S+ to CNI network \S+",
            rf"failed to (?:create|start) (?:containerd|shim|sandbox)(?: task| container)*{_NAME}",
            rf"failed to (?:start container|generate container{_NAME} spec|generate spec){_NAME}",
            rf"failed to exec in container|failed to start exec{_NAME}",
            r"OCI runtime (?:create|start|exec) failed|(?:runc create|container create|exec) failed",
            r"unable to start container process|error during container init|container init caused",
            r"(?:container|process|rootfs)_linux\.go:\d+|starting container process caused",
            rf"MountVolume\.\w+ failed for volume{_NAME} ?",
        )
    )
    + r"): *"
)
_RPC = re.compile(r"rpc error: code = \w+ desc = ")
_BEFORE_THE_RUNTIME = re.compile(r"^.*?(?=OCI runtime (?:create|start) failed: )")
# Older runc puts each deeper error in quotation marks of its own.
_NESTED = re.compile(r'^.* caused \\*"(.+?)(?:\\*")+(?:: unknown)?$')
_HOOK_OUTPUT = re.compile(r"error running (?:\w+ )?hook.*?stderr: (?:Auto-detected mode as '\w+'\s*)?(?=\S)")
_TRAILER = re.compile(r"(?:: unknown| \(pod: \"[^\"]*\", container: [^)]*\)|[\s.])+$")
# A log must not be able to end its quotation, or have its words set as a command to copy.
_OUR_MARKS = str.maketrans({"“": '"', "”": '"', "`": "'"})
_EXIT_STATUS = re.compile(r"\s*: exit status \d+$")
_COMMAND_LINE = re.compile(r"\[[^\[\]]* --?\w[^\[\]]{30,}\]")
_QUOTATION = re.compile(r"“([^”]*)”")


@lru_cache(maxsize=512)
def unwrapped(message: str) -> str:
    text = _BEFORE_THE_RUNTIME.sub("", _RPC.sub("", " ".join(message.split())))
    if nested := _NESTED.match(text):
        text = re.sub(r'\\+"', '"', nested[1])
    while (wrapper := _WRAPPER.match(text)) and wrapper.end() < len(text):
        text = text[wrapper.end() :]
    if hook := _HOOK_OUTPUT.search(text):
        text = text[hook.end() :]
    return _TRAILER.sub("", text)


def quoted(text: str) -> str:
    plain = _RPC.sub("", text).translate(_OUR_MARKS).strip().rstrip(".")
    return f"“{abridged(plain, QUOTE_LIMIT)}”"


def abridged(error: str, limit: int) -> str:
    """Drops the advice that follows an error, and then its outer clauses: the innermost is the reason."""
    if len(error) <= limit:
        return error
    error = _COMMAND_LINE.sub("[…]", _EXIT_STATUS.sub("", error))
    while len(error) > limit and (cut := error.rpartition(". ")[0]) and _is_the_error(cut, error):
        error = cut
    if len(error) <= limit:
        return error
    first, _, rest = error.partition(": ")
    if limit // 3 <= len(rest) <= limit - 2:
        return f"… {rest}"
    starts = [found.end() for found in re.finditer(": ", rest) if len(rest) - found.end() <= limit - 2]
    if not starts or len(rest) - starts[0] < limit // 3:
        return shortened(error, limit)
    inner = f"… {rest[starts[0] :]}"
    return f"{first} {inner}" if len(first) + len(inner) < limit and not first.startswith("…") else inner


def _is_the_error(start: str, whole: str) -> bool:
    _, colon, clause = start.rpartition(": ")
    goes_deeper = names_a_reason(whole) or FAILURE.search(whole, len(start))
    return names_a_reason(start) or bool(colon and FAILURE.search(clause) and not goes_deeper)


def squeezed(text: str, limit: int) -> str:
    """Shortens its longest quotation, as far as that stays readable. It may still be over the limit."""
    quotations = list(_QUOTATION.finditer(text))
    if len(text) <= limit or not quotations:
        return text
    longest = max(quotations, key=lambda found: len(found[1]))
    room = max(len(longest[1]) - (len(text) - limit), _SHORTEST_QUOTE)
    return text[: longest.start(1)] + abridged(longest[1], room) + text[longest.end(1) :]


def within(text: str, limit: int) -> str:
    return shortened(squeezed(squeezed(text, limit), limit), limit)


def pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)
