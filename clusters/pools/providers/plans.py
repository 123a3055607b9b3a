"""What a provider declares about its resources in a Terraform plan. Paths are dotted, with no positions."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from clusters.kube.wire import Json


class ContextForm(NamedTuple):
    """How a tool names a kubeconfig's context after its cluster, which is the pattern's group."""

    pattern: str
    # False if the name holds only some of what tells clusters apart, such as a region but no account.
    is_complete: bool = True


class PlanRules(NamedTuple):
    # If one of these is known only after apply, the resource cannot be judged.
    decisive: tuple[str, ...] = ()
    # Those of them that are also unknown when the configuration just leaves them out.
    defaulted: tuple[str, ...] = ()
    # A change to one of these is planned as an update, but deletes the pool and makes it again.
    recreating: tuple[str, ...] = ()
    # What tells its cluster from others of the same name, such as a region.
    qualifiers: Callable[[Json], Iterable[str | None]] = lambda values: ()
    context_forms: tuple[ContextForm, ...] = ()
    # Adds to both sides of a change what their arguments do not show.
    completed: Callable[[Json, Json], tuple[Json, Json]] = lambda before, after: (before, after)
