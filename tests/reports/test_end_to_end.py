"""Real beat and workers, a real control plane, a real SMTP server and a real HTTP receiver."""

import re

from tests.processes.server import submit
from tests.reports.receivers import Mailbox, part
from tests.tools import eventually

UNSENT = "select id from dashboard_delivery where status <> 'sent'"


def post(session, server, path):
    token = session.cookies["csrftoken"]
    response = session.post(f"{server.url}{path}", {"csrfmiddlewaretoken": token}, timeout=60)
    assert response.ok, response.text


def test_reports_and_alerts_arrive_once_with_two_beats_and_two_workers(server, kube, webhook):
    mailbox = Mailbox()
    server.env |= {"EVERYNODE_EMAIL_URL": f"smtp://127.0.0.1:{mailbox.port}", "EVERYNODE_POLL_SECONDS": "5"}
    server.env["EVERYNODE_BASE_URL"] = server.url
    kube.add_node("general-0")
    kube.add_node("gpu-0", taints=["sku=gpu:NoSchedule"])
    kube.add_namespace("agents")
    kube.add_daemonset("log-shipper", "agents")
    kube.settle()
    server.start()
    server.spawn("beat")
    server.spawn("worker", "tasks", "--name", "second")
    server.run("import_kubeconfig", kube.plane.kubeconfig_path)
    server.add_user("admin")
    admin = server.login("admin")

    def create(path, **fields):
        response = submit(admin, f"{server.url}{path}", all_clusters="on", enabled="on", **fields)
        assert response.status_code == 302, response.text

    routed = {"min_severity": "warning", "codes": "coverage-gap", "hold_minutes": 0, "recovery_minutes": 0}
    create("/channels/new/", name="Hook", kind="apprise", url=webhook.url, **routed)
    create("/channels/new/", name="Mail", kind="email", recipients="on-call@example.com", **routed)
    timing = {
        "frequency": "cron",
        "cron": "0 0 29 2 *",
        "time_zone": "UTC",
        "weekday": 1,
        "time_of_day": "8:00",
    }
    create("/schedules/new/", name="Leap day", recipients="team@example.com", **timing)

    # The mail server is down at first, which holds up nothing else.
    eventually(lambda: webhook.titles)
    eventually(lambda: "Connection refused" in admin.get(f"{server.url}/alerts/", timeout=60).text)
    with mailbox.running():
        # As after years of downtime, in which two runs were missed.
        server.sql("update dashboard_schedule set next_run_at = '2020-02-29 00:00:00' returning id")
        (report,) = eventually(lambda: mailbox.to("team@example.com"))
        kube.set_taints("gpu-0", [])
        # The gap is not over until the agent is seen to work there.
        kube.settle()
        eventually(lambda: len(webhook.titles) > 1 and len(mailbox.to("on-call@example.com")) > 1)
        post(admin, server, "/channels/1/test/")
        eventually(lambda: len(webhook.titles) > 2 and not server.sql(UNSENT))

    told = [f"[{word}] coverage-gap: agents/log-shipper in test" for word in ("Warning", "Resolved")]
    assert webhook.titles == [*told, "Test of the channel “Hook”"]
    assert [each["Subject"] for each in mailbox.to("on-call@example.com")] == [
        f"[Everynode] {x}" for x in told
    ]
    assert len(mailbox.to("team@example.com")) == len(server.sql("select id from dashboard_report")) == 1
    assert "sku=gpu:NoSchedule" in part(report, "plain")
    for url in set(re.findall(r'href="([^"]+)"', part(report, "html"))):
        assert url.startswith(server.url)
        assert admin.get(url, allow_redirects=False, timeout=60).status_code == 200
    status = admin.get(f"{server.url}/status/", timeout=60).text
    assert "second" in status
    assert "s3cr3t" not in server.log
    assert "Traceback" not in server.log
