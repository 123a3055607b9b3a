"""The pusher's side of the exchange: sends what the server lacks. It needs no database."""

import gzip
import time
import uuid
from datetime import datetime, timedelta

import msgspec

from clusters.errors import ClusterError
from clusters.kube.differences import Difference, difference
from clusters.kube.observation import Observation
from clusters.push.messages import FORMAT, PATH, Failure, Message, Outcome, Status
from clusters.remote import Server, ServerError

_GZIP = {"Content-Encoding": "gzip"}


class Sender:
    """Its moments are those of time.monotonic(), so this machine's clock may be wrong or jump."""

    def __init__(self, url: str) -> None:
        self.url = Server(url).url
        self._run = uuid.uuid4().hex
        self._number = 0
        # By message number: what the server holds, and what it may hold if an answer was lost.
        self._sent: dict[int, Observation] = {}
        self._status: Status | None = None
        self._answered_at = 0.0

    @property
    def status(self) -> Status:
        """The server's last answer. After a request has failed, the server is asked again."""
        return self._status or self.ask()

    @property
    def held(self) -> Observation | None:
        """What the server holds, if it came from this run."""
        status = self.status
        if status.pusher != self._run or status.number is None:
            return None
        return self._sent.get(status.number)

    @property
    def was_overtaken(self) -> bool:
        """Whether another pusher has written since this one did."""
        return bool(self._sent) and self.status.pusher not in ("", self._run)

    def holds_data_since(self, moment: float) -> bool:
        read_at = self.ask().read_at
        return read_at is not None and read_at >= self._by_server_clock(moment)

    def ask(self) -> Status:
        return self._request("GET")

    def send(self, observation: Observation, read_at: float) -> str:
        """Gives the Outcome."""
        held = self.held
        if held is not None and self.status.number is not None:
            self._sent = {self.status.number: held}
            return self._send_change(observation, read_at, difference(held, observation), self.status.number)
        self._sent = {}
        nothing = Observation(observation.observed_at, observation.cluster_time)
        return self._send_change(observation, read_at, difference(nothing, observation), None)

    def report(self, error: ClusterError) -> None:
        self._number += 1
        read_at = self._by_server_clock(time.monotonic())
        self._post(Message(FORMAT, self._run, self._number, read_at, failure=Failure(error.kind, str(error))))

    def _send_change(self, after: Observation, read_at: float, change: Difference, base: int | None) -> str:
        self._number += 1
        self._sent[self._number] = after
        message = Message(FORMAT, self._run, self._number, self._by_server_clock(read_at), base, change)
        outcome = self._post(message).outcome
        if outcome == Outcome.NEEDS_WHOLE and base is not None and not self.was_overtaken:
            self._sent = {}
            return self.send(after, read_at)
        return outcome

    def _post(self, message: Message) -> Status:
        return self._request("POST", gzip.compress(msgspec.json.encode(message), compresslevel=3))

    def _request(self, method: str, body: bytes | None = None) -> Status:
        self._status = None
        # Made anew, so that a token that was rotated in its file is picked up.
        answer = Server(self.url).request(method, PATH, body, headers=_GZIP if body else None)
        try:
            self._status = msgspec.convert(answer, Status)
        except msgspec.ValidationError:
            raise ServerError(f"{self.url} did not answer as an Everynode that takes pushes does.") from None
        self._answered_at = time.monotonic()
        return self._status

    def _by_server_clock(self, moment: float) -> datetime:
        """Never later than the truth, since the answer took some time to arrive."""
        now = self.status.now
        return now + timedelta(seconds=moment - self._answered_at)
