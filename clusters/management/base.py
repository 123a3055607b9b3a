from typing import Any

from django.core.management.base import BaseCommand, CommandError

from clusters.errors import ClusterError, InputError

BAD_INPUT = 2


class EverynodeCommand(BaseCommand):
    """Turns every expected failure into a message and exit status 2."""

    # The checks import every page, which costs more than a whole poll of a small cluster.
    requires_system_checks: list[str] = []

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except (InputError, ClusterError) as error:
            raise CommandError(str(error), returncode=BAD_INPUT) from None
