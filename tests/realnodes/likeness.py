"""Holds what the stand-in kubelets write against what real ones write."""

import re

from tests.controlplane import manifests

# The stand-ins leave these out, or the API server adds them.
_NOT_PLAYED = {
    *("hostIP", "hostIPs", "podIP", "podIPs", "qosClass", "observedGeneration"),
    *("containerID", "imageID", "resources", "volumeMounts", "user"),
}


def assert_pod_is_like_stand_in(pod, failure=None):
    played = manifests.pod_status(pod["spec"]["containers"], failure, pod["metadata"])
    assert _comparable(played) == _comparable(pod["status"])


def assert_node_is_like_stand_in(node, alive=True):
    name = node["metadata"]["name"]
    played = manifests.node(name, labels={"agentpool": node["metadata"]["labels"]["agentpool"]})
    assert played["metadata"]["labels"] == node["metadata"]["labels"]
    assert played["status"]["nodeInfo"].keys() == node["status"]["nodeInfo"].keys() - {"swap"}
    assert _comparable(manifests.node_conditions(alive)) == _comparable(node["status"]["conditions"])


def _comparable(value, key=""):
    """Without what differs from run to run: times, the length of a back-off, and the count of restarts."""
    if isinstance(value, dict):
        kept = {
            name: each for name, each in value.items() if name not in _NOT_PLAYED and each not in ("", None)
        }
        return {name: _comparable(each, name) for name, each in kept.items()}
    if isinstance(value, list):
        return [_comparable(each) for each in value]
    if key.endswith(("Time", "At")):
        return "a time"
    if key == "restartCount":
        return min(value, 1)
    if key == "image":
        # The runtime gives any one of an image's names, and here every image is busybox.
        return "an image"
    return re.sub(r"^back-off \w+", "back-off", value) if key == "message" else value
