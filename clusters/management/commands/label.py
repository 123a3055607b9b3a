from argparse import ArgumentParser
from typing import Any

from django.db import transaction

from clusters.analysis.selectors import is_label_key
from clusters.analysis.wording import printable
from clusters.management.base import EverynodeCommand
from clusters.models import Cluster
from clusters.models.labels import parse_labels, written_labels
from clusters.recording.recorder import rejudge


class Command(EverynodeCommand):
    help = "Shows or changes a cluster's labels, by which selectors choose it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="CLUSTER")
        parser.add_argument("edits", nargs="*", metavar="KEY=VALUE", help="KEY- removes a label.")

    def handle(self, *args: Any, name: str, edits: list[str], **options: Any) -> None:
        removals = [edit for edit in edits if edit.endswith("-") and is_label_key(edit[:-1])]
        added = parse_labels(" ".join(edit for edit in edits if edit not in removals))
        with transaction.atomic():
            cluster = Cluster.objects.select_for_update().named(name)
            kept = {key: value for key, value in cluster.labels.items() if f"{key}-" not in removals}
            # Read again, for the limit on their number.
            labels = parse_labels(written_labels(kept | added))
            changed, cluster.labels = labels != cluster.labels, labels
            if changed:
                cluster.save(update_fields=["labels"])
        if changed:
            rejudge(cluster)
        self.stdout.write(printable(f"{cluster.name}: {written_labels(labels) or 'no labels'}"))
        if changed and cluster.managed_by_file:
            self.stderr.write("The configuration file manages this cluster. The next apply undoes this.")
