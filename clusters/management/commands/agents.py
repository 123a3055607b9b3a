import json
from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from clusters.analysis.wording import count, listing, printable
from clusters.fleet import documents
from clusters.fleet.directory import Directory
from clusters.fleet.overview import Overview, overviews_named
from clusters.management.base import EverynodeCommand
from clusters.recording.catching_up import catch_up

_NAMES_SHOWN = 8


class Command(EverynodeCommand):
    help = "Prints each agent across the fleet: its versions, its bad pairs, and who is at risk."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", nargs="?", default="", metavar="NAME", help="Default: every agent.")
        parser.add_argument("--selector", default="", help="Cluster labels, as for kubectl -l.")
        parser.add_argument("--format", choices=["text", "json"], default="text")

    def handle(self, *args: Any, name: str, selector: str, **options: Any) -> None:
        catch_up()
        found = overviews_named(Directory.of(None, selector), name)
        if options["format"] == "json":
            self.stdout.write(json.dumps({"agents": [documents.agent(each) for each in found]}, indent=2))
        elif found:
            self.stdout.write("\n\n".join("\n".join(map(printable, _lines(each))) for each in found))
        if not found:
            self.stderr.write(
                "No agent has been seen yet. Add a cluster with import_kubeconfig or import_dump."
            )


def _lines(overview: Overview) -> Iterator[str]:
    yield overview.sentence
    width = max((len(line.version) for line in overview.versions), default=0)
    for line in overview.versions:
        yield (
            f"  {line.version:{width}}  {count(line.nodes, 'node')}, {line.failing:,} failing, "
            f"{line.restarts_per_node_day:,g} restarts per node-day, "
            f"in {listing(line.cluster_names, _NAMES_SHOWN)}"
        )
    for pair in overview.pairs[1:]:
        yield f"  Bad pair: {pair.sentence} {pair.pair.cause}".rstrip()
    for risk in overview.at_risk:
        yield f"  At risk: {risk.member.name}. {risk.reason}"
    groups = {
        f"Behind {overview.leading}": [line.member for line in overview.lagging],
        "Lacking it": overview.lacking,
        "Unknown": overview.unknown,
    }
    for title, members in groups.items():
        if members:
            yield f"  {title}: {listing(dict.fromkeys(member.name for member in members), _NAMES_SHOWN)}"
