"""A DaemonSet's spec and status, in words."""

import re
from typing import NamedTuple
from urllib.parse import urlencode

import msgspec

from clusters.analysis.selectors import describe
from clusters.analysis.suspects import describe_suspect
from clusters.analysis.verdicts import Suspect
from clusters.kube.observation import Revision, Scheduling
from clusters.models import DaemonSet
from dashboard.displays.inventory import UNSET

_REVISIONS_SHOWN = 10
# Each counter's meaning, and the nodes to look at for it.
_COUNTERS = {
    "desiredNumberScheduled": ("Nodes that should run the pod", "desired"),
    "currentNumberScheduled": ("Of those, nodes that have a pod", "desired"),
    "updatedNumberScheduled": ("Nodes with a pod of the current revision", "updated"),
    "numberReady": ("Nodes whose pod is Ready", "available"),
    "numberAvailable": ("Nodes whose pod has been Ready for minReadySeconds", "available"),
    "numberUnavailable": ("Nodes that should have an available pod, and do not", "unavailable"),
    "numberMisscheduled": ("Nodes that have a pod, and should not", "stranded"),
    "observedGeneration": ("The last edit of the spec that the controller has seen", ""),
    "collisionCount": ("Hash collisions met in naming revisions", ""),
}


class StatusField(NamedTuple):
    name: str
    value: object
    meaning: str
    nodes: str


class SuspectLine(NamedTuple):
    suspect: Suspect
    sentence: str
    node_filter: str

    @property
    def others_filter(self) -> str:
        return urlencode({"unlike": f"{self.suspect.attribute}={self.suspect.value}"})


def status_fields(daemonset: DaemonSet) -> list[StatusField]:
    status = daemonset.status
    return [StatusField(name, status[name], *about) for name, about in _COUNTERS.items()]


def suspect_lines(daemonset: DaemonSet) -> list[SuspectLine]:
    return [
        SuspectLine(each, describe_suspect(each), urlencode({column_of(each.attribute): each.value or UNSET}))
        for each in msgspec.convert(daemonset.suspects, list[Suspect])
    ]


def column_of(attribute: str) -> str:
    return re.sub("(?=[A-Z])", "_", attribute).lower()


def revisions(daemonset: DaemonSet) -> list[Revision]:
    return msgspec.convert(daemonset.revisions[:_REVISIONS_SHOWN], list[Revision])


def affinity_terms(scheduling: Scheduling) -> list[str]:
    """A node must match one of these."""
    terms = (term.match_expressions + term.match_fields for term in scheduling.affinity or ())
    return [", ".join(map(describe, expressions)) or "no node" for expressions in terms]
