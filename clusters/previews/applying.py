"""Makes one cluster's "after" from the changes that are meant for it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from clusters.analysis.forecast.shapes import After
from clusters.analysis.index import LONG_AGO
from clusters.analysis.wording import listing
from clusters.kube.blueprints import GATES, SCHEDULER
from clusters.kube.observation import DaemonSet, DaemonSetStatus, Namespace, Observation, PriorityClass
from clusters.kube.pod_security import BASELINE
from clusters.pools.definitions import DefinedPool
from clusters.pools.pool_effects import empty_pool
from clusters.previews.applying_pools import is_same_pool, may_be_empty, members_of, with_pool_change
from clusters.previews.manifests import settings_digest, unmodelled_settings
from clusters.previews.proposal import (
    DAEMONSET,
    NAMESPACE,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    Change,
    ObjectChange,
    PoolChange,
    Skipped,
)
from clusters.previews.targets import Target

# By kind, the Observation's attribute.
_FIELDS = {
    NAMESPACE: "namespaces",
    PRIORITY_CLASS: "priority_classes",
    RUNTIME_CLASS: "runtime_classes",
    DAEMONSET: "daemonsets",
}
# Where one of these differs, the pod template does.
_OF_TEMPLATE = ("scheduling", "images", "runtime_class", "priority_class", "termination_grace_seconds")
# Not known of a DaemonSet that an older release stored.
_READ_LATELY = ("claim", "resources", "breaches")
# What applying a manifest leaves as it is.
_OF_THE_SERVER = (
    *("uid", "created_at", "generation", "template_generation", "status"),
    *("managed_by", "managed_from", "blueprint"),
)

Key = tuple[str, str, str]


def objects_of(cluster: Observation) -> dict[Key, Any]:
    return {
        (kind, getattr(each, "namespace", ""), each.name): each
        for kind, name in _FIELDS.items()
        for each in getattr(cluster, name) or ()
        if not getattr(each, "deleting", False)
    }


class Applier:
    def __init__(self, target: Target, before: Observation) -> None:
        self.after = After(before)
        self.skipped: list[Skipped] = []
        self.applied = 0
        self._target = target
        self._before = before
        self._olds = objects_of(before)
        self._objects = dict(self._olds)

    def apply(self, changes: Sequence[Change]) -> After:
        """Of two changes to one object the later wins, as it does with kubectl."""
        for what in _given_twice(changes):
            self._caution(f"{what} is given more than once, and differently. Only the last is judged.")
        objects = {each.key: each for each in changes if isinstance(each, ObjectChange)}
        # A plan that moves an object to another resource both deletes and makes it.
        objects |= {e.key: e for e in changes if isinstance(e, ObjectChange) and e.where and e.after}
        for change in sorted(objects.values(), key=lambda each: list(_FIELDS).index(each.kind)):
            self._apply_object(change)
        if objects:
            self.after = self.after.with_objects(**dict(self._fields()))
        pools = [each for each in changes if isinstance(each, PoolChange)]
        for pool in {each.name: each for each in sorted(pools, key=lambda e: e.after is not None)}.values():
            self._apply_pool(pool)
        if objects:
            self._add_empty_pools(pools)
        if pools and (odd := [each.subject for each in self._before.daemonsets if each.unreadable]):
            self._skip(listing(odd), "It cannot be read, so what the pools' changes do to it is not known.")
        return self.after

    def _fields(self) -> Iterator[tuple[str, object]]:
        for kind, name in _FIELDS.items():
            objects = tuple(each for key, each in self._objects.items() if key[0] == kind)
            if objects or getattr(self._before, name) is not None:
                yield name, objects

    def _skip(self, what: str, why: str) -> None:
        self.skipped.append(Skipped(what, why))

    def _caution(self, text: str) -> None:
        self.after = self.after.saying(cautions=[text])

    def _apply_object(self, change: ObjectChange) -> None:
        old, new = self._olds.get(change.key), change.after
        if isinstance(old, DaemonSet) and old.unreadable and new:
            return self._skip(
                change.what, "The one in the cluster cannot be read, so nothing can be compared."
            )
        self.applied += 1
        if new is None:
            return self._delete(change)
        if isinstance(new, DaemonSet):
            new = self._daemonset(change, old, new)
        elif isinstance(new, Namespace) and old:
            new = _merged_namespace(old, new)
        elif isinstance(new, PriorityClass) and old and old.value != new.value and not change.is_recreated:
            self._caution(f"{change.what}: the API server refuses a new value until the class is deleted.")
        self._objects[change.key] = new
        return None

    def _delete(self, change: ObjectChange) -> None:
        self._objects.pop(change.key, None)
        if change.kind == NAMESPACE:
            self._objects = {key: each for key, each in self._objects.items() if key[1] != change.name}

    def _daemonset(self, change: ObjectChange, old: DaemonSet | None, new: DaemonSet) -> DaemonSet:
        self._check_namespace(change, old, new)
        self._check_scheduling(change, old, new)
        if old is None:
            status = DaemonSetStatus(observed_generation=1)
            return replace(new, created_at=LONG_AGO, generation=1, template_generation="1", status=status)
        if change.is_recreated:
            self._caution(f"{new.subject} is deleted and made again, so all its pods stop at once.")
            new = replace(new, strategy="RollingUpdate", max_unavailable="100%", max_surge=0)
        elif old.match_labels and new.match_labels and old.match_labels != new.match_labels:
            self._caution(
                f"{new.subject}: the API server refuses a new selector until the DaemonSet is deleted."
            )
        if change.is_recreated or _has_new_template(change, old, new):
            self.after = replace(self.after, new_templates=self.after.new_templates | {old.uid})
        elif old.claim is None:
            new = replace(new, claim=None)
        return replace(new, **{name: getattr(old, name) for name in _OF_THE_SERVER})

    def _check_namespace(self, change: ObjectChange, old: DaemonSet | None, new: DaemonSet) -> None:
        namesakes = [each.subject for each in self._before.daemonsets if each.name == new.name]
        if old is None and change.is_namespace_assumed and namesakes:
            why = f"It names no namespace, so it was judged as new in default, beside {listing(namesakes)}."
            self._skip(change.what, f"{why} Give --namespace.")
        if (NAMESPACE, "", new.namespace) in self._objects:
            return
        if "namespaces" not in self._before.missing:
            if old is None and self._before.namespaces:
                self._caution(f"{new.subject}: the namespace does not exist, and must be made first.")
        elif any(each.level == BASELINE for each in set(new.breaches) - set(old.breaches if old else ())):
            self._skip(
                change.what, "Whether Pod Security admits its pods is not known: namespaces were not read."
            )

    def _check_scheduling(self, change: ObjectChange, old: DaemonSet | None, new: DaemonSet) -> None:
        for setting in change.unmodelled:
            if old and setting in unmodelled_settings(old):
                continue
            if setting.name in (SCHEDULER, GATES):
                gained = f"It gains the {setting.name} {setting.value}"
                self._skip(change.what, f"{gained}, so whether its pods are ever scheduled is not known.")
            else:
                self._caution(f"{new.subject}: its {setting.name} is not judged, and can keep pods Pending.")

    def _apply_pool(self, change: PoolChange) -> None:
        members = members_of(change, self.after.cluster.nodes, self._target.pool_label)
        current = next((pool.spec for pool in self._pools if is_same_pool(change, pool)), None)
        if change.before and not (members or current or may_be_empty(change.before)):
            self._skip(
                change.what, f"It matches no pool: no node is in {change.platform.title} pool {change.name}."
            )
            return
        before = change.before or current
        if before and change.after and (why := change.platform.unjudged(before, change.after)):
            self._skip(change.what, why)
        self.applied += 1
        self.after = with_pool_change(self.after, change, current, members)

    def _add_empty_pools(self, changed: Sequence[PoolChange]) -> None:
        """No node shows what an agent's change does to a pool that is scaled to zero."""
        nodes, label = self._before.nodes, self._target.pool_label
        empty = [
            empty_pool(pool.provider, pool.spec, self._before, self.after.cluster)
            for pool in self._pools
            if not any(is_same_pool(change, pool) for change in changed)
            and not any(pool.provider.has_node(pool.spec.name, node, label) for node in nodes)
        ]
        self.after = replace(self.after, new_nodes=(*self.after.new_nodes, *empty))

    @cached_property
    def _pools(self) -> Sequence[DefinedPool]:
        return self._target.pools()


def _given_twice(changes: Sequence[Change]) -> list[str]:
    """As happens when the files are those of several environments."""
    stated = [each for each in changes if each.after and not each.where]
    last = {each.what: each for each in stated}
    return list(dict.fromkeys(each.what for each in stated if each != last[each.what]))


def _has_new_template(change: ObjectChange, old: DaemonSet, new: DaemonSet) -> bool:
    names = (*_OF_TEMPLATE, *(_READ_LATELY if old.claim else ()))
    # Marks that only the cluster's copy has, such as that of a restart, outlast an apply.
    has_new_marks = bool(old.template_marks and new.template_marks.items() - old.template_marks.items())
    has_new_settings = settings_digest(old) not in ("", change.settings_digest)
    differs = any(getattr(old, name) != getattr(new, name) for name in names)
    return change.is_new_template or has_new_marks or has_new_settings or differs


def _merged_namespace(old: Namespace, new: Namespace) -> Namespace:
    """An apply keeps the labels and annotations that others have set."""
    return replace(
        old,
        node_selector=new.node_selector or old.node_selector,
        project_selector=old.project_selector if new.project_selector is None else new.project_selector,
        pod_security=new.pod_security or old.pod_security,
    )
