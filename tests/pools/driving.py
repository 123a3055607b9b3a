"""Takes a change through its steps in this process, as a worker's ticks would."""

import shlex
import subprocess

from django.utils import timezone

from clusters.changes import drafts, linking, noticing, worker, workflow
from clusters.models import AzureLink, Change
from clusters.polling import poll
from clusters.pools.syntax import parse_mark_edit
from tests.tools import program


def link(cluster, arm):
    made = AzureLink.objects.create(cluster=cluster, resource_id=arm.api.cluster, method="azure_cli")
    return refreshed(made)


def refreshed(azure_link):
    AzureLink.objects.update(next_refresh_at=timezone.now())
    linking.refresh(azure_link.pk)
    azure_link.refresh_from_db()
    return azure_link


def pool_draft(cluster, name, fields=None, **marks):
    return drafts.draft_pool_edit(cluster, name, parse_mark_edit(**marks), fields)


def queue(draft):
    change = workflow.propose(draft, "first")
    return workflow.apply(change, "first", change.confirmation)


def step(change):
    """One step, with no wait for it to fall due."""
    Change.objects.filter(pk=change.pk).update(next_step_at=timezone.now())
    worker.advance(change.pk)
    return Change.objects.get(pk=change.pk)


def written(change):
    """Steps until the write is over, whether or not it worked."""
    for _ in range(20):
        if (change := step(change)).status not in ("queued", "applying"):
            return change
    raise AssertionError(change.result)


def finished(change, kube):
    """Steps, lets the controllers act and polls, until the change has ended."""
    change = written(change)
    for _ in range(10):
        if not change.is_under_way:
            return change
        kube.settle()
        poll(change.cluster)
        change = step(change)
    raise AssertionError(change.result)


def settled(cluster, kube):
    kube.settle()
    poll(cluster)
    cluster.refresh_from_db()


def accepted(draft):
    """Written, and taken as verified, which would need real nodes."""
    change = written(queue(draft))
    assert change.status == "verifying", change.result
    Change.objects.filter(pk=change.pk).update(status="succeeded")
    return Change.objects.get(pk=change.pk)


def exported(draft):
    """By format."""
    return {each["format"]: each["text"] for each in workflow.propose(draft, "first").exports}


def noticed(change):
    """As the next tick would leave it."""
    Change.objects.update(next_step_at=timezone.now())
    for cluster_id in noticing.due_clusters():
        noticing.notice(cluster_id)
    return Change.objects.get(pk=change.pk)


def run_script(script, **programs):
    """Runs it in a POSIX shell, with each named program replaced by the given words."""
    functions = "".join(f'{name}() {{ {shlex.join(words)} "$@"; }}\n' for name, words in programs.items())
    return subprocess.run(["sh", "-ec", functions + script], capture_output=True, text=True)


def kubectl_of(plane):
    return [
        program("kubectl"),
        f"--kubeconfig={plane.kubeconfig_path}",
        f"--cache-dir={plane.folder / 'cache'}",
    ]
