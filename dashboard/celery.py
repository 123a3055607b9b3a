"""The Celery app. Messages only wake workers: what is due, and who has it, is kept in the database."""

import os
from typing import Any

from celery import Celery, signals
from celery.schedules import crontab

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")

POLLS_QUEUE = "polls"
TASKS_QUEUE = "tasks"


def _every(seconds: int, task: str) -> dict[str, object]:
    # A tick that has waited is dropped, as a newer one is behind it.
    return {"task": task, "schedule": seconds, "options": {"expires": seconds + 5}}


app = Celery("everynode", task_cls="dashboard.processes.task:WakeUpTask")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.add_defaults(
    lambda: {
        "task_default_queue": TASKS_QUEUE,
        "task_routes": {
            "clusters.tasks.poll_cluster": {"queue": POLLS_QUEUE},
            "clusters.changes.tasks.refresh_link": {"queue": POLLS_QUEUE},
        },
        "task_ignore_result": True,
        "worker_enable_remote_control": False,
        "broker_connection_max_retries": None,
        "broker_channel_error_retry": True,
        "beat_schedule": {
            "polls": _every(1, "clusters.tasks.schedule_polls"),
            "chores": _every(2, "clusters.tasks.do_chores"),
            "changes": _every(2, "clusters.changes.tasks.tick"),
            "reports and alerts": _every(5, "dashboard.tasks.tick"),
            "bad pairs": _every(30, "clusters.tasks.review_fleet"),
            "pruning": {
                "task": "clusters.tasks.prune_history",
                "schedule": crontab(minute="17"),
                "options": {"expires": 3600},
            },
        },
    }
)
app.autodiscover_tasks(["clusters", "clusters.changes", "dashboard"])
# The current app is per thread, and both the web server and the workers use threads.
app.set_default()


@signals.setup_logging.connect
def keep_djangos_logging(**_: Any) -> None:
    """Celery replaces the logging set-up unless this signal has a receiver."""
