from argparse import ArgumentParser
from typing import Any

from clusters.management.base import EverynodeCommand
from clusters.remote import SERVER_HELP, Server


class Command(EverynodeCommand):
    help = "Prints the settings as YAML that apply takes, with no secret."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--server", metavar="URL", help=SERVER_HELP)

    def handle(self, *args: Any, server: str | None, **options: Any) -> None:
        if server is not None:
            self.stdout.write(Server(server).get("configuration")["text"])
            return
        # Imported here, since --server loads no models.
        from dashboard.configuration.exporting import export

        self.stdout.write(export())
