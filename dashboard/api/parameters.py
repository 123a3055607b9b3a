"""Input that is safe to hand to either database, and paging."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, TypeVar

from django.db.models import QuerySet
from ninja import Field, Schema
from ninja.errors import HttpError
from pydantic import AfterValidator, BaseModel

from clusters.errors import InputError
from clusters.models import Cluster
from clusters.models.cluster import ClusterQuerySet
from clusters.models.grants import Person
from dashboard.selections import narrowed as narrowed

SELECTOR_HELP = "Cluster labels, as for kubectl -l."

_Item = TypeVar("_Item")
_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)


def _within_reach(at: datetime) -> datetime:
    # In UTC, since PostgreSQL refuses some offsets that ISO 8601 allows.
    return min(max(at if at.tzinfo else at.replace(tzinfo=UTC), _EARLIEST), _LATEST).astimezone(UTC)


Text = Annotated[str, Field(max_length=600, pattern=r"^[^\x00]*$")]
Id = Annotated[int, Field(ge=0, le=2**53)]
Moment = Annotated[datetime, AfterValidator(_within_reach)]


class Page(BaseModel, Generic[_Item]):
    count: int = Field(description="How many match, on all pages.")
    items: list[_Item]


class Paging(Schema):
    limit: int = Field(100, ge=1, le=1000)
    offset: Id = 0

    def page(
        self, rows: QuerySet[Any] | Sequence[Any], document: Callable[[Any], object]
    ) -> dict[str, object]:
        total = rows.count() if isinstance(rows, QuerySet) else len(rows)
        return {
            "count": total,
            "items": [document(row) for row in rows[self.offset : self.offset + self.limit]],
        }


class InCluster(Paging):
    cluster: Text | None = Field(None, description="A cluster's name.")
    selector: Text = Field("", description=SELECTOR_HELP)

    def clusters(self, user: Person) -> ClusterQuerySet:
        """The clusters whose rows are listed."""
        clusters = Cluster.objects.visible_to(user)
        if self.cluster is not None:
            clusters = clusters.filter(pk=_named(self.cluster, clusters))
        return clusters.matching(self.selector)

    @property
    def cluster_id(self) -> int | None:
        """A released name. It knows nothing of grants, so routes use `clusters`."""
        return None if self.cluster is None else _named(self.cluster, Cluster.objects.all())


def _named(name: str, clusters: ClusterQuerySet) -> int:
    """A misspelt name is an error, because an empty list would read as good news."""
    try:
        return clusters.named(name).pk
    except InputError as error:
        raise HttpError(404, str(error)) from None


class Period(Schema):
    since: Moment | None = Field(None, description="UTC, unless it has an offset.")
    until: Moment | None = None


def filled(schema: type[BaseModel], row: object, **worked_out: object) -> dict[str, Any]:
    """The schema lists the fields once. Those that are not worked out are read from the row."""
    copied = {name: getattr(row, name) for name in schema.model_fields if name not in worked_out}
    return copied | worked_out
