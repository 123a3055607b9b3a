"""A stand-in for GKE's node pools and Google's token service, on loopback.

Every body that it takes or gives passes through Google's own client types, which refuse unknown fields.
"""

import json
import re
import uuid
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt
from google.cloud import container_v1 as gke

CLUSTER = "projects/shop/locations/us-east1/clusters/prod"
ZONES = ["us-east1-b", "us-east1-c"]
_PEM = serialization.Encoding.PEM


@cache
def _key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


class RefusalError(Exception):
    def __init__(self, status, code, message):
        self.status, self.body = status, {"error": {"code": status, "status": code, "message": message}}


class Gcp(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.token, self.failure = "token-for-the-stand-in", ""
        # `sizes` are for each zone, and `operations` hold the polls that are left.
        self.pools, self.sizes, self.operations, self.writes = {}, {}, {}, []
        self.refusals = {}

    def key_file(self):
        private = _key().private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        account = {"type": "service_account", "client_email": "everynode@shop.iam.gserviceaccount.com"}
        return json.dumps(account | {"private_key": private.decode(), "token_uri": f"{self.url}/token"})

    def add(self, name, **config):
        config = gke.NodeConfig(**{"machine_type": "e2-standard-4", "image_type": "COS_CONTAINERD"} | config)
        self._store(gke.NodePool(name=name, config=config, locations=ZONES, initial_node_count=1))

    def _store(self, pool):
        pool.etag, pool.status = uuid.uuid4().hex, gke.NodePool.Status.RUNNING
        self.pools[pool.name] = pool

    def answer(self, method, path, authorization, body):
        if path == "/token":
            public = _key().public_key().public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
            jwt.decode(parse_qs(body)["assertion"][0], public)
            return {"access_token": self.token, "expires_in": 3600}
        if authorization != f"Bearer {self.token}":
            raise RefusalError(401, "UNAUTHENTICATED", "The request has no valid credentials.")
        if found := re.fullmatch(r"/v1/projects/shop/locations/us-east1/operations/(\w+)", path):
            return self._poll(found[1])
        found = re.fullmatch(rf"/v1/{CLUSTER}/nodePools(?:/([-\w]+))?(:\w+)?", path)
        if not found or (found[1] and found[1] not in self.pools):
            raise RefusalError(404, "NOT_FOUND", "Not found.")
        if method == "GET":
            return (
                self.pools[found[1]]
                if found[1]
                else gke.ListNodePoolsResponse(node_pools=list(self.pools.values()))
            )
        return self._write(found[2] or method, found[1], body)

    def _write(self, verb, name, body):
        if verb in self.refusals:
            raise self.refusals.pop(verb)
        if any(self.operations.values()):
            raise RefusalError(400, "FAILED_PRECONDITION", "Cluster is running incompatible operation op1.")
        if verb == "POST":
            pool = gke.CreateNodePoolRequest.from_json(body).node_pool
            self.sizes[pool.name] = pool.initial_node_count
            self._store(pool)
        elif verb == "DELETE":
            del self.pools[name]
        else:
            self._update(verb, self.pools[name], body)
        self.writes.append(verb)
        key = f"operation{len(self.writes)}"
        self.operations[key] = 2
        return gke.Operation(name=key, status=gke.Operation.Status.RUNNING)

    def _update(self, verb, pool, body):
        if verb == ":setSize":
            self.sizes[pool.name] = gke.SetNodePoolSizeRequest.from_json(body).node_count
        elif verb == ":setAutoscaling":
            pool.autoscaling = gke.SetNodePoolAutoscalingRequest.from_json(body).autoscaling
        else:
            update = gke.UpdateNodePoolRequest.from_json(body)
            if update.etag not in ("", pool.etag):
                raise RefusalError(409, "ABORTED", "The etag does not match.")
            if "labels" in update:
                pool.config.labels = dict(update.labels.labels)
            if "taints" in update:
                pool.config.taints = list(update.taints.taints)
        self._store(pool)

    def _poll(self, key):
        self.operations[key] = max(self.operations[key] - 1, 0)
        if self.operations[key]:
            return gke.Operation(name=key, status=gke.Operation.Status.RUNNING)
        error = {"code": 8, "message": self.failure} if self.failure else None
        return gke.Operation(name=key, status=gke.Operation.Status.DONE, error=error)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        try:
            path = urlsplit(self.path).path
            status, answer = 200, self.server.answer(self.command, path, self.headers["Authorization"], body)
        except RefusalError as refusal:
            status, answer = refusal.status, refusal.body
        if isinstance(answer, dict):
            text = json.dumps(answer)
        else:
            # As Google's servers write it: enums by name, and nothing for a field at its default.
            options = {"use_integers_for_enums": False, "always_print_fields_with_no_presence": False}
            text = type(answer).to_json(answer, **options)
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(text.encode())

    do_PUT = do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass
