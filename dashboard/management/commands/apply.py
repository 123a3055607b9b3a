import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from clusters.analysis.wording import printable
from clusters.errors import InputError
from clusters.management.base import EverynodeCommand
from clusters.remote import SERVER_HELP, Server
from dashboard.configuration import reading
from dashboard.configuration.entries import configuration_in
from dashboard.configuration.outcome import ApplyOutcome
from dashboard.configuration.references import fetch_secrets


class Command(EverynodeCommand):
    help = "Makes the settings as a YAML file says: all of it, or nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", help="- is standard input.")
        parser.add_argument(
            "--dry-run", action="store_true", help="Show the differences, and change nothing."
        )
        parser.add_argument(
            "--prune",
            action="store_true",
            help="Delete what the file managed and no longer lists, except clusters.",
        )
        parser.add_argument(
            "--delete-cluster",
            action="append",
            default=[],
            dest="delete_clusters",
            metavar="NAME",
            help="Delete this cluster, with its history. May be repeated.",
        )
        parser.add_argument("--server", metavar="URL", help=SERVER_HELP)

    def handle(self, *args: Any, file: str, server: str | None, **options: Any) -> None:
        name = "Standard input" if file == "-" else file
        text = reading.decoded(name, _content(file))
        source = reading.read(name, text)
        configuration = configuration_in(source)
        secrets = fetch_secrets(source, configuration, Path(file).absolute().parent)
        asked = {key: options[key] for key in ("dry_run", "prune", "delete_clusters")}
        if server is not None:
            values = {reference: secret.text for reference, secret in secrets.items()}
            body = {"name": name, "text": text, "secrets": values, **asked}
            outcome = ApplyOutcome.model_validate(Server(server).post("configuration", body))
        else:
            # Imported here, since --server loads no models.
            from clusters.recording.rejudging import rejudge_requested
            from dashboard.configuration import applying

            outcome = applying.apply(source, configuration, secrets, applying.Options(**asked))
            if outcome.changes and not outcome.dry_run:
                # No worker may be running to do this.
                rejudge_requested()
        self.stdout.write("\n".join(outcome.lines()))
        for note in outcome.notes:
            self.stderr.write(printable(note))


def _content(file: str) -> bytes:
    if file == "-":
        return sys.stdin.buffer.read(reading.SIZE_LIMIT + 1)
    try:
        with open(file, "rb") as opened:
            return opened.read(reading.SIZE_LIMIT + 1)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
