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
    # For a row that was created or deleted, or a list that was added to: only one side is of interest.
    is_one_sided: bool = False

    def __str__(self) -> str:
        name = self.field.replace("_", " ")
        if self.old == self.new == SECRET:
            return f"{name}: replaced"
        if self.is_one_sided:
            return f"{name}: {_worded(self.new or self.old)}"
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
        is_one_sided = isinstance(change, dict) or entry.action != LogEntry.Action.UPDATE
        if not isinstance(change, dict):
            old, new = (_named(entry, field, value) for value in change)
        elif change["operation"] == "add":
            field, old, new = f"{field}_added", None, change["objects"]
        else:
            field, old, new = f"{field}_removed", change["objects"], None
        if old or new or not is_one_sided:
            found.append(Difference(field.removeprefix("sealed_"), old, new, is_one_sided))
    return found


def _named(entry: LogEntry, name: str, value: object) -> object:
    """A choice that is stored as a number, such as a grant's role, by its word."""
    model = entry.content_type.model_class()
    if model is None or type(value) is not int:
        return value
    choices = (field.choices for field in model._meta.fields if field.name == name and field.choices)
    return dict(next(choices, ())).get(value, value)


def _worded(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, dict):
        value = [f"{key}={each}" for key, each in value.items()]
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    return "nothing" if value in (None, "") else str(value)
