"""What each top-level key of the file must be able to do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db.models import Prefetch, QuerySet

from clusters.errors import ClusterError, InputError
from clusters.models import Cluster
from clusters.models.choosing import ChoosesClusters
from clusters.models.managed import Managed
from dashboard.configuration.entries import Choice, Entry, Reference
from dashboard.configuration.references import Fetched, Secrets

_Row = TypeVar("_Row", bound=Managed)
_Chooser = TypeVar("_Chooser", bound=ChoosesClusters)
_Entry = TypeVar("_Entry", bound=Entry)

_KEYS_OF_FIELDS = {"cluster_selector": "clusters", NON_FIELD_ERRORS: ""}


class EntryError(InputError):
    def __init__(self, key: str, sentence: str) -> None:
        super().__init__(sentence)
        self.key = key


@contextmanager
def blaming(key: str) -> Iterator[None]:
    try:
        yield
    except (InputError, ClusterError) as error:
        raise EntryError(key, str(error)) from None


class Section(ABC, Generic[_Row, _Entry]):
    """One is made for each apply or export."""

    key: ClassVar[str]
    noun: ClassVar[str]
    model: type[_Row]
    # Whether two entries may have the same title, as two waivers may.
    may_repeat: ClassVar[bool] = False

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    def rows(self) -> QuerySet[_Row]:
        return self.model._default_manager.order_by("pk")

    @abstractmethod
    def entry_of(self, row: _Row) -> _Entry: ...

    @abstractmethod
    def write(self, row: _Row, entry: _Entry) -> None:
        """Makes the row, new or stored, as the entry says."""

    def title(self, entry: Any) -> str:
        """What an entry and its row are matched by."""
        return f"“{entry.name}”"

    def completed(self, entry: _Entry, stored: _Entry) -> _Entry:
        """With what the entry leaves as it is."""
        return entry

    def replaced_secret(self, row: _Row, entry: _Entry) -> str:
        """The key whose reference now leads to another secret than the stored one, or ""."""
        return ""

    def judged_clusters(self, row: _Row) -> Iterable[int]:
        """Those whose findings depend on the row."""
        return ()

    def caution(self, row: _Row) -> str:
        """Why a valid entry may not do what was meant."""
        return ""

    def lost_with(self, row: _Row) -> list[str]:
        """What else goes when the row is deleted."""
        return []

    def secret(self, reference: Reference) -> Fetched:
        if str(reference) not in self._secrets:
            raise InputError(f"The request has no secret for “{reference}”.")
        return self._secrets[str(reference)]

    @cached_property
    def _fleet(self) -> dict[str, Cluster]:
        return {cluster.name: cluster for cluster in Cluster.objects.only("name", "labels")}

    def cluster_named(self, key: str, name: str) -> Cluster:
        with blaming(key):
            return self._fleet.get(name) or Cluster.objects.named(name)


class ChoosingSection(Section[_Chooser, _Entry]):
    def rows(self) -> QuerySet[_Chooser]:
        return super().rows().prefetch_related(Prefetch("clusters", Cluster.objects.only("name")))

    def choice_of(self, row: _Chooser) -> Choice | None:
        if row.all_clusters:
            return None
        return Choice(selector=row.cluster_selector, names=[each.name for each in row.clusters.all()])

    def save_choosing(self, row: _Chooser, choice: Choice | None, **values: object) -> None:
        listed = [self.cluster_named("clusters", name) for name in choice.names] if choice else []
        save(row, **values, all_clusters=not choice, cluster_selector=choice.selector if choice else "")
        row.clusters.set(listed)

    def caution(self, row: _Chooser) -> str:
        if not (row.all_clusters or row.cluster_selector or row.clusters.exists()):
            return "This is about no cluster. For all of them, leave “clusters” out."
        return selector_caution(row.cluster_selector)


def selector_caution(selector: str) -> str:
    if not selector or Cluster.objects.matching(selector).exists():
        return ""
    is_name = Cluster.objects.filter(name=selector).exists()
    hint = f" To name that cluster, write [{selector}]." if is_name else ""
    return f"No cluster's labels match “{selector}” yet.{hint}"


def save(row: Managed, **values: object) -> None:
    """Validates as a form would. Of a stored row it writes only these fields, as workers write others."""
    values["managed_by_file"] = True
    for name, value in values.items():
        setattr(row, name, value)
    unchecked = [field.name for field in row._meta.fields if not field.editable or field.name not in values]
    try:
        row.full_clean(unchecked, validate_unique=False, validate_constraints=False)
    except ValidationError as error:
        name, messages = next(iter(error.message_dict.items()))
        key = _KEYS_OF_FIELDS.get(name, name)
        raise EntryError(key, f"{key}: {messages[0]}" if key else messages[0]) from None
    row.save(update_fields=None if row._state.adding else values)
