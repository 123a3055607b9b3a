"""The agent without which a node never becomes Ready."""

import re

from clusters.analysis.nodes import ready_condition
from clusters.kube.observation import DaemonSet, Node

_NAMES = re.compile(
    r"\bcni\b|calico-node|cilium|flannel|weave-net|^aws-node$|antrea-agent|kube-router|canal|ovnkube-node"
    r"|multus|kindnet|azure-cns|^anetd$|^netd$|^sdn$|terway"
)
# These sit beside a network plug-in, and the node is Ready without them.
_COMPANIONS = re.compile(r"istio|linkerd|kuma|envoy|exporter|metrics|node-init")
_NO_NETWORK = re.compile(r"NetworkPluginNotReady|NetworkReady=false|\bcni\b", re.IGNORECASE)


def is_network_plugin(daemonset: DaemonSet) -> bool:
    if _COMPANIONS.search(daemonset.name):
        return False
    settings = daemonset.blueprint.settings if daemonset.blueprint else ()
    installs_one = any(each.value.startswith("host path") and "/cni/" in each.value for each in settings)
    images = (image.rpartition("/")[2] for image in daemonset.images)
    return installs_one or any(map(_NAMES.search, (daemonset.name, *images)))


def lacks_network(node: Node) -> bool:
    """Whether its kubelet says that it is not Ready for want of a network plug-in."""
    ready = ready_condition(node)
    return ready is not None and ready.status == "False" and _NO_NETWORK.search(ready.message) is not None
