"""Works out which cluster each change is for, and says so where it cannot."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from clusters.analysis.wording import listing
from clusters.kube.observation import Node, Observation
from clusters.pools.providers import PROVIDERS
from clusters.pools.providers.plans import ContextForm
from clusters.previews.applying import objects_of
from clusters.previews.applying_pools import members_of
from clusters.previews.plan_resources import server_of
from clusters.previews.proposal import Change, ObjectChange, PoolChange, Skipped, Whereabouts
from clusters.previews.targets import Scope, Target

# A cloud's ID for a cluster is a path that ends in its name. Tools have other ways to name a context.
_FORMS = (ContextForm(r".*/([^/]+)"), *(form for each in PROVIDERS for form in each.plan_rules.context_forms))
_LOOSE_NAMES = re.compile(r"(?:.*@)?(.+?)(?:-admin)?")
_CHOOSE = "Choose one with --cluster."


@dataclass
class Matches:
    # Each by cluster name.
    changes: dict[str, list[Change]] = field(default_factory=lambda: defaultdict(list))
    cautions: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    skipped: list[Skipped] = field(default_factory=list)
    # For clusters that were not chosen.
    elsewhere: list[Skipped] = field(default_factory=list)


class _Candidate:
    """What matching needs of a cluster. It keeps no pods, since a whole fleet's are held together."""

    def __init__(self, target: Target, is_chosen: bool) -> None:
        self.target = target
        self.name = target.name
        self.is_chosen = is_chosen

    @cached_property
    def _contents(self) -> tuple[Sequence[Node], dict[tuple[str, str, str], str]]:
        cluster: Observation | None = self.target.observation() if self.is_chosen else None
        if cluster is None:
            return (), {}
        return cluster.nodes, {key: each.uid for key, each in objects_of(cluster).items()}

    @cached_property
    def _defined(self) -> set[tuple[str, str]]:
        return (
            {(pool.provider.key, pool.spec.name) for pool in self.target.pools()} if self.is_chosen else set()
        )

    @cached_property
    def cloud_names(self) -> list[tuple[str, str, ContextForm]]:
        """The name that its cloud gives it, each time with the text that says so and that text's form."""
        texts = [text.lower() for text in (self.name, *self.target.aliases)]
        return [
            (found[1], text, form)
            for text in texts
            for form in _FORMS
            if (found := re.fullmatch(form.pattern, text))
        ]

    @cached_property
    def _other_names(self) -> set[str]:
        texts = [text.lower() for text in (self.name, *self.target.aliases)]
        names = {*texts, *(found[1] for text in texts if (found := _LOOSE_NAMES.fullmatch(text)))}
        names.update(each.cluster_named_by(node).lower() for node in self._contents[0] for each in PROVIDERS)
        return names - {""}

    def is_named(self, where: Whereabouts) -> bool:
        if where.uid and where.uid in self._contents[1].values():
            return True
        if where.server and where.server == server_of(self.target.server):
            return True
        wanted = where.cluster.lower()
        if texts := [(text, form) for name, text, form in self.cloud_names if name == wanted]:
            return any(_agrees(text, form, where.qualifiers) for text, form in texts)
        return wanted in self._other_names

    def has(self, change: Change) -> bool:
        nodes, objects = self._contents
        if isinstance(change, ObjectChange):
            return change.key in objects
        is_defined = (change.provider, change.name) in self._defined
        return is_defined or bool(members_of(change, nodes, self.target.pool_label))

    def runs(self, change: PoolChange) -> bool:
        """Whether it has any pool of the same provider."""
        is_defined = any(provider == change.provider for provider, _ in self._defined)
        return is_defined or self.has(change) or any(map(change.platform.made, self._contents[0]))


def _agrees(text: str, form: ContextForm, qualifiers: Sequence[str]) -> bool:
    parts = set(re.split(r"[/:@]", text)) | set(re.split(r"[_.]", text))
    check = all if form.is_complete else any
    return not qualifiers or check(qualifier.lower() in parts for qualifier in qualifiers)


def match(changes: Sequence[Change], scope: Scope) -> Matches:
    matcher = _Matcher(changes, scope)
    # What exists already is the better clue, and what is new may follow it.
    for change in sorted(changes, key=lambda each: each.where is not None and not each.where.exists):
        matcher.place(change)
    return matcher.matches


