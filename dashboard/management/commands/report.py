import json
from argparse import ArgumentParser
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django.core.management.base import CommandError
from django.utils import timezone

from clusters.analysis.vocabulary import Severity
from clusters.analysis.wording import listing, printable
from clusters.errors import InputError
from clusters.management.base import EverynodeCommand
from clusters.models import Cluster
from clusters.recording.catching_up import catch_up
from clusters.recording.findings import open_unreachable_findings
from clusters.recording.recorder import rejudge_lapsed_waivers
from dashboard.reports import formats
from dashboard.reports.contents import Contents, gather
from dashboard.reports.rendering import html_document

MAX_HOURS = 24 * 366


def _json(contents: Contents) -> str:
    return json.dumps(formats.as_json(contents), indent=2)


def _html(contents: Contents) -> str:
    return html_document(contents.headline, formats.as_html(contents))


def _older_than(clusters: Iterable[Cluster], cutoff: datetime) -> list[str]:
    return [each.name for each in clusters if each.observed_at is None or each.observed_at < cutoff]


FORMATS = {"text": formats.as_text, "json": _json, "csv": formats.as_csv, "html": _html}


class Command(EverynodeCommand):
    help = "Prints the health report, from what was last recorded."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--cluster", action="append", metavar="NAME", help="Repeat for several. Default: all."
        )
        parser.add_argument("--selector", default="", help="Cluster labels, as for kubectl -l.")
        parser.add_argument("--format", choices=list(FORMATS), default="text")
        parser.add_argument(
            "--fail-on",
            choices=[severity.value for severity in Severity],
            help="Exit 1 if a finding this severe or worse is open, or if health is unknown.",
        )
        parser.add_argument(
            "--max-age",
            type=int,
            metavar="HOURS",
            help="Exit 1 if a cluster's data, such as a dump, is older.",
        )
        parser.add_argument(
            "--hours", type=int, default=24, help="How far the period looks back. Default: 24."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        if not 1 <= options["hours"] <= MAX_HOURS:
            raise InputError(f"--hours must be from 1 to {MAX_HOURS}.")
        max_age = options["max_age"]
        if max_age is not None and not 1 <= max_age <= MAX_HOURS:
            raise InputError(f"--max-age must be from 1 to {MAX_HOURS}.")
        clusters = Cluster.objects.all()
        if options["cluster"]:
            clusters = clusters.filter(pk__in=[Cluster.objects.named(name).pk for name in options["cluster"]])
        if selector := options.get("selector"):
            clusters = clusters.selected(selector)
        # No worker may be running to do these.
        open_unreachable_findings()
        rejudge_lapsed_waivers()
        catch_up()
        now = timezone.now()
        contents = gather(clusters, now - timedelta(hours=options["hours"]), now, "Health report")
        self.stdout.write(FORMATS[options["format"]](contents))
        if not contents.scope.clusters:
            self.stderr.write("There are no clusters yet. Add one with import_kubeconfig or import_dump.")
        shown = contents.scope.clusters.values()
        if old := [printable(cluster.name) for cluster in shown if cluster.is_old_dump]:
            self.stderr.write(f"Known only from a dump that is over a day old: {listing(old)}.")
        if max_age and (late := _older_than(shown, now - timedelta(hours=max_age))):
            raise CommandError(f"The data of {listing(late)} is over {max_age} h old.", returncode=1)
        if options["fail_on"] and (cause := contents.failure(Severity(options["fail_on"]))):
            raise CommandError(cause, returncode=1)
