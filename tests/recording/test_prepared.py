"""The statements that are built once do what Django's own would."""

import pytest
from django.forms import model_to_dict

from clusters.models import Cluster, DaemonSet, Finding
from clusters.models.prepared import Prepared, save_changes, update_rows
from clusters.recording.recorder import record
from tests.builders import daemonset, later, nodes, observe, waiting

pytestmark = pytest.mark.on_postgres


def columns_of(row):
    return {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}


@pytest.fixture
def two_clusters(db):
    agent, fleet = daemonset(), nodes(2)
    clusters = [Cluster.objects.create(name=name, source="dump", labels={"env": name}) for name in "ab"]
    for cluster in clusters:
        record(cluster, observe(fleet, [agent], [waiting(agent, node) for node in fleet]))
    return clusters


@pytest.mark.parametrize(("model", "path"), [(Cluster, "pk"), (DaemonSet, "cluster"), (Finding, "cluster")])
def test_a_prepared_query_gives_the_rows_of_whichever_id_it_is_asked_for(two_clusters, model, path):
    prepared = Prepared(lambda pk: model.objects.filter(**{path: pk}))
    for cluster in two_clusters:
        expected = list(map(columns_of, model.objects.filter(**{path: cluster.pk})))
        assert list(map(columns_of, prepared(cluster.pk))) == expected != []
    assert prepared.first(0) is None


def test_it_gives_chosen_columns_too(two_clusters):
    first = two_clusters[0]

    def own(pk):
        return Cluster.objects.filter(pk=pk)

    assert Prepared(lambda pk: own(pk).values_list("labels", flat=True))(first.pk) == [{"env": "a"}]
    assert Prepared(lambda pk: own(pk).values_list("name", "created_at"))(first.pk) == [
        ("a", first.created_at)
    ]
    [partial] = Prepared(lambda pk: own(pk).defer("labels"))(first.pk)
    assert (partial.get_deferred_fields(), model_to_dict(partial)) == ({"labels"}, model_to_dict(first))


def test_an_update_changes_only_the_rows_that_match(two_clusters):
    first, second = two_clusters
    values = {"labels": {"it's": "%s"}, "queued_at": later(seconds=1.5), "is_hurried": True}
    assert update_rows(Cluster, {"pk": first.pk, "queued_at": None}, **values) == 1
    assert update_rows(Cluster, {"pk": first.pk, "queued_at": None}, failures=1) == 0
    assert update_rows(Cluster, {"queued_at": values["queued_at"]}, failures=2) == 1
    assert Cluster.objects.filter(failures=2).values(*values).get() == values
    assert Cluster.objects.get(failures=0, queued_at=None) == second


def test_only_what_differs_is_written(two_clusters, django_assert_num_queries):
    cluster = two_clusters[0]
    Cluster.objects.update(pool_label="set meanwhile")
    with django_assert_num_queries(0):
        assert save_changes(cluster, pool_label="") == {}
    assert save_changes(cluster, pool_label="", failures=3) == {"failures": 3}
    assert Cluster.objects.filter(failures=3, pool_label="set meanwhile").get() == cluster
