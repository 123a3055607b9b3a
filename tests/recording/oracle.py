"""Plays a random history twice: as workers do, and judging and comparing everything at every step."""

from contextlib import contextmanager
from unittest import mock

from clusters.analysis.assessment import assess
from clusters.analysis.policy import Policy, RequiredAgent
from clusters.analysis.reassessing import reassess
from clusters.analysis.verdicts import RecentHistory
from clusters.models import (
    AgentVersion,
    Cluster,
    DaemonSetSnapshot,
    NodeSnapshot,
    NodeState,
    PastNodeState,
    Requirement,
    Rollout,
)
from clusters.recording import kept, store
from clusters.recording.policy import policy_for
from clusters.recording.recorder import record, rejudge
from tests.recording.histories import History

POLICIES = (
    Policy("prod"),
    Policy("prod", pool_label="rack"),
    Policy("prod", required=(RequiredAgent("Sensor", ("agents/sensor",)),)),
)


def compare_judgements(seed, steps):
    """Gives how many of the steps needed no judging at all."""
    history = History(seed)
    workers, worker, policy = [None, None], 0, POLICIES[2]
    memory, previous, reused = RecentHistory(), None, 0
    for step in range(steps):
        if history.random.random() < 0.05:
            policy = history.random.choice(POLICIES)
        if history.random.random() < 0.1:
            worker = 1 - worker
        observation, earlier = history.step(), workers[worker]
        expected = assess(observation, policy, memory, previous)
        workers[worker] = reassess(observation, policy, memory, previous, earlier)
        assert workers[worker].assessment == expected, (seed, step)
        reused += earlier is not None and workers[worker].assessment is earlier.assessment
        memory, previous = expected.memory, observation
    return reused


@contextmanager
def as_worker(entries):
    """Each worker has its own memory."""
    with mock.patch.multiple(kept, _entries=entries, _total=0):
        yield


def compare_records(seed, steps):
    history = History(seed)
    # The names are taken out of the rows, so nothing else may hold them.
    quick, full = (Cluster.objects.create(name=f"twin-{kind}-{seed}", source="kubeconfig") for kind in "ab")
    Requirement.objects.get_or_create(name="Sensor", daemonsets=["agents/sensor"])
    workers, worker = [{}, {}], 0
    for step in range(steps):
        observation = history.step()
        if history.random.random() < 0.15:
            worker = 1 - worker
        label = history.random.choice(("", "rack")) if history.random.random() < 0.05 else None
        before = store.load(full)
        expected = assess(observation, policy_for(full), before.memory, before.observation)
        for cluster, memory in ((quick, workers[worker]), (full, {})):
            with as_worker(memory):
                assert record(cluster, observation)
        with as_worker({}):
            assert store.load(quick)[:3] == (observation, None, expected.memory), (seed, step)
            if label is not None:
                Cluster.objects.update(pool_label=label)
                with mock.patch("django.utils.timezone.now", return_value=observation.observed_at):
                    rejudge(quick)
                    rejudge(full)
        assert records_of(quick) == records_of(full), (seed, step)


def records_of(cluster):
    of_agents = {"daemonset__cluster": cluster}
    pair = ("daemonset__uid", "node__uid")
    tables = {
        "nodes": (cluster.nodes.all(), ()),
        "node snapshots": (NodeSnapshot.objects.filter(node__cluster=cluster), ("node__uid",)),
        "daemonsets": (cluster.daemonsets.all(), ()),
        "snapshots": (DaemonSetSnapshot.objects.filter(**of_agents), pair[:1]),
        "rollouts": (Rollout.objects.filter(**of_agents), pair[:1]),
        "states": (NodeState.objects.filter(**of_agents), pair),
        "past states": (PastNodeState.objects.filter(**of_agents), pair),
        "findings": (cluster.findings.defer("absences"), ()),
        "events": (cluster.events.all(), pair),
        "standings": (cluster.standings.all(), ()),
        "installs": (cluster.installs.all(), ()),
        "versions": (AgentVersion.objects.filter(install__cluster=cluster), ("install__subject",)),
    }
    return {name: _rows(rows, names, cluster) for name, (rows, names) in tables.items()}


def _rows(rows, names, cluster):
    # A checksum covers row IDs, and a lapsed absence is dropped only when its finding is next written.
    own = [
        field.name
        for field in rows.model._meta.concrete_fields
        if not (field.is_relation or field.primary_key or field.name in ("checksum", "absences"))
    ]
    found = rows.values_list(*names, *own)
    readable = ([bytes(each) if isinstance(each, memoryview) else each for each in row] for row in found)
    return sorted(repr(row).replace(cluster.name, "") for row in readable)
