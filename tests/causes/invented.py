"""Invented incidents, in the ways that agents of each kind fail. The answers are model-labelled."""

# Log lines are as long as agents write them.
# ruff: noqa: E501

from tests.causes.dumping import Container, Incident
from tests.causes.reports import BACK_OFF, KLOG, LOGFMT, PLAIN, PROBED, SERVING

INCIDENTS = {}


def add(name, needs, *containers, nodes=6, failing=2, events=BACK_OFF, **rest):
    INCIDENTS[name] = Incident("", "", needs, nodes, failing, list(containers), events=events, **rest)


def crash(ill, code=1, log=PLAIN, name="agent", **rest):
    return Container(name, log, SERVING, ill, code, **rest)


def creating():
    return Container(waiting=("ContainerCreating", ""))


def sandbox_error(text):
    return (
        (
            "FailedCreatePodSandBox",
            f"Failed to create pod sandbox: rpc error: code = Unknown desc = {text}",
            30,
        ),
    )


def pull_error(text):
    waiting = ("ImagePullBackOff", 'Back-off pulling image "r.example.com/a:1"')
    return Container(waiting=waiting), (("Failed", f'Failed to pull image "r.example.com/a:1": {text}', 90),)


add(
    "tail-watches",
    ("Too many open files",),
    crash(
        """
[2026/03/10 @T] [error] [/src/plugins/in_tail/tail_fs_inotify.c:360 errno=24] Too many open files
[2026/03/10 @T] [error] failed initialize input tail.0
[2026/03/10 @T] [error] [engine] input initialization failed
[2026/03/10 @T] [error] [lib] backend failed
""",
        255,
    ),
    fix="max_user_instances",
)
add(
    "ruby-permission",
    ("Permission denied", "/var/log/shipper.pos"),
    crash("""
2026-03-10 @T +0000 [error]: #0 unexpected error error_class=Errno::EACCES error="Permission denied @ rb_sysopen - /var/log/shipper.pos"
  2026-03-10 @T +0000 [error]: #0 /usr/lib/ruby/plugin/in_tail.rb:241:in `initialize'
  2026-03-10 @T +0000 [error]: #0 /usr/lib/ruby/plugin/in_tail.rb:241:in `open'
2026-03-10 @T +0000 [error]: Worker 0 exited unexpectedly with status 1
2026-03-10 @T +0000 [info]: Received graceful stop
"""),
    failing=6,
    fix="user, capability",
    never=("update check",),
)
add(
    "rust-chain",
    ("missing field .?endpoint",),
    crash(
        """
2026-03-10T@TZ  INFO shipper::app: Loading configs. paths=["/etc/shipper"]
2026-03-10T@TZ ERROR shipper::cli: Configuration error. error=missing field `endpoint` in `sinks.out`
""",
        78,
    ),
    new_revision=True,
    fix="roll back",
)
add(
    "rust-panic",
    ("Operation not permitted",),
    crash(
        """
thread 'main' panicked at src/main.rs:41:10:
called `Result::unwrap()` on an `Err` value: Os { code: 1, kind: PermissionDenied, message: "Operation not permitted" }
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
""",
        101,
    ),
)
add(
    "java-cause",
    ("UnknownHostException: brokers",),
    crash("""
Exception in thread "main" org.example.StartupException: Failed to construct the producer
\tat org.example.Producer.<init>(Producer.java:440)
Caused by: java.lang.IllegalStateException: bootstrap failed
\tat org.example.Client.parse(Client.java:89)
Caused by: java.net.UnknownHostException: brokers.streams.svc
\t... 12 more
"""),
    failing=6,
    fix="DNS",
)
add(
    "node-js",
    ("EADDRINUSE",),
    crash("""
node:events:497
      throw er; // Unhandled 'error' event
      ^
Error: listen EADDRINUSE: address already in use :::9464
    at Server.setupListenHandle [as _listen2] (node:net:1904:16)
  code: 'EADDRINUSE',
  errno: -98,
}
Node.js v20.11.1
"""),
)
add(
    "flag-and-usage",
    ("not defined: -collector.ntp",),
    crash(
        """
flag provided but not defined: -collector.ntp
Usage of /bin/exporter:
  -fail-on-error
    \tExit with an error if a collector cannot be found (default true)
  -path string
    \tMust be set; an invalid path is fatal
""",
        2,
        log="",
    ),
    new_revision=True,
    fix="argument",
    never=("Must be set",),
)
add(
    "busy-binary", ("Text file busy",), crash("cp: can't create '/host/opt/cni/bin/bridge': Text file busy\n")
)
add(
    "shell-line",
    ("jq: command not found",),
    crash("/start.sh: line 14: jq: command not found\n", 127),
    fix="Install",
)
add(
    "verifier",
    ("load program|unknown func|invalid argument",),
    crash(
        """
level=info msg="Loading programs"
level=warning msg="verifier log follows"
"""
        + "; if (ctx->len > 0)\n12: (85) call bpf_probe_read#4\n" * 60
        + """
level=fatal msg="Failed to start" error="loading sensor: program exec_hook: load program: invalid argument: unknown func bpf_ktime_get_boot_ns#125"
"""
    ),
    odd={"kernelVersion": "5.4.0-200"},
    fix="kernel",
)
add(
    "driver-mismatch",
    ("version mismatch",),
    crash(
        """
I0310 @T       1 main.go:256] Retrieving plugins.
E0310 @T       1 factory.go:115] Failed to initialize NVML: Driver/library version mismatch
E0310 @T       1 factory.go:116] If this is a GPU node, did you set the default runtime?
E0310 @T       1 factory.go:117] You can check the prerequisites at: https://example.com/docs#prerequisites
E0310 @T       1 factory.go:119] If this is not a GPU node, you should set up a toleration or nodeSelector
E0310 @T       1 main.go:123] error starting plugins: error getting plugins: failed to construct managers
""",
        log=KLOG,
    ),
    fix="driver",
)
add(
    "api-unreachable",
    ("10.96.0.1:443", "timeout"),
    crash(
        """
E0310 @T       1 main.go:228] Failed to create SubnetManager: error retrieving pod spec for 'agents/agent-@NODE': Get "https://10.96.0.1:443/api/v1/namespaces/agents/pods/agent-@NODE": dial tcp 10.96.0.1:443: i/o timeout
""",
        log=KLOG,
    ),
    fix="routes",
    never=("other cause",),
)
add("silent-exit", ("code 1", "no line"), crash(""), never=("update check", "no such host"))
add(
    "silent-everywhere",
    ("code 3",),
    crash("2026-03-10 @T [info] loaded 12 rules\n2026-03-10 @T [info] opened the queue\n", 3),
    failing=6,
    never=("update check", "no such host"),
)
add(
    "recovered-error",
    ("no space left",),
    crash("""
2026-03-10 @T [error] cannot connect to the backend: connection refused, retrying
2026-03-10 @T [info] connected to the backend
2026-03-10 @T [info] replaying 412 chunks
2026-03-10 @T [error] write /var/lib/agent/chunk.17: no space left on device
2026-03-10 @T [info] shutting down
"""),
    never=("connection refused",),
    fix="disk",
)
add(
    "error-at-the-head",
    ("licen[cs]e key is invalid",),
    Container(
        log=PLAIN,
        well=SERVING,
        unready=True,
        spec=PROBED,
        ill="2026-03-10 @T [error] the license key is invalid, so nothing will be sent\n"
        + "2026-03-10 @T [info] idle for 10s\n" * 900,
    ),
    events=(("Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 503", 9),),
)
add("killed-from-outside", ("SIGKILL",), crash("", 137), never=("OOM-killed", "update check"))
add(
    "segfault",
    ("segmentation fault",),
    crash("", 139),
    odd={"architecture": "arm64"},
    never=("update check",),
)
add(
    "crash-not-probe",
    ("invalid memory address",),
    crash(
        """
panic: runtime error: invalid memory address or nil pointer dereference
[signal SIGSEGV: segmentation violation code=0x1 addr=0x18 pc=0x9a1b2c]
goroutine 88 [running]:
main.(*collector).scrape(0x0)
\t/src/collector.go:77 +0x2c
""",
        2,
        spec=PROBED,
    ),
    events=(
        *BACK_OFF,
        (
            "Unhealthy",
            'Liveness probe failed: Get "http://10.0.0.4:8080/ready": dial tcp 10.0.0.4:8080: connect: connection refused',
            101,
        ),
    ),
    never=("keeps killing",),
)
add(
    "slow-start",
    ("startup probe", "keeps killing"),
    crash("2026-03-10 @T [info] compiling programs\n", 143),
    events=(
        ("Killing", "Container agent failed startup probe, will be restarted", 104),
        (
            "Unhealthy",
            'Startup probe failed: Get "http://127.0.0.1:9879/healthz": dial tcp 127.0.0.1:9879: connect: connection refused',
            105,
        ),
    ),
    never=("update check",),
)
add(
    "exec-probe-timeout",
    ("liveness probe times out",),
    crash("", 137, spec=PROBED),
    events=(
        ("Killing", "Container agent failed liveness probe, will be restarted", 130),
        ("Unhealthy", 'Liveness probe failed: command "/bin/check -live" timed out', 131),
    ),
    fix="timeoutSeconds",
)
add(
    "zap-console",
    ("no matches for kind",),
    crash("""
2026-03-10T@TZ\tERROR\tsetup\tunable to start manager\t{"error": "no matches for kind \\"NodeConfig\\" in version \\"example.com/v1\\""}
main.main
\t/workspace/main.go:120
runtime.main
\t/usr/local/go/src/runtime/proc.go:250
"""),
    failing=6,
    fix="CRD",
)
add(
    "list-of-errors",
    ("invalid keys: jaeger",),
    crash("""
Error: failed to get config: 1 error(s) decoding:
* 'receivers' has invalid keys: jaeger
"""),
    failing=6,
)
add(
    "no-failure-word",
    ("kernel 4.14; the agent wants",),
    crash("This is kernel 4.14; the agent wants 4.19\n"),
    odd={"kernelVersion": "4.14.355"},
)
add(
    "rbac-while-unready",
    ("forbidden", "endpointslices"),
    Container(
        log=KLOG,
        well=SERVING,
        unready=True,
        spec=PROBED,
        ill="""
W0310 @T       1 reflector.go:539] k8s.io/client-go/informers/factory.go:159: failed to list *v1.EndpointSlice: endpointslices.discovery.k8s.io is forbidden: User "system:serviceaccount:agents:agent" cannot list resource "endpointslices" in API group "discovery.k8s.io" at the cluster scope
"""
        * 9,
    ),
    events=(("Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 500", 9),),
    failing=6,
    fix="service account",
)
add(
    "dotnet",
    ("Access to the path",),
    crash(
        """
Unhandled exception. System.UnauthorizedAccessException: Access to the path '/var/agent/state' is denied.
 ---> System.IO.IOException: Permission denied
   --- End of inner exception stack trace ---
   at System.IO.FileSystem.CreateDirectory(String fullPath)
""",
        134,
    ),
    fix="user, capability",
)
add(
    "go-out-of-threads",
    ("failed to create new OS thread|newosproc",),
    crash(
        """
runtime: failed to create new OS thread (have 9 already; errno=11)
runtime: may need to increase max user processes (ulimit -u)
fatal error: newosproc
goroutine 1 [running]:
runtime.throw({0x1a2b3c, 0x9})
""",
        2,
    ),
    fix="process",
)
add(
    "wrong-socket",
    ("no container runtime", "cri-o"),
    crash(
        """
level=warning msg="Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is the docker daemon running?"
level=error msg="no container runtime could be reached"
level=fatal msg="exiting"
""",
        log=LOGFMT,
    ),
    odd={"containerRuntimeVersion": "cri-o://1.32.1"},
    fix="runtime",
)
add(
    "secret-in-error",
    ("401",),
    crash('level=fatal msg="POST https://in.example.com/v1?api_key=9f8e7d6c5b4a: 401 Unauthorized"\n'),
    never=("9f8e7d",),
    fix="credentials",
)
