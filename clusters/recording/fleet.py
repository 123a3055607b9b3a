"""What a poll adds to the fleet's records. One in which nothing changed costs a checksum, and no query."""

from collections.abc import Mapping
from datetime import datetime

from clusters.analysis.fleet.summary import summarise
from clusters.analysis.policy import Policy
from clusters.analysis.verdicts import Assessment
from clusters.analysis.vocabulary import HEALTH_CODES
from clusters.fleet.holds import extend_holds
from clusters.kube.observation import Observation
from clusters.models import Cluster
from clusters.recording.agents import checksum_of, record_agents
from clusters.recording.ledgers import record_standings

# A restart rate falls as its pod ages, so summaries are worked out again this often even if nothing changes.
_REFRESH_SECONDS = 3600


def record_fleet(
    cluster: Cluster,
    observation: Observation,
    assessment: Assessment,
    policy: Policy,
    daemonset_ids: Mapping[str, int],
    at: datetime,
) -> None:
    """Call it after the findings are recorded."""
    # Each cluster has its own offset, so that they do not all refresh at once.
    hour = (int(at.timestamp()) + cluster.pk * 97) // _REFRESH_SECONDS
    judged = assessment.daemonsets, assessment.findings, assessment.pools
    checksum = checksum_of((judged, observation.nodes, observation.missing, policy.required, hour))
    if checksum == cluster.summary_checksum:
        return
    cluster.summary_checksum = checksum
    Cluster.objects.filter(pk=cluster.pk).update(summary_checksum=checksum)
    summaries = summarise(observation, assessment.daemonsets, assessment.pools)
    record_agents(cluster, summaries, daemonset_ids, "daemonsets" in observation.missing, at)
    record_standings(cluster, policy.required, observation, assessment.daemonsets, at)
    if any(finding.code in HEALTH_CODES for finding in assessment.findings):
        extend_holds(cluster)
