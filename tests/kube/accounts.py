"""The service account of deploy/rbac-read.yaml, whose permissions a test can take away."""

import base64
from pathlib import Path

import yaml

from tests.tools import eventually

MANIFEST = Path(__file__).parents[2] / "deploy" / "rbac-read.yaml"
_ROLE = next(each for each in yaml.safe_load_all(MANIFEST.read_text()) if each["kind"] == "ClusterRole")
GRANTS = [
    (verb, group, resource)
    for rule in _ROLE["rules"]
    for group in rule["apiGroups"]
    for resource in rule["resources"]
    for verb in rule["verbs"]
]


class Reader:
    def __init__(self, plane):
        self.plane = plane
        plane.kubectl("apply", "-f", str(MANIFEST))
        secret = "/api/v1/namespaces/everynode/secrets/everynode-token"
        self.token = base64.b64decode(
            eventually(lambda: plane.get(secret).get("data", {}).get("token"))
        ).decode()
        self._await(GRANTS)

    def kubeconfig(self, **cluster):
        return self.plane.kubeconfig(user={"token": self.token}, **cluster)

    def go_without(self, *permissions):
        """Each is a verb and a resource, such as "list pods". With none, everything is granted again."""
        kept = [grant for grant in GRANTS if f"{grant[0]} {grant[2]}" not in permissions]
        rules = [{"verbs": [verb], "apiGroups": [group], "resources": [name]} for verb, group, name in kept]
        self.plane.patch("/apis/rbac.authorization.k8s.io/v1/clusterroles/everynode-read", {"rules": rules})
        self._await(kept)

    def _await(self, kept):
        eventually(lambda: [grant for grant in GRANTS if self._may(*grant)] == kept)

    def _may(self, verb, group, resource):
        asked = {"verb": verb, "group": group, "resource": resource}
        spec = {"user": "system:serviceaccount:everynode:everynode", "resourceAttributes": asked}
        review = self.plane.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
        return review["status"]["allowed"]
