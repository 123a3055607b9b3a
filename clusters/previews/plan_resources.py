"""One resource of a Terraform or OpenTofu plan: its two sides, and what is unknown or sensitive in them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import msgspec

from clusters.kube.bounds import as_name
from clusters.kube.wire import Json
from clusters.previews.proposal import Skipped, Whereabouts

# Attribute names, without the positions in lists.
Path = tuple[str, ...]

_INDEX = re.compile(r'\["(?:[^"\\]|\\.)*"\]|\[\d+\]')


class _Change(msgspec.Struct):
    actions: list[str]
    before: Json = {}
    after: Json = {}
    after_unknown: Any = False
    before_sensitive: Any = False
    after_sensitive: Any = False


class ResourceChange(msgspec.Struct):
    type: str
    change: _Change
    address: str = ""
    module_address: str = ""
    mode: str = "managed"
    name: str = ""
    # An old copy that an interrupted replacement left behind.
    deposed: str = ""


@dataclass(frozen=True)
class Resource:
    source: ResourceChange
    # The whole plan's.
    configuration: Json

    @property
    def address(self) -> str:
        return as_name(self.source.address or f"{self.source.type}.{self.source.name}")

    @property
    def before(self) -> Json:
        return self.source.change.before

    @property
    def after(self) -> Json:
        return self.source.change.after

    @property
    def is_changed(self) -> bool:
        is_written = not {"create", "update", "delete"}.isdisjoint(self.source.change.actions)
        return is_written and self.source.mode == "managed" and not self.source.deposed

    @property
    def is_deleted(self) -> bool:
        return self.source.change.actions == ["delete"]

    @property
    def is_replaced(self) -> bool:
        return {"create", "delete"} <= set(self.source.change.actions)

    def unknown(self, decisive: Iterable[str]) -> list[Path]:
        """Those of the dotted paths, or of their parents or children, that are known only after apply."""
        wanted = [tuple(path.split(".")) for path in decisive]
        return [
            path
            for path in dict.fromkeys(_flagged(self.source.change.after_unknown))
            if any(path[: len(each)] == each[: len(path)] for each in wanted)
        ]

    def is_left_out(self, path: Path) -> bool | None:
        """Whether the configuration leaves it to the provider's default. None if the plan does not show.

        A plan's configuration omits dynamic blocks, so what is inside one cannot be told.
        """
        if (declared := self._declared()) is None or not path:
            return None
        blocks = [declared.get("expressions", {})]
        for name in path[:-1]:
            found = [block.get(name) for block in blocks]
            if any(isinstance(each, dict) for each in found):
                return False
            blocks = [block for each in found for block in each or ()]
            if not blocks:
                return None
        return not any(path[-1] in block for block in blocks)

    def skipped_for(self, paths: Iterable[Path]) -> Skipped:
        names = ", ".join(dict.fromkeys(as_name(".".join(path)) for path in paths)) or "all of it"
        return Skipped(self.address, f"The plan has values that are known only after apply: {names}.")

    def sensitive_texts(self) -> set[str]:
        change = self.source.change
        return {
            *_texts_under(change.before, change.before_sensitive),
            *_texts_under(change.after, change.after_sensitive),
        }

    def provider_whereabouts(self) -> Whereabouts:
        """For a Kubernetes or Helm provider, where its host or context is written out as a constant."""
        key = (self._declared() or {}).get("provider_config_key")
        settings = self.configuration.get("provider_config", {}).get(key, {}).get("expressions", {})
        nested = settings.get("kubernetes", settings)
        settings = nested[0] if isinstance(nested, list) and nested else nested
        constants = settings.get("constant_value") or {
            name: each.get("constant_value") for name, each in settings.items() if isinstance(each, dict)
        }
        host, context = (str(constants.get(name) or "") for name in ("host", "config_context"))
        return Whereabouts(as_name(context), server=server_of(host))

    def _declared(self) -> Json | None:
        module = self.configuration.get("root_module", {})
        for name in _INDEX.sub("", self.source.module_address).split(".")[1::2]:
            module = module.get("module_calls", {}).get(name, {}).get("module", {})
        wanted = (self.source.mode, self.source.type, self.source.name)
        declared: list[Json] = module.get("resources", [])
        return next((r for r in declared if (r.get("mode"), r.get("type"), r.get("name")) == wanted), None)


def server_of(address: str) -> str:
    """Host and port, without any login."""
    with suppress(ValueError):
        parts = urlsplit(address if "://" in address else f"https://{address}")
        if parts.hostname:
            return as_name(f"{parts.hostname}:{parts.port or 443}")
    return ""


def _flagged(flags: Any, path: Path = ()) -> Iterator[Path]:
    if flags is True:
        yield path
    elif isinstance(flags, dict):
        for name, each in flags.items():
            yield from _flagged(each, (*path, name))
    elif isinstance(flags, list):
        for each in flags:
            yield from _flagged(each, path)


def _texts_under(value: Any, flags: Any) -> Iterator[str]:
    if not flags:
        return
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _texts_under(each, flags.get(name) if isinstance(flags, dict) else flags)
    elif isinstance(value, list):
        each_flags = flags if isinstance(flags, list) else [flags] * len(value)
        for each, flag in zip(value, each_flags, strict=False):
            yield from _texts_under(each, flag)
    elif flags is True and isinstance(value, str):
        yield value
