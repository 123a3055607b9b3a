"""Clusters, DaemonSets, nodes and their states, as they are now."""

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Field, Query, Router, Status
from ninja.errors import HttpError

from clusters import documents
from clusters.analysis.vocabulary import Health, State
from clusters.documents import Document, explain_daemonset
from clusters.models import Cluster, DaemonSet, Node, NodeState
from clusters.models.current import NodeFacts
from clusters.recording.excluded import StateList
from clusters.scheduling import request_poll
from dashboard import selections
from dashboard.access import visible_or_404
from dashboard.api import schemas
from dashboard.api.auth import Token
from dashboard.api.parameters import SELECTOR_HELP, Id, InCluster, Page, Paging, Text, filled, narrowed
from dashboard.roles import Role

router = Router(tags=["Fleet"])


class ClusterFilter(Paging):
    name: Text | None = None
    unknown: bool | None = None
    selector: Text = Field("", description=SELECTOR_HELP)


class DaemonSetFilter(InCluster):
    namespace: Text | None = None
    name: Text | None = None
    health: Health | None = None


class NodeFilter(InCluster):
    name: Text | None = None
    pool: Text | None = None
    ready: bool | None = None
    architecture: Text | None = None
    container_runtime_version: Text | None = None
    kernel_version: Text | None = None
    kubelet_version: Text | None = None
    operating_system: Text | None = None
    os_image: Text | None = None


class NodeStateFilter(InCluster):
    daemonset_id: Id | None = None
    node_id: Id | None = None
    pool: Text | None = None
    state: list[State] = Field([], description="Repeat for several.")


@router.get("/clusters", response=Page[schemas.Cluster])
def list_clusters(request: HttpRequest, query: Query[ClusterFilter]) -> object:
    rows = narrowed(Cluster.objects.visible_to(request.user).matching(query.selector), name=query.name)
    return query.page([row for row in rows if query.unknown in (None, row.is_unknown)], _cluster)


@router.get("/clusters/{id}", response=schemas.Cluster)
def get_cluster(request: HttpRequest, id: Id) -> object:
    return _cluster(visible_or_404(request, Cluster, pk=id))


@router.post(
    "/clusters/{id}/poll", response={202: schemas.Cluster}, auth=Token(Role.OPERATOR, per_cluster=True)
)
def poll_cluster(request: HttpRequest, id: Id) -> object:
    """Asks a worker to poll now. Needs the operator role."""
    cluster = visible_or_404(request, Cluster, pk=id)
    if not cluster.is_polled:
        kind = "pushed" if cluster.is_pushed else "an imported dump"
        raise HttpError(409, f"This cluster is {kind}, so it cannot be polled.")
    request_poll(cluster)
    return Status(202, _cluster(cluster))


@router.get("/daemonsets", response=Page[schemas.DaemonSet], summary="List DaemonSets")
def list_daemonsets(request: HttpRequest, query: Query[DaemonSetFilter]) -> object:
    healths = [query.health] if query.health else None
    rows = selections.daemonsets(
        query.clusters(request.user), namespace=query.namespace, name=query.name, healths=healths
    )
    rows = rows.select_related("cluster")
    return query.page(rows.order_by("cluster__name", "namespace", "name"), _daemonset)


@router.get("/daemonsets/{id}", response=schemas.DaemonSet, summary="Get DaemonSet")
def get_daemonset(request: HttpRequest, id: Id) -> object:
    return _daemonset(visible_or_404(request, _daemonsets(), pk=id))


@router.get("/daemonsets/{id}/explain", response=schemas.Object, summary="Explain DaemonSet")
def explain(request: HttpRequest, id: Id) -> object:
    """Every node's state, as `everynode explain --format json` prints it for one DaemonSet."""
    return explain_daemonset(visible_or_404(request, _daemonsets(), pk=id))


@router.get("/nodes", response=Page[schemas.Node])
def list_nodes(request: HttpRequest, query: Query[NodeFilter]) -> object:
    exact = query.model_dump(exclude=set(InCluster.model_fields))
    rows = selections.nodes(query.clusters(request.user), **exact).prefetch_related("cluster")
    return query.page(rows.order_by("cluster__name", "name"), _node)


@router.get("/nodes/{id}", response=schemas.Node)
def get_node(request: HttpRequest, id: Id) -> object:
    return _node(visible_or_404(request, _nodes(), pk=id))


@router.get("/node-states", response=Page[schemas.NodeState])
def list_node_states(request: HttpRequest, query: Query[NodeStateFilter]) -> object:
    """One for each DaemonSet on each node."""
    daemonsets = narrowed(selections.daemonsets(query.clusters(request.user)), pk=query.daemonset_id)
    nodes = selections.nodes(query.clusters(request.user), pk=query.node_id, pool=query.pool)
    if not query.state or State.EXCLUDED in query.state:
        return query.page(StateList(daemonsets, nodes, query.state or tuple(State)), _node_state)
    rows = NodeState.objects.filter(daemonset__in=daemonsets, node__in=nodes, state__in=query.state)
    rows = rows.prefetch_related("daemonset__cluster", "node")
    return query.page(rows.order_by("daemonset_id", "node_id"), _node_state)


def node_facts(row: NodeFacts) -> Document:
    return filled(schemas.NodeFacts, row, pool=row.pool or None, nodeInfo=row.node_info)


def _daemonsets() -> QuerySet[DaemonSet]:
    return DaemonSet.objects.current().select_related("cluster")


def _nodes() -> QuerySet[Node]:
    return Node.objects.current().prefetch_related("cluster")


def _cluster(row: Cluster) -> Document:
    return filled(schemas.Cluster, row, **documents.cluster(row), unknown=row.is_unknown)


def _daemonset(row: DaemonSet) -> Document:
    place = {"cluster": row.cluster.name, "observed_at": row.cluster.observed_at}
    return filled(schemas.DaemonSet, row, **documents.daemonset(row), **place, states=row.state_counts)


def _node(row: Node) -> Document:
    cluster = row.cluster
    return filled(schemas.Node, row, **node_facts(row), cluster=cluster.name, stale=cluster.is_unknown)


def _node_state(row: NodeState) -> Document:
    cluster = row.daemonset.cluster
    names = {"cluster": cluster.name, "daemonset": row.daemonset.subject, "node": row.node.name}
    return filled(schemas.NodeState, row, **names, stale=cluster.is_unknown)
