"""Everything that can be proposed. An edit holds its target as it was previewed, and nothing secret."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from clusters.analysis.wording import count
from clusters.kube.observation import Node, Revision, Toleration, Value
from clusters.pools.marks import LabelsAndTaints, MarkEdit
from clusters.pools.providers import provider_for
from clusters.pools.providers.base import Provider, Reach
from clusters.pools.spec import MARK_FIELDS, SIZE_FIELDS, TITLES, PoolSpec, changed_fields, field_lines
from clusters.pools.tolerations import describe_toleration

DAEMONSET, RUNTIME_CLASS = "DaemonSet", "RuntimeClass"
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


class Difference(Value, frozen=True):
    title: str
    before: tuple[str, ...]
    after: tuple[str, ...]


def _difference(title: str, before: Sequence[str], after: Sequence[str]) -> Difference:
    return Difference(
        title,
        tuple(line for line in before if line not in after),
        tuple(line for line in after if line not in before),
    )


class NodeGroup(Value, frozen=True):
    """Nodes that an edit treats alike, with only those labels and taints that it touches."""

    # UIDs, by name.
    nodes: dict[str, str]
    before: LabelsAndTaints
    after: LabelsAndTaints

    @property
    def edit(self) -> MarkEdit:
        return MarkEdit.between(self.before, self.after)

    def is_due(self, marks: LabelsAndTaints) -> bool:
        return self.edit.touched(marks) == self.edit.touched(self.before)

    def is_done(self, marks: LabelsAndTaints) -> bool:
        return self.edit.touched(marks) == self.edit.touched(self.after)


class PoolEdit(Value, frozen=True, tag="pool"):
    # None where the pool does not exist: before its creation, or after its deletion.
    before: PoolSpec | None
    after: PoolSpec | None
    # The cluster in Azure. Empty where the nodes themselves are edited.
    resource_id: str = ""
    groups: tuple[NodeGroup, ...] = ()

    @property
    def provider(self) -> Provider:
        return provider_for(self.resource_id)

    @property
    def name(self) -> str:
        return next(spec.name for spec in (self.after, self.before) if spec)

    @property
    def subject(self) -> str:
        return self.name

    @property
    def members(self) -> dict[str, NodeGroup]:
        """By name, each node that the pool had when it was previewed."""
        return {name: group for group in self.groups for name in group.nodes}

    @property
    def changing_groups(self) -> list[NodeGroup]:
        return [group for group in self.groups if group.before != group.after]

    @property
    def empties_pool(self) -> bool:
        if self.before is None:
            return False
        return self.after is None or (self.after.expected_count == 0 and self.before.expected_count != 0)

    @property
    def title(self) -> str:
        if self.before is None or self.after is None:
            return f"{'Create' if self.after else 'Delete'} pool {self.name}"
        changed = set(changed_fields(self.before, self.after))
        if changed == {"count"}:
            return f"Scale pool {self.name} from {self.before.count} to {self.after.count}"
        if changed and changed <= SIZE_FIELDS:
            return f"Change the autoscaling of pool {self.name}"
        return f"Edit pool {self.name}"

    def differences(self) -> list[Difference]:
        groups = self.changing_groups
        if not self.resource_id:
            return [
                _difference(
                    f"On {count(len(group.nodes), 'node')}", group.before.lines(), group.after.lines()
                )
                for group in groups
            ]
        return [
            _difference(TITLES[name], field_lines(self.before, name), field_lines(self.after, name))
            for name in changed_fields(self.before, self.after)
        ]

    def moved_fields(self, live: PoolSpec) -> list[str]:
        """The titles of the fields that someone else has changed since the preview."""
        return [TITLES[name] for name in changed_fields(self.before, live) if _is_chosen(live, name)]

    def unmet_fields(self, live: PoolSpec) -> list[str]:
        """The titles of the edited fields that the provider does not show. What it adds itself is fine."""
        unmet = []
        for name in changed_fields(self.before, self.after):
            # Azure respells sizes and locations, but not what a person's own keys hold.
            spell = str if name in (*MARK_FIELDS, "tags") else str.casefold
            was, wanted, found = (
                set(map(spell, field_lines(spec, name))) for spec in (self.before, self.after, live)
            )
            if _is_chosen(live, name) and (wanted - was - found or (was - wanted) & found):
                unmet.append(TITLES[name])
        return unmet

    def rebased_on(self, live: PoolSpec) -> PoolSpec:
        """Only the edited fields are set, so a count that an autoscaler has moved is left alone."""
        return replace(
            live, **{name: getattr(self.after, name) for name in changed_fields(self.before, self.after)}
        )


def _is_chosen(live: PoolSpec, name: str) -> bool:
    return not (name == "count" and live.autoscaling)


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

    @property
    def title(self) -> str:
        return f"Edit the tolerations of {self.target.kind} {self.subject}"

    def differences(self) -> list[Difference]:
        before, after = ([*map(describe_toleration, side)] for side in (self.before, self.after))
        return [] if sorted(before) == sorted(after) else [_difference("Tolerations", before, after)]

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
        images = _difference("Images", self.before.images, self.after.images)
        return [_difference("Revision", before, after), *([images] if images.before or images.after else [])]


ObjectEdit = TolerationEdit | Restart | Rollback
Edit = PoolEdit | ObjectEdit


def plan_pool_edit(
    resource_id: str,
    before: PoolSpec | None,
    after: PoolSpec | None,
    members: Sequence[Node],
    also: MarkEdit | None = None,
) -> PoolEdit:
    """Works out what happens to each existing node. `also` reaches marks that only some of them have."""
    provider, edit = provider_for(resource_id), MarkEdit()
    if before and after:
        edit = MarkEdit.between(*(provider.new_node(spec, members, ()) for spec in (before, after)))
    if also and not provider.manages_pools:
        edit |= also
    if provider.labels_reach == Reach.NO:
        edit = replace(edit, set_labels={}, remove_labels=())
    if provider.taints_reach == Reach.NO:
        edit = replace(edit, add_taints=(), remove_taints=())
    return PoolEdit(before, after, resource_id, group_nodes(members, lambda _: edit))


def group_nodes(nodes: Iterable[Node], edit_for: Callable[[Node], MarkEdit]) -> tuple[NodeGroup, ...]:
    groups: dict[tuple[object, ...], NodeGroup] = {}
    for node in nodes:
        edit = edit_for(node)
        before = edit.touched(LabelsAndTaints.of(node))
        shape = (id(edit), before.taints, *before.labels.items())
        if shape not in groups:
            groups[shape] = NodeGroup({}, before, edit.touched(edit.applied_to(before)))
        groups[shape].nodes[node.name] = node.uid
    return tuple(groups.values())
