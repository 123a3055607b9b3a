"""Twenty-four ways to break an agent on real nodes, each with words that its summary must hold."""

import os

from tests.realnodes.registry import HOST, IDLE

PASSWORD = "correct-horse-battery"
WORDS = {
    "ebpf-sensor": ["On node-1", "kernel has no BTF"],
    "second-on-port": ["On node-1", "Address already in use"],
    "licence-check": ["licence expired"],
    "db-shipper": ["authentication failed"],
    "init-crash": ["load-module", "nf_tables"],
    "init-waits": ["wait-for-driver", "driver socket"],
    "wrong-processor": ["exec format error"],
    "wrong-command": ["agentd", "no such file"],
    "exits-cleanly": ["exit code 0"],
    "pull-typo": ["no such image or tag"],
    "pull-private": ["refuses permission", "401"],
    "pull-limited": ["rate limit"],
    "pull-arm-only": ["no build for this platform"],
    "no-configmap": ["ConfigMap agent-config is not found"],
    "no-secret": ["Secret api-key is not found"],
    "no-host-path": ["docker.sock"],
    "must-not-be-root": ["will run as root"],
    "never-ready": ["readiness", "404"],
    "killed-by-probe": ["keeps killing", "liveness"],
    "bad-hook": ["postStart"],
    "no-runtime": ["kata"],
    "forbidden-sysctl": ["net.core.somaxconn"],
    "no-address": ["On node-2", "no IP addresses"],
    "no-room": ["On node-2", "CPU", "250m", "100m"],
}

_SAY = 'say() { echo "$(date -u +%FT%TZ) $*"; }; '
# Working pods log this error too, so it must never be blamed.
_START = _SAY + "say INFO starting on $NODE; say ERROR telemetry endpoint not set, continuing; "
_QUIT = "say INFO flushing buffers; say INFO shutdown complete; exit 1"
_MOUNT = {"volumeMounts": [{"name": "host", "mountPath": "/host"}]}
_PROBE = {"httpGet": {"path": "/healthz", "port": 9200}, "periodSeconds": 5}


def add(nodes, name, script=IDLE, on="node-0", tag="1", container=None, **pod):
    pod = {"hostNetwork": True, "nodeSelector": {"kubernetes.io/hostname": on} if on else {}} | pod
    nodes.add_agent(name, script, tag, container, **pod)


def add_sensor(nodes):
    """It works on the nodes whose files include `vmlinux`. Where it fails, it logs a password too."""
    script = (
        f"{_START}[ -e /host/vmlinux ] && {{ say INFO probes attached; {IDLE}; }}; "
        f"say ERROR cannot load probes for https://sensor:{PASSWORD}@hub.invalid: kernel has no BTF; {_QUIT}"
    )
    add(nodes, "ebpf-sensor", script, None, container=_MOUNT, volumes=[_volume(hostPath={"path": "/mnt"})])


def add_all(nodes):
    """Needs node-0 and node-1, and adds node-2, which has room for one pod's address and little CPU."""
    nodes.add_node("node-2", "small", pod_prefix_length=30)
    for name in ("node-0", "node-2"):
        (nodes.machines[name].files / "vmlinux").touch()
    nodes.wait_for_nodes()
    _take_what_others_will_need(nodes)
    add_sensor(nodes)
    _add_crashes(nodes)
    _add_bad_templates(nodes)
    add(nodes, "healthy", _START + IDLE, None)


def _take_what_others_will_need(nodes):
    requests = {"cpu": f"{os.cpu_count() * 1000 - 100}m"}
    job = {"name": "job", "image": f"{HOST}/job:1", "resources": {"requests": requests}}
    pod = {"metadata": {"name": "build"}, "spec": {"nodeName": "node-2", "containers": [job]}}
    nodes.plane.post("/api/v1/namespaces/default/pods", pod)
    add(nodes, "first-on-port", "httpd -f -p 9100", "node-1")
    runtime = {"metadata": {"name": "sandboxed"}, "handler": "kata"}
    nodes.plane.post("/apis/node.k8s.io/v1/runtimeclasses", runtime)
    nodes.wait(lambda: [each["status"]["phase"] for each in nodes.pods()] == ["Running"] * 2)


def _add_crashes(nodes):
    add(nodes, "second-on-port", _START + "httpd -f -p 9100", None)
    add(nodes, "licence-check", "echo licence expired on 2026-11-30 > /dev/termination-log; exit 3")
    login = f"postgres://shipper:{PASSWORD}@db.invalid/logs"
    add(nodes, "db-shipper", f"{_START}say FATAL authentication failed for {login}; {_QUIT}")
    no_module = "say checking modules; say modprobe: module nf_tables not found; exit 1"
    add(nodes, "init-crash", initContainers=[_init("load-module", no_module)])
    waiting = "while :; do say waiting for the driver socket; sleep 20; done"
    add(nodes, "init-waits", initContainers=[_init("wait-for-driver", waiting)])
    add(nodes, "wrong-processor", container={"command": ["/bin/foreign"]})
    add(nodes, "exits-cleanly", _START + "say INFO node tuned")
    add(nodes, "never-ready", "httpd -f -p 9200", "node-1", container={"readinessProbe": _PROBE})
    slow = _START + "say INFO replaying the journal; sleep 600"
    add(nodes, "killed-by-probe", slow, "node-2", container={"livenessProbe": _PROBE})
    hook = {"postStart": {"exec": {"command": ["sh", "-c", "echo cannot register the node; exit 1"]}}}
    add(nodes, "bad-hook", on="node-2", container={"lifecycle": hook})


def _add_bad_templates(nodes):
    for tag in ("typo", "private", "limited", "arm-only"):
        add(nodes, f"pull-{tag}", on="node-1", tag=tag)
    add(nodes, "wrong-command", container={"command": ["/usr/bin/agentd"]})
    add(nodes, "no-configmap", container=_MOUNT, volumes=[_volume(configMap={"name": "agent-config"})])
    key = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "api-key", "key": "value"}}}
    add(nodes, "no-secret", container={"env": [key]})
    socket = _volume(hostPath={"path": "/var/run/docker.sock", "type": "Socket"})
    add(nodes, "no-host-path", container=_MOUNT, volumes=[socket])
    add(nodes, "must-not-be-root", container={"securityContext": {"runAsNonRoot": True}})
    add(nodes, "no-runtime", on="node-2", runtimeClassName="sandboxed")
    sysctls = {"sysctls": [{"name": "net.core.somaxconn", "value": "4096"}]}
    add(nodes, "forbidden-sysctl", on="node-1", hostNetwork=False, securityContext=sysctls)
    add(nodes, "no-address", on=None, hostNetwork=False)
    add(nodes, "no-room", on=None, container={"resources": {"requests": {"cpu": "250m"}}})


def _volume(**source):
    return {"name": "host", **source}


def _init(name, script):
    return {"name": name, "image": f"{HOST}/init:1", "command": ["sh", "-c", _SAY + script]}


def misses(summaries):
    """The summaries that lack their words, or blame what every pod logs."""
    return {
        name: summaries[name]
        for name, words in WORDS.items()
        if not all(word in summaries[name] for word in words) or "telemetry" in summaries[name]
    }
