from argparse import ArgumentParser
from datetime import UTC, datetime
from typing import Any

from clusters.analysis.wording import printable
from clusters.connecting import check_dump_time, describe_import, import_dump
from clusters.errors import InputError
from clusters.management.base import EverynodeCommand


class Command(EverynodeCommand):
    help = "Records the output of kubectl get -o json or -o yaml, for a cluster that cannot be reached."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("cluster", metavar="CLUSTER", help="Its name. A new one adds a cluster.")
        parser.add_argument("paths", nargs="+", metavar="PATH", help="Files, or folders or archives of them.")
        parser.add_argument(
            "--as-of",
            metavar="TIME",
            help="When it was made, in ISO 8601 (UTC if no zone). Default: its newest timestamp.",
        )
        parser.add_argument(
            "--replace",
            action="store_true",
            help="If the dump is of another cluster than the name stands for, forget that one's history.",
        )
        parser.add_argument(
            "--all-namespaces",
            action="store_true",
            help="It was made with -A, although it holds the objects of only one namespace.",
        )

    def handle(self, *args: Any, cluster: str, paths: list[str], as_of: str | None, **options: Any) -> None:
        moment = None if as_of is None else check_dump_time(_parse_time(as_of))
        imported = import_dump(
            cluster,
            paths,
            moment,
            self._note,
            replace=options["replace"],
            all_namespaces=options["all_namespaces"],
        )
        self.stdout.write(describe_import(imported))

    def _note(self, text: str) -> None:
        self.stderr.write(printable(text))


def _parse_time(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"--as-of needs a time such as 2026-12-25T17:00:00Z, not “{text}”.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
