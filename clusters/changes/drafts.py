"""Turns what a person asks for into an edit with its preview. Nothing here writes, or asks a cluster."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

from django.utils import timezone
from msgspec.structs import replace

from clusters import models
from clusters.analysis.taints import narrowest_toleration, untolerated
from clusters.changes.inventory import Pool, find_pool
from clusters.errors import InputError
from clusters.kube.observation import DaemonSet, Observation, RuntimeClass, Taint, Toleration
from clusters.models import Cluster, PoolLink
from clusters.pools.consequences import Preview, preview_edit, undone_by
from clusters.pools.edits import (
    DAEMONSET,
    RUNTIME_CLASS,
    Edit,
    Restart,
    RevisionRef,
    Rollback,
    Target,
    TolerationEdit,
    plan_pool_edit,
)
from clusters.pools.marks import LabelsAndTaints, MarkEdit
from clusters.pools.providers.base import Problem
from clusters.pools.rules import mark_problems, pool_problems
from clusters.pools.spec import PoolSpec, with_fields
from clusters.pools.syntax import quoted
from clusters.pools.tolerations import check_distinct, check_toleration
from clusters.recording.declared import listed_pools
from clusters.recording.policy import policy_for
from clusters.recording.store import load_observation


@dataclasses.dataclass(frozen=True)
class Draft:
    cluster: Cluster
    observation: Observation
    edit: Edit
    preview: Preview
    # The rules that the edit breaks. It can be previewed even so, but not proposed.
    problems: Sequence[Problem] = ()

    def with_caution(self, text: str) -> "Draft":
        preview = replace(self.preview, cautions=(text, *self.preview.cautions))
        return dataclasses.replace(self, preview=preview)


def observation_of(cluster: Cluster) -> Observation:
    if (observation := load_observation(cluster)) is None:
        raise InputError(f"{cluster} has not been read yet, so there is nothing to preview against.")
    return observation


def draft(cluster: Cluster, observation: Observation, edit: Edit, problems: Iterable[Problem] = ()) -> Draft:
    preview = preview_edit(edit, observation, policy_for(cluster))
    made = Draft(cluster, observation, edit, preview, tuple(dict.fromkeys(problems)))
    if cluster.is_unknown:
        return made.with_caution(f"This preview uses old data. {cluster.unknown_reason}")
    return made


def draft_pool_edit(
    cluster: Cluster, name: str, marks: MarkEdit, fields: Mapping[str, object] | None = None, source: str = ""
) -> Draft:
    observation = observation_of(cluster)
    return draft_edit_of(
        find_pool(cluster, name, observation.nodes, source), observation, marks, fields or {}
    )


def draft_edit_of(
    pool: Pool, observation: Observation, marks: MarkEdit, fields: Mapping[str, object]
) -> Draft:
    provider = pool.provider
    after = provider.tidied(with_fields(pool.spec, fields, provider.fields))
    after = after.with_marks(marks.applied_to(pool.spec.marks))
    problems = pool_problems(provider, pool.spec, after, _other_specs(pool))
    if not pool.row:
        problems += mark_problems(provider, marks)
    edit = plan_pool_edit(pool.resource_id, pool.spec, after, pool.members, marks)
    return _with_pool_cautions(draft(pool.cluster, observation, edit, problems), pool)


def _with_pool_cautions(made: Draft, pool: Pool) -> Draft:
    if pool.row is None:
        return made
    for caution in undone_by(pool.row.managed_by):
        made = made.with_caution(caution)
    if fault := pool.row.link.fault:
        return made.with_caution(f"This preview uses an old copy of the pool. {fault}")
    return made


def draft_new_pool(
    cluster: Cluster, marks: MarkEdit, fields: Mapping[str, object], source: str = ""
) -> Draft:
    link = link_of(cluster, source)
    provider, blank = link.provider, blank_spec(link)
    spec = provider.tidied(with_fields(blank, fields, provider.fields))
    spec = spec.with_marks(marks.applied_to(LabelsAndTaints()))
    # A namesake from another source would be allowed, but nobody could tell their nodes apart.
    others = [row.spec for row in listed_pools(cluster) if row.link_id == link.pk or row.name == spec.name]
    problems = pool_problems(provider, None, spec, others, provider.placed(link.resource_id, PoolSpec("")))
    return draft(cluster, observation_of(cluster), plan_pool_edit(link.resource_id, None, spec, ()), problems)


def draft_pool_deletion(cluster: Cluster, name: str, source: str = "") -> Draft:
    observation = observation_of(cluster)
    pool = find_pool(cluster, name, observation.nodes, source)
    problems = pool_problems(pool.provider, pool.spec, None, _other_specs(pool))
    edit = plan_pool_edit(pool.resource_id, pool.spec, None, pool.members)
    return _with_pool_cautions(draft(cluster, observation, edit, problems), pool)


def link_of(cluster: Cluster, source: str = "") -> PoolLink:
    """The link through which pools are created. `source` is a provider's key, for a cluster with several."""
    links = [link for link in cluster.pool_links.all() if link.provider.creates_pools]
    chosen = [link for link in links if source in ("", link.provider.key)]
    if len(chosen) == 1:
        return chosen[0]
    if links:
        keys = " or ".join(link.provider.key for link in links)
        raise InputError(f"Name the provider through which {cluster} gets the pool: {keys}.")
    raise InputError(f"Link {cluster} to its cloud to create pools.")


