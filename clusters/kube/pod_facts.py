"""What an Observation keeps of a pod's spec: what it asks of a node, and how it is set up."""

from clusters.kube.value import Value


class HostPort(Value, frozen=True, order=True, array_like=True):
    port: int
    protocol: str = "TCP"
    # Empty is every address.
    address: str = ""


class Claim(Value, frozen=True, array_like=True):
    """What the scheduler sets aside on a node for one pod, or for several of one priority."""

    # In thousandths of a core.
    cpu: int = 0
    # In bytes.
    memory: int = 0
    priority: int = 0
    pods: int = 1
    # Ephemeral storage, huge pages and extended resources, by name.
    others: tuple[tuple[str, int], ...] = ()
    host_ports: tuple[HostPort, ...] = ()

    @property
    def amounts(self) -> dict[str, int]:
        return {"cpu": self.cpu, "memory": self.memory, **dict(self.others)}


class ContainerResources(Value, frozen=True):
    name: str
    # By resource name, in a Claim's units.
    requests: dict[str, int] = {}
    limits: dict[str, int] = {}


class Breach(Value, frozen=True):
    """A Pod Security check that a template fails, and the laxest level that makes that check."""

    level: str
    check: str


class Setting(Value, frozen=True):
    # Empty for a setting of the whole pod.
    container: str
    name: str
    value: str = ""
    # In place of a value that may be secret.
    checksum: int | None = None


class Probe(Value, frozen=True):
    container: str
    # "startup", "liveness" or "readiness".
    kind: str
    target: str
    # In seconds: for one answer, and from the container's start until the probe gives up.
    timeout: int
    patience: int


class Blueprint(Value, frozen=True):
    """What is kept of a pod template, to explain a failure and to say what a revision changed."""

    containers: tuple[str, ...]
    settings: tuple[Setting, ...] = ()
    probes: tuple[Probe, ...] = ()
