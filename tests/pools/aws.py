"""moto's EKS and STS over HTTP, with what moto lacks: updates that take time, and EKS's refusals."""

import io
import json
import re
import uuid

import botocore.session
from moto.eks.models import eks_backends
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server

ACCOUNT, REGION = "123456789012", "eu-west-1"
ARN = f"arn:aws:eks:{REGION}:{ACCOUNT}:cluster/prod"
NODE_ROLE = f"arn:aws:iam::{ACCOUNT}:role/nodes"
KEY_ID, SECRET = "AKIAFAKEFAKEFAKEFAKE", "a-fake-secret-key"
_EFFECTS = ("NO_SCHEDULE", "PREFER_NO_SCHEDULE", "NO_EXECUTE")


def refusal(status, code, message):
    return Response(json.dumps({"message": message}), status, {"x-amzn-errortype": code})


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class Aws:
    def __init__(self):
        eks_backends[ACCOUNT][REGION].reset()
        self._moto = DomainDispatcherApplication(create_backend_app)
        self.server = make_server("127.0.0.1", 0, self, request_handler=_Quiet)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.ending, self.refusals = "Successful", []
        # Polls left, by update ID; the bodies of updates; and the access key of each request to EKS.
        self.updates, self.writes, self.keys = {}, [], []
        self.client = botocore.session.Session().create_client(
            "eks", REGION, endpoint_url=self.url, aws_access_key_id=KEY_ID, aws_secret_access_key=SECRET
        )

    def add(self, name, size=2, **fields):
        sizes = {"minSize": 0, "maxSize": 10, "desiredSize": size}
        usual = {"subnets": ["subnet-0a"], "nodeRole": NODE_ROLE, "instanceTypes": ["m6i.large"]}
        self.client.create_nodegroup(
            clusterName="prod", nodegroupName=name, scalingConfig=sizes, **usual | fields
        )

    def group(self, name):
        return self.client.describe_nodegroup(clusterName="prod", nodegroupName=name)["nodegroup"]

    def edit(self, name, **parameters):
        """As someone else would."""
        self.client.update_nodegroup_config(clusterName="prod", nodegroupName=name, **parameters)
        self.updates.clear()

    def __call__(self, environ, start_response):
        request = Request(environ)
        body = request.get_data()
        environ["wsgi.input"] = io.BytesIO(body)
        if request.path.startswith("/clusters"):
            self.keys += re.findall(r"Credential=(\w+)/", request.headers["Authorization"])
        return self._answer(request, body, environ)(environ, start_response)

    def _answer(self, request, body, environ):
        if found := re.search(r"/updates/([-\w]+)$", request.path):
            return self._poll(found[1], request)
        if not request.path.endswith("/update-config"):
            return Response.from_app(self._moto, environ)
        sent = json.loads(body)
        if refused := self._refusal_of(sent):
            return refused
        Response.from_app(self._moto, environ, buffered=True)
        self.writes.append(sent)
        key = str(uuid.uuid4())
        self.updates[key] = 2
        return Response(json.dumps({"update": {"id": key, "status": "InProgress"}}))

    def _refusal_of(self, sent):
        if self.refusals:
            return self.refusals.pop()
        if any(self.updates.values()):
            return refusal(409, "ResourceInUseException", "The node group has an update in progress.")
        taints = [taint for listed in sent.get("taints", {}).values() for taint in listed]
        values = sent.get("labels", {}).get("addOrUpdateLabels", {}).values()
        if any(taint["effect"] not in _EFFECTS for taint in taints) or not all(values):
            return refusal(400, "InvalidParameterException", "A taint or label is not valid.")
        return None

    def _poll(self, key, request):
        if key not in self.updates or "nodegroupName" not in request.args:
            return refusal(404, "ResourceNotFoundException", "No update was found.")
        self.updates[key] = max(self.updates[key] - 1, 0)
        status = "InProgress" if self.updates[key] else self.ending
        errors = [{"errorCode": "NodeCreationFailure", "errorMessage": "No capacity."}] * (status == "Failed")
        return Response(json.dumps({"update": {"id": key, "status": status, "errors": errors}}))
