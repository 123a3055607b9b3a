"""A verdict as `explain` and `why` print it. Nothing here needs a database."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from clusters.analysis.verdicts import DaemonSetVerdict, Finding
from clusters.analysis.vocabulary import HEALTH_CODES, Code, SubjectKind
from clusters.analysis.wording import listing, printable

Document = dict[str, Any]

_NODES_SHOWN = 8
_WIDEST = 110
# A DaemonSet's causes already say all that these findings do.
TOLD_BY_CAUSES = HEALTH_CODES | {Code.FREQUENT_RESTARTS}


def verdict_document(verdict: DaemonSetVerdict) -> Document:
    """The same keys as `clusters.documents.explain_daemonset` gives for a stored one."""
    daemonset = verdict.daemonset
    document = {
        "namespace": daemonset.namespace,
        "name": daemonset.name,
        "health": verdict.health,
        "summary": verdict.summary,
        "last_known_health": verdict.health,
        "coverage": verdict.coverage,
        "status": daemonset.status,
        "notes": verdict.notes,
        "blocking_nodes": verdict.blocking_nodes,
        "suspects": verdict.suspects,
        "hints": verdict.hints,
        "causes": verdict.causes,
        "nodes": [
            {key: getattr(node, key) for key in ("desired", "state", "reason", "detail", "restarts")}
            | {"name": name}
            for name, node in verdict.nodes.items()
        ],
    }
    plain: Document = msgspec.json.decode(msgspec.json.encode(document))
    return plain


def cause_lines(document: Document) -> Iterator[str]:
    """Each cause under the summary, with its evidence and its fix."""
    for cause in document["causes"]:
        if len(document["causes"]) > 1 or cause["sentence"] not in document["summary"]:
            yield ""
            yield f"  {cause['sentence']}"
        yield f"    Nodes: {listing(cause['nodes'], _NODES_SHOWN)}"
        source = ""
        for quote in cause["evidence"]:
            if quote["source"] != source:
                source = quote["source"]
                yield f"    From {source}:"
            yield f"      | {quote['text']}"
        yield f"    Fix: {cause['fix']}"


def finding_lines(findings: Sequence[Finding], already_said: str = "") -> Iterator[str]:
    for finding in findings:
        if finding.message != already_said:
            pool = f" in pool {finding.subject}" if finding.subject_kind is SubjectKind.POOL else ""
            yield f"  {finding.code}{pool} ({finding.severity}): {finding.message}"
        yield f"    Fix: {finding.fix}"


def for_terminal(line: str, wraps: bool) -> str:
    """A line with a command in it is never broken, so that the command can be copied."""
    line = printable(line)
    if not wraps or "`" in line:
        return line
    indent = " " * (len(line) - len(line.lstrip(" |")))
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    return textwrap.fill(
        line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
