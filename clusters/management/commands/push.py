import logging
import signal
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any

from clusters.analysis.wording import count
from clusters.errors import InputError
from clusters.kube.connection import Connection, in_cluster
from clusters.kube.kubeconfig import find_files, read_files, refreshed
from clusters.management.base import EverynodeCommand
from clusters.push.pusher import Pusher
from clusters.push.sending import Sender
from clusters.remote import TOKEN_VARIABLE


class Command(EverynodeCommand):
    help = "Reads one cluster, and sends what it sees to an Everynode server. Needs no database."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--server",
            required=True,
            metavar="URL",
            help=f"The Everynode to send to, with the cluster's push token in {TOKEN_VARIABLE}.",
        )
        source = parser.add_mutually_exclusive_group()
        source.add_argument("--kubeconfig", metavar="FILE", help="Default: $KUBECONFIG, else ~/.kube/config.")
        source.add_argument("--in-cluster", action="store_true", help="Use this pod's service account.")
        parser.add_argument("--context", metavar="NAME", help="Default: the kubeconfig's current one.")
        parser.add_argument("--once", action="store_true", help="Send one observation, and exit.")
        parser.add_argument("--no-logs", action="store_true", help="Read no logs, even if the server asks.")
        parser.add_argument("--alive-file", type=Path, metavar="FILE", help="Touch it, for a liveness probe.")

    def handle(self, *args: Any, server: str, alive_file: Path | None, **options: Any) -> None:
        sender = Sender(server)
        pusher = Pusher(_connector(options), sender, logs=not options["no_logs"])
        if options["once"]:
            observation = pusher.push_once()
            nodes, daemonsets = count(len(observation.nodes), "node"), len(observation.daemonsets)
            self.stdout.write(f"{sender.status.cluster}: pushed {nodes}, {count(daemonsets, 'DaemonSet')}")
            return
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.INFO)
        # As a container's first process, it would otherwise ignore the signal and have to be killed.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        self.stderr.write(f"Pushing to {sender.url}.")
        pusher.run(lambda: _touch(alive_file))


def _connector(options: dict[str, Any]) -> Callable[[], Connection]:
    """What it gives picks up credentials that are rotated in their files."""
    if options["in_cluster"]:
        if options["context"]:
            raise InputError("--in-cluster takes no --context.")
        in_cluster()
        return in_cluster
    kubeconfig = read_files(find_files(options["kubeconfig"]))
    connection = kubeconfig.connection(kubeconfig.chosen_context(options["context"]))
    return lambda: refreshed(connection)


def _touch(file: Path | None) -> None:
    try:
        if file:
            file.touch()
    except OSError as error:
        raise InputError(f"--alive-file: {file} cannot be written: {error.strerror}.") from None
