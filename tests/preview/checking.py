"""Small clusters and changes, and short cuts from them to an answer. The plans are OpenTofu 1.11.5's."""

import json
from pathlib import Path

import msgspec
import yaml
from msgspec.structs import replace

from clusters.kube import reduce, wire
from clusters.kube.observation import Claim, DaemonSetStatus, Namespace
from clusters.previews.answer import answer
from clusters.previews.reading import read_proposal
from clusters.previews.targets import Scope, target_of
from tests import builders as build
from tests.controlplane import manifests
from tests.kube.clients import upload

PLANS = Path(__file__).parent / "plans"
MI = 2**20
ROOM = {"cpu": 2000, "memory": 4096 * MI, "pods": 10}
EVERY_TAINT = [{"operator": "Exists"}]


def manifest(name="logs", memory="100Mi", image=None, **fields):
    container = {
        "name": "agent",
        "image": image or f"{name}:1",
        "resources": {"requests": {"memory": memory}},
    }
    return manifests.daemonset(name, "agents", **{"containers": [container]} | fields)


def installed(document):
    source = msgspec.convert(document | {"status": {}}, wire.DaemonSet, strict=False)
    daemonset = reduce.daemonset(source, "apps/v1")
    settled = {"generation": 1, "template_generation": "1", "status": DaemonSetStatus(observed_generation=1)}
    return replace(daemonset, uid=f"uid-{daemonset.name}", created_at=build.OLD, **settled)


def node(name, pool="general", **fields):
    return build.node(name, pool, **{"allocatable": ROOM} | fields)


def cluster(nodes, documents, on=None, used=None, **fields):
    """`on` names each DaemonSet's nodes, by default all. `used` is the MiB that other pods take, by node."""
    daemonsets = list(map(installed, documents))
    pods = [
        build.pod(owner, each, claim=owner.claim)
        for owner in daemonsets
        for each in nodes
        if each.name in (on or {}).get(owner.name, [each.name])
    ]
    workloads = {name: (Claim(memory=size * MI, pods=4),) for name, size in (used or {}).items()}
    defaults = {"workloads": workloads, "namespaces": (Namespace("ns", "agents"),), "priority_classes": ()}
    return build.observe(nodes, daemonsets, pods, **defaults | fields)


def as_yaml(*documents):
    return yaml.safe_dump_all(documents).encode()


def plan(name, *addresses):
    """With only the resources at these addresses, if any are given."""
    document = json.loads((PLANS / f"{name}.json").read_bytes())
    changes = document["resource_changes"]
    return document | {
        "resource_changes": [c for c in changes if c["address"] in (addresses or [c["address"]])]
    }


def proposal(*files, **options):
    return read_proposal([upload(each) for each in files], **options)


def check(clusters, *files, policy=None, narrowed=False, **options):
    """`clusters` is one Observation, which is then called prod, or several by name."""
    named = clusters if isinstance(clusters, dict) else {"prod": clusters}
    targets = [target_of(name, each, policy) for name, each in named.items()]
    return answer(proposal(*files, **options), Scope(targets, is_narrowed=narrowed))


def effects(document, name=None):
    [found] = [each for each in document["clusters"] if name in (None, each["name"])]
    return {each["name"]: each for each in found["daemonsets"]}


def findings(document):
    return {(f["code"], f["severity"]) for each in document["clusters"] for f in each["findings"]}


def warnings(document):
    return " ".join(text for each in document["clusters"] for text in each["warnings"])


def skipped(document):
    return " ".join(f"{each['what']}: {each['why']}" for each in document["skipped"])
