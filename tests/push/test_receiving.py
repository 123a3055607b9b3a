"""What the server does with a pusher's messages, in any order, and with what no pusher would send."""

import gzip
import json
import random
from datetime import timedelta

import msgspec
import pytest
from django.core.management import CommandError
from django.utils import timezone
from msgspec.structs import replace

from clusters.kube.differences import same_objects
from clusters.kube.observation import Container, LogReading, Namespace
from clusters.models import Cluster, PushToken, TimelineEvent
from clusters.push import unpacking
from clusters.push.messages import Failure
from clusters.recording import store
from tests.builders import NOW, daemonset, nodes, observe, pod, waiting
from tests.push.fixtures import create_token

NODES, AGENT = nodes(4), daemonset()


def crashing_on(count):
    pods = [(waiting if place < count else pod)(AGENT, on) for place, on in enumerate(NODES)]
    return observe(NODES, [AGENT], pods)


def holds(pushing, observation):
    return same_objects(store.load_observation(pushing.cluster), observation)


def test_what_an_api_server_accepts_in_one_object_does_not_stop_the_cluster_s_pushes(pushing):
    odd = pod(AGENT, NODES[0], containers=(Container("x" * 300, memory_limit=-(2**63)),))
    assert pushing.send(pushing.message(observe(NODES, [AGENT], [odd]))) == "recorded"


def test_a_change_builds_on_the_message_before(pushing):
    assert pushing.cluster.is_unknown
    assert pushing.send(pushing.message(crashing_on(0))) == "recorded"
    change = pushing.message(crashing_on(1), 2, since=crashing_on(0))
    assert (len(change.change.changed.pods), change.change.changed.nodes) == (1, ())
    assert pushing.send(change) == "recorded"
    assert holds(pushing, crashing_on(1))
    assert not pushing.cluster.is_unknown
    assert (pushing.cluster.sealed_connection, pushing.cluster.is_writable) == ("", False)


@pytest.mark.parametrize("seed", range(3))
def test_doubled_and_reordered_messages_never_give_a_state_that_was_not_or_an_older_one(pushing, seed):
    states = [crashing_on(count) for count in range(5)]
    messages = [pushing.message(states[0], 0, age=10)]
    messages += [pushing.message(states[n], n, since=states[n - 1], age=10 - n) for n in range(1, 5)]
    pushing.send(messages[0])
    reached = 0
    for message in random.Random(seed).choices(messages, k=15):
        outcome = pushing.send(message)
        assert (outcome == "recorded") == (message.number == reached + 1)
        reached += outcome == "recorded"
        assert holds(pushing, states[reached])
    assert reached


def test_a_late_message_does_not_end_a_silence(pushing):
    pushing.send(pushing.message(crashing_on(0)))
    long_ago = timezone.now() - timedelta(minutes=10)
    Cluster.objects.update(observed_at=long_ago, recorded_at=long_ago)
    assert "The pusher may have stopped" in pushing.cluster.unknown_reason
    for age in (300, -300):
        assert pushing.send(pushing.message(crashing_on(1), 2, age=age)) == "ignored"
    assert pushing.cluster.is_unknown


def test_two_pushers_do_no_harm(pushing):
    pushing.send(pushing.message(crashing_on(1)))
    events = TimelineEvent.objects.count()
    assert pushing.send(pushing.message(crashing_on(1), pusher="second")) == "recorded"
    assert pushing.send(pushing.message(crashing_on(2), 2, since=crashing_on(1))) == "needs-whole"
    failure = replace(pushing.message(crashing_on(0), 3), change=None, failure=Failure("dns", "No name."))
    assert pushing.send(failure) == "ignored"
    assert holds(pushing, crashing_on(1))
    assert (TimelineEvent.objects.count(), pushing.cluster.is_unknown) == (events, False)
    assert pushing.send(replace(failure, pusher="second")) == "recorded"
    assert pushing.cluster.unknown_reason.endswith("No name.")


def test_one_token_in_two_clusters_is_refused(pushing):
    first, other = (observe(NODES, namespaces=(Namespace(uid, "kube-system"),)) for uid in "ab")
    pushing.send(pushing.message(first))
    answer = pushing.post(pushing.message(other, pusher="second"))
    assert (answer.status_code, "Another Kubernetes cluster" in answer.json()["detail"]) == (422, True)


def test_logs_are_dropped_once_an_admin_turns_them_off(pushing):
    Cluster.objects.update(read_logs=False)
    logs = (LogReading("uid", "main", NOW, lines=("fatal",)),)
    assert not pushing.post(pushing.message(replace(crashing_on(1), logs=logs))).json()["read_logs"]
    assert store.load_observation(pushing.cluster).logs is None


def test_the_first_format_is_read_with_its_least_fields_and_with_unknown_ones(pushing):
    now = timezone.now().isoformat()
    changed = {"observed_at": now, "cluster_time": now, "nodes": [{"uid": "1", "name": "a", "later": 1}]}
    message = {"format": 1, "pusher": "old", "number": 1, "read_at": now, "change": {"changed": changed}}
    assert pushing.send(message) == "recorded"
    assert pushing.cluster.node_count == 1


