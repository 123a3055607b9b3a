"""The clusters, DaemonSets, pools and nodes whose names or images hold a text."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db.models.functions import Length
from django.urls import reverse

from clusters.models import Cluster, DaemonSet, Node
from clusters.models.grants import Person
from dashboard.forms.filters import containing

_EACH_KIND = 6
# The shortest name that holds the text is the closest match, and an exact one comes first.
_CLOSEST = (Length("name"), "name")


class Hit(NamedTuple):
    kind: str
    icon: str
    name: str
    place: str
    url: str


def find(text: str, user: Person | None = None) -> list[Hit]:
    return sorted(_hits(text, user), key=lambda hit: hit.name.lower() != text.lower()) if text else []


def _hits(text: str, user: Person | None) -> Iterator[Hit]:
    clusters = Cluster.objects.visible_to(user).filter(containing(text, "name")).order_by(*_CLOSEST)
    for pk, name in clusters.values_list("pk", "name")[:_EACH_KIND]:
        yield Hit("Cluster", "fleet", name, "", reverse("cluster", args=[pk]))

    named = containing(text.replace("/", " "), "namespace", "name", "cluster__name")
    daemonsets = (
        DaemonSet.objects.visible_to(user).current().filter(named).order_by(*_CLOSEST, "cluster__name")
    )
    for pk, name, namespace, cluster in daemonsets.values_list("pk", "name", "namespace", "cluster__name")[
        :_EACH_KIND
    ]:
        yield Hit("DaemonSet", "layers", name, f"{namespace} · {cluster}", reverse("daemonset", args=[pk]))

    with_image = (
        DaemonSet.objects.visible_to(user).current().filter(containing(text, "images", "cluster__name"))
    )
    rows = with_image.exclude(named).order_by(*_CLOSEST, "cluster__name")
    for pk, name, images, cluster in rows.values_list("pk", "name", "images", "cluster__name")[:_EACH_KIND]:
        image = max(
            images, key=lambda each: sum(word in each.lower() for word in text.lower().split()), default=""
        )
        yield Hit(
            "Image",
            "layers",
            name,
            f"{image.rpartition('/')[2]} · {cluster}",
            reverse("daemonset", args=[pk]),
        )

    nodes = Node.objects.visible_to(user).current()
    pools = (
        nodes.exclude(pool="")
        .filter(containing(text, "pool", "cluster__name"))
        .order_by(Length("pool"), "pool")
    )
    for pk, cluster, pool in pools.values_list("cluster", "cluster__name", "pool").distinct()[:_EACH_KIND]:
        yield Hit("Pool", "pool", pool, cluster, reverse("pool", args=[pk, pool]))

    matching = nodes.filter(containing(text, "name", "cluster__name")).order_by(*_CLOSEST)
    for pk, name, cluster in matching.values_list("pk", "name", "cluster__name")[:_EACH_KIND]:
        yield Hit("Node", "node", name, cluster, reverse("node", args=[pk]))

    removed = (
        Node.objects.visible_to(user)
        .filter(containing(text, "name", "cluster__name"))
        .exclude(removed_at=None)
    )
    latest_first = removed.order_by(*_CLOSEST, "-removed_at")
    for pk, name, cluster in latest_first.values_list("pk", "name", "cluster__name")[:_EACH_KIND]:
        yield Hit("Removed node", "exit", name, cluster, reverse("node", args=[pk]))
