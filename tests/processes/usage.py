"""Uses a running installation as a team would, so that every part of it has stored something."""

from tests.processes.server import submit
from tests.tools import eventually

POD_SECRET = "value-in-a-pod-environment"


def issue_token(server, user):
    return server.python(
        "import json\n"
        "from dashboard.models import ApiToken\n"
        f"print(json.dumps(ApiToken.issue(User.objects.get(username={user!r}), 'tests')))"
    )


def use(server, kube, webhook):
    """Leaves a stalled rollout, a closed gap, alerts and a report. Gives the admin's API token."""
    kube.add_nodes("general", 3)
    kube.add_nodes("gpu", 1, taints=["sku=gpu:NoSchedule"])
    variables = [{"name": "KEY", "value": POD_SECRET}]
    container = {"name": "agent", "image": "registry.invalid/agent:1", "env": variables, "args": [POD_SECRET]}
    kube.add_daemonset("agent", containers=[container])
    kube.fail(image="registry.invalid/agent:2", reason="ImagePullBackOff")
    kube.settle()
    server.env |= {"EVERYNODE_POLL_SECONDS": "3"}
    server.start()
    server.add_user("admin")
    token, admin = issue_token(server, "admin"), server.login("admin")

    def api(path, method="GET", **options):
        return server.api(token, path, method, **options)

    def create(path, **fields):
        response = submit(admin, f"{server.url}{path}", all_clusters="on", enabled="on", **fields)
        assert response.status_code == 302, response.text

    at_once = {"min_severity": "warning", "hold_minutes": 0, "recovery_minutes": 0}
    create("/channels/new/", name="Hook", kind="apprise", url=webhook.url, **at_once)
    timing = {"frequency": "cron", "cron": "0 0 29 2 *", "time_zone": "UTC", "weekday": 1}
    create("/schedules/new/", name="Leap day", time_of_day="8:00", **timing)
    server.run("import_kubeconfig", kube.plane.kubeconfig_path)
    server.sql("update clusters_cluster set allow_changes = true returning id")
    eventually(lambda: any("coverage-gap" in title for title in webhook.titles))

    with kube.running():
        edit = {"kind": "set_tolerations", "daemonset_id": 1, "tolerations": [{"operator": "Exists"}]}
        change = api("/changes", "POST", json={"edit": edit})
        api(f"/changes/{change['id']}/apply", "POST")
        eventually(lambda: api(f"/changes/{change['id']}")["status"] == "succeeded")
        kube.set_image("agent", "registry.invalid/agent:2")
        eventually(lambda: api("/daemonsets/1")["health"] == "stalled")
    api("/schedules/1/send", "POST")
    eventually(lambda: server.sql("select id from dashboard_report where build_at is null"))
    return token
