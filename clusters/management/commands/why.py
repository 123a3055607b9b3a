import json
import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from typing import Any

from clusters.analysis.assessment import assess
from clusters.analysis.policy import Policy
from clusters.analysis.verdicts import DaemonSetVerdict, Finding
from clusters.analysis.vocabulary import Health, Severity, SubjectKind
from clusters.analysis.wording import count, listing, printable
from clusters.answers import TOLD_BY_CAUSES, cause_lines, finding_lines, for_terminal, verdict_document
from clusters.errors import InputError
from clusters.kube.api import KubeApi
from clusters.kube.dump import read_dump
from clusters.kube.kubeconfig import find_files, read_files
from clusters.kube.logs.reading import has_unread
from clusters.kube.logs.sources import FORBIDDEN, SLOW
from clusters.kube.observation import Observation
from clusters.kube.reader import read_cluster
from clusters.management.base import EverynodeCommand
from clusters.observing import with_logs

FOUND_SOMETHING = 1
_SECONDS = 600
_LOG_ROUNDS = 3
_BAD = (Health.DEGRADED, Health.STALLED, Health.UNKNOWN)


class Command(EverynodeCommand):
    help = "Reads one cluster or dump, and says which agents are broken and why. Needs no database."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("subject", nargs="?", metavar="NAMESPACE/NAME", help="Only this DaemonSet.")
        parser.add_argument("-n", "--namespace", help="Only the DaemonSets in this namespace.")
        parser.add_argument("--kubeconfig", metavar="FILE", help="Default: $KUBECONFIG, else ~/.kube/config.")
        parser.add_argument("--context", metavar="NAME", help="Default: the kubeconfig's current one.")
        parser.add_argument(
            "--dump",
            action="append",
            metavar="PATH",
            help="Read this file or folder instead. May be repeated.",
        )
        parser.add_argument("--no-logs", action="store_true", help="Ask the cluster for no logs.")
        parser.add_argument("--format", choices=["text", "json"], default="text")

    def handle(self, *args: Any, subject: str | None, namespace: str | None, **options: Any) -> None:
        if namespace and subject and "/" not in subject:
            subject = f"{namespace}/{subject}"
        name, context, observation = self._read(subject or "", options)
        if "daemonsets" in observation.missing:
            raise InputError(f"{name} has no list of DaemonSets, so nothing can be said of them.")
        assessment = assess(observation, Policy(cluster_name=name, context=context))
        verdicts = _chosen(assessment.daemonsets, subject, namespace, name)
        subjects = {verdict.daemonset.subject for verdict in verdicts}
        is_whole = not (subject or namespace)
        findings = [each for each in assessment.findings if is_whole or each.subject in subjects]
        if options["format"] == "json":
            self.stdout.write(json.dumps({"daemonsets": list(map(verdict_document, verdicts))}, indent=2))
        else:
            heading = f"{name}, as of {observation.observed_at:%Y-%m-%d %H:%M:%S} UTC"
            for line in (heading, *self._lines(verdicts, findings, every=subject is not None)):
                self.stdout.write(for_terminal(line, self.stdout.isatty()))
        is_serious = any(finding.severity is not Severity.INFO for finding in findings)
        if is_serious or any(verdict.health in _BAD for verdict in verdicts):
            sys.exit(FOUND_SOMETHING)

    def _read(self, subject: str, options: dict[str, Any]) -> tuple[str, str, Observation]:
        """What to call the cluster, its context for commands, and what is seen of it."""
        if paths := options["dump"]:
            if options["kubeconfig"] or options["context"]:
                raise InputError("--dump takes neither --kubeconfig nor --context.")
            return listing(paths), "", read_dump(paths, note=self._note)
        kubeconfig = read_files(find_files(options["kubeconfig"]))
        context = kubeconfig.chosen_context(options["context"])
        with KubeApi(kubeconfig.connection(context), _SECONDS) as api:
            observation, _ = read_cluster(api)
            return context, context, _with_all_logs(api, observation, not options["no_logs"], subject)

    def _note(self, text: str) -> None:
        self.stderr.write(printable(text), style_func=str)

    def _lines(
        self, verdicts: Sequence[DaemonSetVerdict], findings: list[Finding], every: bool
    ) -> Iterator[str]:
        fine = 0
        for verdict in sorted(verdicts, key=_urgency):
            subject = verdict.daemonset.subject
            own = [f for f in findings if (f.subject_kind, f.subject) == (SubjectKind.DAEMONSET, subject)]
            if not (every or own or verdict.causes or verdict.health not in (Health.HEALTHY, Health.IDLE)):
                fine += 1
                continue
            yield from ("", f"{subject}: {verdict.health}", f"  {verdict.summary}")
            yield from cause_lines(verdict_document(verdict))
            yield from finding_lines(
                [f for f in own if not (verdict.causes and f.code in TOLD_BY_CAUSES)], verdict.summary
            )
            yield from (f"  {note}" for note in verdict.notes if every)
        if others := [finding for finding in findings if finding.subject_kind is not SubjectKind.DAEMONSET]:
            yield from ("", "Nodes and pools:", *finding_lines(others))
        if not verdicts:
            yield from ("", "It has no DaemonSets.")
        elif fine:
            which = count(fine, "DaemonSet" if fine == len(verdicts) else "other DaemonSet")
            yield from ("", f"Nothing is wrong with {which}.")


def _with_all_logs(api: KubeApi, observation: Observation, logs: bool, first: str) -> Observation:
    """There is no next poll to read what one poll's budget leaves."""
    observation = with_logs(api, observation, None, logs, first)
    for _ in range(_LOG_ROUNDS - 1):
        problems = {reading.problem for reading in observation.logs or ()}
        if not logs or problems & {FORBIDDEN, SLOW} or not has_unread(observation, first):
            break
        observation = with_logs(api, observation, observation, logs, first)
    return observation


def _urgency(verdict: DaemonSetVerdict) -> tuple[bool, int, str]:
    uncovered = verdict.coverage.eligible - verdict.coverage.covered
    return verdict.health not in _BAD, -uncovered, verdict.daemonset.subject


def _chosen(
    verdicts: Sequence[DaemonSetVerdict], subject: str | None, namespace: str | None, name: str
) -> list[DaemonSetVerdict]:
    ordered = sorted(verdicts, key=lambda verdict: (verdict.daemonset.namespace, verdict.daemonset.name))
    chosen = [
        verdict
        for verdict in ordered
        if subject in (None, verdict.daemonset.subject, verdict.daemonset.name)
        and namespace in (None, verdict.daemonset.namespace)
    ]
    if (subject or namespace) and not chosen:
        wanted = f"“{subject}”" if subject else f"in namespace “{namespace}”"
        known = listing([verdict.daemonset.subject for verdict in ordered], 20) or "none"
        raise InputError(printable(f"{name} has no DaemonSet {wanted}. It has {known}."))
    return chosen
