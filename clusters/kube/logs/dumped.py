"""The logs in a `kubectl cluster-info dump`, as a folder or as printed."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from clusters.kube.logs.sources import BYTES_PER_REQUEST, UNAVAILABLE, LogRequest, LogText, log_text

LOG_FILE = "logs.txt"

_MARK = "==== START logs for container "
_MARKS = tuple(_MARK.encode(encoding) for encoding in ("utf-8", "utf-16-le"))
_START = re.compile(rf"{_MARK}(\S+) of pod ([^\s/]+)/(\S+) ====\r?\n?")
_CLOSING_WORDS = re.compile(r"^Cluster info dumped to .*\s*\Z", re.MULTILINE)
_NOT_SERVED = ("Request log error: ", "Create log request error: ")


class _Ends(NamedTuple):
    head: str
    # Empty if the head is all of it.
    tail: str


class DumpedLogs:
    """Holds only the two ends of each log, and opens a folder's files only when they are asked for."""

    pods_per_agent = 40

    def __init__(self) -> None:
        self._ends: dict[tuple[str, str, str], _Ends] = {}
        self._unopened: dict[tuple[str, str], Path] = {}

    def __bool__(self) -> bool:
        return bool(self._ends or self._unopened)

    def add_file(self, path: Path) -> None:
        """kubectl writes NAMESPACE/POD/logs.txt."""
        folder = path.absolute().parent
        self._unopened[folder.parent.name, folder.name] = path

    def take_from(self, data: bytes) -> bytes:
        """Keeps the logs that are in the data, and gives the rest."""
        if not any(mark in data for mark in _MARKS):
            return data
        # A log may hold any bytes at all.
        text = data.decode(json.detect_encoding(data), errors="replace")
        rest, position = [], 0
        for start in _START.finditer(text):
            if start.start() < position or text[start.start() - 1 : start.start()] not in ("", "\n"):
                continue
            container, namespace, pod = start.groups()
            end_mark = f"==== END logs for container {container} of pod {namespace}/{pod} ===="
            end = text.find(end_mark, start.end())
            rest.append(text[position : start.start()])
            if end < 0:
                # The file is cut off, so what looks like the log's last words is not.
                return "".join(rest).encode() + b'{"items": ['
            self._ends[namespace, pod, container] = _ends_of(text[start.end() : end])
            position = end + len(end_mark)
        rest.append(_CLOSING_WORDS.sub("", text[position:]))
        return "".join(rest).encode()

    def read(self, requests: Sequence[LogRequest]) -> list[LogText]:
        return [self._read_one(request) for request in requests]

    def _read_one(self, request: LogRequest) -> LogText:
        self._open(request.namespace, request.pod)
        ends = self._ends.get((request.namespace, request.pod, request.container))
        # A dump has each container's latest run, and no other.
        if ends is None or request.previous or ends.head.startswith(_NOT_SERVED):
            return LogText(problem=UNAVAILABLE)
        if request.tail_lines is None:
            return log_text(ends.head, is_cut=bool(ends.tail))
        lines = (ends.tail or ends.head).splitlines(keepends=True)
        return log_text("".join(lines[-request.tail_lines :]))

    def _open(self, namespace: str, pod: str) -> None:
        if path := self._unopened.pop((namespace, pod), None):
            # Like a log that a kubelet refuses, one that cannot be opened only goes unquoted.
            with suppress(OSError):
                self.take_from(path.read_bytes())


def _ends_of(log: str) -> _Ends:
    if len(log) <= BYTES_PER_REQUEST:
        return _Ends(log, "")
    whole_lines = log[-3 * BYTES_PER_REQUEST :].partition("\n")[2]
    return _Ends(log[:BYTES_PER_REQUEST], whole_lines or "\n")
