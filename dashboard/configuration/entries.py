"""The shape of the file. An entry equals the one made from its stored row when there is nothing to do."""

import difflib
import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    model_serializer,
    model_validator,
)
from pydantic_core import ErrorDetails

from clusters.analysis.vocabulary import Code
from clusters.analysis.wording import listing
from dashboard.configuration.reading import Place, Source

_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_SELECTOR_SIGNS = re.compile(r"[=!()]")
_PLAIN_WORDS = {
    "bool": "must be true or false",
    "int": "must be a whole number",
    "string": "must be text",
    "list": "must be a list",
    "dict": "must be keys with values, such as {env: prod}",
    "model": "must be keys with values",
}


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _none_as_empty(value: object) -> object:
    return [] if value is None else value


def _moment(value: object) -> datetime:
    try:
        at = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError("Write a date as 2027-03-31, or a time as 2027-03-31T12:00:00Z.") from None


Texts = Annotated[list[str], BeforeValidator(_as_list), AfterValidator(lambda all: list(dict.fromkeys(all)))]
Labels = Annotated[dict[str, str], AfterValidator(lambda labels: dict(sorted(labels.items())))]
Codes = Annotated[list[Code], BeforeValidator(_as_list), AfterValidator(lambda codes: sorted(set(codes)))]
Moment = Annotated[
    datetime, BeforeValidator(_moment), PlainSerializer(lambda at: at.isoformat().replace("+00:00", "Z"))
]


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    def written(self) -> dict[str, Any]:
        """As `export` prints it."""
        return self.model_dump(mode="json", exclude_defaults=True)


class Reference(Entry):
    """Where a secret is kept."""

    env: str = ""
    file: str = ""

    @model_validator(mode="before")
    @classmethod
    def _is_not_the_secret_itself(cls, value: object) -> object:
        given = value if isinstance(value, dict) and len(value) == 1 else {}
        if given.get("file") or _VARIABLE.fullmatch(str(given.get("env") or "")):
            return value
        raise ValueError("A secret is not written in the file. Write {env: VARIABLE} or {file: PATH}.")

    def __str__(self) -> str:
        return f"env:{self.env}" if self.env else f"file:{self.file}"


class Choice(Entry):
    """Some clusters: a selector, a list of names, or both. An entry without one is about all."""

    selector: str = ""
    names: Annotated[Texts, AfterValidator(sorted)] = []

    @model_validator(mode="before")
    @classmethod
    def _from_short_forms(cls, value: object) -> object:
        if isinstance(value, str) and value.strip():
            return {"selector": value}
        if isinstance(value, list):
            return {"names": value}
        if isinstance(value, dict) and value and value.keys() <= cls.model_fields.keys():
            return value
        raise ValueError("Write a selector such as env=prod, or a list of names. For all, leave this out.")

    @model_serializer
    def _in_short(self) -> object:
        if self.selector and self.names:
            return {"selector": self.selector, "names": self.names}
        return self.selector or self.names


class ClusterEntry(Entry):
    name: str
    push: bool = False
    in_cluster: bool = False
    kubeconfig: Reference | None = None
    context: str = ""
    server: str = ""
    dump: bool = False
    labels: Labels = {}
    pool_label: str = ""
    # Connecting sets it, so without one the stored one stays.
    kube_context: str = ""
    read_logs: bool = True
    allow_changes: bool = False
    require_approval: bool = False

    @property
    def sources(self) -> list[str]:
        return [key for key in ("push", "in_cluster", "kubeconfig", "server", "dump") if getattr(self, key)]

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if len(self.sources) > 1:
            raise ValueError(f"A cluster has one source, and this one has {listing(self.sources)}.")
        if self.context and not self.kubeconfig:
            raise ValueError("“context” needs “kubeconfig”.")
        return self


class RequirementEntry(Entry):
    name: str
    daemonsets: Texts
    node_selector: str = ""
    clusters: Choice | None = None


class WaiverEntry(Entry):
    requirement: str
    cluster: str
    node_selector: str = ""
    owner: str
    reason: str
    expires_at: Moment


