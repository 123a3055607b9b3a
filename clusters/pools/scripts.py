"""The forms in which an edit is exported: shell commands, YAML and Terraform arguments."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec
import yaml

from clusters.kube.observation import Value
from clusters.kube.wire import Json

_MOVED = "It has changed since this was proposed. Propose it again."
_REPLACE_RULE = "Set these arguments, and keep the others. A repeated block is given in full."
_NOT_TEXT_TO_KUBECTL = re.compile(r"[yn]|[-+]?[0-9.][-+0-9a-f._ox]*", re.IGNORECASE)
_PLAIN_KEY = re.compile(r"[a-z_][A-Za-z0-9_]*")


class Export(Value, frozen=True):
    # "yaml", "terraform", or the program that runs it, such as "kubectl".
    format: str
    text: str


def script(commands: Iterable[Sequence[str]]) -> str:
    """Every word is quoted for a POSIX shell."""
    return "".join(f"{shlex.join(words)}\n" for words in commands)


def guarded(question: Sequence[str], answer: str, commands: Iterable[Sequence[str]]) -> str:
    """Runs the commands only if `question` still prints `answer`, for tools that take no precondition."""
    steps = " &&\n  ".join(map(shlex.join, commands))
    return (
        f'if [ "$({shlex.join(question)})" = {shlex.quote(answer)} ]; then\n'
        f"  {steps}\n"
        f"else\n  echo {shlex.quote(_MOVED)} >&2; false\nfi\n"
    )


class _Dumper(yaml.SafeDumper):
    """Also quotes the words that PyYAML reads as text and kubectl does not, such as y, 1e3 and 089."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = "'" if _NOT_TEXT_TO_KUBECTL.fullmatch(text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(document: object) -> str:
    return yaml.dump(json.loads(msgspec.json.encode(document)), Dumper=_Dumper, sort_keys=False)


def pointer(*keys: str) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)


def conditional_patch(document: Json, merge: Json, *path: str) -> Iterator[Json]:
    """A merge patch as a JSON patch that fails if what it overwrites is no longer as in `document`."""
    for key, wanted in merge.items():
        found, place = document.get(key), pointer(*path, key)
        if isinstance(wanted, dict) and isinstance(found, dict):
            yield from conditional_patch(found, wanted, *path, key)
        elif found is not None or wanted is not None:
            # To the API server, a test for null passes where the key is absent.
            yield {"op": "test", "path": place, "value": found}
            if wanted is None:
                yield {"op": "remove", "path": place}
            else:
                yield {"op": "add", "path": place, "value": _without_nulls(wanted)}


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return value


def patch_export(subject: str, operations: Sequence[Json]) -> Export:
    heading = f"# A JSON patch for {json.dumps(subject)}. It fails if what it replaces has changed since.\n"
    return Export("yaml", heading + as_yaml(operations))


class Blocks(list[Mapping[str, object]]):
    """Terraform blocks of one name, as opposed to an argument whose value is a list."""


def terraform_export(
    resource_type: str, name: str, arguments: Mapping[str, object] | None, rule: str = _REPLACE_RULE
) -> Export:
    """With no `arguments`, the resource is to be removed."""
    resource = f"the {resource_type} for {json.dumps(name)}"
    if arguments is None:
        return Export("terraform", f"# Remove {resource}.\n")
    lines = [f"# In {resource}. {rule}"]
    return Export("terraform", "\n".join([*lines, *_body(arguments)]) + "\n")


def _body(arguments: Mapping[str, object]) -> Iterator[str]:
    for name, value in arguments.items():
        if not isinstance(value, Blocks):
            yield from f"{name} = {_expression(value)}".split("\n")
        elif not value:
            yield f"# Remove every {name} block."
        else:
            for block in value:
                yield from (f"{name} {{", *(f"  {line}" for line in _body(block)), "}")


def _expression(value: object) -> str:
    if isinstance(value, dict) and value:
        pairs = [f"{_key(key)} = {_expression(each)}" for key, each in value.items()]
        return _enclosed("{", pairs, "}")
    if isinstance(value, list | tuple) and any(isinstance(each, dict) for each in value):
        return _enclosed("[", [f"{_expression(each)}," for each in value], "]")
    # Terraform would run what follows ${ or %{ in a string.
    return json.dumps(value, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")


def _key(key: str) -> str:
    return key if _PLAIN_KEY.fullmatch(key) and key != "for" else _expression(key)


def _enclosed(opening: str, items: Sequence[str], closing: str) -> str:
    inside = "\n".join(items).replace("\n", "\n  ")
    return f"{opening}\n  {inside}\n{closing}"
