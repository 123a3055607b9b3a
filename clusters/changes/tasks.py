from celery import shared_task

from clusters.changes import linking, noticing, worker


@shared_task
def tick() -> None:
    for change_id in worker.due_changes():
        advance_change.apply_async((change_id,), expires=10)
    for link_id in linking.due_links():
        refresh_link.apply_async((link_id,), expires=10)
    for cluster_id in noticing.due_clusters():
        notice_changes.apply_async((cluster_id,), expires=10)


@shared_task
def advance_change(change_id: int) -> None:
    worker.advance(change_id)


@shared_task
def refresh_link(link_id: int) -> None:
    linking.refresh(link_id)


@shared_task
def notice_changes(cluster_id: int) -> None:
    noticing.notice(cluster_id)
