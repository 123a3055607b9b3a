"""Invented incidents whose cause is outside the first log, or hard to pick from it."""

# Log lines are as long as agents write them.
# ruff: noqa: E501

from tests.causes.dumping import Container
from tests.causes.invented import INCIDENTS, add, crash, creating, pull_error, sandbox_error
from tests.causes.reports import BACK_OFF, KLOG, LOGFMT, PROBED, SERVING

__all__ = ["INCIDENTS"]

add(
    "sidecar-follows",
    ("iscsid is not running",),
    crash(
        'F0310 @T       1 main.go:70] Get "http://localhost:9808/status": dial tcp [::1]:9808: connect: connection refused\n',
        name="health",
        ended_at=300,
    ),
    crash(
        "E0310 @T       1 node.go:61] preflight failed: iscsid is not running on the host\n",
        name="plugin",
        log=KLOG,
    ),
)
add(
    "cni-call-fails",
    ("calico/nodename",),
    creating(),
    events=sandbox_error(
        'failed to setup network for sandbox "4f2a": plugin type="calico" failed (add): stat /var/lib/calico/nodename: no such file or directory'
    ),
)
add(
    "cgroup-driver",
    ("slice:prefix:name",),
    creating(),
    events=sandbox_error(
        "failed to create containerd task: failed to create shim task: OCI runtime create failed: runc create failed: "
        'expected cgroupsPath to be of format "slice:prefix:name" for systemd cgroups, got "/kubepods/burstable/pod1" instead: unknown'
    ),
    never=("OCI runtime",),
    fix="cgroup driver",
)
add(
    "tiny-limit",
    ("memory limit too low",),
    creating(),
    events=sandbox_error(
        "failed to create containerd task: OCI runtime create failed: runc create failed: unable to start container process: "
        "container init was OOM-killed (memory limit too low?): unknown"
    ),
    fix="memory limit",
)
add(
    "file-over-folder",
    ("not a directory", "/etc/localtime"),
    Container(
        waiting=(
            "RunContainerError",
            "failed to create containerd task: failed to create shim task: OCI runtime create failed: runc create failed: unable to start container "
            'process: error during container init: error mounting "/etc/localtime" to rootfs at "/etc/localtime": mount /etc/localtime:/etc/localtime '
            "(via /proc/self/fd/6), flags: 0x5001: not a directory: unknown",
        )
    ),
    never=("OCI runtime",),
)
for _name, _text, _needs in (
    (
        "registry-authority",
        'failed to do request: Head "https://r.example.com/v2/a/manifests/1": tls: failed to verify certificate: x509: certificate signed by unknown authority',
        "unknown authority",
    ),
    (
        "registry-dns",
        'failed to do request: Head "https://r.example.com/v2/a/manifests/1": dial tcp: lookup r.example.com on 10.0.0.2:53: no such host',
        "does not resolve",
    ),
    (
        "registry-route",
        'failed to do request: Head "https://r.example.com/v2/a/manifests/1": dial tcp 192.0.2.4:429: i/o timeout',
        "no route",
    ),
    (
        "image-disk",
        "failed to extract layer sha256:ab12: write /var/lib/containerd/tmpmounts/x: no space left on device: unknown",
        "disk is full",
    ),
):
    _container, _events = pull_error(_text)
    add(_name, (_needs,), _container, events=_events)
