"""Seeded histories of one cluster, with their node-seconds counted second by second beside the product's."""

import random
from collections import Counter
from datetime import timedelta

from django.conf import settings

from clusters.fleet.evidence import gather_evidence
from clusters.models import Cluster, Requirement, Waiver
from clusters.recording.recorder import record, record_failure, rejudge
from tests import builders

POOLS = ["general", "gpu"]


class History:
    """Knows nothing of ledgers. It notes, for each moment that anything was read, how every node stood."""

    def __init__(self, seed, clock):
        self.random, self.clock, self.began = random.Random(seed), clock, clock.now
        self.cluster = Cluster.objects.create(name=f"seed-{seed}", source="kubeconfig")
        self.requirement = Requirement.objects.create(
            name=f"Sensor {seed}", daemonsets=["agents/sensor"], all_clusters=False
        )
        self.requirement.clusters.add(self.cluster)
        # By name: its pool, and whether the agent works there.
        self.nodes, self.seen, self.made = {}, {}, 0
        self.required_pool = self.waived_pool = None
        self.standings, self.polls = [], []
        for _ in range(4):
            self._add_node()

    def live(self, steps):
        self._poll()
        for _ in range(steps):
            self.clock.advance(seconds=self.random.choice([10, 30, 30, 30, 60, 200]))
            if self.random.random() < 0.05:
                # Long enough to begin another page of the ledger.
                self.clock.advance(days=1)
            self.random.choices(
                [self._poll, self._change_node, self._fail, self._edit_requirement, self._edit_waiver],
                [3, 8, 1, 1, 1],
            )[0]()

    def _add_node(self):
        self.made += 1
        self.nodes[f"node-{self.made}"] = self.random.choice(POOLS), self.random.random() < 0.7

    def _change_node(self):
        name = self.random.choice(sorted(self.nodes))
        match self.random.choice(["add", "remove", "flip", "flip"]):
            case "add":
                self._add_node()
            case "remove" if len(self.nodes) > 1:
                del self.nodes[name]
            case _:
                self.nodes[name] = self.nodes[name][0], not self.nodes[name][1]
        self._poll()

    def _poll(self):
        owner = builders.daemonset("sensor")
        nodes = [builders.node(name, pool) for name, (pool, _) in self.nodes.items()]
        pods = [(builders.pod if self.nodes[on.name][1] else builders.waiting)(owner, on) for on in nodes]
        record(self.cluster, builders.observe(nodes, [owner], pods, at=self.clock.now))
        self.seen = dict(self.nodes)
        self.polls.append((self.clock.now, True))
        self._note()

    def _fail(self):
        record_failure(self.cluster, self.clock.now, "timeout", "No answer.")
        self.polls.append((self.clock.now, False))

    def _edit_requirement(self):
        self.required_pool = self.random.choice([None, *POOLS])
        self.requirement.node_selector = f"agentpool={self.required_pool}" if self.required_pool else ""
        self.requirement.save()
        self._rejudge()

    def _edit_waiver(self):
        self.cluster.waivers.all().delete()
        self.waived_pool = self.random.choice([None, *POOLS])
        if self.waived_pool:
            terms = {
                "owner": "platform",
                "reason": "No driver.",
                "expires_at": self.began + timedelta(days=999),
            }
            selector = f"agentpool={self.waived_pool}"
            Waiver.objects.create(
                requirement=self.requirement, cluster=self.cluster, node_selector=selector, **terms
            )
        self._rejudge()

    def _rejudge(self):
        rejudge(self.cluster)
        self._note()

    def _note(self):
        fates = {
            name: "covered" if works else "waived" if pool == self.waived_pool else "uncovered"
            for name, (pool, works) in self.seen.items()
            if self.required_pool in (None, pool)
        }
        self.standings.append((self.clock.now, fates))

    def counted(self, since, until):
        """By fate, and by node for those that lacked the agent. Everything happens on a tenth second."""
        totals, lacking, step = Counter(), Counter(), timedelta(seconds=10)
        limit = timedelta(seconds=3 * settings.POLL_SECONDS)
        watched = set()
        for (start, began_well), (end, ended_well) in zip(self.polls, self.polls[1:], strict=False):
            if began_well and ended_well and end - start <= limit:
                watched.update(start + step * tick for tick in range((end - start) // step))
        changes, fates, moment = list(self.standings), self.standings[0][1], since
        while moment < until:
            while changes and changes[0][0] <= moment:
                fates = changes.pop(0)[1]
            if moment not in watched:
                totals["unobserved"] += 10 * len(fates)
            for name, fate in fates.items() if moment in watched else ():
                totals[fate] += 10
                lacking[name] += 10 * (fate != "covered")
            moment += step
        return +totals, +lacking

    def reported(self, since, until):
        total = gather_evidence(self.requirement.name, since, until).total
        totals = Counter(
            {name: getattr(total, name) for name in ("covered", "waived", "uncovered", "unobserved")}
        )
        assert min(totals.values()) >= 0
        lacking = Counter()
        for spell in total.spells:
            lacking.update(dict.fromkeys(spell.nodes, spell.until - spell.since))
        return +totals, lacking

    def periods(self, number):
        yield self.began - timedelta(minutes=10), self.clock.now
        moments = [at + timedelta(seconds=offset) for at, _ in self.polls[:-1] for offset in (-10, 0)]
        for _ in range(number):
            yield sorted(self.random.sample(sorted(set(moments)), 2))
