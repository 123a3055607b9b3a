import json
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from clusters.analysis.fleet.gate import FEWEST_NODES, Outcome
from clusters.analysis.wording import printable
from clusters.errors import InputError
from clusters.management.base import EverynodeCommand
from clusters.remote import SERVER_HELP, Server, ServerError

EXIT_STATUSES = {Outcome.PASS.value: 0, Outcome.WORSE.value: 1, Outcome.TOO_LITTLE_EVIDENCE.value: 3}
_VERDICTS = {1: "Stop the rollout.", 3: "Wait for more evidence, and ask again."}


class Command(EverynodeCommand):
    help = "Exits 0 if a version does no worse than the agent's others, 1 if worse, 3 if too soon to say."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent", metavar="AGENT", help="A name from `everynode agents`.")
        # Django has an option with this name, and keeps it under the same key.
        parser.add_argument("release", metavar="VERSION", help="A tag, a digest or a whole image reference.")
        parser.add_argument("--selector", default="", help="Cluster labels, as for kubectl -l.")
        parser.add_argument(
            "--min-nodes",
            type=int,
            default=FEWEST_NODES,
            metavar="N",
            help=f"The fewest nodes on which the version can pass. Default: {FEWEST_NODES}.",
        )
        parser.add_argument("--format", choices=["text", "json"], default="text")
        parser.add_argument("--server", metavar="URL", help=SERVER_HELP)

    def handle(
        self, *args: Any, agent: str, release: str, selector: str, min_nodes: int, **options: Any
    ) -> None:
        if not (agent.strip() and release.strip()):
            raise InputError("AGENT and VERSION must not be empty.")
        if min_nodes < 1:
            raise InputError("--min-nodes must be 1 or more.")
        if options["server"] is None:
            answer = _ask_database(agent, release, selector, min_nodes)
        else:
            query = {"agent": agent, "version": release, "selector": selector, "min_nodes": min_nodes}
            answer = _checked(Server(options["server"]).get("gate", **query))
        is_json = options["format"] == "json"
        self.stdout.write(json.dumps(answer, indent=2) if is_json else printable(answer["sentence"]))
        if status := EXIT_STATUSES[answer["outcome"]]:
            raise CommandError(_VERDICTS[status], returncode=status)


def _ask_database(agent: str, version: str, selector: str, fewest_nodes: int) -> dict[str, Any]:
    # Imported here, since --server runs without the models.
    from clusters.fleet.directory import Directory
    from clusters.fleet.gating import gate_document
    from clusters.recording.catching_up import catch_up

    catch_up()
    return gate_document(Directory.of(None, selector), agent, version, fewest_nodes)


def _checked(answer: object) -> dict[str, Any]:
    if isinstance(answer, dict) and str(answer.get("outcome")) in EXIT_STATUSES and "sentence" in answer:
        return answer | {"sentence": str(answer["sentence"])}
    raise ServerError("The server's answer is not a gate's. Check the address that --server gives.")
