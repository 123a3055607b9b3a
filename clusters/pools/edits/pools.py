"""An edit of a pool, and how it compares with the pool as that is later."""

from msgspec.structs import replace

from clusters.analysis.wording import count
from clusters.kube.observation import Value
from clusters.pools.edits.differences import Difference
from clusters.pools.marks import LabelsAndTaints, MarkEdit
from clusters.pools.providers import provider_for
from clusters.pools.providers.base import Access, Provider
from clusters.pools.spec import MARK_FIELDS, SIZE_FIELDS, TITLES, PoolSpec, changed_fields, field_lines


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
    # Where the pool is defined. Empty where the nodes themselves are edited.
    resource_id: str = ""
    groups: tuple[NodeGroup, ...] = ()
    # The names of the nodes that the platform replaces to carry the edit out.
    replaced: tuple[str, ...] = ()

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
    def changing_count(self) -> int:
        return sum(len(group.nodes) for group in self.changing_groups)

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
            what = "autoscaling" if "autoscaling" in self.provider.fields else "size"
            return f"Change the {what} of pool {self.name}"
        return f"Edit pool {self.name}"

    def differences(self) -> list[Difference]:
        groups = self.changing_groups
        if not self.resource_id:
            return [
                Difference.between(
                    f"On {count(len(group.nodes), 'node')}", group.before.lines(), group.after.lines()
                )
                for group in groups
            ]
        return [
            Difference.between(
                self.provider.title_of(name), field_lines(self.before, name), field_lines(self.after, name)
            )
            for name in changed_fields(self.before, self.after)
        ]

    def moved_fields(self, live: PoolSpec, is_begun: bool = False) -> list[str]:
        """The titles of the fields that someone else has changed since the preview.

        If the edit `is_begun`, a field that is as it asks may be its own work.
        """
        moved = changed_fields(self.before, live)
        if is_begun:
            moved = [name for name in moved if name in changed_fields(self.after, live)]
        return [self.provider.title_of(name) for name in moved if self._is_watched(live, name)]

    def unmet_fields(self, live: PoolSpec) -> list[str]:
        """The titles of the edited fields that the provider does not show. What it adds itself is fine."""
        unmet = []
        for name in changed_fields(self.before, self.after):
            # Platforms respell sizes and locations, but not what a person's own keys hold.
            spell = str if name in (*MARK_FIELDS, "tags") else str.casefold
            was, wanted, found = (
                set(map(spell, field_lines(spec, name))) for spec in (self.before, self.after, live)
            )
            if self._is_watched(live, name) and (wanted - was - found or (was - wanted) & found):
                unmet.append(self.provider.title_of(name))
        return unmet

    def rebased_on(self, live: PoolSpec) -> PoolSpec:
        """Only the edited fields are set, so a count that an autoscaler has moved is left alone."""
        after = self.after or live
        edited = {name: after.value_of(name) for name in changed_fields(self.before, after)}
        common = {name: value for name, value in edited.items() if name in TITLES}
        own = live.own | {name: str(value) for name, value in edited.items() if name not in TITLES}
        return replace(live, **common, own={name: text for name, text in own.items() if text})

    @property
    def sets_count(self) -> bool:
        """Whether the pool must end with exactly the count that the edit gives."""
        changed = changed_fields(self.before, self.after)
        if not self.resource_id or (self.after and self.after.autoscaling):
            return False
        return self.after is None or "count" in changed or "autoscaling" in changed

    def _is_watched(self, live: PoolSpec, name: str) -> bool:
        provider = self.provider
        if name == "count":
            may_drift = live.autoscaling or (provider.count_drifts and not self.sets_count)
            return provider.reports_count and not may_drift
        if name in TITLES or self.before is None:
            return True
        # These cannot change, and a proposal from an earlier release lacks them.
        return provider.fields[name].access != Access.AT_CREATION
