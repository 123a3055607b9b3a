"""Reads a whole cluster into an Observation: by listing it, or by resuming the last read's watches."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import Any, TypeVar

import msgspec

from clusters.errors import ClusterError
from clusters.kube.api import KubeApi, decode
from clusters.kube.claims import Tally
from clusters.kube.observation import Cursor, Observation
from clusters.kube.resources import DAEMONSETS, EVENTS, NODES, PODS, RESOURCES, Objects, Resource, assemble
from clusters.kube.watch import Copy, catch_up, ordinal
from clusters.kube.wire import Page, Version, Wire

# Watches are checked at every read, so this only mends what they cannot show, such as a pod resized in place.
RECONCILE_AFTER = timedelta(hours=6)
LIST_ATTEMPTS = 3
# Fetching this many objects again costs less than the connection that a watch needs.
FEW = 20
# The Date header is in whole seconds, and takes a while to arrive.
CLOCK_TOLERANCE_SECONDS = 3

_T = TypeVar("_T")


class _HistoryLostError(Exception):
    """The server cannot say what has changed since the cursor."""


def read_cluster(
    api: KubeApi, previous: Observation | None = None, cursor: Cursor | None = None
) -> tuple[Observation, Cursor]:
    """All of it or a ClusterError, never a part. After an error, `api` may be closed."""
    now = datetime.now(UTC)
    server_version = previous.server_version if previous and api.is_sparing else read_version(api)
    offset = api.clock_offset if abs(api.clock_offset) > CLOCK_TOLERANCE_SECONDS else 0
    known = {each: _by_uid(api, each, getattr(previous, each.field, None) or ()) for each in RESOURCES}
    copies, listed_at = None, now
    if (
        previous
        and previous.workloads is not None
        and cursor
        and abs(now - cursor.listed_at) < RECONCILE_AFTER
    ):
        try:
            copies = _resume(api, known, cursor, Tally(previous.workloads, cursor.idle_pods))
            listed_at = cursor.listed_at
        except _HistoryLostError:
            copies = None
    if copies is None:
        copies = _side_by_side(api, RESOURCES, lambda resource: _list(api, resource, known[resource]))
    found = {copy.resource: copy.objects for copy in copies}
    versions = {copy.resource.plural: copy.version for copy in copies}
    tally = next(copy.tally for copy in copies if copy.tally)
    observation = assemble(found, now, now + timedelta(seconds=offset), server_version, tally.sums, previous)
    return observation, Cursor(listed_at, versions, frozenset(tally.idle))


def _by_uid(api: KubeApi, resource: Resource, objects: tuple[Any, ...]) -> Objects:
    noted: tuple[tuple[Any, ...], Objects] | None = api.notes.get(("by UID", resource))
    if noted is None or noted[0] is not objects:
        noted = api.notes["by UID", resource] = objects, {each.uid: each for each in objects}
    return noted[1]


def read_version(api: KubeApi) -> str:
    try:
        return api.fetch(Version, "/version", {}).git_version
    except ClusterError as error:
        if error.kind != "forbidden":
            raise
        return ""


def head(api: KubeApi, resource: Resource) -> tuple[str, str]:
    """The API version that serves the resource, and its resourceVersion at this moment."""

    def ask(api_version: str) -> tuple[str, str]:
        page = api.fetch(Page[Wire], resource.path(api_version), {"limit": 1})
        return api_version, page.metadata.resource_version

    return _first_served(resource, ask)


def watched_resources(observation: Observation) -> list[Resource]:
    """Those that the next read will catch up on with a watch. It fetches the others whole."""
    return [each for each in RESOURCES if _is_watched(each, len(getattr(observation, each.field) or ()))]


def _is_watched(resource: Resource, objects: int) -> bool:
    # Nodes and pods are large, and the server may scan every event to find a few warnings.
    return resource in (NODES, PODS, EVENTS) or objects > FEW


def _resume(api: KubeApi, known: dict[Resource, Objects], cursor: Cursor, tally: Tally) -> list[Copy]:
    heads = _heads(api, known, cursor)

    def update(resource: Resource) -> Copy:
        if isinstance(found := heads.get(resource), tuple):
            version = cursor.resource_versions[resource.plural]
            copy = Copy(
                resource, found[0], dict(known[resource]), version, tally if resource is PODS else None
            )
            if _follow(api, copy, ordinal(found[1])):
                return copy
        return _list(api, resource, known[resource])

    behind = [each for each in RESOURCES if each not in heads or isinstance(heads[each], tuple)]
    return [*(each for each in heads.values() if isinstance(each, Copy)), *_side_by_side(api, behind, update)]


def _heads(
    api: KubeApi, known: dict[Resource, Objects], cursor: Cursor
) -> dict[Resource, Copy | tuple[str, str] | None]:
    """One after another, so that whatever an object refers to is read as of a later moment, and exists."""
    heads: dict[Resource, Copy | tuple[str, str] | None] = {}
    for resource in RESOURCES:
        if (version := cursor.resource_versions.get(resource.plural)) is None:
            continue
        agents = heads.get(DAEMONSETS)
        # A DaemonSet that has changed may refer to something new.
        is_quiet = isinstance(agents, Copy) and agents.objects == known[DAEMONSETS]
        if api.is_sparing and resource.changes_rarely and is_quiet:
            heads[resource] = Copy(resource, resource.api_versions[0], dict(known[resource]), version)
        else:
            heads[resource] = _unless_optional(resource, lambda each: _glance(api, each, known[each]))
    return heads


def _glance(api: KubeApi, resource: Resource, known: Objects) -> Copy | tuple[str, str]:
    """All of a resource that has few objects, and otherwise its `head`."""
    if _is_watched(resource, len(known)):
        return head(api, resource)

    def ask(api_version: str) -> Copy | tuple[str, str]:
        page = api.fetch(Page[msgspec.Raw], resource.path(api_version), {"limit": FEW})
        if page.metadata.next_page:
            return api_version, page.metadata.resource_version
        # Reducing a few templates again would be a third of a quiet poll's work.
        digest = blake2b(msgspec.json.encode((api_version, page.items))).digest()
        noted_digest, objects = api.notes.get(("glance", resource), (b"", {}))
        if (noted_digest, objects) != (digest, known):
            items = [decode(bytes(raw), resource.wire_type) for raw in page.items or ()]
            objects = _copy_from([Page(page.metadata, items)], resource, api_version, known).objects
            api.notes["glance", resource] = digest, objects
            return Copy(resource, api_version, objects, page.metadata.resource_version)
        return Copy(resource, api_version, dict(known), page.metadata.resource_version)

    return _first_served(resource, ask)


def _follow(api: KubeApi, copy: Copy, target: int | None) -> bool:
    """False if the resource has to be listed instead."""
    if target is None or (version := ordinal(copy.version)) is None:
        return False
    if target < version:
        # etcd was restored. A watch from a version yet to come would say nothing, and raise no error.
        raise _HistoryLostError
    try:
        return catch_up(api, copy, target)
    except ClusterError as error:
        # Events expire in the ordinary way. Otherwise the server may have restarted on other data.
        if error.kind == "gone" and copy.resource is not EVENTS:
            raise _HistoryLostError from None
        if error.kind in ("timeout", "busy"):
            raise
        return False


def _list(api: KubeApi, resource: Resource, known: Objects) -> Copy:
    def read(api_version: str) -> Copy:
        query: dict[str, object] = {"fieldSelector": resource.field_selector}
        pages = api.pages(_page_of(resource), resource.path(api_version), query)
        return _copy_from(pages, resource, api_version, known)

    for _ in range(LIST_ATTEMPTS - 1):
        try:
            return _first_served(resource, read)
        except ClusterError as error:
            # The continue token expired. The one offered in its place would give an inconsistent list.
            if error.kind != "gone":
                raise
    return _first_served(resource, read)


def _page_of(resource: Resource) -> type[Page[Any]]:
    return Page[resource.wire_type]  # type: ignore[name-defined]


def _copy_from(pages: Iterable[Page[Any]], resource: Resource, api_version: str, known: Objects) -> Copy:
    copy = Copy(resource, api_version, {}, "", Tally() if resource is PODS else None)
    for page in pages:
        copy.version = copy.version or page.metadata.resource_version
        for source in page.items or ():
            copy.put(source, known)
    return copy


def _first_served(resource: Resource, read: Callable[[str], _T]) -> _T:
    for api_version in resource.api_versions[:-1]:
        try:
            return read(api_version)
        except ClusterError as error:
            if error.kind != "not-found":
                raise
    return read(resource.api_versions[-1])


def _unless_optional(resource: Resource, read: Callable[[Resource], _T]) -> _T | None:
    try:
        return read(resource)
    except ClusterError:
        if not resource.optional:
            raise
        return None


def _side_by_side(
    api: KubeApi, resources: Iterable[Resource], read: Callable[[Resource], Copy]
) -> list[Copy]:
    with ThreadPoolExecutor(len(RESOURCES), "read") as pool:
        reads = [pool.submit(_unless_optional, resource, read) for resource in resources]
        try:
            for finished in as_completed(reads):
                finished.result()
        except _HistoryLostError:
            raise
        except BaseException:
            # The read has failed, so the others need not finish.
            api.close()
            raise
    return [copy for finished in reads if (copy := finished.result())]
