"""Rows that one worker at a time may work on. A lease expires, so a dead worker loses nothing."""

import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Self

from django.conf import settings
from django.db import DatabaseError, connection, models
from django.utils import timezone

logger = logging.getLogger(__name__)


def unleased() -> models.Q:
    return models.Q(lease_until=None) | models.Q(lease_until__lt=timezone.now())


def _expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


class Leased(models.Model):
    lease_token = models.UUIDField(null=True, editable=False)
    lease_until = models.DateTimeField(null=True, editable=False)

    class Meta:
        abstract = True

    @classmethod
    @contextmanager
    def claim(cls, pk: int, *conditions: models.Q) -> Iterator[Self | None]:
        """Yields the row, held until the block ends; or None if it is taken or fails the conditions."""
        token = uuid.uuid4()
        rows = cls._default_manager.filter(pk=pk)
        free = rows.filter(unleased(), *conditions)
        # Looking first spares a doubled message the wait for SQLite's write lock.
        if not (free.exists() and free.update(lease_token=token, lease_until=_expiry())):
            yield None
            return
        held = rows.filter(lease_token=token)
        done = threading.Event()
        threading.Thread(target=_renew, args=(held, done), daemon=True).start()
        try:
            yield held.first()
        finally:
            done.set()
            held.update(lease_token=None, lease_until=None)


def _renew(held: models.QuerySet[Leased], done: threading.Event) -> None:
    while not done.wait(settings.LEASE_SECONDS / 3):
        try:
            held.update(lease_until=_expiry())
        except DatabaseError as error:
            logger.warning("A lease could not be renewed: %s", error)
        finally:
            connection.close()
