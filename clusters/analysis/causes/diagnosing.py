"""Which rule speaks for a node, and which container of its pod failed first."""

from datetime import timedelta

from clusters.analysis.causes.case import Case, Diagnosis
from clusters.analysis.causes.evictions import removal
from clusters.analysis.causes.exits import crash, out_of_memory, sandbox_restart
from clusters.analysis.causes.log_lines import advised, words_of
from clusters.analysis.causes.probes import probe_kill, unready
from clusters.analysis.causes.pulls import pull_failure
from clusters.analysis.causes.quoting import pattern, quoted, unwrapped
from clusters.analysis.causes.setting_up import set_up_failure
from clusters.analysis.causes.starts import hook_failure, start_failure
from clusters.analysis.causes.unplaced import not_created, not_scheduled
from clusters.analysis.failures import IMAGE_REASONS
from clusters.analysis.index import latest
from clusters.analysis.memory import LOST, RESTART_LIMIT, SETTLED
from clusters.analysis.restarts import keeps_dying
from clusters.analysis.vocabulary import BROKEN_STATES, CauseCode
from clusters.analysis.wording import agree, listing
from clusters.kube.logs.plan import quiet_container
from clusters.kube.observation import Container, Exit, Pod

# What a container says when it is another container of the pod that is missing.
_NEEDS_NEIGHBOUR = pattern(r"unix:|\.sock\b|localhost|127\.0\.0\.1|\[::1\]|csi driver|still connecting")
_HOST_SOCKET = pattern(r"(?:docker|containerd|crio|kubelet)\.sock|bind|in use|denied")
_BESIDE_THE_POINT = (
    "BackOff",
    "FailedScheduling",
    "DNSConfigForming",
    "MissingClusterDNS",
    "PolicyViolation",
)
_HOOK_LAG = timedelta(minutes=30)


def diagnose(case: Case) -> Diagnosis:
    pod = case.pod
    if pod is None:
        is_refused = case.verdict.reason not in ("NoPod", "AwaitingPod")
        return (None if is_refused else removal(case)) or not_created(case)
    if pod.gone_by and case.verdict.state in BROKEN_STATES:
        return _stuck_terminating(case)
    if not pod.bound and case.verdict.state in BROKEN_STATES:
        return not_scheduled(case, pod)
    if pod.phase == "Failed":
        return removal(case) or _unexplained(case)
    return (
        _from_containers(case, pod)
        or (not pod.ready and set_up_failure(case))
        or removal(case)
        or _unexplained(case)
    )


def _from_containers(case: Case, pod: Pod) -> Diagnosis | None:
    found = [(each, diagnosis) for each in pod.containers if (diagnosis := _of_container(case, each))]
    if not found:
        return None
    found.sort(key=lambda pair: _order_of_blame(*pair))
    (container, first), *rest = found
    if _needs_neighbour(first) and (beside := _quiet_neighbour(case, pod, container, first)):
        return beside
    others = [(each, diagnosis) for each, diagnosis in rest if not each.running or each.restarts]
    if not others:
        return first
    names = listing([each.name for each, _ in others])
    remark = (
        f"{agree(len(others), 'Container', 'Containers')} {names} {agree(len(others), 'fails', 'fail')} too."
    )
    if _order_of_blame(*others[0])[1] == 0 and not _says_the_same(first, others[0][1]):
        # Its error is its own, so it may as well be the one that matters.
        remark = f"{others[0][1].what[0].upper()}{others[0][1].what[1:]}."
    evidence = (*first.evidence, *(quote for _, each in others for quote in each.evidence[:1]))
    return first._replace(remarks=(*first.remarks, remark), evidence=evidence)


def _says_the_same(first: Diagnosis, second: Diagnosis) -> bool:
    return first.code is second.code and (first.code is not CauseCode.CRASH or first.fix == second.fix)


def _needs_neighbour(found: Diagnosis) -> bool:
    return bool(_NEEDS_NEIGHBOUR.search(found.needs)) and not _HOST_SOCKET.search(found.needs)


def _quiet_neighbour(case: Case, pod: Pod, follower: Container, found: Diagnosis) -> Diagnosis | None:
    """A container that counts as ready, and whose log shows why the follower cannot reach it."""
    for name in case.agent.daemonset.container_names:
        words = words_of(case, quiet_container(name), None)
        if words.error and all(each.name != name for each in pod.containers):
            what = f"container {name} {words.verb} {quoted(words.error)}"
            what += f", and container {follower.name} keeps failing beside it"
            fix = f"Start with that error: {case.logs_command(quiet_container(name), previous=False)}."
            both = Diagnosis(found.code, what, fix, (*words.evidence, *found.evidence), symptom=found.symptom)
            return advised(case, both, words.error)
    return None


