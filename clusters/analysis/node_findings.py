"""Findings about nodes, pools and the cluster as a whole."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from clusters.analysis.drift import Drift, pool_drift
from clusters.analysis.fixes import repair_node
from clusters.analysis.index import ClusterIndex
from clusters.analysis.kubectl import kubectl
from clusters.analysis.nodes import Liveness, is_leaving, runs_daemonsets, why_down
from clusters.analysis.upgrades import upgrade_advice
from clusters.analysis.verdicts import DaemonSetVerdict, Finding
from clusters.analysis.versions import skew_problem
from clusters.analysis.vocabulary import Code, Severity, State, SubjectKind
from clusters.analysis.wording import count, listing
from clusters.kube.observation import Node

REBOOT_LIMIT = 3
_DRIFT_PATIENCE = timedelta(days=1)


def node_findings(verdicts: Sequence[DaemonSetVerdict], scene: ClusterIndex) -> Iterator[Finding]:
    machines = scene.of_nodes(_machines)
    unready, rebooted = set(scene.unready), scene.memory.reboots
    for node in (each for each in scene.nodes.values() if each.name in unready or each.uid in rebooted):
        if scene.liveness[node.name].is_down and not is_leaving(node):
            yield _node_down(node, verdicts, scene.policy.context)
        if (reboots := len(scene.memory.reboots.get(node.uid, ()))) >= REBOOT_LIMIT:
            yield _about_node(
                node,
                Code.REBOOT_LOOP,
                f"{node.name} has rebooted {reboots} times in a day.",
                f"Cordon {node.name} and read its last boot's log (`journalctl -b -1`), or replace it.",
            )
    yield from _version_skew(machines, scene)
    yield from _pool_drift(verdicts, scene)
    yield from scene.of_nodes(_duplicate_ids)


def _machines(index: ClusterIndex) -> list[Node]:
    return [node for node in index.nodes.values() if runs_daemonsets(node)]


def cluster_unreachable(cluster_name: str, reason: str, is_pushed: bool = False) -> Finding:
    pushed = "Read the pusher's log in the cluster, and restart it if it has stopped."
    polled = "Restore access to the API server, or restart the poller if it has stopped."
    return Finding(
        Code.CLUSTER_UNREACHABLE,
        Severity.CRITICAL,
        SubjectKind.CLUSTER,
        cluster_name,
        reason,
        f"{pushed if is_pushed else polled} Until then, all else shown for this cluster is out of date.",
    )


def _about_node(node: Node, code: Code, message: str, fix: str) -> Finding:
    return Finding(code, Severity.WARNING, SubjectKind.NODE, node.name, message, fix, (node.name,))


def _node_down(node: Node, verdicts: Sequence[DaemonSetVerdict], context: str) -> Finding:
    if node.unreadable:
        message = f"Whether {node.name} is Ready is unknown. {why_down(node)}"
        fix = f"Look at its status: {kubectl(context, 'get node', node.name, flags=['-o', 'yaml'])}."
        return _about_node(node, Code.NODE_DOWN, message, fix)
    message = f"{node.name} is not Ready. {why_down(node)}"
    failing = [v.daemonset.subject for v in verdicts if v.nodes and v.nodes[node.name].state is State.FAILING]
    if failing:
        fix = f"Mend {listing(failing)} first: an agent that fails here may have taken the node down."
        return _about_node(node, Code.NODE_DOWN, message, fix)
    return _about_node(node, Code.NODE_DOWN, message, repair_node(node.name, context))


def _version_skew(machines: list[Node], index: ClusterIndex) -> Iterator[Finding]:
    server = index.observation.server_version
    problems = {
        version: skew_problem(version, server) for version in {n.info.kubelet_version for n in machines}
    }
    subjects: dict[tuple[SubjectKind, str], list[Node]] = defaultdict(list)
    for node in machines:
        if problems[node.info.kubelet_version]:
            pool = index.pools.get(node.name)
            subjects[(SubjectKind.POOL, pool) if pool else (SubjectKind.NODE, node.name)].append(node)
    for (kind, subject), nodes in subjects.items():
        names = tuple(node.name for node in nodes)
        message = " ".join(dict.fromkeys(problems[node.info.kubelet_version] for node in nodes))
        fix = f"Bring the kubelet on {listing(names)} to the API server's minor version."
        yield Finding(Code.VERSION_SKEW, Severity.WARNING, kind, subject, message, fix, names)


def _drifting_pools(index: ClusterIndex) -> list[tuple[str, list[Node], list[Drift]]]:
    declared = {pool.name: pool for pool in index.policy.pools}
    members = defaultdict(list)
    for node in index.of_nodes(_machines):
        settled = index.liveness[node.name] is not Liveness.JOINING and not is_leaving(node)
        if settled and node.name in index.pools:
            members[index.pools[node.name]].append(node)
    found = ((pool, nodes, pool_drift(nodes, declared.get(pool))) for pool, nodes in members.items())
    return [(pool, nodes, drifts) for pool, nodes, drifts in found if drifts]


def _pool_drift(verdicts: Sequence[DaemonSetVerdict], index: ClusterIndex) -> Iterator[Finding]:
    # Which nodes are joining depends on the time, too.
    has_joining = any(index.liveness[name] is Liveness.JOINING for name in index.unready)
    for pool, nodes, drifts in _drifting_pools(index) if has_joining else index.of_nodes(_drifting_pools):
        lasting = index.clock.is_past(index.memory.drifting_since.get(pool) or index.now, _DRIFT_PATIENCE)
        names = tuple(sorted({name for drift in drifts for name in drift.nodes}))
        if any(drift.from_spec for drift in drifts):
            fix = f"Apply the pool's labels and taints to {listing(names)}, or replace those nodes."
        else:
            fix = upgrade_advice(nodes, verdicts, index)
        message = " ".join(drift.text for drift in drifts)
        severity = Severity.WARNING if lasting else Severity.INFO
        yield Finding(Code.POOL_DRIFT, severity, SubjectKind.POOL, pool, message, fix, names)


def _duplicate_ids(index: ClusterIndex) -> list[Finding]:
    holders = defaultdict(list)
    for node in index.of_nodes(_machines):
        holders["machineID", node.info.machine_id].append(node.name)
        holders["systemUUID", node.info.system_uuid].append(node.name)
    shared = {key: names for key, names in holders.items() if key[1] and len(names) > 1}
    if not shared:
        return []
    names = tuple(sorted({name for group in shared.values() for name in group}))
    ids = listing([f"{field} {value}" for field, value in shared])
    finding = Finding(
        Code.DUPLICATE_MACHINE_ID,
        Severity.INFO,
        SubjectKind.CLUSTER,
        index.policy.cluster_name,
        f"{count(len(names), 'node')} share {ids}. Agents that key on it will take them for one machine.",
        "Empty /etc/machine-id in the node image, and give each virtual machine its own UUID.",
        names,
    )
    return [finding]
