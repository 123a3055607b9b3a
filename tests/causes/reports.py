"""Ten public reports, rebuilt. The situation is the report's; names, nodes and most wording are invented.

The answers are model-labelled.
"""

# Log lines are as long as agents write them.
# ruff: noqa: E501

from tests.causes.dumping import Container, Incident

BACK_OFF = (("BackOff", "Back-off restarting failed container agent", 20),)
PROBE = {"httpGet": {"path": "/ready", "port": 8080}, "timeoutSeconds": 1, "periodSeconds": 10}
PROBED = {"readinessProbe": PROBE, "livenessProbe": PROBE}
HOST_NETWORK = {"hostNetwork": True}
PLAIN = """
2026-03-10 @T [info] starting on @NODE
2026-03-10 @T [warn] option mem_limit is deprecated
2026-03-10 @T [error] update check failed: lookup updates.example.com: no such host
"""
KLOG = """
I0310 @T       1 main.go:211] Starting on @NODE with address @IP
W0310 @T       1 client_config.go:617] No kubeconfig was given, so the in-cluster one is used. This might not work.
I0310 @T       1 kube.go:144] Waiting for the node controller to sync
"""
LOGFMT = """
time="2026-03-10T@TZ" level=info msg="Starting" node=@NODE
time="2026-03-10T@TZ" level=error msg="cannot read cloud tags, going on without" error="404 Not Found"
time="2026-03-10T@TZ" level=info msg="Reading settings"
"""
SERVING = 'time="2026-03-10T@TZ" level=info msg="Ready, serving on @IP"\n'

