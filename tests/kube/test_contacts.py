"""What a worker keeps open between polls, against a real API server."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from clusters.errors import ClusterError
from clusters.kube import contacts as contacts_module
from clusters.kube.api import KubeApi
from clusters.kube.contacts import Contacts
from clusters.kube.differences import same_objects
from clusters.kube.reader import read_cluster
from tests.builders import daemonset, nodes, observe
from tests.kube.clients import connection_from
from tests.kube.relays import Front, serving
from tests.tools import eventually


@pytest.fixture
def contacts():
    kept = Contacts()
    yield kept
    kept.close()


def read(contacts, connection, earlier=(None, None), pk=1):
    with contacts.using(pk, KubeApi(connection)) as contact:
        observation, cursor = read_cluster(contact.api, *contact.latest(*earlier))
        contacts.follow(contact, observation, cursor, 60)
    return contact, (observation, cursor)


def test_a_burst_that_the_server_has_forgotten_needs_no_new_list(kube, contacts):
    kube.add_nodes("general", 2)
    with serving(Front(kube.plane)) as front:
        connection = connection_from(front.kubeconfig())
        contact, first = read(contacts, connection)
        eventually(lambda: ("nodes", "watch") in front.requests)
        kube.add_nodes("burst", 5)
        eventually(lambda: len(contact.latest(*first)[0].nodes) == 7)

        def forgetful(exchange):
            if exchange.query["resourceVersion"] != first[1].resource_versions["nodes"]:
                return exchange.relay()
            return exchange.stream([json.dumps({"type": "ERROR", "object": {"code": 410}}).encode() + b"\n"])

        front.spoil("nodes", forgetful, kinds=("watch",))
        _, (heard, cursor) = read(contacts, connection, first)
        assert cursor.listed_at == first[1].listed_at
        with KubeApi(connection) as api:
            listed, unwatched = read_cluster(api, *first)
        assert unwatched.listed_at > cursor.listed_at
        assert same_objects(heard, listed)
        contacts.close()


def test_connections_are_used_again_but_never_with_other_credentials(kube, contacts):
    connection = connection_from(kube.plane.kubeconfig())
    contact, first = read(contacts, connection)
    transport = contact.api._transport
    assert read(contacts, connection, first)[0].api._transport is transport
    with pytest.raises(ClusterError) as refused:
        read(contacts, connection_from(kube.plane.kubeconfig(user={"token": "revoked"})), first)
    assert (refused.value.status, contact.watches) == (401, None)


def test_a_crowd_of_connections_is_not_kept(kube, contacts):
    def transport_after(pk, watches):
        with contacts.using(pk, KubeApi(connection_from(kube.plane.kubeconfig()))) as contact:
            query = {"watch": "true", "timeoutSeconds": 1}
            with ThreadPoolExecutor(watches) as pool:
                list(pool.map(list, [contact.api.stream("/api/v1/nodes", query) for _ in range(watches)]))
        return contact.api._transport

    assert (transport_after(1, watches=3) is None, transport_after(2, watches=12) is None) == (False, True)


def test_a_late_poll_connects_afresh_and_keeps_what_was_noted(kube, contacts):
    connection = connection_from(kube.plane.kubeconfig())
    contact, first = read(contacts, connection)
    transport, notes = contact.api._transport, contact.api.notes
    contact.used_at -= contacts_module.IDLE_SECONDS
    api = read(contacts, connection, first)[0].api
    assert api._transport is not transport
    assert api.notes is notes


def test_a_much_larger_cluster_takes_the_place_of_the_smallest(kube, contacts, monkeypatch):
    monkeypatch.setattr(contacts_module, "WATCHED_CLUSTERS", 1)
    connection = connection_from(kube.plane.kubeconfig())
    small, (_, cursor) = read(contacts, connection)
    other, _ = read(contacts, connection, pk=2)
    assert (bool(small.watches), bool(other.watches)) == (True, False)
    contacts.follow(other, observe(nodes(3), [daemonset()]), cursor, 60)
    assert (bool(small.watches), bool(other.watches)) == (False, True)


def test_a_busy_worker_asks_for_what_rarely_changes_in_turn_or_when_an_agent_changes(
    kube, contacts, monkeypatch
):
    monkeypatch.setattr(contacts_module, "SPARING_FROM", 0)
    monkeypatch.setattr(contacts, "follow", lambda *_: None)
    connection = connection_from(kube.plane.kubeconfig())
    _, last = read(contacts, connection, pk=0)

    def sees(namespace):
        nonlocal last
        _, last = read(contacts, connection, last, pk=0)
        return namespace in {each.name for each in last[0].namespaces}

    kube.add_namespace("in-turn")
    assert [sees("in-turn") for _ in range(4)] == [False, False, False, True]
    kube.add_namespace("with-an-agent")
    kube.add_daemonset("agent", "with-an-agent")
    assert sees("with-an-agent")
    assert last[0].server_version


def test_a_busy_worker_sees_a_new_revision_with_its_rollout(kube, contacts, monkeypatch):
    monkeypatch.setattr(contacts_module, "SPARING_FROM", 0)
    monkeypatch.setattr(contacts, "follow", lambda *_: None)
    connection = connection_from(kube.plane.kubeconfig())

    def await_generation(number):
        eventually(lambda: kube.daemonset("agent")["status"].get("observedGeneration") == number)

    uid = kube.add_daemonset("agent")["metadata"]["uid"]
    await_generation(1)
    _, first = read(contacts, connection, pk=0)
    kube.set_image("agent", "agent:next")
    await_generation(2)
    contact, (seen, _) = read(contacts, connection, first, pk=0)
    assert contact.api.is_sparing
    assert sorted(each.number for each in seen.revisions if each.owner_uid == uid) == [1, 2]
