"""Lets the status page see which background processes are alive."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import QuerySet
from django.utils import timezone

from clusters import liveness
from clusters.models import Heartbeat

logger = logging.getLogger(__name__)

SILENT_AFTER = liveness.SILENT_AFTER
INTERVAL_SECONDS = SILENT_AFTER.seconds // 3
BEAT = "beat"
# Kept by a task, so it shows that the whole way from beat through the broker to a worker is open.
TICKS = "ticks"
WORKER_PREFIX = "worker:"
# Pods get a new name each time, so those that were killed must be forgotten.
FORGET_WORKERS_AFTER = timedelta(hours=1)


def _workers() -> QuerySet[Heartbeat]:
    return Heartbeat.objects.filter(name__startswith=WORKER_PREFIX)


def any_worker_alive(database: str = "default") -> bool:
    recently = timezone.now() - SILENT_AFTER
    return _workers().using(database).filter(seen_at__gt=recently).exists()


@contextmanager
def beating(name: str, queue: str = "") -> Iterator[None]:
    stopped = threading.Event()
    thread = threading.Thread(target=_beat_until, args=(name, queue, stopped), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join(INTERVAL_SECONDS)


def _beat_until(name: str, queue: str, stopped: threading.Event) -> None:
    while not stopped.is_set():
        # For the chart's liveness probe, which must not fail just because the database is down.
        with suppress(OSError):
            (settings.DATA_DIR / "alive").touch()
        try:
            now = timezone.now()
            Heartbeat.objects.update_or_create(name=name, defaults={"seen_at": now, "queue": queue})
            _workers().filter(seen_at__lt=now - FORGET_WORKERS_AFTER).delete()
        except DatabaseError as error:
            logger.warning("The heartbeat of %s could not be saved: %s", name, error)
        finally:
            connection.close()
        stopped.wait(INTERVAL_SECONDS)
    with suppress(DatabaseError):
        _workers().filter(name=name).delete()