INCIDENTS = {
    "bgp-peer": Incident(
        "projectcalico/calico#3541",
        "Not ready: its probe says BGP is not established",
        ("BGP not established",),
        6,
        2,
        [
            Container(
                log=PLAIN,
                well="bird: Mesh_10_20_0_12: State changed to up\n",
                ill="2026-03-10 @T [INFO][9] startup.go 290: Using autodetected IPv4 address on interface br-4f2: 172.21.0.1/16\nbird: Graceful restart started\n",
                unready=True,
                spec={"readinessProbe": {"exec": {"command": ["/bin/check"]}}},
            )
        ],
        events=(
            (
                "Unhealthy",
                "Readiness probe failed: router is not ready: BIRD is not ready: Error querying BIRD: unable to connect to BIRDv4 socket: dial unix /var/run/bird.ctl: connect: connection refused",
                2880,
            ),
            (
                "Unhealthy",
                "(combined from similar events): Readiness probe failed: 2026-03-10 11:59:43.500 [INFO][5161] confd/health.go 177: Number of node(s) with BGP peering established = 0\nrouter is not ready: BIRD is not ready: BGP not established with 10.20.0.13,10.20.0.14",
                15,
            ),
        ),
        pod_spec=HOST_NETWORK,
        never=("connection refused",),
    ),
    "no-pod-cidr": Incident(
        "flannel-io/flannel#1558",
        "The node has no pod CIDR",
        ("pod cidr not assigned",),
        5,
        1,
        [
            Container(
                log=KLOG,
                well="I0310 @T       1 main.go:411] Wrote the subnet file\n",
                exit=1,
                ill="""E0310 @T       1 main.go:330] Error registering network: failed to acquire lease: node "@NODE" pod cidr not assigned
I0310 @T       1 main.go:447] Stopping shutdownHandler...
W0310 @T       1 reflector.go:436] kube.go:379: watch of *v1.Node ended with: an error on the server ("unable to decode an event from the watch stream: context canceled") has prevented the request from succeeding
""",
            )
        ],
        events=BACK_OFF,
        pod_spec=HOST_NETWORK,
        not_ready=True,
        never=("context canceled",),
    ),
    "private-root-mount": Incident(
        "rancher/k3k#518",
        "The host's / is not a shared mount",
        ("not a shared or slave mount",),
        7,
        3,
        [
            Container(
                log=LOGFMT,
                well=SERVING,
                waiting=(
                    "CreateContainerError",
                    'failed to generate container "1467308f95dde169af86f03feffa85e62a16e1c9cefc5f5731301ab5c9b0c7af" spec: failed to generate spec: path "/" is mounted on "/" but it is not a shared or slave mount',
                ),
            )
        ],
        odd={"osImage": "Alpine Linux v3.21"},
    ),
    "page-size": Incident(
        "fluent/fluent-bit#10941",
        "Its allocator does not support the 64k pages of these arm64 nodes",
        ("page size", "arm64|64k"),
        14,
        4,
        [
            Container(
                well=PLAIN,
                exit=139,
                ill="<jemalloc>: Unsupported system page size\n" * 5
                + "Error in GnuTLS initialization: ASN1 parser: Element was not found.\n"
                + "<jemalloc>: Unsupported system page size\n" * 3
                + "[2026/03/10 @T] [error] [/src/config_format.c:110 errno=12] Cannot allocate memory\n",
            )
        ],
        odd={"architecture": "arm64", "kernelVersion": "6.8.0-1014-nvidia-64k"},
        events=BACK_OFF,
        never=("raise.*limit",),
        fix="page size",
    ),
    "corrupt-positions": Incident(
        "grafana/loki#6268",
        "Its positions file on that node is corrupt",
        ("positions",),
        12,
        1,
        [
            Container(
                log=LOGFMT,
                well=SERVING,
                exit=1,
                ill='level=error ts=2026-03-10T@TZ caller=main.go:117 msg="error creating shipper" error="invalid yaml positions file [/run/shipper/positions.yaml]: yaml: control characters are not allowed"\n',
            )
        ],
        events=BACK_OFF,
        fix="own state",
    ),
    "metadata-blocked": Incident(
        "hetznercloud/csi-driver#404",
        "The driver cannot reach the metadata service; the registrar only follows",
        ("metadata",),
        4,
        4,
        [
            Container(
                "registrar",
                log=KLOG,
                exit=1,
                ended_at=200,
                ill="W0310 @T       1 connection.go:183] Still connecting to unix:///run/csi/socket\n" * 3
                + 'E0310 @T       1 main.go:160] "Error connecting to CSI driver" err="context deadline exceeded"\n',
            ),
            Container(
                "driver",
                exit=1,
                ill='level=error ts=2026-03-10T@TZ msg="failed to fetch server ID from metadata service" err="Get \\"http://metadata.invalid/v1/instance-id\\": dial tcp 192.0.2.254:80: connect: connection refused"\n',
            ),
            Container(
                "liveness",
                well="W0310 @T       1 connection.go:183] Still connecting to unix:///run/csi/socket\n",
            ),
        ],
        events=BACK_OFF,
    ),
    "old-cpu": Incident(
        "truenas/truenas-csi#11",
        "The image needs x86-64-v3, which the older machines lack",
        ("x86-64-v3", "r820"),
        11,
        4,
        [Container(well=KLOG, exit=127, ill="Fatal glibc error: CPU does not support x86-64-v3\n")],
        odd={"node.kubernetes.io/instance-type": "r820"},
        events=BACK_OFF,
        never=("command.*not found",),
    ),
    "read-only-host": Incident(
        "hpe-storage/csi-driver#379",
        "A host path under /etc cannot be made on Talos, which is read-only",
        ("read-only file system", "/etc/array-storage"),
        9,
        3,
        [
            Container(
                "registrar",
                log=KLOG,
                exit=1,
                ill='W0310 @T       1 connection.go:183] Still connecting to unix:///csi/csi.sock\nE0310 @T       1 main.go:160] "Error connecting to CSI driver" err="context deadline exceeded"\n',
            ),
            Container(
                "driver",
                well=LOGFMT,
                waiting=(
                    "CreateContainerError",
                    'failed to generate container "ee110797b0f68f31aa64c448b04f663590359bc4181a08be4f764f4dd599941f" spec: failed to generate spec: failed to mkdir "/etc/array-storage": mkdir /etc/array-storage: read-only file system',
                ),
            ),
        ],
        odd={"osImage": "Talos (v1.7.4)"},
    ),
    "lock-forbidden": Incident(
        "kubereboot/kured#99",
        "Its service account may not update daemonsets",
        ("update", "daemonsets", "forbidden|permission|RBAC|may not"),
        5,
        2,
        [
            Container(
                log=LOGFMT,
                well='time="2026-03-10T@TZ" level=info msg="No reboot is needed"\n',
                exit=1,
                ill='time="2026-03-10T@TZ" level=info msg="A reboot is needed"\ntime="2026-03-10T@TZ" level=fatal msg="Error acquiring lock: daemonsets.apps \\"agent\\" is forbidden: User \\"system:serviceaccount:agents:agent\\" cannot update resource \\"daemonsets\\" in API group \\"apps\\" in the namespace \\"agents\\""\n',
            )
        ],
        events=BACK_OFF,
    ),
    "no-iscsi": Incident(
        "longhorn/longhorn#4258",
        "iscsiadm is not installed on those hosts",
        ("iscsi",),
        6,
        2,
        [
            Container(
                log=LOGFMT,
                well=SERVING,
                exit=1,
                ill='time="2026-03-10T@TZ" level=error msg="The environment check failed: install iscsiadm/open-iscsi on the host"\ntime="2026-03-10T@TZ" level=fatal msg="Error starting manager: environment check failed: failed to execute: nsenter [--mount=/host/proc/1/ns/mnt --net=/host/proc/1/ns/net iscsiadm --version], output , stderr nsenter: failed to execute iscsiadm: No such file or directory\\n: exit status 127"\n',
            )
        ],
        odd={"osImage": "Debian GNU/Linux 12 (bookworm)"},
        events=BACK_OFF,
        fix="Install",
    ),
}
