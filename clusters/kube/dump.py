"""Reads what kubectl wrote, for clusters that cannot be reached."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from clusters.errors import InputError
from clusters.kube.claims import Tally, claim_of
from clusters.kube.files import MEGABYTE, UnreadableError, Upload, read_documents
from clusters.kube.logs.dumped import LOG_FILE, DumpedLogs
from clusters.kube.logs.reading import read_logs
from clusters.kube.observation import Claim, Container, Observation
from clusters.kube.resources import DAEMONSETS, NODES, PODS, RESOURCES, Objects, Resource, assemble
from clusters.kube.wire import without_nul

FILE_LIMIT = 1000 * MEGABYTE
DUMP_COMMAND = (
    "kubectl get nodes,namespaces,daemonsets,controllerrevisions,pods,runtimeclasses,events "
    "-A -o json > cluster.json"
)
VERSION_COMMAND = "kubectl version -o json > version.json"
EARLIEST, LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)

_SKIPPED_SUFFIXES = (".txt", ".log")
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

Note = Callable[[str], object]


class _Packed(NamedTuple):
    """An object as compact JSON. In a typed list, its kind is known only once the list ends."""

    kind: str
    api_version: str
    name: str
    has_status: bool
    body: bytes


def read_dump(
    paths: Iterable[Path | str | Upload], as_of: datetime | None = None, note: Note = lambda text: None
) -> Observation:
    """Reads files, folders and uploads as one observation. `note` hears of anything skipped."""
    if as_of and not EARLIEST < as_of < LATEST:
        raise InputError(f"The dump's time must lie between {EARLIEST.year} and {LATEST.year}.")
    dump, names = _Dump(), []
    try:
        for upload in _uploads(paths, note, dump.logs):
            names.append(upload.name)
            dump.add_file(upload)
    except UnreadableError as error:
        raise _refusal(f"{names[-1]} {error}") from None
    except OSError as error:
        raise InputError(f"{error.filename or names[-1]} cannot be read: {error.strerror}.") from None
    if DAEMONSETS not in dump.found and NODES not in dump.found:
        raise _refusal(f"No DaemonSets or nodes are in {', '.join(names[:5]) or 'that folder'}")
    if (moment := as_of or dump.newest) is None:
        raise InputError(f"{names[0]} has no timestamps. Give the time at which it was made (--as-of).")
    moment = moment.astimezone(UTC)
    workloads = dump.tally.sums if PODS in dump.found else None
    observation = assemble(dump.found, moment, moment, dump.server_version, workloads)
    if not dump.logs:
        return observation
    return msgspec.structs.replace(observation, logs=read_logs(dump.logs, observation))


def _refusal(cause: str) -> InputError:
    return InputError(f"{cause}. Make a dump with: {DUMP_COMMAND}")


def _uploads(paths: Iterable[Path | str | Upload], note: Note, logs: DumpedLogs) -> Iterator[Upload]:
    for given in paths:
        if isinstance(given, Upload):
            yield given
            continue
        for path in _files_in(Path(given), note, logs) if Path(given).is_dir() else [Path(given)]:
            with path.open("rb") as file:
                yield Upload(str(path), file, path.stat().st_size)


def _files_in(folder: Path, note: Note, logs: DumpedLogs) -> list[Path]:
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if log_files := [path for path in files if path.name == LOG_FILE]:
        note(f"Found {len(log_files):,} {LOG_FILE} in {folder}. Only a few masked lines of them are kept.")
    for path in log_files:
        logs.add_file(path)
    texts = [path for path in files if path.suffix.lower() in _SKIPPED_SUFFIXES]
    if skipped := [path for path in texts if path.name != LOG_FILE]:
        more = f" and {len(skipped) - 1:,} more" if len(skipped) > 1 else ""
        note(f"Skipped {skipped[0]}{more}: in a folder, other .txt and .log files are not read.")
    return [path for path in files if path.suffix.lower() not in _SKIPPED_SUFFIXES]


def _pack_if_object(mapping: dict[str, Any]) -> Any:
    metadata = mapping.get("metadata")
    return _pack(mapping) if isinstance(metadata, dict) and "uid" in metadata else mapping


def _pack(mapping: dict[str, Any]) -> _Packed:
    metadata = mapping.get("metadata")
    name = str(metadata.get("name", "")) if isinstance(metadata, dict) else ""
    # Packed objects that this one embeds are of no use, and are encoded as plain arrays.
    body = without_nul(msgspec.json.encode(mapping))
    kind, api_version = str(mapping.get("kind", "")), str(mapping.get("apiVersion", ""))
    return _Packed(kind, api_version, name, bool(mapping.get("status")), body)


class _Dump:
    def __init__(self) -> None:
        self.found: dict[Resource, Objects] = {}
        self.server_version = ""
        self.newest: datetime | None = None
        self.tally = Tally()
        self.logs = DumpedLogs()
        self._tallied: set[str] = set()
        self._uids: dict[tuple[str, str, str], str] = {}

    def add_file(self, upload: Upload) -> None:
        try:
            for document in read_documents(upload, FILE_LIMIT, _pack_if_object, self.logs.take_from):
                self._add(document)
        except (RecursionError, UnicodeError):
            raise UnreadableError("is nested too deeply, or is not valid text") from None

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
        if (resource := _resource_for(kind, api_version)) is None:
            return
        if not packed.name or (resource in (NODES, DAEMONSETS) and not packed.has_status):
            lack = f"{kind} “{packed.name}” has no status" if packed.name else f"a {kind} has no name"
            raise UnreadableError(f"is cut off, or is a manifest rather than a dump: {lack}")
        try:
            source = msgspec.json.decode(packed.body, type=resource.wire_type, strict=False)
            kept = resource.reduce(source, api_version or resource.api_versions[0])
            _check_ranges(claim_of(source.spec) if kept is None and resource is PODS else kept)
        except msgspec.DecodeError as error:
            raise UnreadableError(f"has a {kind}, “{packed.name}”, that cannot be read: {error}") from None
        self._note_times(packed.body)
        objects = self.found.setdefault(resource, {})
        if kept is not None:
            objects[kept.uid] = kept
            if resource in (NODES, DAEMONSETS):
                self._check_unique(kind, getattr(kept, "namespace", ""), kept.name, kept.uid)
        elif resource is PODS and source.metadata.key not in self._tallied:
            self._tallied.add(source.metadata.key)
            self.tally.add(source)

    def _check_unique(self, kind: str, namespace: str, name: str, uid: str) -> None:
        if self._uids.setdefault((kind, namespace, name), uid) != uid:
            raise UnreadableError(f"holds a second {kind} “{name}”, from another cluster or another time")

    def _note_times(self, body: bytes) -> None:
        for text in {m[1] for m in _TIME.finditer(body) if body.endswith(_PAST_FIELDS, 0, m.start())}:
            with suppress(ValueError):
                moment = datetime.fromisoformat(text.decode())
                if moment.tzinfo and (self.newest or EARLIEST) < moment < LATEST:
                    self.newest = moment.astimezone(UTC)


def _resource_for(kind: str, api_version: str) -> Resource | None:
    """None for other kinds, and for a custom resource that borrows a name, as OpenKruise's DaemonSet does."""
    resource = _BY_KIND.get(kind)
    if resource and api_version in ("", *resource.api_versions, *resource.other_versions):
        return resource
    return None


def _check_ranges(value: object) -> None:
    """An API server vouches for these; a file does not, and they would overflow later."""
    # Their amounts of memory are bounded as they are parsed, and are larger than 32 bits.
    if isinstance(value, Claim):
        value = (value.priority, value.host_ports)
    elif isinstance(value, Container):
        value = msgspec.structs.replace(value, memory_limit=None)
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.astuple(value)
    if isinstance(value, tuple):
        for part in value:
            if part and not isinstance(part, str):
                _check_ranges(part)
    elif isinstance(value, datetime) and not (value.tzinfo and EARLIEST <= value < LATEST):
        raise msgspec.ValidationError(f"the time {value.isoformat()} has no time zone or is out of range")
    elif isinstance(value, int) and value not in _INT32:
        raise msgspec.ValidationError("a number in it is out of range")
