"""An entry of the audit log, as the admin site and the API show it."""

from typing import NamedTuple

from auditlog.models import LogEntry

from dashboard.audit.recording import SECRET

_ACTIONS = {
    LogEntry.Action.CREATE: "created",
    LogEntry.Action.UPDATE: "changed",
    LogEntry.Action.DELETE: "deleted",
}


class Difference(NamedTuple):
    field: str
    old: object
    new: object

    def __str__(self) -> str:
        name = self.field.replace("_", " ")
        if self.old == self.new == SECRET:
            return f"{name}: replaced"
        return f"{name}: {_worded(self.old)} → {_worded(self.new)}"


def who(entry: LogEntry) -> str:
    """Empty for a task or a sign-on, where nobody is logged in."""
    return str((entry.additional_data or {}).get("who", ""))


def way(entry: LogEntry) -> str:
    return str((entry.additional_data or {}).get("way", ""))


def action(entry: LogEntry) -> str:
    return _ACTIONS[entry.action]


def differences(entry: LogEntry) -> list[Difference]:
    found = []
    for field, change in sorted((entry.changes or {}).items()):
        if not isinstance(change, dict):
            old, new = change
        elif change["operation"] == "add":
            field, old, new = f"{field}_added", None, change["objects"]
        else:
            field, old, new = f"{field}_removed", change["objects"], None
        if entry.action == LogEntry.Action.UPDATE or old or new:
            found.append(Difference(field.removeprefix("sealed_"), old, new))
    return found


def _worded(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, dict):
        value = [f"{key}={each}" for key, each in value.items()]
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    return "nothing" if value in (None, "") else str(value)
