from functools import partial

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from clusters.changes import drafts
from clusters.changes.inventory import find_pool, pool_summaries
from clusters.errors import InputError
from clusters.models import Cluster
from clusters.recording.store import load_observation
from dashboard.access import visible_or_404
from dashboard.displays import pools as display
from dashboard.displays.changes import change_rows
from dashboard.displays.inventory import spreads
from dashboard.forms.filters import PoolFilters
from dashboard.forms.pools import PoolEditor
from dashboard.forms.posting import posted
from dashboard.roles import Role, requires
from dashboard.views.editing import gone, propose_or_return, run_editor
from dashboard.views.listing import paginate
from dashboard.views.pool_links import pool_link

_NODES_SHOWN, _CHANGES_SHOWN = 15, 5


def _source(request: HttpRequest) -> str:
    return request.GET.get("provider", "")


@requires(Role.VIEWER)
def pool_list(request: HttpRequest) -> HttpResponse:
    filters = PoolFilters.of(request)
    cluster = filters.chosen.get("cluster")
    summaries = pool_summaries(filters.clusters())
    page = paginate(request, display.matching(summaries, filters.chosen.get("q", "")))
    context = {
        "filters": filters,
        "cluster": cluster,
        "page": page,
        "rows": display.pool_rows(page),
        "sources": display.sources_of(cluster) if cluster else None,
        "poolless": cluster.nodes.current().filter(pool="").count() if cluster else 0,
    }
    return render(request, "pools/list.html", context)


@requires(Role.VIEWER)
def pool_detail(request: HttpRequest, cluster_pk: int, name: str) -> HttpResponse:
    cluster = visible_or_404(request, Cluster, pk=cluster_pk)
    observation = load_observation(cluster)
    try:
        pool = find_pool(cluster, name, observation.nodes if observation else (), _source(request))
    except InputError as error:
        if cluster.pool_links.filter(pools__name=name).exists():
            return redirect(reverse("pools", query={"cluster": cluster.pk, "q": name}))
        raise Http404(str(error)) from None
    nodes = cluster.nodes.current().filter(pool=pool.name)
    if pool.source:
        nodes = nodes.filter(name__in=[node.name for node in pool.members])
    context = {
        "cluster": cluster,
        "pool": pool,
        "link": pool.row.link if pool.row else None,
        "ready": nodes.filter(ready=True).count(),
        "page": paginate(request, nodes.order_by("ready", "name"), _NODES_SHOWN),
        "facts": display.spec_facts(pool),
        "drift": display.drift_of(pool),
        "agents": display.agents_on(pool),
        "prospects": display.prospects_of(pool, observation),
        "costs": display.costs_of(pool, observation),
        "spreads": [each for each in spreads(nodes) if each.attribute in display.VERSION_ATTRIBUTES],
        "changes": change_rows(cluster.changes.filter(kind="pool", subject=pool.name))[:_CHANGES_SHOWN],
    }
    return render(request, "pools/detail.html", context)


@requires(Role.OPERATOR, per_cluster=True)
def pool_edit(request: HttpRequest, cluster_pk: int, name: str | None = None) -> HttpResponse:
    cluster = visible_or_404(request, Cluster, pk=cluster_pk)
    try:
        observation = drafts.observation_of(cluster)
        pool = None if name is None else find_pool(cluster, name, observation.nodes, _source(request))
        editor = PoolEditor(cluster, observation, pool, posted(request), _source(request))
    except InputError as error:
        return gone(request, error, reverse("pools", query={"cluster": cluster.pk}))
    return run_editor(request, editor, "pools/editor.html", {"cluster": cluster, "pool": pool})


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def pool_delete(request: HttpRequest, cluster_pk: int, name: str) -> HttpResponse:
    cluster = visible_or_404(request, Cluster, pk=cluster_pk)
    back = reverse("pools", query={"cluster": cluster.pk})
    return propose_or_return(
        request, lambda: drafts.draft_pool_deletion(cluster, name, _source(request)), back
    )


# The released name of Azure's `pool_link`.
azure_link = partial(pool_link, slug="azure")
