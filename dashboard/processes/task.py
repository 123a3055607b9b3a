import logging
from typing import Any

from celery import Task
from kombu.exceptions import OperationalError

logger = logging.getLogger(__name__)


class WakeUpTask(Task):  # type: ignore[type-arg]  # Generic in the stubs only.
    """A broker that is down delays work but fails no request: the next tick finds what is due."""

    def apply_async(self, *args: Any, **options: Any) -> Any:
        try:
            return super().apply_async(*args, **options)
        except OperationalError as error:
            logger.warning("The broker did not take %s: %s", self.name, error)
            return None
