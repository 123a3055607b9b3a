"""What to do about an error, by the kind of thing that it complains of. The first kind that matches wins.

The kinds are those of the kernel, the network and the Kubernetes API, which every agent words alike.
"""

from functools import lru_cache
from typing import NamedTuple

from clusters.analysis.causes.quoting import pattern

KERNEL = ("kernelVersion", "osImage")
HOST = ("osImage", "containerRuntimeVersion", "kernelVersion")
RUNTIME = ("containerRuntimeVersion", "osImage", "kubeletVersion")
PROCESSOR = ("operatingSystem", "architecture", "instanceType")
HARDWARE = ("instanceType", "pool")
NETWORK = ("zone", "pool", "age")
LOAD = ("pods", "cpu", "memory")


class Advice(NamedTuple):
    fix: str
    # The differences between nodes that could matter most.
    about: tuple[str, ...] = ()
    # What a cryptic error means, where that is beyond doubt.
    meaning: str = ""
    # Whether the remedy may be an edit of the DaemonSet.
    is_edit: bool = False
    # Whether another container or agent could be what is lacking.
    is_dependent: bool = False


_KINDS = (
    (
        r"exec format error",
        Advice(
            "Use an image that is built for these nodes' architecture, or keep the agent off them with a "
            "kubernetes.io/arch selector.",
            PROCESSOR,
            meaning="That usually means a build for another processor.",
            is_edit=True,
        ),
    ),
    (
        r"illegal instruction|SIGILL|x86-64-v\d|\bavx\w*\b|sse4|microarchitecture",
        Advice(
            "Use a build for older processors, or give these machines a newer CPU model.",
            ("instanceType", "architecture", "pool"),
        ),
    ),
    (
        r"page size",
        Advice(
            "Use a build that supports this kernel's page size, or a kernel with 4 KiB pages.",
            ("architecture", *KERNEL),
        ),
    ),
    (
        r"inotify.*(?:no space|watch(?:es)? limit)|max_user_watches|watch.*no space left|file watchers",
        Advice(
            "Raise the sysctl fs.inotify.max_user_watches on these nodes.",
            LOAD,
            meaning="The node has run out of inotify watches.",
        ),
    ),
    (
        r"(?:inotify|fsnotify|watch).*(?:too many open files|EMFILE|limit)|too many open files.*(?:inotify"
        r"|watch)",
        Advice(
            "Raise the sysctl fs.inotify.max_user_instances on these nodes: all pods of one user share it.",
            LOAD,
        ),
    ),
    (
        r"too many open files|EMFILE",
        Advice(
            "Raise the open-file limit of the container runtime on these nodes, and "
            "fs.inotify.max_user_instances, which gives the same error.",
            LOAD,
        ),
    ),
    (
        r"\bbtf\b",
        Advice(
            "Use a kernel that is built with BTF (CONFIG_DEBUG_INFO_BTF), or a driver or "
            "version of the agent "
            "that suits this kernel.",
            KERNEL,
        ),
    ),
    (
        r"(?:linux|kernel)[- ](?:headers|devel|source)|prebuilt|precompiled|/lib/modules/\S+/build",
        Advice(
            "Make the headers or a prebuilt driver for this kernel available, or use a kernel that the agent "
            "supports.",
            KERNEL,
        ),
    ),
    (
        r"key was rejected|required key not available|lockdown|secure ?boot",
        Advice(
            "Sign the module with a key that these nodes trust, or use nodes without Secure Boot and kernel "
            "lockdown.",
            KERNEL,
        ),
    ),
    (
        r"memlock",
        Advice(
            "Raise the locked-memory limit: give the container the SYS_RESOURCE capability, or set it in the "
            "runtime.",
            KERNEL,
            is_edit=True,
        ),
    ),
    (
        r"modprobe|insmod|kernel module|module \S+ (?:is )?not (?:found|loaded)|unknown symbol",
        Advice(
            "Install and load that kernel module on these nodes, or set the agent to a "
            "mode that does without "
            "it.",
            KERNEL,
        ),
    ),
    (
        r"ip6?tables|nf_?tables|ipset|\bipvs",
        Advice(
            "Check that these nodes have the netfilter modules that it needs, and that it "
            "uses their iptables "
            "backend (nft or legacy).",
            HOST,
        ),
    ),
    (
        r"cgroup",
        Advice(
            "Check which cgroup version these nodes use. Upgrade the component that complains to one that "
            "supports it, or boot them with the other.",
            HOST,
        ),
    ),
    (
        r"verifier|\be?bpf\b.*(?:invalid argument|not supported|unknown func|too large)|kernel (?:version"
        r"|is too|too old)|(?:unsupported|minim\w+|requires) (?:linux )?kernel|kprobe",
        Advice(
            "Use a version of the agent that supports this kernel, or move these nodes to a kernel that it "
            "supports.",
            KERNEL,
        ),
    ),
    (
        r"driver.*(?:version mismatch|insufficient|too old)|unsatisfied condition: cuda",
        Advice(
            "Bring the driver on these nodes and the image to versions that match, and reboot a node whose "
            "driver was just upgraded.",
            ("osImage", "kernelVersion", *HARDWARE),
        ),
    ),
    (
        r"nvml|libnvidia|libcuda|nvidia-smi|no (?:\w+ )?(?:gpus?|devices?) (?:were )?(?:found|detected)"
        r"|driver (?:is )?not loaded",
        Advice(
            "Check that these nodes have the device, its driver and its container runtime. If they are not "
            "meant to, keep the agent off them with a node selector.",
            HARDWARE,
            is_dependent=True,
        ),
    ),
    (
        r"GLIBC_|shared (?:object|librar)|symbol (?:lookup|not found)",
        Advice("Use an image whose libraries match the program and these nodes.", HOST, is_edit=True),
    ),
    (
        r"address already in use|EADDRINUSE|port is already|only one usage of each socket",
        Advice(
            "Find what listens on that port on the node (`ss -ltnup`), and stop it or give the agent another "
            "port.",
            ("role", "pool", "osImage"),
            is_edit=True,
        ),
    ),
    (
        r"address family not supported|cannot assign requested address",
        Advice("Set the agent to an address and IP family that these nodes have.", HOST, is_edit=True),
    ),
    (
        r"no space left|disk (?:is )?full|ENOSPC|disk quota",
        Advice("Free or enlarge that disk on these nodes, and check its inodes too.", ("age", "pods")),
    ),
    (
        r"out of memory|OutOfMemory|cannot allocate memory|MemoryError|bad_alloc",
        Advice(
            "Give it more memory: raise the container's limit, and any heap or map size of its own.",
            LOAD,
            is_edit=True,
        ),
    ),
    (
        r"read-only file ?system|EROFS",
        Advice(
            "Point that path at a writable place: another host path on this OS, or an emptyDir if the root "
            "file system is read-only.",
            HOST,
            is_edit=True,
        ),
    ),
    (
        r"not a shared (?:or slave )?mount",
        Advice(
            "Make that mount shared on these nodes (`mount --make-rshared`), and make it so at boot.", HOST
        ),
    ),
    (
        r"is forbidden: User|cannot (?:list|get|watch|create|patch|update) resource",
        Advice("Grant that verb and resource to the agent's service account, in its Role or ClusterRole."),
    ),
    (
        r"no matches for kind|could not find the requested resource|\bCRDs?\b",
        Advice(
            "Install the API or CRD that it asks for, or use a version of the agent that suits this "
            "Kubernetes version."
        ),
    ),
    (
        r"certificate has expired|not yet valid|clock skew|too ?skewed",
        Advice("Check these nodes' clocks, and renew the certificate if it has really expired.", ("age",)),
    ),
    (
        r"x509|certificate|tls: |\bssl\b",
        Advice(
            "Give the agent the authority that signed the server's certificate, and a server name that the "
            "certificate holds."
        ),
    ),
    (r"licen[cs]e", Advice("Renew or correct the licence that the agent is given.")),
    (
        r"169\.254\.169\.254|\bimds|instance metadata|metadata (?:service|server)|ec2metadata",
        Advice(
            "Let pods on these nodes reach the instance metadata service (on AWS, a hop limit of 2), or give "
            "the agent those values another way.",
            NETWORK,
        ),
    ),
    (
        r"AccessDenied|not authorized to perform|UnauthorizedOperation|AuthorizationFailed|AssumeRole"
        r"|NoCredentialProviders",
        Advice(
            "Give the cloud identity of the agent, or of these nodes, the permission that the message names.",
            NETWORK,
        ),
    ),
    (
        r"authenticat|unauthori[sz]ed|\b40[13]\b|(?:invalid|expired|bad|wrong) (?:\w+ )?(?:token|key"
        r"|credentials|password)|forbidden",
        Advice(
            "Correct or renew the credentials that the agent is given, and check what they are allowed to do."
        ),
    ),
    (
        r"\b429\b|too many requests|rate.?limit|throttl",
        Advice("Lower how often the agent calls that service, or have its limit raised."),
    ),
    (
        r"pod ?cidr",
        Advice(
            "Give these nodes a pod CIDR (the controller manager's --allocate-node-cidrs and --cluster-cidr) "
            "that agrees with the agent's configuration.",
            ("age", "pool"),
        ),
    ),
    (
        r"(?:docker|containerd|crio|cri-dockerd|dockershim)\.sock|docker daemon|runtime\.v1alpha2",
        Advice(
            "Point the agent at the socket of these nodes' container runtime, with a version that supports "
            "that runtime.",
            RUNTIME,
            is_edit=True,
        ),
    ),
    (
        r"permission denied|not permitted|EACCES|EPERM|selinux|apparmor|must (?:be )?run as root",
        Advice(
            "Give the container the user, capability or SELinux or AppArmor profile that this needs, or "
            "correct the owner of the file on the node.",
            HOST,
            is_edit=True,
        ),
    ),
    (
        r"no such host|name resolution|server misbehaving|UnknownHost|ENOTFOUND|could not resolve host"
        r"|lookup \S+.*(?:timeout|refused)|service not known",
        Advice(
            "Check that name, and DNS from these nodes. A pod with hostNetwork needs dnsPolicy: "
            "ClusterFirstWithHostNet to resolve services.",
            NETWORK,
            is_dependent=True,
        ),
    ),
    (
        r"unix:|\.sock\b",
        Advice(
            "Check what should serve that socket on these nodes, and that the path is the one that it uses.",
            HOST,
            is_dependent=True,
        ),
    ),
    (
        r"refused|i/o timeout|no route to host|unreachable|connection (?:reset|timed out)|deadline exceeded"
        r"|timed out|ETIMEDOUT",
        Advice(
            "Check that the address is right and is serving, and that routes, firewalls and network policies "
            "let these nodes reach it.",
            NETWORK,
            is_dependent=True,
        ),
    ),
    (
        r"unknown (?:shorthand )?(?:flag|option|argument|command)|flag provided but not defined"
        r"|unrecogni[sz]ed (?:option|argument)",
        Advice("Remove or rename that argument: this version of the image does not know it.", is_edit=True),
    ),
    (
        r"corrupt|checksum|bad magic|malformed|invalid database|unexpected (?:EOF|end of)|database is locked",
        Advice(
            "If that is the agent's own state on the node, move it aside and let the pod start afresh. What "
            "it had buffered may be lost.",
            ("age",),
        ),
    ),
    (
        r"\binterface\b(?! conversion)|link not found|default route|no such device",
        Advice(
            "Set the agent to the name that the network interface or device has on these nodes.",
            (*HARDWARE, "osImage"),
            is_edit=True,
        ),
    ),
    (
        r"no such file|does not exist|ENOENT|FileNotFound|not a directory",
        Advice(
            "Check what should put that path there, and mount or configure the path that these nodes have.",
            HOST,
            is_edit=True,
            is_dependent=True,
        ),
    ),
    (
        r"nil pointer|index out of range|NullPointer|segmentation|SIGSEGV|interface conversion"
        r"|concurrent map",
        Advice(
            "This is a fault in the agent. Go back to a version that worked, and report the stack trace to "
            "its makers.",
            is_edit=True,
        ),
    ),
    (
        r"config|yaml|unmarshal|pars(?:e|ing)|unknown (?:field|key)|syntax|not set|is required|must be",
        Advice(
            "Correct the setting that the message names, in the agent's configuration or variables.",
            is_edit=True,
        ),
    ),
)
_PATTERNS = tuple((pattern(signs), advice) for signs, advice in _KINDS)


@lru_cache(maxsize=512)
def advice_for(error: str) -> Advice | None:
    return next((advice for signs, advice in _PATTERNS if signs.search(error)), None)