def _order_of_blame(container: Container, found: Diagnosis) -> tuple[object, ...]:
    """In a loop the times of exits drift, so what each container lacks says more about which came first."""
    rank: float
    if container.ready and container.restarts < RESTART_LIMIT:
        # It stumbled at its start, and has recovered.
        rank = 6
    elif _needs_neighbour(found):
        rank = 4
    elif found.code is CauseCode.UNEXPLAINED:
        rank = 5 if container.running and not container.restarts else 3
    elif found.code in (CauseCode.PROBE_KILL, CauseCode.NOT_READY):
        rank = 1 if ", and it " in found.what else 3.5
    else:
        rank = 2 if found.needs else 0
    ended = container.exit or container.last_exit
    is_init = container.init and not container.sidecar
    return not is_init, rank, -container.restarts, latest(ended.finished_at if ended else None)


def _of_container(case: Case, container: Container) -> Diagnosis | None:
    if container.has_finished:
        return None
    if container.waiting_reason in IMAGE_REASONS:
        return pull_failure(case, container)
    ended = _failed_run(case, container)
    if container.waiting_reason == "PostStartHookError":
        return hook_failure(case, container)
    if found := start_failure(case, container, ended):
        return found
    if ended:
        found = (
            out_of_memory(case, container, ended)
            or (hook_failure(case, container) if _hook_ended_it(case, container, ended) else None)
            or probe_kill(case, container, ended)
            or sandbox_restart(case, container, ended)
            or crash(case, container, ended)
        )
        return found._replace(symptom=(container.name, ended.code, ended.reason, case.verdict.revision))
    if container.running and not container.ready:
        found = unready(case, container) or _waiting(case, container)
        is_unread = bool(words_of(case, container, None).lack)
        symptom = (container.name, case.verdict.revision, found.what.partition(", and it")[0])
        return found._replace(symptom=symptom, lacks_evidence=is_unread)
    return None


def _failed_run(case: Case, container: Container) -> Exit | None:
    """The exit that explains the container's present trouble, if one does."""
    ended = next((e for e in (container.exit, container.last_exit) if e and e.reason not in LOST), None)
    if ended is None or container.waiting_reason in ("PodInitializing", "ContainerCreating"):
        return None
    if container.running:
        index = case.agent.index
        is_recent = container.started_at is None or index.clock.is_within(container.started_at, SETTLED)
        is_dying = case.pod is not None and keeps_dying(case.pod, container, index)
        was_done = container.init and not container.sidecar and ended.code == 0
        return ended if (is_recent or is_dying) and not was_done else None
    return ended


def _hook_ended_it(case: Case, container: Container, ended: Exit) -> bool:
    """A hook also fails when the program dies under it, and then the program's own error is the cause."""
    events = case.events("FailedPostStartHook", container=container)
    if not events or latest(ended.finished_at) - latest(events[0].last_seen_at) > _HOOK_LAG:
        return False
    return ended.code in (0, 137, 143) or not words_of(case, container, ended).error


def _waiting(case: Case, container: Container) -> Diagnosis:
    """It runs, and no probe says why it is not ready."""
    words, is_init = words_of(case, container, None), container.init and not container.sidecar
    what = f"{case.who(container)} {'does not finish' if is_init else 'runs but is not ready'}"
    said = words.error or words.last_line
    if said:
        what += (
            f", and it {words.verb} {quoted(said)}"
            if words.error
            else f", and its log ends with {quoted(said)}"
        )
    is_known = bool(words.error or (said and is_init))
    code = CauseCode.INIT_WAITS if is_init else CauseCode.NOT_READY
    log = case.logs_command(container, previous=False)
    found = Diagnosis(
        code if is_known else CauseCode.UNEXPLAINED,
        what,
        f"Make what it waits for available to these nodes. Its log: {log}."
        if is_known
        else f"Read its log: {log}.",
        words.evidence or (case.quote("status", "Running, and not ready", container),),
        remarks=(words.lack,) if words.lack else (),
        needs=f"{container.name} {said}" if is_init else said,
    )
    return advised(case, found, words.error) if words.error else found


def _stuck_terminating(case: Case) -> Diagnosis:
    fix = f"Read the kubelet's log on {case.node.name}, and look for finalizers: {case.describe_command()}."
    what = "its old pod is stuck terminating"
    if events := case.events("FailedKillPod", "FailedPreStopHook"):
        what += f": {quoted(unwrapped(events[0].message))}"
        return Diagnosis(CauseCode.STUCK_TERMINATING, what, fix, (case.quote_event(events[0]),))
    return Diagnosis(CauseCode.UNEXPLAINED, what, fix, (case.quote("status", case.verdict.detail),))


def _unexplained(case: Case) -> Diagnosis:
    fix = f"Read its events, {case.describe_command()}, and the kubelet's log on {case.node.name}."
    events = case.records.events.get(case.pod.uid, []) if case.pod else []
    if telling := [event for event in events if event.reason not in _BESIDE_THE_POINT]:
        what = f"it is not ready, and its latest warning is {quoted(unwrapped(telling[0].message))}"
        return Diagnosis(CauseCode.UNEXPLAINED, what, fix, (case.quote_event(telling[0]),))
    waiting = [each.waiting_reason for each in case.pod.containers if each.waiting_reason] if case.pod else []
    what = f"it is {f'stuck in {waiting[0]}' if waiting else 'not ready'}, and no event says why"
    return Diagnosis(CauseCode.UNEXPLAINED, what, fix, (case.quote("status", case.verdict.detail),))
