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

from clusters.kube.deadlines import deadlines
from clusters.models.prepared import update_rows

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
        with _holding(cls, pk, token):
            yield rows.filter(lease_token=token).first()

    @contextmanager
    def hold(self, *unchanged: str) -> Iterator[bool]:
        """Claims a row that was just read. False if it is taken, or a named field has changed since."""
        token, until = uuid.uuid4(), _expiry()
        as_read = {name: getattr(self, name) for name in ("pk", "lease_token", "lease_until", *unchanged)}
        is_free = self.lease_until is None or self.lease_until < timezone.now()
        if not (is_free and update_rows(type(self), as_read, lease_token=token, lease_until=until)):
            yield False
            return
        self.lease_token, self.lease_until = token, until
        with _holding(type(self), self.pk, token):
            yield True


@contextmanager
def _holding(model: type[Leased], pk: int, token: uuid.UUID) -> Iterator[None]:
    held, done = {"pk": pk, "lease_token": token}, threading.Event()

    def begin_renewing() -> None:
        threading.Thread(target=_renew, args=(model, held, done), daemon=True).start()

    try:
        # Most work is over by then, and needs no thread.
        with deadlines.after(settings.LEASE_SECONDS / 3, begin_renewing):
            yield
    finally:
        done.set()
        update_rows(model, held, lease_token=None, lease_until=None)


def _renew(model: type[Leased], held: dict[str, object], done: threading.Event) -> None:
    while not done.is_set():
        try:
            update_rows(model, held, lease_until=_expiry())
        except DatabaseError as error:
            logger.warning("A lease could not be renewed: %s", error)
        finally:
            connection.close()
        done.wait(settings.LEASE_SECONDS / 3)
