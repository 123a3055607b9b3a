"""Edits of a DaemonSet or a RuntimeClass."""

from datetime import datetime
from typing import Any

import msgspec

from clusters.kube.observation import Revision, Toleration, Value
from clusters.kube.reduce import RESTARTED_AT as RESTARTED_AT
from clusters.pools.edits.differences import Difference
from clusters.pools.tolerations import describe_toleration

DAEMONSET, RUNTIME_CLASS = "DaemonSet", "RuntimeClass"


class Target(Value, frozen=True):
    """A DaemonSet or a RuntimeClass."""

    kind: str
    api_version: str
    uid: str
    name: str
    namespace: str = ""
    generation: int = 0

    @property
    def path(self) -> str:
        namespace = f"/namespaces/{self.namespace}" if self.namespace else ""
        plural = "daemonsets" if self.kind == DAEMONSET else "runtimeclasses"
        return f"/apis/{self.api_version}{namespace}/{plural}/{self.name}"


class _ObjectEdit(Value, frozen=True):
    target: Target

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def subject(self) -> str:
        return f"{self.target.namespace}/{self.name}" if self.target.namespace else self.name


class TolerationEdit(_ObjectEdit, frozen=True, tag="tolerations"):
    before: tuple[Toleration, ...]
    after: tuple[Toleration, ...]
    # A RuntimeClass keeps its node selector beside its tolerations, and has no `scheduling` without either.
    has_selector: bool = False

    @property
    def title(self) -> str:
        return f"Edit the tolerations of {self.target.kind} {self.subject}"

    def differences(self) -> list[Difference]:
        before, after = ([*map(describe_toleration, side)] for side in (self.before, self.after))
        return [] if sorted(before) == sorted(after) else [Difference.between("Tolerations", before, after)]

    def patch(self) -> dict[str, Any]:
        # Tolerations have no merge key, so every kind of patch replaces the whole list.
        tolerations = {"tolerations": list(msgspec.to_builtins(self.after))}
        if self.target.kind == RUNTIME_CLASS:
            return {"scheduling": tolerations}
        return {"spec": {"template": {"spec": tolerations}}}


class Restart(_ObjectEdit, frozen=True, tag="restart"):
    # The value for the template's restartedAt annotation. Fixed now, so that a retry can recognise it.
    at: str

    @property
    def title(self) -> str:
        return f"Restart DaemonSet {self.subject}"

    def differences(self) -> list[Difference]:
        return [Difference("Template annotation restartedAt", (), (self.at,))]

    def is_met_by(self, restarted_at: str) -> bool:
        """`kubectl rollout restart` writes the time at which it is run."""
        try:
            return datetime.fromisoformat(restarted_at) >= datetime.fromisoformat(self.at)
        except (ValueError, TypeError):
            return False

    def patch(self) -> dict[str, Any]:
        return {"spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: self.at}}}}}


class RevisionRef(Value, frozen=True):
    number: int
    hash: str
    images: tuple[str, ...]

    @classmethod
    def of(cls, revision: Revision) -> "RevisionRef":
        return cls(revision.number, revision.hash, revision.images)


class Rollback(_ObjectEdit, frozen=True, tag="rollback"):
    before: RevisionRef
    after: RevisionRef

    @property
    def title(self) -> str:
        return f"Roll back DaemonSet {self.subject} to revision {self.after.number}"

    def differences(self) -> list[Difference]:
        before, after = ([f"{side.number} ({side.hash})"] for side in (self.before, self.after))
        images = Difference.between("Images", self.before.images, self.after.images)
        return [
            Difference.between("Revision", before, after),
            *([images] if images.before or images.after else []),
        ]


ObjectEdit = TolerationEdit | Restart | Rollback
