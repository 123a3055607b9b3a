import json
from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from clusters.analysis.wording import count, listing, printable
from clusters.changes.documents import preview_document
from clusters.changes.drafts import draft_pool_edit
from clusters.documents import Document
from clusters.management.base import EverynodeCommand
from clusters.models import Cluster
from clusters.pools.outcome import MOVES
from clusters.pools.syntax import parse_mark_edit

_FLAGS = {
    "--add-taint": "K=V:EFFECT",
    "--remove-taint": "K[:EFFECT]",
    "--set-label": "K=V",
    "--remove-label": "K",
}
_NODES_SHOWN = 10
_KEPT_OUT = {"no_room": "No room", "refused": "Refused"}
_NEW_NODES = {
    (True, True): "still get it",
    (True, False): "no longer get it",
    (False, True): "now get it",
    (False, False): "still do not get it",
}


class Command(EverynodeCommand):
    help = "Shows what an edit of a pool's taints and labels would do to each DaemonSet. Changes nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("cluster")
        parser.add_argument("pool")
        for flag, form in _FLAGS.items():
            parser.add_argument(flag, metavar=form, action="append", default=[], help="Can be repeated.")
        parser.add_argument(
            "--provider", default="", help="Its key, if two sources have a pool of this name."
        )
        parser.add_argument("--format", choices=["text", "json"], default="text")

    def handle(self, *args: Any, **options: Any) -> None:
        marks = parse_mark_edit(
            options["add_taint"], options["remove_taint"], options["set_label"], options["remove_label"]
        )
        document = preview_document(
            draft_pool_edit(
                Cluster.objects.named(options["cluster"]), options["pool"], marks, source=options["provider"]
            )
        )
        if options["format"] == "json":
            self.stdout.write(json.dumps(document, indent=2))
        else:
            for line in _lines(document):
                self.stdout.write(printable(line))


def _lines(document: Document) -> Iterator[str]:
    for difference in document["differences"]:
        yield f"{difference['title']}:"
        yield from (f"  - {line}" for line in difference["before"])
        yield from (f"  + {line}" for line in difference["after"])
    if not document["differences"]:
        yield "This edit changes nothing."
        return
    yield ""
    for daemonset in document["daemonsets"]:
        yield f"{daemonset['namespace']}/{daemonset['name']}"
        for move, title in (MOVES | _KEPT_OUT).items():
            if nodes := daemonset[move]:
                yield f"  {title} on {count(len(nodes), 'node')}: {listing(nodes, _NODES_SHOWN)}"
        before, after = daemonset["new_nodes"].values()
        if not document["new_nodes_inherit"]:
            if before != after:
                yield f"  Once the pool's definition is edited too: New nodes {_NEW_NODES[before, after]}"
        elif any(each["after"] == "some" for each in daemonset["new_nodes_by_pool"]):
            yield "  Runs only on some new nodes"
        else:
            yield f"  New nodes {_NEW_NODES[before, after]}"
        if daemonset["why"]:
            yield f"  {daemonset['why']}"
    if not document["daemonsets"]:
        yield "No DaemonSet is affected."
    yield ""
    yield from (f"Warning: {warning}" for warning in document["warnings"])
    yield from (f"Note: {note}" for note in document["notes"])
