"""deploy/rbac-read.yaml is enough, and nothing in it is spare."""

import pytest

from clusters.kube.access import check_access
from clusters.kube.api import KubeApi
from clusters.kube.errors import ClusterError
from tests.kube.accounts import GRANTS
from tests.kube.clients import connection_from, read, timeless


@pytest.mark.usefixtures("watch_every_kind")
def test_the_manifest_shows_all_that_an_admin_sees_and_lets_every_watch_resume(kube, reader, front):
    kube.add_nodes("a", 2)
    kube.add_daemonset("agent")
    kube.settle()
    earlier = read(reader.kubeconfig())
    kube.add_node("new")
    kube.settle()

    observation, _ = read(reader.kubeconfig(server=front.url), *earlier)

    assert timeless(observation) == timeless(read(kube.plane.kubeconfig())[0])
    assert (len(observation.pods), observation.missing) == (3, ())
    assert front.asked_for("list") == {"version"}
    # So a verb that is granted and never used would fail here.
    used = {("list", name) for name in front.asked_for("head")} | {
        ("watch", name) for name in front.asked_for("watch")
    }
    assert used == {(verb, resource) for verb, _, resource in GRANTS}


def test_the_connection_test_names_any_one_permission_that_is_taken_away(reader):
    for verb, group, resource in GRANTS:
        reader.go_without(f"{verb} {resource}")
        [access] = check_access([KubeApi(connection_from(reader.kubeconfig()))])
        assert list(map(str, access.lacks)) == [f"{verb} {resource}.{group}".rstrip(".")]
        is_missed = verb == "list" and resource != "priorityclasses"
        if access.can_poll:
            assert read(reader.kubeconfig())[0].missing == ((resource,) if is_missed else ())
        else:
            with pytest.raises(ClusterError, match=f'cannot list resource "{resource}"'):
                read(reader.kubeconfig())


def test_with_no_credentials_every_permission_is_named(control_plane):
    [access] = check_access([KubeApi(connection_from(control_plane.kubeconfig(user={})))])
    assert len(access.lacks) == len(GRANTS)
