"""The preview of an edit: its effect on each DaemonSet, and what a person should know before applying it."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from clusters.analysis.nodes import is_control_plane, live_nodes
from clusters.analysis.placement import place
from clusters.analysis.policy import Policy
from clusters.analysis.preview import Effect, NodePair, effect_on, pod_holders, unserved
from clusters.analysis.stalls import foresee_stall
from clusters.analysis.taints import NO_EXECUTE, tolerates
from clusters.analysis.wording import agree, count, listing
from clusters.kube.observation import DaemonSet, Node, Observation, Taint, Value
from clusters.pools.edits import RUNTIME_CLASS, Edit, ObjectEdit, PoolEdit, Rollback, TolerationEdit
from clusters.pools.marks import HOSTNAME_LABEL, LabelsAndTaints, MarkEdit
from clusters.pools.providers.base import Reach
from clusters.pools.spec import PoolSpec

# Not a name that a real node can have.
_NEW_NODE = "a new node"


class Risk(Value, frozen=True):
    """A warning that must be confirmed by typing the target's name."""

    code: str
    text: str


class Preview(Value, frozen=True):
    effects: tuple[Effect, ...] = ()
    risks: tuple[Risk, ...] = ()
    cautions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    # How many other DaemonSets were judged and are left as they are.
    unaffected: int = 0

    @property
    def strands(self) -> bool:
        return any(effect.stranded for effect in self.effects)

    def worse_than(self, earlier: "Preview") -> list[str]:
        """What this preview warns of, or takes from a DaemonSet, that the earlier one did not."""
        known = {risk.code for risk in earlier.risks}
        losing = {effect.subject: bool(effect.stops) for effect in earlier.effects if effect.is_loss}
        return [
            *(risk.text for risk in self.risks if risk.code not in known),
            *(
                f"{effect.subject} would now lose pods."
                for effect in self.effects
                if effect.is_loss
                and (effect.subject not in losing or (effect.stops and not losing[effect.subject]))
            ),
        ]

    @property
    def warnings(self) -> list[str]:
        return [*(risk.text for risk in self.risks), *self.cautions]


def preview_edit(edit: Edit, observation: Observation, policy: Policy) -> Preview:
    if isinstance(edit, PoolEdit):
        preview = _preview_pool(edit, observation, policy)
    elif not edit.differences():
        preview = Preview()
    elif edit.target.kind == RUNTIME_CLASS:
        preview = _preview_runtime_class(edit, observation)
    else:
        preview = _preview_template(edit, observation, policy)
    if "pods" in observation.missing:
        blind = "Pods could not be read, so every node that should have a pod is taken to have one."
        preview = replace(preview, cautions=(*preview.cautions, blind))
    return preview


def _preview_pool(edit: PoolEdit, observation: Observation, policy: Policy) -> Preview:
    nodes = _edited_nodes(edit, observation)
    names = edit.members
    members = [node for node in observation.nodes if node.name in names]
    new_node = (
        _new_node(edit, edit.before, members, observation),
        _new_node(edit, edit.after, members, observation),
    )
    daemonsets = [daemonset for daemonset in observation.daemonsets if not daemonset.deleting]
    holders = pod_holders(observation, {old.name for old, _ in nodes if old})
    judged = (effect_on(daemonset, holders[daemonset.uid], nodes, new_node) for daemonset in daemonsets)
    effects = _worst_first([effect for effect in judged if effect.is_felt])
    evicting = _evicting_taints(edit)
    risks = [
        *_lost_coverage(policy, daemonsets, daemonsets, [*nodes, new_node], effects),
        *_pool_risks(edit, members, evicting),
        *_control_plane_risk([old for old, _ in nodes if old]),
    ]
    cautions = [*_timed_evictions(daemonsets, evicting)]
    if edit.after and new_node[1]:
        cautions += _new_node_cautions(edit, edit.after, new_node[1], daemonsets)
    notes = tuple(_pool_notes(edit, members))
    return Preview(effects, tuple(risks), tuple(cautions), notes, len(daemonsets) - len(effects))


def _worst_first(effects: list[Effect]) -> tuple[Effect, ...]:
    return tuple(
        sorted(
            effects,
            key=lambda each: (
                not each.stops,
                not each.is_loss,
                not each.lacks_toleration,
                not each.new_after,
            ),
        )
    )


