"""A termination message, which is either a container's own last word or the end of its log."""

from functools import lru_cache

from clusters.kube.logs.blame import blame
from clusters.kube.logs.course import lines_of
from clusters.kube.masking import quotable

# A kubelet keeps no more than this.
_MESSAGE_LIMIT = 4096
_OWN_WORD_LINES = 2
# Here the runtime speaks, and not the container.
_NEVER_RAN = ("StartError", "ContainerCannotRun")


@lru_cache(maxsize=256)
def reduce_termination(message: str, reason: str) -> tuple[str, bool]:
    """The part worth quoting, and whether it was picked from a log, as FallbackToLogsOnError leaves one."""
    text = message[-_MESSAGE_LIMIT:].strip()
    if reason in _NEVER_RAN:
        return quotable(text), False
    lines = lines_of(text)
    if text.count("\n") < _OWN_WORD_LINES:
        found = blame(lines, None).lines if len(lines) > 1 else ()
        return quotable(found[0] if found else " ".join(line.text for line in lines)), False
    found = blame(lines, None).lines
    return quotable(found[0]) if found else "", True
