"""Reads the files of a change, whatever they are called, into one proposal."""

import io
import re
import secrets
from collections.abc import Iterable, Iterator
from typing import Any

from clusters.errors import InputError
from clusters.kube.bounds import as_name
from clusters.kube.files import MEGABYTE, UnreadableError, Upload, read_documents
from clusters.previews.manifests import check_spelling, read_deletion, read_object
from clusters.previews.plans import is_plan, read_plan
from clusters.previews.proposal import CHANGES_LIMIT, Change, Proposal, Skipped, Unread

# Of all the files together.
COMMAND_LIMIT = 100 * MEGABYTE
UPLOAD_LIMIT = 10 * MEGABYTE

_SHOW = "terraform plan -out=tfplan && terraform show -json tfplan > plan.json"
_RENDER = "helm template RELEASE CHART"
_ANSI = r"(?:\x1b\[[0-9;]*m)*"
_PLAN_TEXT = re.compile(
    rf"^{_ANSI}(?:(?:Terraform|OpenTofu) (?:will perform|used the selected)"
    rf"|No changes\.|Plan:{_ANSI} \d+ to )",
    re.MULTILINE,
)
_HELM_REPORT = re.compile(r"^NAME: .*\nLAST DEPLOYED: ", re.MULTILINE)
_CONFIGURATION = re.compile(r'^(resource|module|provider|variable) "[\w-]+".*\{\s*$', re.MULTILINE)
_ACTION = re.compile(r"\{\{-?\s*(\.[A-Z]|\$|if |range |with |include |template |end\b|toYaml |/\*)")
_VARIABLE = re.compile(r"\$\{\w+[^}]*\}|\{\{.*\}\}")

Item = Change | Skipped | None


def read_proposal(
    uploads: Iterable[Upload], namespace: str = "", deletions: Iterable[str] = (), limit: int = COMMAND_LIMIT
) -> Proposal:
    """`namespace` is for DaemonSets that name none. No message quotes a file, which may hold secrets."""
    salt = secrets.token_hex(16)
    namespace = namespace.strip()
    items: list[Item] = []
    used = 0
    for upload in uploads:
        data = read_within(upload, limit, used)
        used += len(data)
        items += _read_file(as_name(upload.name), data, namespace, salt)
    items += (read_deletion(text, namespace) for text in deletions)
    if not items:
        raise InputError("There is nothing to preview. Give manifests, a plan, or something to delete.")
    changes = tuple(item for item in items if isinstance(item, Change))
    skipped = tuple(dict.fromkeys(item for item in items if isinstance(item, Skipped)))
    if len(changes) + len(skipped) > CHANGES_LIMIT:
        raise InputError(
            f"The files change more than the limit of {CHANGES_LIMIT:,} agents, classes and pools."
        )
    unread = tuple(each for each in skipped if isinstance(each, Unread))
    skipped = tuple(each for each in skipped if not isinstance(each, Unread))
    return Proposal(changes, skipped, unread, items.count(None), salt)


def read_within(upload: Upload, limit: int, used: int = 0) -> bytes:
    room = limit - used
    # A pipe has no size, so the read is bounded too.
    if upload.size > room or len(data := upload.file.read(room + 1)) > room:
        more = f" `everynode preview` takes {COMMAND_LIMIT // MEGABYTE} MB." if limit < COMMAND_LIMIT else ""
        raise InputError(f"The files are larger than the limit of {limit // MEGABYTE} MB in all.{more}")
    return data


def _read_file(name: str, data: bytes, namespace: str, salt: str) -> list[Item]:
    try:
        documents = read_documents(Upload(name, io.BytesIO(data), len(data)), len(data))
        return [item for document in documents for item in _read_document(document, namespace, salt)] or [
            None
        ]
    except UnreadableError as error:
        raise InputError(f"{name} {_mistaken_for(data) or error}.") from None
    except InputError as error:
        mistake = _mistaken_for(data)
        raise InputError(f"{name}: {error}" + (f" The file {mistake}." if mistake else "")) from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply.") from None


def _read_document(document: Any, namespace: str, salt: str) -> Iterator[Item]:
    if isinstance(document, list):
        for each in document:
            yield from _read_document(each, namespace, salt)
    elif not isinstance(document, dict):
        raise UnreadableError("holds text that is neither a Kubernetes object nor a Terraform plan")
    elif is_plan(document):
        yield from read_plan(document, salt)
    elif str(document.get("kind")).endswith("List") and isinstance(document.get("items"), list):
        shared = {"kind": document["kind"].removesuffix("List"), "apiVersion": document.get("apiVersion")}
        for each in document["items"]:
            yield from _read_document(shared | each if isinstance(each, dict) else each, namespace, salt)
    # `helm template` prints what it pulled from a registry before the manifests.
    elif document.keys() != {"Pulled", "Digest"}:
        _require_object(document)
        check_spelling(document["kind"])
        yield _rendered(read_object(document, namespace))


def _require_object(document: dict[str, Any]) -> None:
    # A kustomization may leave out its kind. A chart's values may have `resources` too, but not as a list.
    lists_files = "kind" not in document and isinstance(
        document.get("resources", document.get("bases")), list
    )
    is_terraforms = "terraform_version" in document
    if str(document.get("apiVersion")).startswith("kustomize.config.k8s.io/") or (
        lists_files and not is_terraforms
    ):
        raise UnreadableError("is a kustomization, not its output. Run: kustomize build FOLDER")
    if "@level" in document:
        raise UnreadableError(f"is the log that `terraform plan -json` prints, not the plan. Run: {_SHOW}")
    if is_terraforms or "format_version" in document:
        raise UnreadableError(f"is Terraform's state, not a plan. Run: {_SHOW}")
    if not (isinstance(document.get("kind"), str) and "apiVersion" in document):
        raise UnreadableError(
            "holds a document with no kind or no apiVersion, which is neither a Kubernetes object nor a "
            f"Terraform plan. For a chart or its values, run: {_RENDER}"
        )
    if document["kind"].endswith("List") and "metadata" not in document and "items" in document:
        raise UnreadableError("holds a list whose items are not a list")


def _rendered(item: Item) -> Item:
    """A placeholder in quotes is valid YAML, and would be judged as a label that no node has."""
    if item is not None and _VARIABLE.search("\n".join(repr(item).split(","))):
        raise UnreadableError(
            "has a placeholder that was not filled in. Preview what `helm template` or `envsubst` prints"
        )
    return item


def _mistaken_for(data: bytes) -> str:
    """What a file that could not be read seems to be, with the command that gives the right one."""
    if data.startswith(b"PK\x03\x04"):
        return "is a binary plan. Run: terraform show -json FILE > plan.json (or tofu show -json)"
    if data.startswith(b"\x1f\x8b"):
        return f"is compressed, as a packaged chart is. Run: {_RENDER}"
    text = data[: 2 * MEGABYTE].replace(b"\x00", b"").decode(errors="replace")
    if not text.strip():
        return "is empty. If another command was to fill it, that command has failed"
    if text.lstrip().startswith("```"):
        return "starts with a Markdown fence. Leave out the lines of backticks"
    if _HELM_REPORT.search(text):
        return f"is what `helm install --dry-run` prints, with its notes. Run: {_RENDER}"
    if _PLAN_TEXT.search(text):
        return f"is the text of `terraform plan`, which leaves out too much. Run: {_SHOW}"
    if _CONFIGURATION.search(text):
        return f"is Terraform's configuration, not a plan. Run: {_SHOW}"
    if _ACTION.search(text) and "# Source: " not in text:
        return f"is a template that has not been rendered. Run: {_RENDER}"
    return ""