def _edited_nodes(edit: PoolEdit, observation: Observation) -> list[NodePair]:
    groups = edit.groups if edit.empties_pool else edit.changing_groups
    edits: dict[str, MarkEdit] = {}
    for group in groups:
        edits |= dict.fromkeys(group.nodes, group.edit)
    return [
        (node, None if edit.empties_pool else edits[node.name].applied_to(LabelsAndTaints.of(node)).on(node))
        for node in observation.nodes
        if node.name in edits
    ]


def _new_node(
    edit: PoolEdit, spec: PoolSpec | None, members: Sequence[Node], observation: Observation
) -> Node | None:
    if spec is None:
        return None
    marks = edit.provider.new_node(spec, members, observation.nodes)
    return Node("", _NEW_NODE, labels={HOSTNAME_LABEL: _NEW_NODE} | marks.labels, taints=marks.taints)


def _lost_coverage(
    policy: Policy,
    daemonsets: Sequence[DaemonSet],
    edited: Sequence[DaemonSet],
    nodes: Sequence[NodePair],
    effects: Sequence[Effect],
) -> Iterator[Risk]:
    old, new = [node for node, _ in nodes if node], [node for _, node in nodes if node]
    for agent in policy.required:
        gap = unserved(agent, edited, new)
        # A stranded pod covers its node although it is not desired, until it is removed.
        removed = {
            name
            for effect in effects
            if effect.subject in agent.daemonsets
            for name in (*effect.stops, *effect.rolled_off)
        }
        if lost := (gap - unserved(agent, daemonsets, old)) | (gap & removed):
            existing = sorted(lost - {_NEW_NODE})
            where = [f"{count(len(existing), 'node')} ({listing(existing)})"] if existing else []
            where += ["new nodes of the pool"] if _NEW_NODE in lost else []
            text = f"The required agent {agent.name} loses coverage of {' and '.join(where)}."
            yield Risk(f"required:{agent.name}", text)


def _evicting_taints(edit: PoolEdit) -> list[Taint]:
    added = {taint for group in edit.changing_groups for taint in group.edit.add_taints}
    if edit.after:
        added |= set(edit.after.node_taints) - set(edit.before.node_taints if edit.before else ())
    return sorted(taint for taint in added if taint.effect == NO_EXECUTE)


def _pool_risks(edit: PoolEdit, members: Sequence[Node], evicting: Sequence[Taint]) -> Iterator[Risk]:
    if edit.empties_pool:
        action = "Scaling to zero" if edit.after else "Deleting the pool"
        yield Risk(
            "empties", f"{action} removes {count(len(members), 'node')}, and everything that runs there."
        )
    if evicting:
        taints = listing([str(taint) for taint in evicting])
        if any(set(evicting) & set(group.edit.add_taints) for group in edit.changing_groups):
            harm = "evicts at once every pod that does not tolerate it: other workloads too, not only agents"
        else:
            harm = "keeps every pod that does not tolerate it off new nodes: other workloads too"
        yield Risk("no-execute", f"The NoExecute taint {taints} {harm}.")


def _control_plane_risk(touched: Sequence[Node]) -> Iterator[Risk]:
    if names := [node.name for node in touched if is_control_plane(node)]:
        nodes = count(len(names), "control-plane node")
        yield Risk("control-plane", f"This touches {nodes}: {listing(names)}.")


def _timed_evictions(daemonsets: Sequence[DaemonSet], evicting: Sequence[Taint]) -> Iterator[str]:
    for daemonset in daemonsets:
        for taint in evicting:
            # Eviction goes by the first toleration that matches.
            first = next((each for each in daemonset.scheduling.tolerations if tolerates(each, taint)), None)
            if first and first.toleration_seconds is not None:
                yield (
                    f"{daemonset.subject} tolerates {taint} for only {first.toleration_seconds} s, so its "
                    "pods will be evicted and made again, over and over."
                )


def _new_node_cautions(
    edit: PoolEdit, spec: PoolSpec, node: Node, daemonsets: Sequence[DaemonSet]
) -> Iterator[str]:
    placements = {daemonset.subject: place(daemonset.scheduling, node) for daemonset in daemonsets}
    pods = sum(placement.desired for placement in placements.values())
    if spec.max_pods is not None and pods >= spec.max_pods:
        yield f"maxPods is {spec.max_pods}, which leaves a node no room beyond {count(pods, 'daemon pod')}."
    if edit.before is None and (kept_off := [name for name, each in placements.items() if each.taints]):
        yield f"For lack of a toleration, {listing(kept_off)} will not run on this pool's nodes."
    yield from edit.provider.cautions(edit.before, spec)


