"""What the analysis concludes. No sentence here holds an age, so a quiet cluster's verdicts do not change."""

from datetime import datetime

from clusters.analysis.vocabulary import CauseCode, Code, Health, Severity, State, SubjectKind
from clusters.kube.observation import DaemonSet, Revision, Taint, Value


class NodeVerdict(Value, frozen=True):
    """One DaemonSet on one node."""

    state: State
    desired: bool
    reason: str
    detail: str
    # Whether an available pod serves the node.
    covered: bool = False
    pod: str = ""
    revision: str = ""
    # The untolerated taints, if those are why the node is not desired.
    taints: tuple[Taint, ...] = ()
    # Of all the containers of its pod, since the pod was made.
    restarts: int = 0
    # Under surge, while the new pod is not available: the revision of the old one, which serves the node.
    served_by: str = ""


class Coverage(Value, frozen=True):
    covered: int
    eligible: int
    down: int


class Progress(Value, frozen=True):
    """Counted from nodes and pods, unlike the controller's counters."""

    desired: int
    updated: int
    available: int
    old: int


class Suspect(Value, frozen=True):
    attribute: str
    value: str
    failing_with: int
    total_with: int
    failing_without: int
    total_without: int


class Evidence(Value, frozen=True):
    # "log", "termination", "status", "event", "spec", "revision" or "node".
    kind: str
    # Where it was read, such as "pod sensor-x7k2p, container sensor".
    source: str
    # Untrusted, with its secrets masked.
    text: str


class Cause(Value, frozen=True):
    """Why a DaemonSet is broken on some of its nodes."""

    code: CauseCode
    sentence: str
    fix: str
    nodes: tuple[str, ...]
    evidence: tuple[Evidence, ...]
    # The cause alone, with no word of which nodes have it.
    gist: str = ""
    # Its pods are Ready most of the time, so its nodes do not count as broken.
    is_intermittent: bool = False


class DaemonSetVerdict(Value, frozen=True):
    daemonset: DaemonSet
    health: Health
    summary: str
    coverage: Coverage
    progress: Progress
    # By node name. Empty when only the counters could be judged.
    nodes: dict[str, NodeVerdict] = {}
    # Newest first, so the first is current.
    revisions: tuple[Revision, ...] = ()
    # Known from the pods, even where the revisions could not be read.
    revision_hash: str = ""
    blocking_nodes: tuple[str, ...] = ()
    suspects: tuple[Suspect, ...] = ()
    # Caveats: the counters disagree, or something could not be read.
    notes: tuple[str, ...] = ()
    # Worst first. The summary holds the first.
    causes: tuple[Cause, ...] = ()
    # Splits that an engineer would mention, though they are too small to be proof.
    hints: tuple[Suspect, ...] = ()
    # Where its pods are Ready most of the time, but keep dying.
    restarting_nodes: tuple[str, ...] = ()
    # Where a new pod has only just got up from a crash. That is no failure, and no proof of recovery.
    stumbling_nodes: tuple[str, ...] = ()


class Finding(Value, frozen=True):
    code: Code
    severity: Severity
    subject_kind: SubjectKind
    subject: str
    message: str
    fix: str
    nodes: tuple[str, ...] = ()
    # The requirements that are unmet for this cause. They get no finding of their own for it.
    requirements: tuple[str, ...] = ()


class RecentHistory(Value, frozen=True):
    """What one observation cannot show, carried from poll to poll. Times are by the cluster's clock."""

    # By "pod UID/container": when its latest restarts happened.
    restarts: dict[str, tuple[datetime, ...]] = {}
    # By "DaemonSet UID/node UID": since when a node that should have a pod has had none.
    podless_since: dict[str, datetime] = {}
    # By node UID: when each new bootID of the last day was seen.
    reboots: dict[str, tuple[datetime, ...]] = {}
    # By DaemonSet UID: when we last saw its spec change.
    revised_at: dict[str, datetime] = {}
    # UIDs of young nodes that have been Ready, and so are no longer joining.
    joined: tuple[str, ...] = ()
    # By pool name.
    drifting_since: dict[str, datetime] = {}
    # By "pod UID/container": when its latest long runs ended, other than by a reboot.
    deaths: dict[str, tuple[datetime, ...]] = {}


class Assessment(Value, frozen=True):
    daemonsets: tuple[DaemonSetVerdict, ...]
    findings: tuple[Finding, ...]
    # By node name; nodes with no pool are left out.
    pools: dict[str, str]
    down_nodes: tuple[str, ...]
    memory: RecentHistory


# Its released name.
Memory = RecentHistory
