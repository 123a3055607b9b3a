from argparse import ArgumentParser
from datetime import UTC
from typing import Any

from django.utils import timezone

from clusters.fleet.evidence import gather_evidence, parse_time
from clusters.management.base import EverynodeCommand
from clusters.recording.catching_up import catch_up
from dashboard.evidence.formats import FORMATS
from dashboard.evidence.statement import statement_of


class Command(EverynodeCommand):
    help = "Prints how well a required agent covered its nodes over a period, for an auditor."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("requirement", metavar="REQUIREMENT", help="Its name. A deleted one works too.")
        time = "A date or time, such as 2026-07-01. UTC, unless it has an offset."
        parser.add_argument("--since", required=True, metavar="TIME", help=time)
        parser.add_argument(
            "--until", required=True, metavar="TIME", help="The first moment that is left out."
        )
        parser.add_argument("--format", choices=list(FORMATS), default="text")

    def handle(self, *args: Any, requirement: str, **options: Any) -> None:
        with timezone.override(UTC):
            since, until = (parse_time(options[name], f"--{name}") for name in ("since", "until"))
        catch_up()
        self.stdout.write(
            FORMATS[options["format"]](statement_of(gather_evidence(requirement, since, until)))
        )
