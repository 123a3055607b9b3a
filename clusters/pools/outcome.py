"""What an applied edit did to daemon pods, set beside what its preview said."""

from collections.abc import Collection, Iterator

from clusters.analysis.placement import desired_on
from clusters.analysis.preview import Effect, pod_holders
from clusters.analysis.wording import listing
from clusters.kube.observation import DaemonSet, Observation, Value
from clusters.pools.consequences import Preview
from clusters.pools.edits import Edit, PoolEdit

MOVES = {"stops": "Stops", "stranded": "Stranded", "starts": "Starts", "rescued": "No longer stranded"}


class Standing(Value, frozen=True):
    """One DaemonSet's pods, by node name."""

    held: frozenset[str] = frozenset()
    stranded: frozenset[str] = frozenset()
    # Desired, with no pod.
    awaited: frozenset[str] = frozenset()


class Move(Value, frozen=True):
    subject: str
    # A key of MOVES, or "new_nodes" for the nodes that joined the pool and have the pod.
    kind: str
    predicted: tuple[str, ...] = ()
    happened: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return MOVES.get(self.kind, "On new nodes")

    @property
    def outstanding(self) -> list[str]:
        return sorted(set(self.predicted) - set(self.happened))

    @property
    def unexpected(self) -> list[str]:
        return sorted(set(self.happened) - set(self.predicted))


class Outcome(Value, frozen=True):
    moves: tuple[Move, ...] = ()

    def outstanding(self) -> Iterator[str]:
        for move in self.moves:
            if nodes := move.outstanding:
                yield f"{move.subject}: “{move.title.lower()}” has not been seen on {listing(nodes)}."

    def unexpected(self) -> Iterator[str]:
        for move in self.moves:
            if nodes := move.unexpected:
                yield f"{move.subject}: “{move.title.lower()}” was not predicted for {listing(nodes)}."


def standings(
    edit: Edit, observation: Observation, names: Collection[str] | None = None
) -> dict[str, Standing]:
    """By subject, where the DaemonSets that the edit can touch stand: on these nodes, or on all."""
    nodes = [node for node in observation.nodes if names is None or node.name in names]
    holders = pod_holders(observation, {node.name for node in nodes})
    found = {}
    for daemonset in filter(lambda each: _can_touch(edit, each), observation.daemonsets):
        held, desired = holders[daemonset.uid], desired_on(daemonset.scheduling, nodes)
        found[daemonset.subject] = Standing(*map(frozenset, (held, held - desired, desired - held)))
    return found


def _can_touch(edit: Edit, daemonset: DaemonSet) -> bool:
    return not daemonset.deleting and (isinstance(edit, PoolEdit) or edit.target.uid == daemonset.uid)


def compare(
    edit: Edit,
    preview: Preview,
    baseline: dict[str, Standing],
    observation: Observation,
    written: set[str],
    joined: set[str],
) -> Outcome:
    """Judges only the `written` nodes, and those that `joined` the pool after the write."""
    effects = {effect.subject: effect for effect in preview.effects}
    on_joined = standings(edit, observation, joined)
    moves = []
    for subject, now in standings(edit, observation, written).items():
        if subject not in baseline:
            continue
        effect = effects.get(subject) or Effect("", "")
        for kind, happened in _moves(baseline[subject], now).items():
            predicted = {*getattr(effect, kind), *(effect.rolled_off if kind == "stops" else ())}
            moves.append(_move(subject, kind, predicted & written, happened & written))
        # Where only some new nodes get the pod, any outcome agrees with the preview.
        if effect.new_after is not None and not effect.on_some_new_nodes:
            moves.append(
                _move(subject, "new_nodes", joined if effect.new_after else (), on_joined[subject].held)
            )
    return Outcome(tuple(move for move in moves if move.predicted or move.happened))


def _moves(was: Standing, now: Standing) -> dict[str, frozenset[str]]:
    # A pod that is only being replaced, or was already due, is not the edit's doing.
    return {
        "stops": was.held - now.held - now.awaited,
        "stranded": now.stranded - was.stranded,
        "starts": now.held - now.stranded - was.held - was.awaited,
        "rescued": was.stranded & (now.held - now.stranded),
    }


def _move(subject: str, kind: str, predicted: Collection[str], happened: Collection[str]) -> Move:
    return Move(subject, kind, tuple(sorted(predicted)), tuple(sorted(happened)))
