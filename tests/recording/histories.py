"""Random histories of one cluster: small steps of every kind, with time passing in between."""

import random
from datetime import timedelta
from itertools import count

from msgspec.structs import replace

from clusters.kube.observation import (
    Claim,
    Container,
    Exit,
    LogReading,
    Namespace,
    Toleration,
)
from clusters.kube.resources import RESOURCES
from tests.builders import NOW, daemonset, event, node, observe, pod, taint, unscheduled, waiting

# Around the rules' own periods: minReadySeconds, grace, stillness, a day of drift.
PAUSES = (1, 5, 30, 30, 30, 30, 59, 61, 120, 299, 300, 301, 599, 631, 1801, 86_401)
TAINTS = (
    "sku=gpu:NoSchedule",
    "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule",
    "a:NoExecute",
)


class History:
    def __init__(self, seed, size=6):
        self.random = random.Random(seed)
        self.now = NOW
        self._numbers = count()
        self.nodes = {f"n{n}": node(f"n{n}", f"pool{n % 2}", allocatable={"cpu": 2000}) for n in range(size)}
        agents = [
            daemonset("logs", tolerations=[Toleration(operator="Exists")], claim=Claim(cpu=500)),
            daemonset("sensor", min_ready_seconds=60),
            daemonset("gpu", selector={"agentpool": "pool1"}),
        ]
        self.agents = {agent.name: agent for agent in agents}
        pods = [pod(agent, on) for agent in agents[:2] for on in self.nodes.values()]
        self.pods = {each.uid: each for each in pods}
        self.events, self.fields = {}, {"workloads": {}, "logs": ()}
        self._changes = [getattr(self, name) for name in sorted(dir(self)) if name.startswith("change_")]

    def step(self):
        """The next observation. Unchanged objects are the very same ones, as a watch leaves them."""
        self.now += timedelta(seconds=self.random.choice(PAUSES))
        self.fields.pop("missing", None)
        for _ in range(self.random.choice((0, 0, 0, 1, 1, 1, 2, 4))):
            self.random.choice(self._changes)()
        seen = observe(self.nodes.values(), self.agents.values(), self.pods.values(), at=self.now)
        seen = replace(seen, events=tuple(self.events.values()), **self.fields)
        ordered = {
            each.field: () if each.plural in seen.missing else each.in_order({o.uid: o for o in objects})
            for each in RESOURCES
            if (objects := getattr(seen, each.field))
        }
        return replace(seen, **ordered)

    def _any(self, things):
        return self.random.choice(list(things.values()))

    def _edit_node(self, **fields):
        chosen = self._any(self.nodes)
        self.nodes[chosen.name] = replace(chosen, **fields)

    def _edit_pod(self, **fields):
        if self.pods:
            chosen = self._any(self.pods)
            self.pods[chosen.uid] = replace(chosen, **fields)

    def _put_pod(self, make, *arguments, **fields):
        agent, on, uid = self._any(self.agents), self._any(self.nodes), f"pod-{next(self._numbers)}"
        if self.random.random() < 0.8:
            place = agent.uid, on.name
            self.pods = {key: p for key, p in self.pods.items() if (p.owner_uid, p.node_name) != place}
        self.pods[uid] = make(agent, on, *arguments, uid=uid, name=uid, created_at=self.now, **fields)

    def change_a_node_joins_or_is_made_again(self):
        name, ready = f"n{self.random.randrange(len(self.nodes) + 2)}", self.random.choice(("True", "False"))
        uid = f"node-{next(self._numbers)}"
        self.nodes[name] = node(name, "pool1", ready=ready, created_at=self.now, uid=uid)

    def change_a_node_leaves(self):
        if len(self.nodes) > 3:
            del self.nodes[self._any(self.nodes).name]

    def change_a_nodes_readiness(self):
        ready = self.random.choice(("True", "True", "True", "False", "Unknown"))
        self._edit_node(conditions=node("", ready=ready, since=self.now).conditions)

    def change_a_nodes_taints(self):
        self._edit_node(taints=tuple(map(taint, self.random.sample(TAINTS, self.random.choice((0, 0, 1))))))

    def change_a_nodes_pool(self):
        self._edit_node(
            labels={"agentpool": f"pool{self.random.randrange(2)}", "rack": self.random.choice("ab")}
        )

    def change_a_node_reboots(self):
        kernel = self.random.choice(("5.15.0", "6.1.0"))
        self._edit_node(
            info=node("", info={"boot_id": str(next(self._numbers)), "kernel_version": kernel}).info
        )

    def change_a_pod_starts(self):
        self._put_pod(pod, ready=self.random.random() < 0.5)

    def change_an_agent_heals(self):
        agent = self._any(self.agents)
        self.pods = {uid: each for uid, each in self.pods.items() if each.owner_uid != agent.uid}
        made = [pod(agent, on, created_at=self.now) for on in self.nodes.values()]
        self.pods |= {each.uid: each for each in made}

    def change_a_pod_fails(self):
        reason = self.random.choice(("CrashLoopBackOff", "ErrImagePull", "CreateContainerConfigError"))
        self._put_pod(waiting, reason, self.random.choice(("", "cni plugin not initialized")))

    def change_a_pod_is_turned_away(self):
        self._put_pod(unscheduled, "0/6 nodes are available: 1 Insufficient cpu.")

    def change_a_pod_restarts(self):
        ended = Exit(self.random.choice((1, 137)), "Error", self.now)
        restarts = self.random.choice((1, 3, 4, 20))
        container = Container("main", running=True, ready=True, restarts=restarts, last_exit=ended)
        self._edit_pod(containers=(container,), ready=True, ready_changed_at=self.now)

    def change_a_pods_readiness(self):
        self._edit_pod(ready=self.random.random() < 0.6, ready_changed_at=self.now)

    def change_a_pod_is_deleted(self):
        self._edit_pod(gone_by=self.now + timedelta(seconds=30))

    def change_a_pod_goes(self):
        if self.pods:
            del self.pods[self._any(self.pods).uid]

    def change_a_template(self):
        agent = self._any(self.agents)
        selector = self.random.choice(({}, {}, {"agentpool": "pool0"}))
        newer = daemonset(agent.name, agent.generation + 1, selector, agent.scheduling.tolerations)
        self.agents[agent.name] = replace(newer, uid=agent.uid, min_ready_seconds=agent.min_ready_seconds)

    def change_the_counters(self):
        agent = self._any(self.agents)
        status = replace(agent.status, desired_number_scheduled=self.random.randrange(8))
        self.agents[agent.name] = replace(agent, status=status)

    def change_an_agent_comes_or_goes(self):
        if not self.agents.pop("extra", None):
            self.agents["extra"] = daemonset("extra", uid=f"extra-{next(self._numbers)}", created_at=self.now)

    def change_an_event(self):
        about, reason, message = self.random.choice(
            [
                (self.agents, "FailedCreate", "exceeded quota"),
                (self.pods or self.agents, "FailedMount", 'secret "key" not found'),
                (self.pods or self.agents, "Unhealthy", "Liveness probe failed: timeout"),
            ]
        )
        new = event(self._any(about), reason, message, self.now)
        self.events = dict(list(self.events.items())[-3:]) | {new.uid: new}

    def change_the_logs(self):
        line = self.random.choice(("FATAL no BTF", "panic: nil map"))
        failing = [each for each in self.pods.values() if each.containers]
        self.fields["logs"] = tuple(
            LogReading(each.uid, "main", self.now, lines=(line,), is_of_ended_run=True) for each in failing
        )

    def change_other_pods(self):
        self.fields["workloads"] = {
            name: (Claim(cpu=self.random.choice((100, 1900))),) for name in self.nodes
        }

    def change_the_namespace(self):
        selector = self.random.choice(({}, {"rack": "a"}))
        self.fields["namespaces"] = (
            Namespace("ns", "agents", selector, is_project=self.random.random() < 0.3),
        )

    def change_what_can_be_read(self):
        self.fields["missing"] = (self.random.choice(("nodes", "pods", "events", "daemonsets")),)
