from typing import Any

from django.conf import settings

from clusters.errors import InputError
from clusters.management.base import EverynodeCommand
from clusters.secrets import reseal_all
from dashboard import environment
from dashboard.processes.heartbeat import any_worker_alive


class Command(EverynodeCommand):
    help = (
        "Encrypts all stored credentials again: with the first of EVERYNODE_ENCRYPTION_KEYS if that is set, "
        "and otherwise with a new key, which replaces the one in the data folder."
    )

    def handle(self, *args: Any, **options: Any) -> None:
        if environment.text("EVERYNODE_ENCRYPTION_KEYS"):
            self._reseal(settings.ENCRYPTION_KEYS)
            self.stdout.write("Only the first key in EVERYNODE_ENCRYPTION_KEYS is needed now.")
        else:
            self._replace_generated_key()
            self.stdout.write(f"The new key is in {settings.ENCRYPTION_KEY_FILE}. Back it up.")

    def _replace_generated_key(self) -> None:
        if any_worker_alive():
            raise InputError("Everynode is running, and would go on using the old key. Stop it first.")
        keys = [environment.new_encryption_key(), *settings.ENCRYPTION_KEYS]
        # The file holds both keys until every row is done, so an interruption loses nothing.
        environment.write_key_file(settings.ENCRYPTION_KEY_FILE, "\n".join(keys), replace=True)
        self._reseal(keys)
        environment.write_key_file(settings.ENCRYPTION_KEY_FILE, keys[0], replace=True)

    def _reseal(self, keys: list[str]) -> None:
        resealed, lost = reseal_all(keys)
        for row in lost:
            self.stderr.write(
                f"No key opens the credentials of {row._meta.verbose_name} “{row}”. Enter them again."
            )
        self.stdout.write(f"Credentials encrypted again: {resealed}.")
