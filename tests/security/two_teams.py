"""Two teams' clusters, with everything that people add to one. All of the hidden team's holds a marker."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.changes import workflow
from clusters.models import Cluster, Grant, Requirement, Waiver
from clusters.recording.recorder import record_failure, review_pairs
from dashboard.models import ApiToken, Channel, Delivery, Schedule
from dashboard.reports import archive
from dashboard.reports.alerts import messages
from dashboard.roles import set_role
from tests.pages.story import live_cluster, tell_story
from tests.pools.driving import pool_draft
from tests.reports.rows import channel_to

MARKER = "zq7"


def limited_user(name, *grants):
    user = User.objects.create_user(name)
    set_role(user, None)
    for role, selector in grants:
        Grant.objects.create(user=user, role=role, cluster_selector=selector)
    return user


def labelled_cluster(name, team):
    cluster = live_cluster(name)
    cluster.labels, cluster.allow_changes = {"team": team}, True
    cluster.save()
    return cluster


def furnished_cluster(team, suffix, token_owner):
    """Returns what crawled.txt calls $cluster, $node and so on."""
    selected = {"all_clusters": False, "cluster_selector": f"team={team}"}
    cluster = labelled_cluster(f"prod-{team}", team)
    requirement = Requirement.objects.create(
        name=f"logs-of-{team}", daemonsets=[f"agents/logs{suffix}"], **selected
    )
    tell_story(cluster, size=10, suffix=suffix)
    cluster.refresh_from_db()
    node = cluster.nodes.current().filter(pool__startswith="pool-1").first()
    first, *_, last = cluster.findings.open().order_by("pk")
    tomorrow = timezone.now() + timedelta(days=1)
    last.silence(team, f"Known to {team}", tomorrow)
    waivers = [
        Waiver.objects.create(requirement=each, cluster=cluster, owner=team, reason=team, expires_at=tomorrow)
        for each in Requirement.objects.applying_to(cluster)
    ]
    schedule = Schedule.objects.create(name=f"Daily for {team}", recipients=f"{team}@example.com", **selected)
    report = archive.send_now(schedule, team)
    archive.build(report.pk)
    channel = channel_to("json://127.0.0.1:9/", f"Pager of {team}", **selected)
    ApiToken.issue(token_owner, f"Script of {team}")
    return {
        "team": team,
        "cluster": cluster.pk,
        "cluster_name": cluster.name,
        "daemonset": cluster.daemonsets.get(name=f"sensor{suffix}").pk,
        "node": node.pk,
        "node_name": node.name,
        "pool": node.pool,
        "finding": first.pk,
        "requirement": requirement.pk,
        "requirement_name": requirement.name,
        "agent": f"sensor{suffix}",
        "incident": cluster.installs.get(subject=f"agents/sensor{suffix}").incident,
        "waiver": waivers[0].pk,
        "change": workflow.propose(pool_draft(cluster, node.pool, add_taints=["a=b:NoExecute"]), team).pk,
        "schedule": schedule.pk,
        "report": report.pk,
        "notification": _tell(channel, cluster).pk,
        "token": token_owner.api_tokens.first().pk,
    }


def add_hidden_team():
    values = furnished_cluster(MARKER, f"-{MARKER}", User.objects.create_user(MARKER))
    # The same agents as the visible cluster's, for whatever is worked out across the fleet.
    twin = tell_story(labelled_cluster(f"twin-{MARKER}", MARKER), size=10)
    review_pairs()
    dead = labelled_cluster(f"dead-{MARKER}", MARKER)
    record_failure(dead, timezone.now(), "refused", f"{MARKER}.example.com refused the connection.")
    Cluster.objects.filter(pk=dead.pk).update(next_poll_at=timezone.now() - timedelta(hours=1))
    # What is about the whole fleet, and what the visible team's channel was once told of another.
    archive.build(archive.send_now(Schedule.objects.create(name=f"Fleet {MARKER}"), MARKER).pk)
    _tell(channel_to("json://127.0.0.1:9/", f"Fleet {MARKER}"), twin)
    _tell(Channel.objects.earliest("pk"), twin)
    return values


def _tell(channel, cluster):
    notification = messages.firing(channel, list(cluster.findings.open()), {cluster.pk: cluster})
    notification.save()
    Delivery.objects.create(notification=notification)
    return notification