def _pool_notes(edit: PoolEdit, members: Sequence[Node]) -> Iterator[str]:
    provider, before, after = edit.provider, edit.before, edit.after
    if provider.notice:
        yield provider.notice
    if not (before and after and provider.manages_pools):
        return
    for what, reach, changed in (
        ("Label", provider.labels_reach, before.node_labels != after.node_labels),
        ("Taint", provider.taints_reach, before.node_taints != after.node_taints),
    ):
        if changed and members and reach == Reach.NO:
            yield f"{what} edits reach only new nodes on this API. Existing nodes keep what they have."
        elif changed and members and reach == Reach.PROBABLY:
            yield f"{what} edits are expected to reach existing nodes. The nodes are checked afterwards."
    now, then = before.count or 0, after.expected_count or 0
    if then != now and then != before.expected_count and not edit.empties_pool:
        cause = "The new bounds imply scaling" if after.autoscaling else "The pool scales"
        which = " Azure chooses which nodes go." if then < now else ""
        yield f"{cause} from {now} to {count(then, 'node')}.{which}"


def _preview_template(edit: ObjectEdit, observation: Observation, policy: Policy) -> Preview:
    daemonset = next(each for each in observation.daemonsets if each.uid == edit.target.uid)
    template = daemonset.scheduling
    if isinstance(edit, TolerationEdit):
        template = replace(template, tolerations=edit.after)
    edited = [
        replace(each, scheduling=template) if each is daemonset else each for each in observation.daemonsets
    ]
    # A down node's pod serves nothing, and is made again when the node is back.
    live = live_nodes(observation)
    nodes: list[NodePair] = [(node, node) for node in live]
    holders = pod_holders(observation, {node.name for node in live})[daemonset.uid]
    effect = effect_on(daemonset, holders, nodes, new_template=template)
    moved = {*effect.stops, *effect.stranded, *effect.starts, *effect.rolled_off}
    risks = (
        *_lost_coverage(policy, observation.daemonsets, edited, nodes, [effect]),
        *_control_plane_risk([node for node in observation.nodes if node.name in moved]),
    )
    cautions = (
        *filter(None, [foresee_stall(replace(daemonset, scheduling=template), observation)]),
        *_template_cautions(edit, daemonset, effect, len(holders)),
        *_undone_by(daemonset.managed_by),
    )
    down = len(observation.nodes) - len(live)
    notes = (f"This leaves out {count(down, 'node')} that {agree(down, 'is', 'are')} down.",) if down else ()
    return Preview((effect,) if effect.is_felt else (), risks, cautions, notes)


def _template_cautions(edit: ObjectEdit, daemonset: DaemonSet, effect: Effect, pods: int) -> Iterator[str]:
    if daemonset.strategy == "OnDelete":
        yield "This changes the pod template, but under OnDelete no pod restarts until someone deletes it."
    else:
        staying = count(pods - len(effect.stops) - len(effect.rolled_off), "node")
        yield f"This changes the pod template, so a rollout restarts the DaemonSet's pods on {staying}."
    if effect.rolled_off:
        nodes = count(len(effect.rolled_off), "node")
        yield f"The rollout deletes the pods on {nodes} with an untolerated taint, and makes no others."
    if isinstance(edit, Rollback):
        yield (
            "A rollback restores the revision's whole template. Its selector and tolerations are not stored "
            "here, so the preview takes them to be as they are now."
        )


def _preview_runtime_class(edit: ObjectEdit, observation: Observation) -> Preview:
    managers = (each.managed_by for each in observation.runtime_classes if each.uid == edit.target.uid)
    users = [each.subject for each in observation.daemonsets if each.runtime_class == edit.name]
    scope = (
        "A RuntimeClass's tolerations do not widen a DaemonSet's placement: they are added to a pod as it is "
        "created, after the controller has chosen the nodes. Running pods are not touched."
    )
    notes = (
        (f"To put {listing(users)} on more nodes, edit the DaemonSet's own tolerations.",) if users else ()
    )
    return Preview((), (), (scope, *_undone_by(next(managers, ""))), notes, len(observation.daemonsets))


def _undone_by(manager: str) -> Iterator[str]:
    if manager:
        yield f"{manager} manages this object and will undo the edit. To keep it, make it at the source."
