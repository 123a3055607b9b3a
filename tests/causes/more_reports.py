"""Ten more public reports, rebuilt. The situation is the report's; names, nodes and most wording are invented.

The answers are model-labelled.
"""

# Log lines are as long as agents write them.
# ruff: noqa: E501

from tests.causes.dumping import Container, Incident
from tests.causes.reports import BACK_OFF, HOST_NETWORK, KLOG, LOGFMT, PLAIN, PROBE, PROBED, SERVING

INCIDENTS = {
    "foreign-iptables-rule": Incident(
        "cilium/cilium#22546",
        "iptables cannot list a rule that uses the iface match",
        ("library for match",),
        8,
        1,
        [
            Container(
                log="".join(
                    f"level=info msg=\"  --option-{number}='false'\" subsys=daemon\n" for number in range(400)
                )
                + LOGFMT,
                well=SERVING,
                exit=1,
                spec=PROBED,
                ill='level=warning msg="Failed to install iptables rules" error="unable to run \'iptables -t filter -S\' iptables command: exit status 1 stderr=\\"Can\'t find library for match `iface\'\\\\n\\"" subsys=iptables\n'
                * 3
                + 'level=fatal msg="Error while creating daemon" error="error while initializing daemon: failed while reinitializing datapath: failed to install iptables rules: unable to run \'iptables -t filter -S\' iptables command: exit status 1 stderr=\\"Can\'t find library for match `iface\'\\\\n\\"" subsys=daemon\n',
            )
        ],
        events=(
            *BACK_OFF,
            (
                "Unhealthy",
                'Readiness probe failed: Get "http://127.0.0.1:8080/ready": dial tcp 127.0.0.1:8080: connect: connection refused',
                105,
            ),
        ),
        pod_spec=HOST_NETWORK,
    ),
    "port-on-masters": Incident(
        "kubernetes/kops#9245",
        "Port 8080 is taken on the control-plane nodes",
        ("8080", "in use|taken"),
        12,
        3,
        [
            Container(
                log="2026/03/10 @T [INFO] Using the Corefile /etc/Corefile\n2026/03/10 @T [ERROR] Failed to read /etc/kube-dns: no such file or directory\n",
                well=".:53 on 192.0.2.10\n",
                exit=1,
                ill="2026/03/10 @T [INFO] Tearing down\nlisten tcp 192.0.2.10:8080: bind: address already in use\n",
            )
        ],
        odd={"node-role.kubernetes.io/control-plane": ""},
        events=BACK_OFF,
        pod_spec=HOST_NETWORK,
    ),
    "iam-in-an-event": Incident(
        "aws/amazon-vpc-cni-k8s#2839",
        "Its role lacks ec2:CreateTags, which only its own event says",
        ("CreateTags|missing permissions",),
        6,
        2,
        [
            Container(
                log='{"level":"info","ts":"2026-03-10T@TZ","msg":"Installing the CNI binary"}\n{"level":"info","ts":"2026-03-10T@TZ","msg":"Checking for IPAM connectivity ... "}\n',
                well='{"level":"info","ts":"2026-03-10T@TZ","msg":"Copied the configuration"}\n',
                ill='{"level":"info","ts":"2026-03-10T@TZ","msg":"Retrying waiting for IPAM-D"}\n' * 30,
                exit=143,
                spec=PROBED,
            )
        ],
        events=(
            (
                "MissingIAMPermissions",
                "Unauthorized operation: failed to call ec2:CreateTags due to missing permissions. Attach the policy to the IAM role",
                118,
            ),
            (
                "Unhealthy",
                'Liveness probe failed: {"level":"info","ts":"2026-03-10T11:58:13.063Z","msg":"timeout: failed to connect service \\":50051\\" within 5s"}',
                104,
            ),
            ("Killing", "Container agent failed liveness probe, will be restarted", 103),
            *BACK_OFF,
        ),
        odd={"eks.amazonaws.com/nodegroup": "batch"},
        pod_spec=HOST_NETWORK,
        not_ready=True,
        never=("timeoutSeconds",),
    ),
    "jvm-option": Incident(
        "DataDog/datadog-agent#4448",
        "The new version passes a VM option that its Java does not know",
        ("UseCGroupMemoryLimitForHeap", "2.0.0|new revision"),
        8,
        2,
        [
            Container(
                log="2026-03-10 @T UTC | CORE | INFO | (run.go:88 in start) | Starting the agent\n2026-03-10 @T UTC | CORE | ERROR | (tags.go:31 in load) | No cloud tags were found\n",
                well="2026-03-10 @T UTC | CORE | INFO | (runner.go:261 in work) | Done running check\n",
                exit=255,
                ill="""2026-03-10 @T UTC | CORE | ERROR | (jmx.go:265 in func2) | Unrecognized VM option 'UseCGroupMemoryLimitForHeap'
2026-03-10 @T UTC | CORE | ERROR | (jmx.go:265 in func2) | Error: Could not create the Java Virtual Machine.
2026-03-10 @T UTC | CORE | ERROR | (jmx.go:265 in func2) | Error: A fatal exception has occurred. Program will exit.
2026-03-10 @T UTC | CORE | WARN | (jmx_nix.go:52 in Monitor) | The JMX process had to be restarted
2026-03-10 @T UTC | CORE | INFO | (run.go:301 in stop) | See ya!
""",
            )
        ],
        events=BACK_OFF,
        new_revision=True,
        fix="roll back",
    ),
    "no-runtime-handler": Incident(
        "NVIDIA/gpu-operator#549",
        "containerd has no runtime named nvidia",
        ("no runtime for .?nvidia",),
        3,
        3,
        [Container(waiting=("ContainerCreating", ""))],
        events=(
            (
                "FailedCreatePodSandBox",
                'Failed to create pod sandbox: rpc error: code = Unavailable desc = connection error: desc = "transport: Error while dialing dial unix /run/containerd/containerd.sock: connect: connection refused"',
                2800,
            ),
            (
                "FailedCreatePodSandBox",
                'Failed to create pod sandbox: rpc error: code = Unknown desc = failed to get sandbox runtime: no runtime for "nvidia" is configured',
                40,
            ),
        ),
        never=("connection refused",),
    ),
    "clock-skew": Incident(
        "istio/istio#20613",
        "Not ready, as a certificate is not valid by that node's clock",
        ("certificate|clock",),
        7,
        1,
        [
            Container(
                log="2026-03-10T@TZ\tinfo\tNode agent starting on @NODE\n",
                well="2026-03-10T@TZ\tinfo\tRoot certificate rotated\n",
                unready=True,
                spec={"readinessProbe": PROBE},
                ill='2026-03-10T@TZ\tinfo\tgrpc: addrConn.createTransport failed to connect to {authority:8060 0  <nil>}. Err :connection error: desc = "transport: authentication handshake failed: x509: certificate has expired or is not yet valid". Reconnecting...\n2026-03-10T@TZ\tinfo\tpickfirstBalancer: HandleSubConnStateChange: 0xc00058a000, TRANSIENT_FAILURE\n'
                * 8,
            )
        ],
        events=(("Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 503", 8),),
    ),
    "removed-exporter": Incident(
        "dell/csm#1971",
        "The new version no longer has the logging exporter that its configuration names",
        ("logging exporter",),
        6,
        1,
        [
            Container(
                well="2026-03-10T@TZ\twarn\tThe logging exporter is deprecated\n2026-03-10T@TZ\tinfo\tEverything is ready.\n",
                exit=1,
                ill="""Error: failed to get config: cannot unmarshal the configuration: decoding failed due to the following error(s):

error decoding 'exporters': the logging exporter has been deprecated, use the debug exporter instead
2026/03/10 @T collector server run finished with error: failed to get config: cannot unmarshal the configuration: decoding failed due to the following error(s):

error decoding 'exporters': the logging exporter has been deprecated, use the debug exporter instead
""",
            )
        ],
        events=BACK_OFF,
        new_revision=True,
    ),
    "windows-nodes": Incident(
        "kubernetes/kubernetes#94366",
        "A Linux image is sent to the Windows nodes, for lack of a selector",
        ("windows", "platform|no build|linux"),
        9,
        2,
        [
            Container(
                well=PLAIN,
                waiting=("ImagePullBackOff", 'Back-off pulling image "registry.example.com/agent:1.9.4"'),
            )
        ],
        odd={
            "operatingSystem": "windows",
            "osImage": "Windows Server 2022 Datacenter",
            "kernelVersion": "10.0.20348.2700",
        },
        events=(
            (
                "Failed",
                'Failed to pull image "registry.example.com/agent:1.9.4": rpc error: code = NotFound desc = failed to pull and unpack image "registry.example.com/agent:1.9.4": no match for platform in manifest: not found',
                200,
            ),
            ("Failed", "Error: ImagePullBackOff", 30),
        ),
        never=("no such tag",),
    ),
    "metadata-panic": Incident(
        "outscale/osc-bsu-csi-driver#247",
        "It panics, as instance metadata is not available",
        ("metadata is not available",),
        10,
        3,
        [
            Container(
                log=KLOG,
                well="I0310 @T       1 driver.go:90] Listening\n",
                exit=2,
                ill="panic: could not get metadata from the cloud: instance metadata is not available\n \ngoroutine 1 [running]:\nexample.com/csi/pkg/driver.newNodeService(0xc0001de960)\n\t/build/pkg/driver/node.go:83 +0x85\nexample.com/csi/pkg/driver.NewDriver({0xc000517f58, 0x3, 0x40cef4})\n\t/build/pkg/driver/driver.go:83 +0x579\nmain.main()\n\t/build/cmd/main.go:31 +0x18f\n",
            )
        ],
        odd={"karpenter.sh/nodepool": "hardened"},
        events=BACK_OFF,
    ),
    "python-attribute": Incident(
        "DataDog/docker-dd-agent#296",
        "The new version raises an AttributeError at start, under its supervisor",
        ("AttributeError|no attribute",),
        5,
        2,
        [
            Container(
                log="2026-03-10 @T CRIT Supervisor running as root (no user in config file)\n2026-03-10 @T INFO spawned: 'collector' with pid 14\n",
                well="2026-03-10 @T INFO success: collector entered RUNNING state\n",
                exit=0,
                ill="""Traceback (most recent call last):
  File "/opt/agent/agent.py", line 564, in <module>
    sys.exit(main())
  File "/opt/agent/config.py", line 402, in get_config
    keys = [each.strip() for each in raw.split(",")]
AttributeError: 'list' object has no attribute 'split'
2026-03-10 @T INFO exited: collector (exit status 1; not expected)
2026-03-10 @T INFO gave up: collector entered FATAL state, too many start retries too quickly
2026-03-10 @T WARN received SIGTERM indicating exit request
""",
            )
        ],
        events=BACK_OFF,
        new_revision=True,
    ),
}