def blank_spec(link: PoolLink) -> PoolSpec:
    provider = link.provider
    defaults = {name: field.default for name, field in provider.fields.items() if field.default}
    siblings = [row.spec for row in link.pools.order_by("name")]
    return with_fields(provider.blank(link.resource_id, siblings), defaults, provider.fields)


def _other_specs(pool: Pool) -> list[PoolSpec]:
    return [row.spec for row in pool.row.link.pools.exclude(name=pool.name)] if pool.row else []


def draft_tolerations(
    row: models.DaemonSet, tolerations: Sequence[Toleration], observation: Observation | None = None
) -> Draft:
    observation = observation or observation_of(row.cluster)
    daemonset = daemonset_in(observation, row)
    edit = _toleration_edit(_target(daemonset), daemonset.scheduling.tolerations, tolerations)
    return draft(row.cluster, observation, edit)


def draft_gap_fix(row: models.DaemonSet, taints: Iterable[Taint]) -> Draft:
    observation = observation_of(row.cluster)
    scheduling = daemonset_in(observation, row).scheduling
    added = map(narrowest_toleration, untolerated(scheduling, dict.fromkeys(taints)))
    return draft_tolerations(row, (*scheduling.tolerations, *added), observation)


def draft_runtime_class(
    cluster: Cluster, name: str, tolerations: Sequence[Toleration], observation: Observation | None = None
) -> Draft:
    observation = observation or observation_of(cluster)
    found = runtime_class_in(observation, name)
    check_distinct(tolerations)
    target = Target(RUNTIME_CLASS, found.api_version, found.uid, found.name)
    return draft(
        cluster,
        observation,
        _toleration_edit(target, found.tolerations, tolerations, bool(found.node_selector)),
    )


def _toleration_edit(
    target: Target, before: tuple[Toleration, ...], after: Sequence[Toleration], has_selector: bool = False
) -> Edit:
    # What the server holds already is valid there, even an operator that needs a feature gate.
    for toleration in after:
        if toleration not in before:
            check_toleration(toleration)
    return TolerationEdit(target, before, tuple(after), has_selector)


def draft_restart(row: models.DaemonSet) -> Draft:
    observation = observation_of(row.cluster)
    edit = Restart(_target(daemonset_in(observation, row)), f"{timezone.now():%Y-%m-%dT%H:%M:%SZ}")
    return draft(row.cluster, observation, edit)


def draft_rollback(row: models.DaemonSet, number: int | None = None) -> Draft:
    """With no number, to the revision before the current one."""
    observation = observation_of(row.cluster)
    daemonset = daemonset_in(observation, row)
    revisions = {
        each.number: RevisionRef.of(each) for each in observation.revisions if each.owner_uid == row.uid
    }
    earlier = sorted(revisions)[:-1]
    if not earlier:
        raise InputError(f"{row} has no earlier revision to roll back to.")
    if number is not None and number not in earlier:
        raise InputError(f"{row} has no earlier revision {number}. It has {', '.join(map(str, earlier))}.")
    edit = Rollback(
        _target(daemonset), revisions[max(revisions)], revisions[earlier[-1] if number is None else number]
    )
    return draft(row.cluster, observation, edit)


def daemonset_in(observation: Observation, row: models.DaemonSet) -> DaemonSet:
    found = next((each for each in observation.daemonsets if each.uid == row.uid), None)
    if found is None or found.deleting:
        raise InputError(f"The DaemonSet {row} has been deleted.")
    return found


def runtime_class_in(observation: Observation, name: str) -> RuntimeClass:
    if (found := next((each for each in observation.runtime_classes if each.name == name), None)) is None:
        raise InputError(f"The cluster has no RuntimeClass named {quoted(name)}.")
    return found


def _target(daemonset: DaemonSet) -> Target:
    return Target(
        DAEMONSET,
        daemonset.api_version,
        daemonset.uid,
        daemonset.name,
        daemonset.namespace,
        daemonset.generation,
    )
