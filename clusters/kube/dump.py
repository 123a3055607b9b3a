"""Reads what kubectl wrote, for clusters that cannot be reached."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from clusters.analysis.wording import listing
from clusters.errors import InputError
from clusters.kube import wire
from clusters.kube.blueprints import PodBlueprints
from clusters.kube.bounds import bounded
from clusters.kube.claims import Tally, claim_of
from clusters.kube.decoding import decode_leniently
from clusters.kube.dump_files import DumpFiles, is_worth_parsing
from clusters.kube.dump_files import Note as Note
from clusters.kube.dump_gaps import Gaps, nodes_left_out
from clusters.kube.files import MEGABYTE, UnreadableError, Upload, each_document
from clusters.kube.logs.dumped import DumpedLogs
from clusters.kube.logs.reading import read_logs
from clusters.kube.observation import DaemonSet, Observation, PoolObject
from clusters.kube.pool_objects import is_pool_object, pool_object, with_pool_objects
from clusters.kube.resources import (
    DAEMONSETS,
    NAMESPACES,
    NODES,
    PODS,
    RESOURCES,
    Objects,
    Resource,
    assemble,
)
from clusters.kube.wire import without_nul

FILE_LIMIT = 1000 * MEGABYTE
DUMP_COMMAND = (
    "kubectl get nodes,namespaces,daemonsets,controllerrevisions,pods,runtimeclasses,events "
    "-A -o json > cluster.json"
)
VERSION_COMMAND = "kubectl version -o json > version.json"
EARLIEST, LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)

_CLOCK_ERROR = timedelta(hours=1)
_BY_KIND = {resource.kind: resource for resource in RESOURCES}
_TABLE = re.compile(r"(NAMESPACE|NAME|LAST SEEN)\s")
_TIME = re.compile(rb'":"([0-9]{4}-[0-9][0-9]-[0-9][0-9][^"]{0,30})"')
# The fields that tell of the past, unlike a deletionTimestamp or a date in an annotation.
_PAST_FIELDS = tuple(
    f'"{name}'.encode()
    for name in (
        *("creationTimestamp", "firstTimestamp", "lastTimestamp", "deprecatedLastTimestamp", "eventTime"),
        *("lastObservedTime", "lastHeartbeatTime", "lastProbeTime", "lastTransitionTime", "timeAdded"),
        *("startTime", "startedAt", "finishedAt"),
    )
)
_INT32 = range(-(2**31), 2**31)


class _Packed(NamedTuple):
    """An object as compact JSON. In a typed list, its kind is known only once the list ends."""

    kind: str
    api_version: str
    namespace: str
    name: str
    has_status: bool
    body: bytes


def read_dump(
    paths: Iterable[Path | str | Upload],
    as_of: datetime | None = None,
    note: Note = lambda text: None,
    unpacked_limit: int = FILE_LIMIT,
) -> Observation:
    """Reads files, folders, archives and uploads as one observation. `note` hears of anything skipped."""
    if as_of and not EARLIEST < as_of < LATEST:
        raise InputError(f"The dump's time must lie between {EARLIEST.year} and {LATEST.year}.")
    paths = list(paths)
    dump, names = _Dump(note), []
    try:
        for upload in DumpFiles(note, dump.logs, unpacked_limit).uploads(paths):
            names.append(upload.name)
            # A file in a folder or an archive has a longer name than the path that was given.
            is_whole_dump = len(paths) == 1 and upload.name == _name_of(paths[0])
            dump.add_file(upload, is_whole_dump)
    except UnreadableError as error:
        raise _refusal(f"{names[-1]} {error}") from None
    except OSError as error:
        raise InputError(
            f"{error.filename or _name_of(paths[0])} cannot be read: {error.strerror}."
        ) from None
    if DAEMONSETS not in dump.found and NODES not in dump.found:
        lack = f"No DaemonSets or nodes are in {', '.join(names[:5] or map(_name_of, paths))}."
        raise _refusal(" ".join([lack, *dump.gaps.notes()]).removesuffix("."))
    for text in dump.gaps.notes():
        note(text)
    if (moment := as_of or dump.newest()) is None:
        note(f"{names[0]} has no timestamps, so it is taken as of now. --as-of gives another time.")
        moment = datetime.now(UTC)
    return dump.observation(moment.astimezone(UTC))


def _name_of(given: Path | str | Upload) -> str:
    return given.name if isinstance(given, Upload) else str(given)


def _refusal(cause: str) -> InputError:
    return InputError(f"{cause}{'' if cause.endswith('?') else '.'} Make a dump with: {DUMP_COMMAND}")


def _pack_if_object(mapping: dict[str, Any]) -> Any:
    metadata = mapping.get("metadata")
    return _pack(mapping) if isinstance(metadata, dict) and "uid" in metadata else mapping


def _pack(mapping: dict[str, Any]) -> _Packed:
    metadata = mapping.get("metadata")
    metadata = metadata if isinstance(metadata, dict) else {}
    name, namespace = str(metadata.get("name", "")), str(metadata.get("namespace", ""))
    try:
        # Packed objects that this one embeds are of no use, and are encoded as plain arrays.
        body = msgspec.json.encode(mapping)
    except UnicodeEncodeError:
        # It holds a lone surrogate, which only the slower encoder writes as an escape.
        body = json.dumps(mapping, separators=(",", ":"), default=str).encode()
    kind, api_version = str(mapping.get("kind", "")), str(mapping.get("apiVersion", ""))
    return _Packed(kind, api_version, namespace, name, bool(mapping.get("status")), without_nul(body))


class _Dump:
    def __init__(self, note: Note) -> None:
        self.found: dict[Resource, Objects] = {}
        self.server_version = ""
        self.tally = Tally()
        self._pool_objects: list[PoolObject] = []
        self.logs = DumpedLogs()
        self.blueprints = PodBlueprints()
        self.gaps = Gaps()
        self._note = note
        self._times: set[datetime] = set()
        self._newest_creation = EARLIEST
        self._tallied: set[str] = set()
        self._uids: dict[tuple[str, str, str], str] = {}

    def add_file(self, upload: Upload, is_whole_dump: bool = False) -> None:
        def sift(data: bytes) -> bytes:
            if is_worth_parsing(data := self.logs.take_from(data), is_whole_dump):
                return data
            self._note(f"Skipped {upload.name}: it holds no kind of object that Everynode reads.")
            return b""

        try:
            for document in each_document(upload, FILE_LIMIT, _pack_if_object, sift):
                self._add(document)
        except (RecursionError, UnicodeError):
            raise UnreadableError("is nested too deeply, or is not valid text") from None

    def newest(self) -> datetime | None:
        """The API server stamps creations. Other times come from nodes, whose clocks can be far ahead."""
        horizon = max(datetime.now(UTC), self._newest_creation) + _CLOCK_ERROR
        return max((moment for moment in self._times if moment <= horizon), default=None)

    def observation(self, moment: datetime) -> Observation:
        workloads = self.tally.sums if PODS in self.found else None
        observation = assemble(self.found, moment, moment, self.server_version, workloads)
        observation = with_pool_objects(observation, self._pool_objects)
        if left_out := [name for name in nodes_left_out(observation) if name not in self.gaps.nodes]:
            self._note(f"The dump has pods on nodes that it leaves out: {listing(left_out)}.")
        logs = read_logs(self.logs, observation) if self.logs else None
        return msgspec.structs.replace(
            observation,
            logs=logs,
            pod_blueprints=self.blueprints.of_rollouts(),
            only_namespaces=self.gaps.only_namespaces(NAMESPACES in self.found),
            skipped_nodes=(*self.gaps.nodes, *left_out),
            skipped_daemonsets=tuple(self.gaps.daemonsets),
        )

    def _add(self, value: Any, kind: str = "", api_version: str = "") -> None:
        """`kind` and `api_version` are those of the list that holds the value."""
        if isinstance(value, _Packed):
            self._add_object(value, value.kind or kind, value.api_version or api_version)
        elif isinstance(value, list):
            for item in value:
                self._add(item, kind, api_version)
        elif isinstance(value, dict):
            self._add_mapping(value, kind, api_version)
        elif isinstance(value, str) and _TABLE.match(value):
            raise UnreadableError("is kubectl's table output, which leaves out most fields")
        elif value is not None:
            raise UnreadableError("holds text that is not a Kubernetes object")

    def _add_mapping(self, mapping: dict[str, Any], kind: str, api_version: str) -> None:
        own_kind = str(mapping.get("kind", ""))
        if own_kind.endswith("List"):
            kind, api_version = own_kind.removesuffix("List"), str(mapping.get("apiVersion", ""))
            self._add_list(mapping, kind, api_version)
        elif "items" in mapping:
            raise UnreadableError("is cut off: its list ends before the line “kind: List”")
        elif own_kind == "Table":
            raise UnreadableError("is a table, which leaves out most fields")
        elif own_kind or kind:
            self._add(_pack(mapping), kind, api_version)
        elif "gitVersion" in mapping or "clientVersion" in mapping or "serverVersion" in mapping:
            version = mapping.get("serverVersion", mapping)
            if isinstance(version, dict) and str(version.get("gitVersion", "")).isprintable():
                self.server_version = str(version.get("gitVersion", self.server_version))
        else:
            raise UnreadableError("is cut off, or holds something that is not a Kubernetes object")

    def _add_list(self, mapping: dict[str, Any], kind: str, api_version: str) -> None:
        if resource := _resource_for(kind, api_version):
            self.found.setdefault(resource, {})
        if isinstance(metadata := mapping.get("metadata"), dict) and metadata.get("continue"):
            raise UnreadableError("is cut off: it holds only one page of a longer list")
        self._add(mapping.get("items"), kind, api_version)

    def _add_object(self, packed: _Packed, kind: str, api_version: str) -> None:
        if not kind:
            raise UnreadableError(f"is cut off, or does not say what kind of object “{packed.name}” is")
        if is_pool_object(kind, api_version):
            document = msgspec.json.decode(packed.body) | {"kind": kind, "apiVersion": api_version}
            self._pool_objects += filter(None, [pool_object(document)])
            return
        if (resource := _resource_for(kind, api_version)) is None:
            self.gaps.skip(kind, api_version, packed.namespace, packed.name)
            return
        if not packed.name or (resource in (NODES, DAEMONSETS) and not packed.has_status):
            lack = f"{kind} “{packed.name}” has no status" if packed.name else f"a {kind} has no name"
            raise UnreadableError(f"is cut off, or is a manifest rather than a dump: {lack}")
        try:
            source: Any = decode_leniently(packed.body, resource.wire_type, strict=False)
            kept = resource.reduce(source, api_version or resource.api_versions[0])
            kept = _within_range(kept, source if resource is PODS else None)
        except msgspec.DecodeError as error:
            raise UnreadableError(f"has a {kind}, “{packed.name}”, that cannot be read: {error}") from None
        self._note_times(packed.body, source.metadata.creation_timestamp)
        if packed.namespace:
            self.gaps.note_namespace(resource, packed.namespace)
        objects = self.found.setdefault(resource, {})
        if kept is not None:
            objects[kept.uid] = kept
            if resource is PODS:
                self.blueprints.add(kept, packed.body)
            if resource in (NODES, DAEMONSETS):
                self._check_unique(kind, getattr(kept, "namespace", ""), kept.name, kept.uid)
        elif resource is PODS and source.metadata.key not in self._tallied:
            self._tallied.add(source.metadata.key)
            self.tally.add(source)

    def _check_unique(self, kind: str, namespace: str, name: str, uid: str) -> None:
        if self._uids.setdefault((kind, namespace, name), uid) != uid:
            raise UnreadableError(f"holds a second {kind} “{name}”, from another cluster or another time")

    def _note_times(self, body: bytes, created_at: datetime | None) -> None:
        if created_at and created_at.tzinfo and self._newest_creation < created_at < LATEST:
            self._newest_creation = created_at
        for text in {m[1] for m in _TIME.finditer(body) if body.endswith(_PAST_FIELDS, 0, m.start())}:
            with suppress(ValueError):
                moment = datetime.fromisoformat(text.decode())
                if moment.tzinfo and EARLIEST < moment < LATEST:
                    self._times.add(moment)


def _resource_for(kind: str, api_version: str) -> Resource | None:
    """None for other kinds, and for a custom resource that borrows a name, as OpenKruise's DaemonSet does."""
    resource = _BY_KIND.get(kind)
    if resource and api_version in ("", *resource.api_versions, *resource.other_versions):
        return resource
    return None


def _within_range(kept: Any, pod: wire.Pod | None) -> Any:
    """An API server vouches for these numbers; a file does not, and they would overflow later."""
    numbers = []
    if isinstance(kept, DaemonSet):
        status = msgspec.structs.replace(kept.status, observed_generation=0)
        numbers = [each for each in msgspec.structs.astuple(status) if isinstance(each, int)]
    elif pod:
        numbers = [pod.spec.priority, *(port.port for port in claim_of(pod.spec).host_ports)]
    if any(number not in _INT32 for number in numbers):
        raise msgspec.ValidationError("a number in it is out of range")
    return kept and bounded(kept)
