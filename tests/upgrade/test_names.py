"""A program written against a release keeps working. `names.py` lists what each release offered."""

import ast
import inspect
import uuid
from importlib import import_module
from pathlib import Path

import pytest

from clusters.models import AzureLink, Cluster
from dashboard.forms.azure_link import AzureLinkForm
from tests.upgrade.names import entry_points, members_of

LISTS = sorted((Path(__file__).parent / "releases").glob("*-names.txt"))
# A pod's own new fields come before a template's, so only its first four keep their places.
BY_KEYWORD_ONLY = {"clusters.kube.wire.TemplateSpec"}


def refusal(thing, released, in_order=True):
    """Why a call that fitted the released arguments would not fit now, if one would not."""
    old = ast.parse(f"def _({released}: ...").body[0].args
    positional = [each.arg for each in (*old.posonlyargs, *old.args)]
    keywords = {each.arg: each.arg for each in old.kwonlyargs}
    needed = positional[: len(positional) - len(old.defaults)]
    needed_keywords = {
        name: name for name, default in zip(keywords, old.kw_defaults, strict=True) if not default
    }
    unnamed = len(old.posonlyargs)
    signature = inspect.signature(thing)
    try:
        signature.bind(*needed, **needed_keywords)
        signature.bind(*positional[:unnamed], **{name: name for name in positional[unnamed:]}, **keywords)
        placed = signature.bind(*positional, **keywords).arguments
    except TypeError as error:
        return str(error)
    moved = [
        name for name in positional[unnamed:] if placed.get(name) != name and name in signature.parameters
    ]
    return f"{moved[0]} has moved" if moved and in_order else None


def breaks(lines):
    # The module, and the name in it, that the indented lines belong to.
    owners = []
    for line in lines:
        depth = len(line) - len(line.lstrip())
        name, _, released = line.strip().partition("(")
        del owners[depth:]
        if not depth:
            owners.append((name, import_module(name)))
        elif len(owners) == depth:
            place, owner = f"{owners[-1][0]}.{name}", owners[-1][1]
            if not hasattr(owner, name) and not (depth == 2 and name in members_of(owner)):
                yield f"{place} is gone"
                continue
            thing = getattr(owner, name, None)
            owners.append((place, thing))
            if released and (why := refusal(thing, released, place not in BY_KEYWORD_ONLY)):
                yield f"{place}: {why}"


@pytest.mark.parametrize("path", LISTS, ids=lambda path: path.stem)
def test_what_a_release_offered_is_still_there(path):
    names, entries = path.read_text().split("\n\n")
    assert list(breaks(names.splitlines())) == []
    assert set(entries.splitlines()) - set(entry_points()) == set()


@pytest.mark.parametrize(
    ("today", "why"),
    [
        (lambda a, b=1, new=2, *, c=3: None, None),
        (lambda a, new=2, b=1, *, c=3: None, "b has moved"),
        (lambda a, b, *, c=3: None, "missing a required argument: 'b'"),
        (lambda a, renamed=1, *, c=3: None, "got an unexpected keyword argument 'b'"),
    ],
)
def test_a_changed_signature_is_noticed(today, why):
    assert refusal(today, "a, b=..., *, c=...)") == why


def test_the_released_azure_form_still_saves_a_link(db):
    cluster = Cluster.objects.create(name="prod")
    group = f"/subscriptions/{uuid.UUID(int=1)}/resourceGroups/group"
    resource_id = f"{group}/providers/Microsoft.ContainerService/managedClusters/prod"
    typed = {"resource_id": resource_id, "cloud": "public", "method": "service_principal"}
    typed |= {"tenant_id": "tenant", "client_id": "client", "client_secret": "a-secret"}
    form = AzureLinkForm(typed, instance=AzureLink(cluster=cluster))
    assert form.errors == {}
    form.save()
    assert cluster.azure_link.sign_in().client_secret == "a-secret"
