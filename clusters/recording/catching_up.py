"""The fleet-wide work that polls leave for a worker, or for a command that cannot count on one."""

from clusters.models import Cluster
from clusters.recording.recorder import rejudge, review_pairs
from clusters.recording.rejudging import rejudge_requested


def catch_up(most_clusters: int | None = None) -> None:
    # An earlier release wrote no summaries, and no poll comes to a dump.
    unsummarised = Cluster.objects.filter(summary_checksum="", stored__isnull=False)
    for cluster in unsummarised[:most_clusters]:
        rejudge(cluster)
    review_pairs()
    if most_clusters is None:
        rejudge_requested()
