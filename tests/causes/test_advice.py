"""Each kind of advice is reached by an error of that kind, past all the kinds before it."""

import pytest

from clusters.analysis.causes.advice import advice_for, kinds

FIXES = {
    "modprobe: ERROR: could not insert 'rbd': Exec format error": "compressed modules",
    "modprobe: ERROR: could not insert 'gpu': No such device": "no other driver holds it",
    "worker 0 exited unexpectedly with signal SIGKILL": "OOM kill",
    "getaddrinfo(host='logs'): no answer": "DNS from these nodes",
    "exec /agent: exec format error": "architecture",
    "flag provided but not defined: -a": "rename that argument",
    "Fatal glibc error: CPU does not support x86-64-v2": "older processors",
    "<jemalloc>: Unsupported system page size": "4 KiB pages",
    "inotify_add_watch: no space left on device": "max_user_watches",
    "inotify_init1: too many open files": "all pods of one user",
    "accept4: too many open files": "open-file limit",
    "failed to find valid kernel BTF": "CONFIG_DEBUG_INFO_BTF",
    "Unable to locate package linux-headers-6.1": "Make the headers",
    "insmod: Key was rejected by service": "Sign the module",
    "Cannot get hugepage information": "Reserve huge pages",
    "failed to set memlock rlimit: operation not permitted": "locked-memory",
    "modprobe: FATAL: Module rbd not found": "load that kernel module",
    "CAP_SYS_ADMIN is needed": "as root",
    "stat /proc/sys/net/bridge/bridge-nf-call-iptables: no such file": "br_netfilter",
    "open /proc/sys/net/netfilter/nf_conntrack_max: permission denied": "leave it alone",
    "vm.max_map_count is too low": "/etc/sysctl.d",
    "Another app is currently holding the xtables lock": "/run/xtables.lock",
    "can't initialize iptables table nat": "nft or legacy",
    "expected cgroupsPath to be of format slice:prefix:name": "same cgroup driver",
    "container init was OOM-killed (memory limit too low?)": "check its unit",
    "runtime: failed to create new OS thread": "podPidsLimit",
    "mkdir /sys/fs/cgroup/memory/kubepods/a: cannot allocate memory": "old kernels leak",
    "timed out waiting for the condition on pods/a": "what it waits for",
    "cgroup subsystem devices not found": "cgroup version",
    "load program: invalid argument": "supports this kernel",
    "cannot add the vxlan link: operation not supported": "lacks a feature",
    "failed to lock buffer.lock; is another process running?": "second copy",
    "NVML: Driver/library version mismatch": "versions that match",
    "Failed to initialize NVML": "have the device",
    "version GLIBC_2.34 not found": "libraries match",
    "listen tcp :9100: bind: address already in use": "ss -ltnup",
    "socket: address family not supported by protocol": "IP family",
    "unable to create session key: disk quota exceeded": "kernel.keys.maxkeys",
    "error loading seccomp filter: errno 524": "bpf_jit_limit",
    "the container operating system does not match the host": "kubernetes.io/os",
    "write /var/a: no space left on device": "inodes",
    "run.sh: line 4: 17 Killed /agent": "OOM kill",
    "java.lang.OutOfMemoryError: Java heap space": "-Xmx",
    "mmap: cannot allocate memory": "more memory",
    "mkdir /opt/a: read-only file system": "writable place",
    "cp: cannot create regular file '/opt/cni/bin/a': Text file busy": "rename that",
    "path / is mounted on / but it is not a shared mount": "--make-rshared",
    'nodes is forbidden: User "a" cannot list resource "nodes"': "ClusterRole",
    'no matches for kind "Policy"': "Install the API",
    "x509: certificate has expired or is not yet valid": "clocks",
    "x509: certificate signed by unknown authority": "authority that signed",
    "the license is over": "Renew or correct the licence",
    "Unable to fetch metadata from IMDS": "hop limit",
    "UnauthorizedOperation: status code: 403": "cloud identity",
    "the server answered 401": "credentials",
    "the server answered 429": "how often",
    "no networks found in /host/etc/cni/net.d, watching for a configuration": "main network plug-in",
    'node "a" pod cidr not assigned': "--allocate-node-cidrs",
    "dial unix /var/run/docker.sock: no such file or directory": "container runtime",
    "apparmor profile not found: strict": "Install that profile",
    "open /var/log/a: permission denied": "owner of the file",
    "a.pid: pidfile check failed": "only if no process holds it",
    "conf.db: failed to lock lockfile (Resource temporarily unavailable)": "only if no process holds it",
    "could not acquire the lock on state.db": "only if no process holds it",
    "positions file is corrupt": "Move the file aside",
    "403 Forbidden: agent 'node-1' is already registered": "stale record",
    "lookup store.logs: no such host": "ClusterFirstWithHostNet",
    'Loop (127.0.0.1:1 -> :53) detected for zone "."': "upstream resolver",
    "leader election lost": "longer deadline",
    "lstat /proc/9819/ns/ipc: no such file or directory": "new sandbox",
    "dial tcp 10.96.0.1:443: i/o timeout": "kube-proxy",
    "timed out waiting for cache to be synced": "cannot list something",
    "dial unix:///csi/csi.sock: connection refused": "serve that socket",
    "dial tcp 10.0.0.4:8500: connection refused": "firewalls",
    "eth1: Link not found": "network interface",
    "iscsiadm: command not found": "Install that program",
    "no rules file at /etc/rules.yaml": "put that path there",
    "panic: runtime error: slice bounds out of range": "a version that does not have it",
    "fatal error: concurrent map writes": "Change its version",
    "yaml: line 3: did not find expected key": "Correct the setting",
}


@pytest.mark.parametrize(("error", "words"), FIXES.items())
def test_an_error_gets_the_fix_for_its_kind(error, words):
    assert words in advice_for(error).fix


def test_no_kind_is_without_an_example():
    assert {advice for _, advice in kinds()} == set(map(advice_for, FIXES))


def test_a_name_that_only_contains_a_sign_gets_no_advice():
    assert advice_for("Initialization issues during scap_init") is None
