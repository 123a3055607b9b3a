"""Nodes where the pod is not made, or is not scheduled."""

import re

from clusters.analysis.causes.case import Case, Diagnosis
from clusters.analysis.causes.quoting import quoted
from clusters.analysis.fit import Resident, fits
from clusters.analysis.fixes import fix_for
from clusters.analysis.pending import own_remarks
from clusters.analysis.states import refusal
from clusters.analysis.verdicts import Evidence
from clusters.analysis.vocabulary import CauseCode
from clusters.analysis.wording import listing
from clusters.kube.observation import Pod
from clusters.kube.quantities import PODS, format_amount

_INSUFFICIENT = re.compile(r"Insufficient ([\w./-]*\w)")
_BUILT_IN = {"cpu": "CPU", "memory": "memory", "ephemeral-storage": "ephemeral storage"}
# Where the usual fix for a quota or a webhook would mislead.
_REFUSALS = (
    (
        "insufficient quota to match these scopes",
        "Add a ResourceQuota for that priority class to the namespace, or use another class.",
    ),
    (
        "failed calling webhook",
        "That webhook does not answer. Mend the service behind it, or exempt the agent's namespace from it.",
    ),
)


def not_created(case: Case) -> Diagnosis:
    event, fix = case.agent.failed_create, _usual_fix(case)
    if event is None or case.verdict.reason == "NoPod":
        what = "the controller has made no pod, and no event says why"
        return Diagnosis(CauseCode.UNEXPLAINED, what, fix, (case.quote("status", case.verdict.detail),))
    said = refusal(case.agent)
    fix = next((better for signs, better in _REFUSALS if signs in said), fix)
    evidence = Evidence("event", f"DaemonSet {case.agent.daemonset.subject}, {event.reason}", said)
    return Diagnosis(
        CauseCode.NOT_CREATED, f"creating its pod is refused: {quoted(said)}", fix, (evidence,), None
    )


def not_scheduled(case: Case, pod: Pod) -> Diagnosis:
    said = "; ".join(own_remarks(pod.unscheduled_message))
    evidence = (case.quote("status", said or pod.unscheduled_reason or "Pending"),)
    if case.verdict.reason in ("InsufficientResources", "TooManyPods"):
        return _no_room(case, pod, said)._replace(evidence=evidence, adds_nothing=pod.claim is None)
    detail = case.verdict.detail.rstrip(".")
    if case.verdict.reason == "HostPortInUse" and (holders := _port_holders(case, pod)):
        detail = detail.replace("another pod on the node", listing(holders))
    if detail.startswith(("The ", "A ", "No ")):
        detail = detail[0].lower() + detail[1:]
    return Diagnosis(CauseCode.UNSCHEDULABLE, f"it stays Pending: {detail}", _usual_fix(case), evidence, None)


def _no_room(case: Case, pod: Pod, said: str) -> Diagnosis:
    node, lacking = case.node, _INSUFFICIENT.findall(said)
    if not lacking:
        limit = f" ({node.max_pods} on {node.name})" if node.max_pods else ""
        what = "it stays Pending: the node is at its limit of pods"
        return Diagnosis(CauseCode.NO_ROOM, what, _usual_fix(case), about=None, figures=limit)
    what = f"it stays Pending for lack of {listing([_BUILT_IN.get(name, name) for name in lacking])}"
    figures = _figures(case, pod, lacking)
    if absent := [name for name in lacking if name not in _BUILT_IN and not node.allocatable.get(name)]:
        fix = f"Make these nodes offer {listing(absent)}, or keep the agent off them with a node selector."
        return Diagnosis(CauseCode.NO_ROOM, what, case.edit(fix), figures=figures, needs=" ".join(absent))
    return Diagnosis(CauseCode.NO_ROOM, what, _usual_fix(case), about=None, figures=figures)


def _figures(case: Case, pod: Pod, lacking: list[str]) -> str:
    """What is left is given only where our sum agrees with the scheduler: a dump may lack some pods."""
    if pod.claim is None:
        return ""
    workloads = (case.agent.index.observation.workloads or {}).get(case.node.name, ())
    claims = [*workloads, *(each.claim for each in _neighbours(case) if each.claim)]
    fit = fits(pod.claim, case.node.allocatable, [Resident(claim) for claim in claims], preempts=False)
    free = {each.resource: each.free for each in fit.shortfalls if case.node.allocatable}
    asked = {
        name: pod.claim.amounts[name] for name in lacking if name != PODS and pod.claim.amounts.get(name)
    }
    if not asked:
        return ""
    figures = f": it asks for {listing([format_amount(*pair) for pair in asked.items()])}"
    if asked.keys() <= free.keys():
        left = listing([format_amount(name, free[name]) for name in asked])
        figures += f", and {case.node.name} has {left} left"
    return figures


def _neighbours(case: Case) -> list[Pod]:
    pods = (pod for by_node in case.agent.index.pods.values() for pod in by_node.get(case.node.name, ()))
    return [pod for pod in pods if pod.bound and pod.phase not in ("Failed", "Succeeded")]


def _port_holders(case: Case, pod: Pod) -> list[str]:
    wanted = {(port.port, port.protocol) for port in pod.claim.host_ports} if pod.claim else set()
    owners = {
        each.owner_uid
        for each in _neighbours(case)
        if each.claim and any((port.port, port.protocol) in wanted for port in each.claim.host_ports)
    }
    return [each.subject for each in case.agent.index.observation.daemonsets if each.uid in owners]


def _usual_fix(case: Case) -> str:
    return fix_for(case.agent.daemonset, case.node.name, case.verdict, case.agent.index.policy.context)
