from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from django.db import transaction

from clusters.connecting import connect
from clusters.errors import InputError
from clusters.kube.connection import IN_CLUSTER_NAME, Connection, in_cluster
from clusters.kube.kubeconfig import find_files, read_files
from clusters.management.base import EverynodeCommand
from clusters.models import Cluster


class Command(EverynodeCommand):
    help = (
        "Adds or updates one cluster for each context of a kubeconfig, which is trusted as kubectl trusts it."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "file", nargs="?", metavar="FILE", help="Default: $KUBECONFIG, else ~/.kube/config."
        )
        parser.add_argument(
            "--context", action="append", metavar="NAME", help="Only this context. May be repeated."
        )
        parser.add_argument("--name", help="The cluster's name. Default: the context's.")
        parser.add_argument(
            "--replace",
            action="store_true",
            help="Let a known name stand for another server or authority. The cluster becomes read-only.",
        )
        parser.add_argument(
            "--in-cluster", action="store_true", help="Use this pod's service account, not a kubeconfig."
        )
        parser.add_argument(
            "--logs",
            action=BooleanOptionalAction,
            help="Whether failing agents' logs are read. Default: on for a new cluster, else as it was.",
        )

    def handle(
        self, *args: Any, file: str | None, context: list[str] | None, name: str | None, **options: Any
    ) -> None:
        if not options["in_cluster"]:
            source, connections = Cluster.Source.KUBECONFIG, _from_files(file, context, name)
        elif file or context:
            raise InputError("--in-cluster takes neither a file nor --context.")
        else:
            source, connections = Cluster.Source.IN_CLUSTER, {name or IN_CLUSTER_NAME: in_cluster()}
        with transaction.atomic():
            saved = [connect(*named, source, options["replace"]) for named in connections.items()]
            for cluster, _ in saved if options["logs"] is not None else ():
                cluster.read_logs = options["logs"]
                cluster.save(update_fields=["read_logs"])
        for cluster, outcome in saved:
            self.stdout.write(f"{outcome} {cluster.name} ({cluster.server})")
        if any(cluster.read_logs and outcome == "Added" for cluster, outcome in saved):
            self.stdout.write(
                "The logs of failing agents will be read, to say why. --no-logs turns that off."
            )


def _from_files(file: str | None, contexts: list[str] | None, name: str | None) -> dict[str, Connection]:
    kubeconfig = read_files(find_files(file))
    chosen = list(dict.fromkeys(contexts or kubeconfig.contexts))
    if name is not None and len(chosen) > 1:
        raise InputError(f"--name names one cluster. Choose one with --context: {', '.join(chosen[:20])}.")
    try:
        return {context if name is None else name: kubeconfig.connection(context) for context in chosen}
    except InputError as error:
        if len(chosen) == 1:
            raise
        raise InputError(f"{error}\nNothing was imported. To leave a context out, use --context.") from None
