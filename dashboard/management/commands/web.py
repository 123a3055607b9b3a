from argparse import ArgumentParser
from typing import Any

from clusters.management.base import EverynodeCommand
from dashboard.processes.database import require_migrated
from dashboard.processes.web import Address, WebServer, add_bind_argument


class Command(EverynodeCommand):
    help = "Runs only the web server."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_bind_argument(parser)

    def handle(self, *args: Any, bind: Address, **options: Any) -> None:
        require_migrated()
        bind.require_free()
        WebServer(bind.with_ipv6 if options.get("dual_stack") else bind).run()
