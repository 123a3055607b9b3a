"""kubectl commands that are safe to paste: each names its cluster, and no name can become a flag."""

import shlex
from collections.abc import Sequence


def kubectl_words(
    context: str, verb: str, *names: str, namespace: str = "", flags: Sequence[str] = ()
) -> list[str]:
    """`verb` and `flags` are our own words. `names`, `namespace` and `context` may be anything."""
    scope = _option("-n", "--namespace", namespace)
    target = _option("--context", "--context", context)
    if any(name.startswith("-") for name in names):
        return ["kubectl", *verb.split(), *scope, *flags, *target, "--", *names]
    return ["kubectl", *verb.split(), *scope, *names, *flags, *target]


def kubectl(context: str, verb: str, *names: str, namespace: str = "", flags: Sequence[str] = ()) -> str:
    """The command in backticks, for a sentence: kubectl("prod", "describe node", name)."""
    line = shlex.join(kubectl_words(context, verb, *names, namespace=namespace, flags=flags))
    # No real name holds these. They would end the span early, and leave a shorter command to be copied.
    if not line.isprintable():
        line = "".join(letter if letter.isprintable() else "?" for letter in line)
    return f"`{line.replace('`', '?')}`"


def _option(usual: str, long: str, value: str) -> list[str]:
    if not value:
        return []
    return [f"{long}={value}"] if value.startswith("-") else [usual, value]
