"""What the failing revision changed. A variable's value and an argument are never known here."""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import timedelta
from typing import NamedTuple

from clusters.analysis.index import IndexedDaemonSet
from clusters.analysis.verdicts import DaemonSetVerdict
from clusters.analysis.vocabulary import State
from clusters.kube.observation import Blueprint, Setting

# With no old pod left to show that the old revision works, only a recent change is worth a mention.
_RECENT = timedelta(days=1)


class Change(NamedTuple):
    # Clauses such as "memory limit from 200Mi to 50Mi". Empty if nothing that is kept differs.
    differences: list[str]
    # Whether pods of the old revision are seen to work.
    is_proven: bool


def change_behind(
    agent: IndexedDaemonSet, verdict: DaemonSetVerdict, nodes: Collection[str]
) -> Change | None:
    """None unless the nodes all have the new revision, and it works nowhere."""
    current = agent.current_hash
    if not current or any(verdict.nodes[name].revision not in (current, "") for name in nodes):
        return None
    working: Counter[str] = Counter()
    for pod in agent.all_pods():
        if pod.ready and not _is_failing(verdict, nodes, pod.node_name, pod.name):
            if pod.revision_hash == current:
                return None
            working[pod.revision_hash] += 1
    is_recent = len(agent.revisions) > 1 and agent.index.clock.is_within(agent.revised_at, _RECENT)
    if not working and not is_recent:
        return None
    old_hash = max(sorted(working), key=working.__getitem__) if working else agent.revisions[1].hash
    old, new = _blueprints(agent, old_hash, current)
    return Change(list(differences(old, new)) if old and new else [], bool(working))


def _is_failing(verdict: DaemonSetVerdict, nodes: Collection[str], node: str, pod: str) -> bool:
    return verdict.nodes[node].pod == pod and (node in nodes or verdict.nodes[node].state is State.FAILING)


def _blueprints(agent: IndexedDaemonSet, *hashes: str) -> list[Blueprint | None]:
    """From one source, since a pod has settings that admission added to its template."""
    by_hash = {revision.hash: revision for revision in agent.revisions}
    of_revisions = [by_hash[each].blueprint if each in by_hash else None for each in hashes]
    of_pods = [agent.index.observation.pod_blueprints.get(f"{agent.daemonset.uid}/{each}") for each in hashes]
    images = {pod.revision_hash: pod.images for pod in agent.all_pods()}
    images |= {revision.hash: revision.images for revision in agent.revisions if revision.images}
    of_images = [
        Blueprint((), (Setting("", "image", images[each][0]),)) if images.get(each) else None
        for each in hashes
    ]
    return next((source for source in (of_revisions, of_pods) if all(source)), of_images)


def differences(old: Blueprint, new: Blueprint) -> Iterator[str]:
    yield from (f"adds container {name}" for name in new.containers if name not in old.containers)
    yield from (f"drops container {name}" for name in old.containers if name not in new.containers)
    shared = {"", *old.containers} & {"", *new.containers}
    before, after = (
        {(each.container, each.name): each for each in side.settings if each.container in shared}
        for side in (old, new)
    )
    for key in after | before:
        was, now = before.get(key), after.get(key)
        container, name = key
        is_part_of_probe = "probe's" in name and not (was and now)
        if was != now and not is_part_of_probe:
            place = f" in {container}" if container and len(new.containers) > 1 else ""
            yield _difference(name, was, now) + place


def _difference(name: str, was: Setting | None, now: Setting | None) -> str:
    if was and now:
        if now.checksum is not None:
            return f"changes {'the ' if name == 'command line' else ''}{name}"
        old, new = _tags(was.value, now.value) if name == "image" else (was.value, now.value)
        name = "image tag" if old != was.value else name
        return f"changes the {name} from {old} to {new}"
    if now:
        return f"adds {name} ({now.value})" if now.value else f"adds {name}"
    return f"drops {name}"


def _tags(old: str, new: str) -> tuple[str, str]:
    """Only the tags, if the repository is the same."""
    (old_name, _, old_tag), (new_name, _, new_tag) = (
        each.split("@")[0].rpartition(":") for each in (old, new)
    )
    return (old_tag, new_tag) if old_name and old_name == new_name and old_tag != new_tag else (old, new)
