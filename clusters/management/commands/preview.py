import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from django.core.management.base import CommandError

from clusters.analysis.vocabulary import Severity
from clusters.errors import InputError
from clusters.kube.files import Upload
from clusters.management.base import EverynodeCommand
from clusters.previews.answer import answer
from clusters.previews.formats import FORMATS
from clusters.previews.proposal import MEDIA_TYPE, Proposal
from clusters.previews.reading import read_proposal
from clusters.previews.summary import Json, failure_of
from clusters.previews.targets import read_scope
from clusters.remote import SERVER_HELP, Server

_SUFFIXES = (".yaml", ".yml", ".json")


class Command(EverynodeCommand):
    help = "Shows what manifests or a Terraform plan would do to the agents. Changes nothing."
    stealth_options = ("stdin",)

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "files",
            nargs="*",
            metavar="FILE",
            help="Rendered manifests, a folder of them, or `terraform show -json`. - is standard input.",
        )
        parser.add_argument(
            "--cluster", action="append", default=[], metavar="NAME", help="Repeat for several. Default: all."
        )
        parser.add_argument(
            "--selector", default="", help="Only clusters with these labels, as for kubectl -l."
        )
        parser.add_argument(
            "-n", "--namespace", default="", metavar="NAME", help="For DaemonSets that name none."
        )
        parser.add_argument(
            "--delete",
            action="append",
            default=[],
            metavar="NAMESPACE/NAME",
            help="A DaemonSet that the change deletes, or KIND/NAME for another object. Can be repeated.",
        )
        parser.add_argument("--format", choices=list(FORMATS), default="text")
        parser.add_argument(
            "--fail-on",
            choices=[severity.value for severity in Severity],
            help="Exit 1 if a finding this severe or worse would open, or if anything was skipped.",
        )
        source = parser.add_mutually_exclusive_group()
        source.add_argument("--server", metavar="URL", help=SERVER_HELP)
        source.add_argument("--kubeconfig", metavar="FILE", help="Read the cluster now. Needs no server.")
        parser.add_argument(
            "--context",
            action="append",
            default=[],
            metavar="NAME",
            help="With --kubeconfig. Can be repeated.",
        )

    def handle(self, *args: Any, files: list[str], **options: Any) -> None:
        if options["context"] and options["kubeconfig"] is None:
            raise InputError("--context goes with --kubeconfig. Otherwise, choose with --cluster.")
        try:
            uploads = _uploads(files, options.get("stdin") or sys.stdin)
            proposal = read_proposal(uploads, options["namespace"], options["delete"])
        except OSError as error:
            raise InputError(f"{error.filename or 'A file'} cannot be read: {error.strerror}.") from None
        document = _ask(proposal, options)
        self.stdout.write(FORMATS[options["format"]](document))
        if options["fail_on"] and (cause := failure_of(document, Severity(options["fail_on"]))):
            raise CommandError(cause, returncode=1)


def _uploads(names: Sequence[str], stdin: Any) -> Iterator[Upload]:
    for name in dict.fromkeys(names):
        if name == "-":
            yield Upload("Standard input", getattr(stdin, "buffer", stdin), 0)
            continue
        for path in _files_in(Path(name)):
            with path.open("rb") as file:
                yield Upload(str(path), file, path.stat().st_size)


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [
        each
        for each in sorted(path.rglob("*"))
        if each.suffix.lower() in _SUFFIXES
        and not any(p.startswith(".") for p in each.relative_to(path).parts)
    ]
    if not found:
        raise InputError(f"{path} holds no .yaml, .yml or .json file.")
    return found


def _ask(proposal: Proposal, options: dict[str, Any]) -> Json:
    names, selector = options["cluster"], options["selector"]
    if options["server"] is not None:
        query = {"cluster": names, "selector": selector}
        body, headers = msgspec.json.encode(proposal), {"Content-Type": MEDIA_TYPE}
        document = Server(options["server"]).request("POST", "fleet/previews", body, query, headers)
        if not (isinstance(document, dict) and document.keys() >= {"verdict", "clusters", "skipped"}):
            raise InputError("The server's answer is not a preview.")
        return document
    if options["kubeconfig"] is not None:
        if selector:
            raise InputError("--selector needs a server's cluster labels. With --kubeconfig, use --context.")
        return answer(proposal, read_scope(options["kubeconfig"], [*options["context"], *names]))
    # The two ways above run with no settings, and so cannot load the models.
    from clusters.changes.scopes import stored_scope

    return answer(proposal, stored_scope(names, selector))
