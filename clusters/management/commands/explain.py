import json
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from clusters.analysis.vocabulary import State
from clusters.analysis.wording import listing, printable
from clusters.answers import cause_lines
from clusters.documents import explain_daemonset
from clusters.errors import InputError
from clusters.management.base import EverynodeCommand
from clusters.models import Cluster, DaemonSet


class Command(EverynodeCommand):
    help = "Shows every node's state, for one DaemonSet or all."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="CLUSTER")
        parser.add_argument("subject", nargs="?", metavar="NAMESPACE/NAME")
        parser.add_argument("--format", choices=["text", "json"], default="text")

    def handle(self, *args: Any, name: str, subject: str | None, format: str, **options: Any) -> None:
        cluster = Cluster.objects.named(name)
        documents = [explain_daemonset(daemonset) for daemonset in _chosen(cluster, subject)]
        if cluster.is_unknown:
            self.stderr.write(printable(f"{cluster.name} is unknown. {cluster.unknown_reason}"))
        if format == "json":
            self.stdout.write(json.dumps({"daemonsets": documents}, indent=2))
            return
        if cluster.observed_at:
            self.stdout.write(printable(f"{cluster.name}, as of {cluster.observed_at:%Y-%m-%d %H:%M:%S} UTC"))
        for document in documents:
            self.stdout.write("\n" + "\n".join(map(printable, _lines(document))))


def _chosen(cluster: Cluster, subject: str | None) -> list[DaemonSet]:
    daemonsets = list(cluster.daemonsets.current().order_by("namespace", "name"))
    chosen = [daemonset for daemonset in daemonsets if subject in (None, daemonset.subject)]
    if subject is not None and not chosen:
        known = listing([daemonset.subject for daemonset in daemonsets], 20) or "none"
        raise InputError(f"{cluster.name} has no DaemonSet “{subject}”. Give namespace/name. It has {known}.")
    return chosen


def _lines(document: dict[str, Any]) -> Iterator[str]:
    yield f"{document['namespace']}/{document['name']}: {document['health']}"
    yield f"  {document['summary']}"
    yield from cause_lines(document)
    yield "  Covers {covered} of {eligible} nodes, with {down} down.".format(**document["coverage"])
    yield from (f"  {note}" for note in document["notes"])
    groups = defaultdict(list)
    for node in sorted(document["nodes"], key=lambda node: list(State).index(node["state"])):
        groups[node["state"], node["reason"], node["detail"]].append(node["name"])
    for (state, reason, detail), names in groups.items():
        yield f"  {state} ({reason}): {detail}"
        yield from (f"    {name}" for name in names)