class _Matcher:
    def __init__(self, changes: Sequence[Change], scope: Scope) -> None:
        self.matches = Matches()
        self._chosen = [_Candidate(target, True) for target in scope.chosen]
        self._others = [_Candidate(target, False) for target in scope.others]
        self._is_narrowed = scope.is_narrowed
        self._places = {
            where for change in changes if isinstance(change, PoolChange) if (where := _where(change))
        }

    def place(self, change: Change) -> None:
        where = _where(change)
        for candidate in self._for_all(change) if where is None else self._for_one(change, where):
            self.matches.changes[candidate.name].append(change)

    def _for_all(self, change: Change) -> list[_Candidate]:
        """A manifest is applied wherever the user says."""
        if change.after is None:
            found = [each for each in self._chosen if each.has(change) or each.target.unknown_reason]
            why = "There is nothing of that name to delete in the clusters that were checked."
        elif isinstance(change, PoolChange):
            found = [each for each in self._chosen if each.runs(change) or each.target.unknown_reason]
            if not found and (self._is_narrowed or len(self._chosen) == 1):
                return self._chosen
            why = f"It matches no cluster: none has a pool of {change.platform.title}. {_CHOOSE}"
        else:
            return self._chosen
        if not found:
            self.matches.skipped.append(Skipped(change.what, why))
        return found

    def _for_one(self, change: Change, where: Whereabouts) -> Iterator[_Candidate]:
        named = [each for each in self._chosen if each.is_named(where)]
        if not named and (others := [each.name for each in self._others if each.is_named(where)]):
            why = f"It is for {listing(others)}, which was not chosen."
            self.matches.elsewhere.append(Skipped(change.what, why))
            return
        found = _likeliest(named, change) or self._guesses(change, where)
        if len(found) != 1:
            self.matches.skipped.append(Skipped(change.what, _why_unmatched(change, where, found)))
            return
        said = where.cluster or (found[0].target.server and where.server)
        if said and not named and not self._is_pinned:
            self.matches.cautions[found[0].name].append(
                f"No cluster is known as “{said}”. It is taken to be this one, the only one that fits."
            )
        yield found[0]

    @property
    def _is_pinned(self) -> bool:
        return self._is_narrowed and len(self._chosen) == 1

    def _guesses(self, change: Change, where: Whereabouts) -> list[_Candidate]:
        """For a resource that names no known cluster."""
        free = self._chosen
        if isinstance(change, PoolChange) and where.cluster:
            # A cluster that the files call by another name is not this one.
            free = [each for each in free if not any(map(each.is_named, self._places))]
            free = [each for each in free if self._is_pinned or not each.cloud_names]
        if self._is_pinned:
            return free
        if isinstance(change, ObjectChange) or not where.cluster:
            holders = [each for each in free if where.exists and each.has(change)]
            is_planned_pool = isinstance(change, PoolChange) and not change.resource_id
            return holders or ([] if is_planned_pool else free)
        if where.exists or change.resource_id:
            return [each for each in free if each.has(change)]
        # A new pool goes with the plan's other pools of the same cluster, once those have been placed.
        return [
            each
            for each in free
            if any(
                other.where and other.where.cluster == where.cluster
                for other in self.matches.changes.get(each.name, ())
            )
        ]


def _likeliest(namesakes: list[_Candidate], change: Change) -> list[_Candidate]:
    """Clusters in two clouds may share a name."""
    holders = [each for each in namesakes if each.has(change)]
    if not holders and isinstance(change, PoolChange):
        holders = [each for each in namesakes if each.runs(change)]
    return holders or namesakes


def _where(change: Change) -> Whereabouts | None:
    """A pool's own object may name its cluster. That says more than where the object is kept."""
    if isinstance(change, PoolChange) and change.resource_id:
        spec = change.after or change.before
        if spec and spec.cluster:
            return Whereabouts(spec.cluster, exists=change.before is not None)
    return change.where


def _why_unmatched(change: Change, where: Whereabouts, found: Sequence[_Candidate]) -> str:
    if found:
        return f"It is ambiguous: it could be for {listing([each.name for each in found], 5)}. {_CHOOSE}"
    pool = f", and none could be told by a pool named {change.name}" if isinstance(change, PoolChange) else ""
    if where.cluster:
        return f"It matches no cluster: none is known as “{where.cluster}”{pool}. {_CHOOSE}"
    return f"It matches no cluster: the plan does not name one{pool}. {_CHOOSE}"
