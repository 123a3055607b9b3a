"""The embedded broker: a folder for each queue, and a file for each message.

kombu's own filesystem transport shows a message before it is written, which crashes the worker.
"""

import glob
import logging
import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils.json import dumps, loads

logger = logging.getLogger(__name__)


class Channel(virtual.Channel):
    def _folder(self, queue: str) -> Path:
        transport: Any = self.connection
        return Path(transport.client.transport_options["folder"], queue)

    def _messages(self, queue: str) -> list[str]:
        # Sort plain names: this runs for each message, and sorting Path objects is too slow for a backlog.
        return sorted(glob.glob("*.json", root_dir=self._folder(queue)))

    def _put(self, queue: str, message: dict[str, Any], **_: Any) -> None:
        folder = self._folder(queue)
        folder.mkdir(parents=True, exist_ok=True)
        # The wall clock keeps the order across a reboot.
        draft = folder / f"{time.time_ns()}-{uuid.uuid4().hex}.part"
        try:
            draft.write_text(dumps(message))
            draft.replace(draft.with_suffix(".json"))
        finally:
            draft.unlink(missing_ok=True)

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for name in self._messages(queue):
            path = self._folder(queue) / name
            try:
                content = path.read_bytes()
                # Only one worker can delete the file, and that one has the message.
                path.unlink()
                return loads(content)
            except FileNotFoundError:
                continue
            except ValueError:
                logger.warning("Dropped %s, which a power cut or a full disk left unreadable.", path)
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._messages(queue))

    def _purge(self, queue: str) -> int:
        messages = self._messages(queue)
        for name in messages:
            (self._folder(queue) / name).unlink(missing_ok=True)
        return len(messages)


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "files"
    polling_interval = 0.1
    # A full disk is then an outage to wait out, like a Redis that is down.
    connection_errors = (*virtual.Transport.connection_errors, OSError)
