"""What a poll adds to the fleet's records."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from clusters.analysis.fleet.summary import InstallSummary
from clusters.analysis.reassessing import Judgement
from clusters.analysis.vocabulary import HEALTH_CODES
from clusters.fleet.holds import extend_holds
from clusters.models import Cluster
from clusters.models.prepared import save_changes
from clusters.recording.agents import checksum_of, record_agents
from clusters.recording.ledgers import record_standings


def record_fleet(
    cluster: Cluster,
    judgement: Judgement,
    summaries: Sequence[InstallSummary],
    daemonset_ids: Mapping[str, int],
    at: datetime,
) -> None:
    """Call it after the findings are recorded."""
    observation, assessment = judgement.observation, judgement.assessment
    lacks_daemonsets = "daemonsets" in observation.missing
    if save_changes(cluster, summary_checksum=checksum_of((summaries, daemonset_ids, lacks_daemonsets))):
        record_agents(cluster, summaries, daemonset_ids, lacks_daemonsets, at)
    record_standings(cluster, judgement.index.policy.required, observation, assessment.daemonsets, at)
    if any(finding.code in HEALTH_CODES for finding in assessment.findings):
        extend_holds(cluster)
