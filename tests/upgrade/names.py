"""Lists what a program may call: public names with their arguments, routes, flags and tasks.

Run it once for each release, and never replace a released list:
`python -m tests.upgrade.names > tests/upgrade/releases/VERSION-names.txt`
"""

import ast
import enum
import inspect
import os
from importlib import import_module
from pathlib import Path

import django
from django.core.management import get_commands, load_command_class
from django.urls import URLResolver, get_resolver

PACKAGES = ("clusters", "dashboard")


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).partition(".")[0] in PACKAGES


def arguments_of(thing):
    """As in a `def`, with no types and with `...` for each default. None for what takes no arguments."""
    if isinstance(thing, enum.EnumType) or not (inspect.isclass(thing) or inspect.isroutine(thing)):
        return None
    try:
        parameters = inspect.signature(thing).parameters.values()
    except ValueError:
        return None
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...) for p in parameters
    ]
    return str(inspect.Signature(bare)).replace("=Ellipsis", "=...")


def members_of(cls):
    """With the fields that have no default, which are not attributes of the class."""
    ours = filter(is_ours, cls.__mro__)
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    return sorted(name for name in names - {"Meta"} if not name.startswith("_"))


def _defined_in(path):
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            yield from (each.id for each in getattr(target, "elts", [target]) if isinstance(each, ast.Name))


def _described(name, thing):
    return name + ((is_ours(thing) and arguments_of(thing)) or "")


def _names(root):
    """A module, then its names indented once, and the members of a class twice."""
    for path in sorted(path for package in PACKAGES for path in (root / package).rglob("*.py")):
        parts = path.relative_to(root).with_suffix("").parts
        if "migrations" in parts or "__main__" in parts:
            continue
        module = import_module(".".join(parts).removesuffix(".__init__"))
        yield module.__name__
        defined = set(_defined_in(path))
        for name in sorted({*defined, *getattr(module, "__all__", ())}):
            if name.startswith("_"):
                continue
            thing = getattr(module, name)
            yield " " + _described(name, thing)
            if name in defined and inspect.isclass(thing) and is_ours(thing):
                yield from ("  " + _described(each, getattr(thing, each, None)) for each in members_of(thing))


def _routes(patterns, prefix=""):
    for each in patterns:
        if not isinstance(each, URLResolver):
            yield f"route /{prefix}{each.pattern} {each.name}"
        elif each.namespace != "admin":
            yield from _routes(each.url_patterns, f"{prefix}{each.pattern}")


def entry_points():
    from dashboard.celery import app

    yield from _routes(get_resolver().url_patterns)
    app.loader.import_default_modules()
    yield from (f"task {name}" for name in sorted(app.tasks) if not name.startswith("celery."))
    for command, package in sorted(get_commands().items()):
        if package.partition(".")[0] in PACKAGES:
            actions = load_command_class(package, command).create_parser("everynode", command)._actions
            yield from (f"flag {command} {flag}" for action in actions for flag in action.option_strings)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    print(*_names(Path.cwd()), "", *entry_points(), sep="\n")
