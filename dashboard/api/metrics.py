"""/metrics. A scrape can choose clusters and series, and pays only for those."""

from collections.abc import Iterator
from functools import cache

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_safe
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from clusters.errors import InputError
from clusters.models import Cluster
from clusters.models.grants import Person
from dashboard.api.auth import CHALLENGE, NEEDS_TOKEN, Token
from dashboard.api.gauges import GAUGES, Gauge, Reading, Samples
from dashboard.api.ignored import name_ignored

_PARAMETERS = ["cluster", "selector", "series", "name[]", "health"]
_TEXT = "text/plain; charset=utf-8"
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


@login_not_required
@require_safe
@gzip_page
def metrics(request: HttpRequest) -> HttpResponse:
    if not Token()(request):
        return HttpResponse(NEEDS_TOKEN, _TEXT, status=401, headers=CHALLENGE)
    try:
        reading, gauges = _reading(request), _chosen_gauges(request)
    except InputError as error:
        return HttpResponse(str(error), _TEXT, status=400)
    text = "".join(_exposed(gauge, gauge.read(reading)) for gauge in gauges)
    response = HttpResponse(text, CONTENT_TYPE_PLAIN_0_0_4)
    name_ignored(request, response, _PARAMETERS)
    return response


def _reading(request: HttpRequest) -> Reading:
    clusters = Cluster.objects.visible_to(request.user)
    if names := set(filter(None, request.GET.getlist("cluster"))):
        clusters = clusters.filter(name__in=names)
        if unknown := names - set(clusters.values_list("name", flat=True)):
            raise InputError(f"No cluster is named “{min(unknown)}”.")
    if (health := request.GET.get("health") or "all") not in ("all", "current"):
        raise InputError(f"health must be all or current, not “{health}”.")
    return Reading(clusters.matching(request.GET.get("selector", "")), request.user, health == "current")


def _chosen_gauges(request: HttpRequest) -> list[Gauge]:
    """`name[]` is how Prometheus' own client libraries ask."""
    given = ",".join([*request.GET.getlist("series"), *request.GET.getlist("name[]")])
    names = {name.strip().removeprefix("everynode_") for name in given.split(",") if name.strip()}
    known = [gauge.name for gauge in GAUGES]
    if unknown := names.difference(known):
        raise InputError(f"There is no series “{min(unknown)}”. There are: {', '.join(known)}.")
    return [gauge for gauge in GAUGES if not names or gauge.name in names]


def _exposed(gauge: Gauge, samples: Samples) -> str:
    """Prometheus' text format. Its client library takes ten times as long to write a large fleet's."""
    name, labels = f"everynode_{gauge.name}", gauge.labels.split()
    pairs = ",".join(f'{label}="{{{labels.index(label)}}}"' for label in sorted(labels))
    series = (name + "{{" + pairs + "}}" if labels else name).format
    escaped, number = cache(lambda text: text.translate(_ESCAPES)), cache(floatToGoString)
    lines = (f"{series(*map(escaped, key))} {number(value)}\n" for key, value in samples.items())
    return f"# HELP {name} {gauge.meaning}\n# TYPE {name} gauge\n{''.join(lines)}"


class Fleet(Collector):
    """The same gauges, for a registry of Prometheus' client library."""

    def __init__(self, user: Person | None = None) -> None:
        self.user = user

    def collect(self) -> Iterator[Metric]:
        reading = Reading(Cluster.objects.visible_to(self.user), self.user)
        for gauge in GAUGES:
            family = GaugeMetricFamily(f"everynode_{gauge.name}", gauge.meaning, labels=gauge.labels.split())
            for values, value in gauge.read(reading).items():
                family.add_metric(values, value)
            yield family
