"""What a pusher and the server say to each other. docs/push.md describes the exchange."""

from datetime import datetime
from enum import StrEnum

import msgspec

from clusters.kube.differences import Difference
from clusters.kube.observation import Value

# Raise it when a field changes its meaning, and keep reading the older ones. A new field needs no new format:
# an older server passes over it, and an older pusher leaves it at its default, which means "not read".
FORMAT = 1
PATH = "push"


class Failure(Value, frozen=True):
    """Why the pusher could not read its cluster."""

    kind: str
    message: str


class Message(Value, frozen=True):
    format: int
    # Names the run of the pusher that sent it.
    pusher: str
    # Counts that run's messages.
    number: int
    # When the cluster was read, by the server's clock. This orders the messages of all pushers.
    read_at: datetime
    # The number of the message that `change` builds on. With none, it holds the whole cluster.
    base: int | None = None
    change: Difference | None = None
    failure: Failure | None = None


class Outcome(StrEnum):
    RECORDED = "recorded"
    # It is doubled, late or overtaken.
    IGNORED = "ignored"
    # The server does not hold the message that it builds on.
    NEEDS_WHOLE = "needs-whole"


class Status(msgspec.Struct, frozen=True):
    """The server's answer to every request."""

    cluster: str
    now: datetime
    interval_seconds: int
    read_logs: bool
    # The message that the server holds, and its `read_at`.
    pusher: str = ""
    number: int | None = None
    read_at: datetime | None = None
    # An Outcome, or "" if the request only asked.
    outcome: str = ""
