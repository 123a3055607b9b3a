"""The OpenAPI document, laid out for reading. Swagger UI would not follow the site's themes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

Json = Mapping[str, Any]
_PAGE_PREFIX = "Page_"


class Type(NamedTuple):
    text: str
    # The names of the objects that it refers to.
    targets: tuple[str, ...] = ()


class Field(NamedTuple):
    name: str
    type: Type
    required: bool
    description: str


class Endpoint(NamedTuple):
    id: str
    method: str
    path: str
    summary: str
    description: str
    parameters: list[Field]
    body: Type | None
    answer: Type


class Shape(NamedTuple):
    name: str
    description: str
    fields: list[Field]


class Reference:
    def __init__(self, document: Json) -> None:
        self._paths: Json = document["paths"]
        self._schemas: Json = document["components"]["schemas"]

    def endpoints_by_tag(self) -> dict[str, list[Endpoint]]:
        tagged = defaultdict(list)
        for path, operations in self._paths.items():
            for method, operation in operations.items():
                tagged[operation["tags"][0]].append(self._endpoint(method, path, operation))
        return dict(tagged)

    def shapes(self) -> list[Shape]:
        """The objects that endpoints take and give, and those inside them."""
        endpoints = [endpoint for group in self.endpoints_by_tag().values() for endpoint in group]
        wanted = [
            name for each in endpoints for kind in (each.body, each.answer) if kind for name in kind.targets
        ]
        found: dict[str, Shape] = {}
        while wanted:
            if (name := wanted.pop()) not in found:
                schema = self._schemas[name]
                found[name] = Shape(name, schema.get("description", ""), list(self._fields(schema)))
                wanted += [target for field in found[name].fields for target in field.type.targets]
        return sorted(found.values())

    def _endpoint(self, method: str, path: str, operation: Json) -> Endpoint:
        parameters = [
            self._field(each["name"], each["schema"], each["required"]) for each in operation["parameters"]
        ]
        body = operation.get("requestBody")
        return Endpoint(
            id=operation["operationId"],
            method=method.upper(),
            path=path,
            summary=operation["summary"],
            description=operation.get("description", ""),
            parameters=parameters,
            body=self._content(body) if body else None,
            answer=self._content(next(iter(operation["responses"].values()))),
        )

    def _content(self, message: Json) -> Type:
        return self._type(message["content"]["application/json"]["schema"])

    def _fields(self, schema: Json) -> Iterator[Field]:
        for name, field in schema["properties"].items():
            yield self._field(name, field, name in schema.get("required", ()))

    def _field(self, name: str, schema: Json, required: bool) -> Field:
        default = f"Default: {schema['default']}." if schema.get("default") else ""
        return Field(name, self._type(schema), required, f"{schema.get('description', '')} {default}".strip())

    def _type(self, schema: Json) -> Type:
        if reference := schema.get("$ref"):
            name = reference.rpartition("/")[2]
            target = self._schemas[name]
            if name.startswith(_PAGE_PREFIX):
                item = self._type(target["properties"]["items"]["items"])
                return Type(f"page of {item.text}", item.targets)
            return Type(name, (name,)) if "properties" in target else self._type(target)
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            types = [self._type(choice) for choice in choices]
            targets = tuple(name for each in types for name in each.targets)
            return Type(" or ".join(each.text for each in types), targets)
        if "items" in schema:
            item = self._type(schema["items"])
            return Type(f"list of {item.text}", item.targets)
        words = [schema["const"]] if "const" in schema else schema.get("enum", ())
        return Type(" | ".join(words) or schema.get("format") or schema.get("type", "any"))
