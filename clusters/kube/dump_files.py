"""Finds the files of a dump in folders and archives, and turns away a large file that is no dump."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath, PurePosixPath

from clusters.kube.archives import Unpacker
from clusters.kube.files import UnreadableError, Upload
from clusters.kube.logs.dumped import LOG_FILE, DumpedLogs
from clusters.kube.resources import RESOURCES

Note = Callable[[str], object]

# A smaller file is parsed in a moment, and parsing gives the more exact complaint.
_SNIFFED_FROM = 250_000
_SKIPPED_SUFFIXES = (".txt", ".log", ".md")
_CLUTTER = ("__MACOSX", "Thumbs.db", "desktop.ini")
_OBJECT_KEY = re.compile(rb"""(apiVersion|metadata)["']?\s*:""")
_KINDS = "|".join(resource.kind for resource in RESOURCES).encode()
_KIND_THAT_IS_READ = re.compile(rb"""kind["']?\s*:\s*["']?(%b)(List)?\b""" % _KINDS)
_NODE_OR_DAEMONSET = re.compile(rb"""kind["']?\s*:\s*["']?(Node|DaemonSet)(List)?\b""")
_STATUS_KEY = re.compile(rb"""status["']?\s*:""")
# An audit log's entries have the kind Event, and can quote whole objects.
_AUDIT_ENTRY = re.compile(rb"""apiVersion["']?\s*:\s*["']?audit\.k8s\.io/""")
_FIRST_OBJECT_BYTES = 200


class DumpFiles:
    def __init__(self, note: Note, logs: DumpedLogs, unpacked_limit: int) -> None:
        self._note = note
        self._logs = logs
        self._unpacker = Unpacker(unpacked_limit)
        self._log_count = 0
        self._skipped: list[str] = []

    def uploads(self, paths: Iterable[Path | str | Upload]) -> Iterator[Upload]:
        for given in paths:
            self._log_count, self._skipped = 0, []
            if isinstance(given, Upload):
                yield from self._unpacked(given)
            else:
                for path in self._files_in(Path(given)) if Path(given).is_dir() else [Path(given)]:
                    with path.open("rb") as file:
                        yield from self._unpacked(Upload(str(path), file, path.stat().st_size))
            self._tell(given.name if isinstance(given, Upload) else str(given))

    def _files_in(self, folder: Path) -> Iterator[Path]:
        for path in sorted(folder.rglob("*")):
            if not path.is_file() or _is_clutter(path.relative_to(folder)):
                continue
            if path.name == LOG_FILE:
                self._log_count += 1
                self._logs.add_file(path)
            elif path.suffix.lower() in _SKIPPED_SUFFIXES:
                self._skipped.append(str(path))
            else:
                yield path

    def _unpacked(self, given: Upload) -> Iterator[Upload]:
        for upload, inner in self._unpacker.members(given):
            path = PurePosixPath(inner)
            if _is_clutter(path):
                continue
            if path.name == LOG_FILE:
                self._log_count += 1
                self._logs.take_from(upload.file.read())
            elif path.suffix.lower() in _SKIPPED_SUFFIXES:
                self._skipped.append(upload.name)
            else:
                yield upload

    def _tell(self, place: str) -> None:
        if self._log_count:
            found = f"Found {self._log_count:,} {LOG_FILE} in {place}."
            self._note(f"{found} Only a few masked lines of them are kept.")
        if skipped := self._skipped:
            more = f" and {len(skipped) - 1:,} more" if len(skipped) > 1 else ""
            rule = "in a folder or an archive, other .txt, .log and .md files are not read"
            self._note(f"Skipped {skipped[0]}{more}: {rule}.")


def _is_clutter(path: PurePath) -> bool:
    return any(part in _CLUTTER or (part.startswith(".") and part != "..") for part in path.parts)


def is_worth_parsing(data: bytes, is_whole_dump: bool = False) -> bool:
    """False for a large file of other kinds of object. One with no objects at its start is refused.

    With no other file beside it, it must hold nodes or DaemonSets itself.
    """
    if len(data) < _SNIFFED_FROM:
        return True
    # Without its NULs, UTF-16 spells these words as UTF-8 does.
    text = data.replace(b"\0", b"")
    if not _OBJECT_KEY.search(text, 0, _SNIFFED_FROM):
        raise UnreadableError("does not begin with a Kubernetes object, so it is not a dump in JSON or YAML")
    if b"kind" not in text:
        raise UnreadableError("is cut off, or is not a dump: it names no kind of object")
    if _AUDIT_ENTRY.search(text, 0, _FIRST_OBJECT_BYTES):
        return False
    if not is_whole_dump:
        return bool(_KIND_THAT_IS_READ.search(text))
    if not _NODE_OR_DAEMONSET.search(text):
        return False
    if not _STATUS_KEY.search(text):
        raise UnreadableError("holds manifests or events, and is not a dump: no object in it has a status")
    return True
