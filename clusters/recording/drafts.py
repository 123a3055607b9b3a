"""Works out what is to be recorded, before any lock is taken."""

import threading
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from clusters.analysis.fleet.resummarising import resummarise
from clusters.analysis.fleet.summary import InstallSummary
from clusters.analysis.policy import Policy
from clusters.analysis.reassessing import Judgement, reassess
from clusters.kube.observation import Observation
from clusters.models import Cluster
from clusters.recording import kept, store
from clusters.recording.policy import policy_for
from clusters.right_of_way import give_way

# Some records follow the time, or other clusters, so every step runs this often even if nothing changes.
REFRESH_AFTER = timedelta(minutes=10)

# More threads would judge no faster, and would take the interpreter from one that holds the database's lock.
_judging = threading.BoundedSemaphore(2)


class Draft(NamedTuple):
    settings: tuple[object, ...]
    stored: store.Stored
    policy: Policy
    judgement: Judgement
    packing: kept.Packing
    # None if the rows already say all that the judgement does.
    summaries: Sequence[InstallSummary] | None

    @property
    def is_recorded(self) -> bool:
        return self.summaries is None

    def holds_for(self, current: Cluster) -> bool:
        """False if another worker or a person has changed what it was made from. Ask it under the lock."""
        if _settings_of(current) != self.settings or not store.is_current(current, self.stored):
            return False
        # A change of policy is followed by a judgement of its own, but rows must not name what it deleted.
        return self.is_recorded or policy_for(current) == self.policy


def make_draft(
    cluster: Cluster, observation: Observation, stored: store.Stored, must_write: bool = False
) -> Draft:
    give_way()
    policy = policy_for(cluster)
    own, summaries = kept.get(cluster.pk), None
    with _judging:
        earlier = own.judgement if own else None
        judgement = reassess(observation, policy, stored.memory, stored.observation, earlier)
        packing = store.pack(observation, stored)
        if must_write or stored.kept is None or not _is_recorded(judgement, policy, stored.kept):
            summaries = resummarise(judgement, earlier, own.rows.summaries if own else ())
    return Draft(_settings_of(cluster), stored, policy, judgement, packing, summaries)


def _settings_of(cluster: Cluster) -> tuple[object, ...]:
    return tuple(getattr(cluster, field.attname) for field in Cluster._meta.concrete_fields if field.editable)


def _is_recorded(judgement: Judgement, policy: Policy, before: kept.Kept) -> bool:
    def shown(each: Judgement) -> tuple[object, ...]:
        observation, assessment = each.observation, each.assessment
        verdicts = assessment.daemonsets, assessment.findings, assessment.pools
        return (*verdicts, observation.nodes, observation.missing, observation.server_version)

    is_recent = abs(judgement.observation.observed_at - before.rows.written_at) < REFRESH_AFTER
    return (
        is_recent and policy == before.judgement.index.policy and shown(judgement) == shown(before.judgement)
    )
