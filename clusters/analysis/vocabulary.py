"""The fixed names of states, healths and findings. Each enum is in order, worst first."""

from enum import StrEnum


class State(StrEnum):
    FAILING = "failing"
    MISSING = "missing"
    PENDING = "pending"
    NODE_DOWN = "node_down"
    STRANDED = "stranded"
    UNCOVERED = "uncovered"
    STARTING = "starting"
    OUTDATED = "outdated"
    READY = "ready"
    EXCLUDED = "excluded"


class Health(StrEnum):
    UNKNOWN = "unknown"
    STALLED = "stalled"
    DEGRADED = "degraded"
    PROGRESSING = "progressing"
    WAITING = "waiting"
    IDLE = "idle"
    HEALTHY = "healthy"


class Severity(StrEnum):
    CRITICAL = "critical"
    WARNING = "warning"
    INFO = "info"

    def and_worse(self) -> list["Severity"]:
        members = list(Severity)
        return members[: members.index(self) + 1]


class Code(StrEnum):
    CLUSTER_UNREACHABLE = "cluster-unreachable"
    REQUIRED_AGENT_MISSING = "required-agent-missing"
    ROLLOUT_STALLED = "rollout-stalled"
    DAEMONSET_DEGRADED = "daemonset-degraded"
    NODE_DOWN = "node-down"
    COVERAGE_GAP = "coverage-gap"
    STRANDED_PODS = "stranded-pods"
    RUNS_NOWHERE = "runs-nowhere"
    FREQUENT_RESTARTS = "frequent-restarts"
    BAD_PAIR_AHEAD = "bad-pair-ahead"
    REBOOT_LOOP = "reboot-loop"
    REQUIREMENT_MATCHES_NOTHING = "requirement-matches-nothing"
    VERSION_SKEW = "version-skew"
    POOL_DRIFT = "pool-drift"
    AWAITING_RESTART = "awaiting-restart"
    DUPLICATE_MACHINE_ID = "duplicate-machine-id"


class CauseCode(StrEnum):
    CRASH = "crash"
    OUT_OF_MEMORY = "out-of-memory"
    PROBE_KILL = "probe-kill"
    HOOK = "hook"
    CLEAN_EXIT = "clean-exit"
    CANNOT_START = "cannot-start"
    IMAGE_PULL = "image-pull"
    MOUNT = "mount"
    SANDBOX = "sandbox"
    EVICTED = "evicted"
    REJECTED = "rejected"
    NOT_CREATED = "not-created"
    NO_ROOM = "no-room"
    UNSCHEDULABLE = "unschedulable"
    WAITS_FOR_AGENT = "waits-for-agent"
    INIT_WAITS = "init-waits"
    NOT_READY = "not-ready"
    STUCK_TERMINATING = "stuck-terminating"
    NODE_DOWN = "node-down"
    # The evidence shows a symptom, and no cause.
    UNEXPLAINED = "unexplained"


class SubjectKind(StrEnum):
    CLUSTER = "cluster"
    REQUIREMENT = "requirement"
    # Named after its requirement.
    WAIVER = "waiver"
    DAEMONSET = "daemonset"
    POOL = "pool"
    NODE = "node"


class EventKind(StrEnum):
    DAEMONSET_ADDED = "daemonset-added"
    DAEMONSET_REMOVED = "daemonset-removed"
    REVISION = "revision"
    HEALTH = "health"
    NODE_JOINED = "node-joined"
    NODE_LEFT = "node-left"
    NODE_DOWN = "node-down"
    NODE_READY = "node-ready"
    REBOOT = "reboot"
    UPGRADE = "upgrade"
    LABELS = "labels"
    TAINTS = "taints"


BROKEN_STATES = frozenset({State.FAILING, State.MISSING, State.PENDING})
# The states in which a node that should have the agent lacks it, or soon will.
TROUBLED_STATES = BROKEN_STATES | {State.NODE_DOWN, State.STRANDED, State.UNCOVERED}
# One problem passes between these, and keeps its finding, its silence and its alert.
HEALTH_CODES = frozenset({Code.DAEMONSET_DEGRADED, Code.ROLLOUT_STALLED})


def same_problem(code: str) -> list[str]:
    """The codes that a finding with this one can take in turn. The first stands for them all."""
    return sorted(map(str, HEALTH_CODES)) if code in HEALTH_CODES else [str(code)]
