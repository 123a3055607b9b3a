"""Tells another cluster's dump from a later one of the same cluster, and starts a name afresh."""

from django.db.models import F
from django.db.models.functions import Greatest
from django.utils import timezone

from clusters.analysis.endings import Outcome
from clusters.kube.observation import Observation
from clusters.models import Cluster, StoredObservation
from clusters.recording import recorder, store


def is_another_cluster(cluster: Cluster, observation: Observation) -> bool:
    """Every node can be replaced, and a DaemonSet made anew, but hardly all of both at once."""
    nodes = set(cluster.nodes.current().values_list("uid", flat=True))
    daemonsets = _generated(set(cluster.daemonsets.current().values_list("uid", flat=True)))
    stored = store.load_observation(cluster)
    namespaces = _generated({each.uid for each in stored.namespaces}) if stored else set()
    pairs = [
        (nodes, {each.uid for each in observation.nodes}),
        (daemonsets, _generated({each.uid for each in observation.daemonsets})),
        (namespaces, _generated({each.uid for each in observation.namespaces})),
    ]
    comparable = [(known, given) for known, given in pairs if known and given]
    # One object with a new UID may simply have been made anew.
    enough = sum(len(known) for known, _ in comparable) > 1
    return enough and all(known.isdisjoint(given) for known, given in comparable)


def _generated(uids: set[str]) -> set[str]:
    """In a dump without UIDs, names stand in for them. Clusters share those."""
    return {uid for uid in uids if "/" not in uid}


def record_afresh(cluster: Cluster, observation: Observation) -> bool:
    """Forgets what was recorded under the cluster's name. Its settings and past findings stay."""
    with recorder.locked(cluster) as current:
        if current is None:
            return False
        current.findings.open().update(
            resolved_at=Greatest(F("opened_at"), min(observation.observed_at, timezone.now())),
            unconfirmed_since=None,
            outcome=Outcome.DELETED,
            note="Another cluster has taken over this name.",
        )
        for rows in (current.events, current.spans, current.installs, current.daemonsets, current.nodes):
            rows.all().delete()
        StoredObservation.objects.filter(cluster=current).delete()
        Cluster.objects.filter(pk=current.pk).update(
            observed_at=None, node_count=0, down_count=0, is_recording=False, summary_checksum=""
        )
        return recorder.record(current, observation)
