from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from clusters.analysis.wording import count
from clusters.errors import ClusterError, InputError
from clusters.management.base import BAD_INPUT, EverynodeCommand
from clusters.models import Cluster
from clusters.polling import poll
from clusters.recording.recorder import review_pairs


class Command(EverynodeCommand):
    help = "Polls clusters now, in this process."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", nargs="*", metavar="CLUSTER", help="Default: all that are polled.")
        parser.add_argument(
            "--selector", default="", help="Only clusters with these labels, as for kubectl -l."
        )

    def handle(self, *args: Any, names: list[str], selector: str = "", **options: Any) -> None:
        clusters = [Cluster.objects.named(name) for name in names] or list(Cluster.objects.polled())
        if selector:
            chosen = set(Cluster.objects.selected(selector))
            if not (clusters := [each for each in clusters if each in chosen]):
                why = "is among those named" if names else "is polled: each is pushed, or a dump"
                raise InputError(f"No cluster that matches “{selector}” {why}.")
        if not clusters:
            self.stderr.write("No cluster is connected. Add one with import_kubeconfig.")
        failures = []
        for cluster in clusters:
            try:
                poll(cluster)
            except (ClusterError, InputError) as error:
                failures.append(f"{cluster.name}: {error}")
            else:
                self._describe(cluster)
        review_pairs()
        if failures:
            raise CommandError("\n".join(failures), returncode=BAD_INPUT)

    def _describe(self, cluster: Cluster) -> None:
        daemonsets = count(cluster.daemonsets.current().count(), "DaemonSet")
        findings = count(cluster.findings.open().count(), "open finding")
        self.stdout.write(f"{cluster.name}: {count(cluster.node_count, 'node')}, {daemonsets}, {findings}")
        if cluster.missing:
            self.stderr.write(
                f"{cluster.name}: carried on without {', '.join(cluster.missing)}, which it could not read."
            )