@pytest.mark.parametrize(
    ("old", "new", "status", "cause"),
    [
        (b'"format":1', b'"format":99', 422, "Upgrade the server"),
        (b'"format":1', b'"format":"1"', 422, "not a pusher's message"),
        (b'"name":"general-0"', b'"name":"' + b"x" * 254 + b'"', 413, "`name` may be 253"),
        (b'"generation":1', b'"generation":9223372036854775808', 422, "64 bits"),
        (b'12:00:00Z"', b'12:00:00"', 422, "time zone"),
        (b'"nodes":[', b'"nodes":[' + b'{"uid":"1","name":"a"},' * 20_000, 413, "20,000 nodes"),
    ],
    ids=range(6),
)
def test_a_bad_message_is_refused_with_its_cause(pushing, old, new, status, cause):
    content = msgspec.json.encode(pushing.message(crashing_on(0)))
    assert old in content
    answer = pushing.post(content.replace(old, new), encoding="")
    assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.content
    assert pushing.cluster.observed_at is None


def test_size_is_limited_as_sent_and_once_unpacked(pushing, monkeypatch):
    monkeypatch.setattr(unpacking, "UNPACKED_BYTES", 10**6)
    monkeypatch.setattr(unpacking, "PACKED_BYTES", 10**6)
    assert "once unpacked" in pushing.post(gzip.compress(b" " * 10**7)).json()["detail"]
    assert "as sent" in pushing.post(b" " * (10**6 + 1)).json()["detail"]
    assert (
        "cut short" in pushing.post(gzip.compress(json.dumps({"format": 1}).encode())[:-9]).json()["detail"]
    )


@pytest.mark.parametrize("used", [{"window_requests": 300}, {"window_bytes": 400 * 10**6}])
def test_a_token_is_limited_for_the_minute(pushing, used):
    PushToken.objects.update(**used)
    answer = pushing.post(pushing.message(crashing_on(0)))
    assert (answer.status_code, answer["Retry-After"]) == (429, "60")
    PushToken.objects.update(window_started_at=timezone.now() - timedelta(minutes=1))
    assert pushing.send(pushing.message(crashing_on(0))) == "recorded"


def test_a_push_token_and_a_users_token_open_only_their_own_doors(pushing, admin_user, client):
    users = create_token("--user", admin_user.username)
    for token, status in ((pushing.token, 401), (users, 200)):
        for path in ("/api/v1/clusters", "/metrics"):
            assert client.get(path, headers={"Authorization": f"Bearer {token}"}).status_code == status
    assert pushing.post(pushing.message(crashing_on(0)), users).status_code == 401
    pushing.post(pushing.message(crashing_on(0)), create_token("--push", "other"))
    assert (pushing.cluster.node_count, Cluster.objects.get(name="other").node_count) == (0, 4)


def test_a_token_is_rotated_and_revoked(pushing, admin_client):
    def works(token):
        return pushing.post(pushing.message(crashing_on(0)), token).status_code == 200

    page = admin_client.post(f"/clusters/{pushing.cluster.pk}/push/tokens/")
    second = page.context["plain_command"].split()[0].partition("=")[2]
    assert works(pushing.token)
    assert works(second)
    first = PushToken.find(pushing.token)
    settings = admin_client.post(f"/clusters/{first.cluster_id}/push/tokens/{first.pk}/revoke/", follow=True)
    assert second not in settings.text
    assert (works(pushing.token), works(second)) == (False, True)
    third = create_token("--push", "private", "--revoke-others")
    assert (works(second), works(third)) == (False, True)


def test_a_token_does_not_come_back_to_life_after_a_time_of_polling(pushing, config):
    config.apply("clusters: [{name: private, kubeconfig: {file: kubeconfig}}]")
    config.apply("clusters: [{name: private, push: true}]")
    assert pushing.post(pushing.message(crashing_on(0))).status_code == 401


def test_a_cluster_that_waits_for_its_pusher_leads_to_the_command(pushing, admin_client):
    page = admin_client.get(f"/clusters/{pushing.cluster.pk}/").text
    assert f'/clusters/{pushing.cluster.pk}/settings/">Its settings</a> give the command' in page


def test_the_connect_page_gives_one_command(admin_client, settings):
    settings.BASE_URL, settings.PUSHER_IMAGE = "https://everynode.test", "registry.test:5000/everynode:7"
    assert "/connect/push/" in admin_client.get("/connect/").text
    command = admin_client.post("/connect/push/", {"name": "edge"}).context["helm_command"]
    assert "image.repository=registry.test:5000/everynode " in command
    assert "push.server=https://everynode.test " in command
    assert PushToken.find(command.rpartition("=")[2]).cluster.name == "edge"
    assert "A cluster has this name" in admin_client.post("/connect/push/", {"name": "edge"}).text


@pytest.mark.parametrize(
    ("arguments", "cause"), [(("--user", "nobody"), "No user"), (("--push", "dumped"), "an imported dump")]
)
def test_create_token_names_what_is_wrong(db, arguments, cause):
    Cluster.objects.create(name="dumped", source=Cluster.Source.DUMP)
    with pytest.raises(CommandError, match=cause):
        create_token(*arguments)
