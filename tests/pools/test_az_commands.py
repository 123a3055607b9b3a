"""The commands are not run. Their flags follow the source of Azure CLI 2.91."""

import json

import pytest
from msgspec.structs import replace

from clusters.kube.observation import Taint
from clusters.pools.azure.commands import az_commands
from clusters.pools.edits import PoolEdit
from clusters.pools.spec import PoolSpec
from tests.pools.arm import GROUP, SUBSCRIPTION

AKS = f"{GROUP}/Microsoft.ContainerService/managedClusters/prod"
ARC = f"{GROUP}/Microsoft.Kubernetes/connectedClusters/edge"
WHERE = [f"--subscription={SUBSCRIPTION}", "--resource-group=platform", "--cluster-name=prod", "--name=web"]
WEB, SPARE = Taint("team", "web", "NoSchedule"), Taint("use", "spare", "NoExecute")
POOL = PoolSpec("web", count=3, vm_size="Standard_D4s_v5", node_labels={"team": "web"}, node_taints=(WEB,))
SCALING = replace(POOL, autoscaling=True, min_count=1, max_count=5)
LIVE = {"name": "web", "properties": {"count": 3, "osDiskSizeGB": 128, "eTag": "7"}}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (
            None,
            replace(SCALING, node_labels={}, node_taints=(), availability_zones=("1", "2")),
            [
                "add --node-count=3 --node-vm-size Standard_D4s_v5 --zones 1 2"
                " --enable-cluster-autoscaler --min-count=1 --max-count=5"
            ],
        ),
        (POOL, None, ["delete"]),
        (POOL, replace(POOL, count=0), ["scale --node-count=0"]),
        (
            POOL,
            replace(POOL, node_labels={"team": "web", "tier": ""}, node_taints=(WEB, SPARE)),
            ["update --labels team=web tier= --node-taints team=web:NoSchedule,use=spare:NoExecute"],
        ),
        (POOL, SCALING, ["update --enable-cluster-autoscaler --min-count=1 --max-count=5"]),
        (
            SCALING,
            replace(SCALING, max_count=9),
            ["update --update-cluster-autoscaler --min-count=1 --max-count=9"],
        ),
        # az refuses to scale a pool until its autoscaler is off.
        (SCALING, replace(POOL, count=2), ["update --disable-cluster-autoscaler", "scale --node-count=2"]),
    ],
)
def test_an_aks_edit_is_said_with_nodepool_flags(before, after, expected):
    assert az_commands(PoolEdit(before, after, AKS), LIVE) == [
        ["az", "aks", "nodepool", verb, *WHERE, *words] for verb, *words in map(str.split, expected)
    ]


def test_an_empty_word_clears_a_collection():
    [words] = az_commands(PoolEdit(POOL, replace(POOL, node_labels={}, node_taints=()), AKS), LIVE)
    assert words[-4:] == ["--labels", "", "--node-taints", ""]


@pytest.mark.parametrize(
    ("fields", "sent"),
    [
        ({"node_taints": (Taint("gpu", "", "NoSchedule"),)}, {"nodeTaints": ["gpu:NoSchedule"]}),
        ({"tags": {"owner": "@notes.txt"}}, {"tags": {"owner": "@notes.txt"}}),
        ({"tags": {"--yes": "1"}}, {"tags": {"--yes": "1"}}),
        ({"tags": {"a=b": "c"}}, {"tags": {"a=b": "c"}}),
    ],
)
def test_what_a_flag_cannot_say_is_sent_as_a_request(fields, sent):
    [words] = az_commands(PoolEdit(POOL, replace(POOL, **fields), AKS), LIVE)
    assert words[:4] == ["az", "rest", "--method", "put"]
    options = dict(zip(words[4::2], words[5::2], strict=True))
    assert options["--url"].startswith(f"{AKS}/agentPools/web?api-version=")
    assert json.loads(options["--headers"]) == {"If-Match": '"7"'}
    assert json.loads(options["--body"]) == {"properties": {"count": 3, "osDiskSizeGB": 128, **sent}}
    assert "@" not in options["--body"]


def test_the_other_apis_always_get_a_request():
    [words] = az_commands(PoolEdit(POOL, None, ARC), LIVE)
    assert words[:-1] == ["az", "rest", "--method", "delete", "--url"]
    assert words[-1].startswith(f"{ARC}/providers/Microsoft.HybridContainerService/")