class ChannelEntry(Entry):
    name: str
    recipients: Texts = []
    url: Reference | None = None
    # The URL was given on the page, and stays.
    stored_url: bool = False
    clusters: Choice | None = None
    min_severity: Literal["critical", "warning", "info"] = "warning"
    codes: Codes = []
    hold_minutes: int = 5
    recovery_minutes: int = 2
    enabled: bool = True

    @model_validator(mode="after")
    def _has_one_destination(self) -> Self:
        if bool(self.recipients) + bool(self.url) + self.stored_url != 1:
            raise ValueError("A channel has either “recipients”, for email, or “url”.")
        return self


class ScheduleEntry(Entry):
    name: str
    cron: str = Field(min_length=1)
    time_zone: str = "UTC"
    clusters: Choice | None = None
    recipients: Texts = []
    enabled: bool = True


class GrantEntry(Entry):
    user: str = ""
    group: str = ""
    role: Literal["viewer", "operator", "admin"]
    clusters: Choice | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.user) == bool(self.group):
            raise ValueError("A grant has either “user” or “group”.")
        if self.clusters and (self.clusters.names or not self.clusters.selector):
            raise ValueError("A grant chooses clusters by a selector, such as team=payments.")
        return self


_MayBeEmpty = BeforeValidator(_none_as_empty)


class Configuration(Entry):
    clusters: Annotated[list[ClusterEntry], _MayBeEmpty] = []
    requirements: Annotated[list[RequirementEntry], _MayBeEmpty] = []
    waivers: Annotated[list[WaiverEntry], _MayBeEmpty] = []
    channels: Annotated[list[ChannelEntry], _MayBeEmpty] = []
    schedules: Annotated[list[ScheduleEntry], _MayBeEmpty] = []
    grants: Annotated[list[GrantEntry], _MayBeEmpty] = []

    def references(self) -> list[tuple[Place, Reference]]:
        return [
            ((section, number, key), value)
            for section, entries in self
            for number, entry in enumerate(entries)
            for key, value in entry
            if isinstance(value, Reference)
        ]


def configuration_in(source: Source) -> Configuration:
    # An emptied `clusters:` would otherwise widen its entry to every cluster.
    problems: list[tuple[Place, str]] = [
        (place, _without_value(place))
        for place in source.lines
        if (len(place) == 3 or (len(place) == 4 and place[2] in ("labels", "clusters")))
        and isinstance(place[-1], str)
        and source.value_at(place) is None
    ]
    try:
        configuration = Configuration.model_validate(source.data)
    except ValidationError as error:
        emptied = dict(problems)
        problems += [(each["loc"], _worded(each)) for each in error.errors() if each["loc"] not in emptied]
    if problems:
        raise source.refusal(problems)
    return configuration


def _without_value(place: Place) -> str:
    key = str(place[-1])
    if place[-2] == "labels":
        return f'The label “{key}” has no value. For an empty one, write {key}: "".'
    if _SELECTOR_SIGNS.search(key):
        return "Inside {…}, YAML ends a value at a comma. Put the whole selector in quotes."
    return f"“{key}” has no value. Give one, or leave the key out."


def _worded(error: ErrorDetails) -> str:
    """Never with the value, which may be a secret that was pasted by mistake."""
    place, kind = error["loc"], error["type"]
    key = next((step for step in reversed(place) if isinstance(step, str)), "")
    if kind == "missing":
        return f"“{key}” is missing."
    if kind == "extra_forbidden":
        known = _keys_beside(place)
        if close := difflib.get_close_matches(key, known, 1):
            return f"“{key}” is not a key here. Did you mean “{close[0]}”?"
        return f"“{key}” is not a key here. The keys are {', '.join(known)}."
    if kind == "value_error":
        return str(error["ctx"]["error"])
    subject = "The file" if not place else f"“{key}”" if place[-1] == key else f"Each entry of “{key}”"
    if "expected" in error.get("ctx", {}):
        return f"{subject} must be {error['ctx']['expected']}."
    if key == "node_selector":
        return "“node_selector” is written as for kubectl -l, such as kubernetes.io/os=linux."
    if kind == "string_too_short":
        return f"{subject} is empty."
    return f"{subject} {_PLAIN_WORDS.get(kind.partition('_')[0], 'cannot be read')}."


def _keys_beside(place: Place) -> list[str]:
    if len(place) == 1:
        return list(Configuration.model_fields)
    [entry_type] = get_args(Configuration.model_fields[str(place[0])].annotation)
    return list(entry_type.model_fields)