NO_DRIVER = 'W0310 @T       1 connection.go:183] Still connecting to unix:///csi/csi.sock\nE0310 @T       1 main.go:160] "Error connecting to CSI driver" err="context deadline exceeded"\n'
NOT_READY = (("Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 503", 9),)
add(
    "ready-driver-hangs",
    ("storage.example.com", "registrar"),
    crash(NO_DRIVER, name="registrar", log=KLOG),
    Container(
        "driver",
        KLOG,
        SERVING,
        "E0310 @T       1 api.go:40] cannot log in to storage.example.com: 403 Forbidden\n",
        hangs=True,
    ),
)
add(
    "sandbox-recreated",
    ("recreating the pod's sandbox",),
    crash("2026-03-10 @T [info] caught SIGTERM, exiting\n", 0),
    events=(*BACK_OFF, ("SandboxChanged", "Pod sandbox changed, it will be killed and re-created.", 99)),
    odd={"osImage": "Debian GNU/Linux 12"},
    fix="cgroup driver",
)
add(
    "retries-as-warnings",
    ("connection refused",),
    Container(
        log=KLOG,
        unready=True,
        spec=PROBED,
        ill="W0310 @T       1 client.go:31] backend 10.4.0.9:4317: connect: connection refused\n" * 20,
    ),
    failing=6,
    events=NOT_READY,
)
add(
    "conntrack",
    ("nf_conntrack_max", "permission denied"),
    crash(
        """
I0310 @T       1 conntrack.go:100] "Set sysctl" entry="net/netfilter/nf_conntrack_max" value=131072
E0310 @T       1 server.go:556] "Error running ProxyServer" err="open /proc/sys/net/netfilter/nf_conntrack_max: permission denied"
E0310 @T       1 run.go:74] "command failed" err="open /proc/sys/net/netfilter/nf_conntrack_max: permission denied"
""",
        log=KLOG,
    ),
    failing=6,
)
add(
    "driver-build",
    ("kernel headers",),
    crash("""
* Trying to download a prebuilt module from https://download.example.com/driver/ubuntu_6.8.ko
curl: (22) The requested URL returned error: 404
Unable to find a prebuilt module
* Trying to compile the module with dkms
Error! Your kernel headers for kernel 6.11.0-9 cannot be found at /lib/modules/6.11.0-9/build.
* Running dkms build failed, couldn't find /var/lib/dkms/sensor/build/make.log
Consider compiling your own driver and loading it
2026-03-10 @T: Sensor initialized with configuration file /etc/sensor.yaml
2026-03-10 @T: Loading rules from file /etc/rules.yaml
2026-03-10 @T: Unable to load the driver.
2026-03-10 @T: Runtime error: error opening device /host/dev/sensor0. Make sure you have root credentials and that the module is loaded. Exiting.
"""),
    odd={"kernelVersion": "6.11.0-9"},
    fix="kernel",
)
add(
    "json-with-stack",
    ("invalid database",),
    crash("""
{"log.level":"error","@timestamp":"2026-03-10T@TZ","log.origin":{"file.name":"instance/beat.go","file.line":1014},"message":"Exiting: could not open the registry: invalid database","service.name":"beat"}
Exiting: could not open the registry: invalid database
"""),
    failing=1,
    fix="own state",
)
add(
    "data-path-locked",
    ("already locked",),
    crash(
        "2026-03-10T@TZ\tERROR\tinstance/beat.go:989\tExiting: data path already locked by another beat. Please make sure that multiple beats are not sharing the same data path\n"
    ),
)
add(
    "duplicate-node-ip",
    ("already using the IPv4 address",),
    crash("""
2026-03-10 @T [INFO][9] startup/autodetection.go 103: Using autodetected IPv4 address on interface docker0: 172.17.0.1/16
2026-03-10 @T [WARNING][9] startup/startup.go 999: Node 'node-5' is already using the IPv4 address 172.17.0.1.
2026-03-10 @T [INFO][9] startup/startup.go 409: Clearing out-of-date IPv4 address from this node IP="172.17.0.1/16"
2026-03-10 @T [WARNING][9] startup/utils.go 48: Terminating
Node failed to start
"""),
)
add(
    "vxlan-missing",
    ("operation not supported",),
    crash(
        """
E0310 @T       1 main.go:330] Error registering network: operation not supported
I0310 @T       1 main.go:447] Stopping shutdownHandler...
""",
        log=KLOG,
    ),
    odd={"kernelVersion": "5.15.0-1012-raspi", "architecture": "arm64"},
    fix="kernel",
)
add(
    "mount-propagation",
    ("bpf", "operation not permitted"),
    crash(
        'level=fatal msg="Unable to mount BPF filesystem" error="failed to mount /sys/fs/bpf: operation not permitted" subsys=bpf\n',
        log=LOGFMT,
    ),
)
add(
    "missing-variable",
    ("API_KEY",),
    crash(
        """
==================================================
You must set an API_KEY environment variable to run this agent
==================================================
[cont-init.d] 01-check.sh: exited 1.
[cont-finish.d] executing container finish scripts...
[cont-finish.d] done.
[s6-finish] waiting for services.
[s6-finish] sending all processes the TERM signal.
""",
        log="",
    ),
    failing=6,
)
add(
    "no-host-name",
    ("hostname",),
    crash(
        """
2026-03-10 @T UTC | CORE | WARN | (pkg/util/log/log.go:618 in func1) | Unknown environment variable: OLD_FLAG
2026-03-10 @T UTC | CORE | ERROR | (cmd/agent/run.go:250 in start) | Error while getting hostname, exiting: unable to reliably determine the host name
Error: Error while getting hostname, exiting: unable to reliably determine the host name
AGENT EXITED WITH CODE 255, SIGNAL 0, KILLING CONTAINER
""",
        255,
        log="",
    ),
    failing=6,
    never=("OLD_FLAG",),
)
add(
    "two-stage-failure",
    ("nf_tables",),
    crash(
        """
I0310 @T       1 server.go:70] "Using iptables proxy"
E0310 @T       1 proxier.go:836] "Failed to ensure chain exists" err=<
\terror creating chain "KUBE-EXTERNAL": exit status 4: iptables v1.8.9 (nf_tables): Could not fetch rule set generation id: Invalid argument
 > table="filter" chain="KUBE-EXTERNAL"
I0310 @T       1 proxier.go:800] "Sync failed" retryingTime="30s"
""",
        log=KLOG,
    ),
    fix="netfilter",
)
add(
    "python-import",
    ("No module named",),
    crash(
        """
Traceback (most recent call last):
  File "/app/main.py", line 3, in <module>
    import yaml
ModuleNotFoundError: No module named 'yaml'
""",
        log="",
    ),
    new_revision=True,
    fix="libraries",
)
add(
    "nginx-config",
    ("unknown directive",),
    crash(
        '2026/03/10 11:58:01 [emerg] 1#1: unknown directive "proxy_pas" in /etc/nginx/nginx.conf:12\nnginx: [emerg] unknown directive "proxy_pas" in /etc/nginx/nginx.conf:12\n',
        log="",
    ),
    failing=6,
)
add(
    "long-shutdown",
    ("journal",),
    crash(
        "2026-03-10 @T [error] cannot open the journal at /var/log/journal: bad message\n"
        + "".join(f"2026-03-10 @T [info] component {name} finished its work\n" for name in "abcdefghijkl")
    ),
)
