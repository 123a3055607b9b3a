"""A stand-in for Azure Resource Manager's three agent pool APIs, over real HTTPS on loopback.

It refuses what Azure is documented or reported to refuse, and any key that the API does not have.
It shares no code with the providers, and test_stand_in.py checks it against Microsoft's typed SDKs.
"""

import copy
import json
import re
import ssl
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import trustme
from azure.core.credentials import AccessToken

SUBSCRIPTION = "00000000-1111-2222-3333-444444444444"
GROUP = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/platform/providers"
TOKEN = "token-for-the-stand-in"
SPOT_KEY = "kubernetes.azure.com/scalesetpriority"
PAGE_SIZE = 2
_SHARED = {"count", "minCount", "maxCount", "maxPods", "osType", "vmSize", "nodeLabels", "nodeTaints"}
_COLLECTIONS = ("nodeLabels", "nodeTaints", "tags")
_FIXED = ("vmSize", "osType", "maxPods", "availabilityZones", "scaleSetPriority", "osDiskSizeGB")


@dataclass(frozen=True)
class Api:
    cluster: str
    pools: str
    version: str
    top: frozenset
    properties: frozenset

    @property
    def collection(self):
        return f"{self.cluster}{self.pools}/agentPools"


AKS = Api(
    f"{GROUP}/Microsoft.ContainerService/managedClusters/prod",
    "",
    "2025-10-01",
    frozenset(),
    frozenset(
        _SHARED
        | {"mode", "tags", "availabilityZones", "enableAutoScaling", "scaleSetPriority"}
        | {"osDiskSizeGB", "upgradeSettings", "type", "vnetSubnetID", "podSubnetID"}
    ),
)
ARC = Api(
    f"{GROUP}/Microsoft.Kubernetes/connectedClusters/prod",
    "/providers/Microsoft.HybridContainerService/provisionedClusterInstances/default",
    "2024-01-01",
    frozenset({"tags", "extendedLocation"}),
    frozenset(_SHARED | {"enableAutoScaling", "osSKU"}),
)
HYBRID = Api(
    f"{GROUP}/Microsoft.HybridContainerService/provisionedClusters/prod",
    "",
    "2022-05-01-preview",
    frozenset({"location", "tags", "extendedLocation"}),
    frozenset(_SHARED | {"mode", "availabilityZones", "nodeImageVersion", "cloudProviderProfile"}),
)


class FakeCredential:
    def get_token(self, *scopes, **options):
        return AccessToken(TOKEN, 2**32)


class RefusalError(Exception):
    def __init__(self, status, code, message, headers=None):
        self.status, self.error, self.headers = status, {"code": code, "message": message}, headers or {}


@dataclass
class Operation:
    name: str
    deleting: bool
    ending: str
    polls_left: int


@dataclass
class Behaviour:
    polls_per_operation: int = 2
    ending: str = "Succeeded"
    # AKS keeps a collection that a request leaves out. What the other two do is not known.
    keeps_omitted: bool = True
    wraps_errors: bool = True
    # Operations belong to the subscription, so a role that is scoped to the cluster may not read them.
    hides_operations: bool = False
    # Each is given the method and may raise a RefusalError. It is dropped once it has.
    faults: list = field(default_factory=list)
    # Called once a write has taken effect, and before it is answered.
    after_write: object = lambda: None
    # Called with the pool's name when an operation succeeds.
    on_success: object = lambda name: None


class Arm(ThreadingHTTPServer):
    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.authority = trustme.CA()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.authority.issue_cert("127.0.0.1").configure_cert(context)
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.api, self.behaviour = api, Behaviour()
        self.pools, self.operations, self.writes, self.reads = {}, {}, [], 0

    def handle_error(self, request, client_address):
        """A test may kill the client."""

    def add(self, name, top=None, **properties):
        """Puts a settled pool in place, or edits one, as someone else would in the portal."""
        usual = {"count": 2, "vmSize": "Standard_D4s_v5", "osType": "Linux", "maxPods": 110}
        usual |= {"mode": "User"} if "mode" in self.api.properties else {}
        old = self.pools.get(name, {"properties": usual})
        self._store(name, old | (top or {}) | {"properties": old["properties"] | properties}, "Succeeded")

    def properties(self, name):
        return self.pools[name]["properties"]

    def refuse_next(self, method, *refusal):
        def fault(asked):
            if asked == method:
                self.behaviour.faults.remove(fault)
                raise RefusalError(*refusal)

        self.behaviour.faults.append(fault)

    def answer(self, method, target, headers, body):
        if headers.get("Authorization") != f"Bearer {TOKEN}":
            raise RefusalError(401, "AuthenticationFailed", "The Authorization header is missing or wrong.")
        for fault in list(self.behaviour.faults):
            fault(method)
        url = urlsplit(target)
        query = dict(parse_qsl(url.query))
        if found := re.fullmatch(r"/operations/\*(\w+)/(status|result)", url.path):
            answer = self._poll(*found.groups())
            if self.behaviour.hides_operations:
                raise RefusalError(403, "AuthorizationFailed", "The client may not read operations.")
            return answer
        if query.get("api-version") != self.api.version:
            raise RefusalError(400, "InvalidApiVersionParameter", "The api-version is not valid.")
        found = re.fullmatch(rf"{re.escape(self.api.collection)}(?:/([^/]+))?", url.path, re.IGNORECASE)
        if not found:
            raise RefusalError(404, "ResourceNotFound", "The resource was not found.")
        if method == "GET":
            self.reads += 1
            return (200, self._pool(found[1]), {}) if found[1] else self._list(int(query.get("skip", 0)))
        self._check_may_write(found[1], headers)
        answer = self._put(found[1], body) if method == "PUT" else self._delete(found[1])
        self.writes.append((method, found[1], body))
        self.behaviour.after_write()
        return answer

    def _pool(self, name):
        if name not in self.pools:
            raise RefusalError(404, "NotFound", f"Could not find the agent pool {name}.")
        return self.pools[name]

    def _list(self, skip):
        page = {"value": list(self.pools.values())[skip : skip + PAGE_SIZE]}
        if skip + PAGE_SIZE < len(self.pools):
            query = f"api-version={self.api.version}&skip={skip + PAGE_SIZE}"
            page["nextLink"] = f"{self.url}{self.api.collection}?{query}"
        return 200, page, {}

    def _check_may_write(self, name, headers):
        if any(operation.polls_left for operation in self.operations.values()):
            raise RefusalError(409, "OperationNotAllowed", "Another operation is in progress.")
        if self.api is not AKS:
            return
        etag = self.pools.get(name, {}).get("properties", {}).get("eTag")
        if "If-Match" in headers and "If-None-Match" in headers:
            raise RefusalError(400, "BadRequest", "If-Match and If-None-Match cannot be used together.")
        if headers.get("If-Match", f'"{etag}"') != f'"{etag}"' or (etag and "If-None-Match" in headers):
            raise RefusalError(412, "PreconditionFailed", "The eTag does not match.")

    def _put(self, name, body):
        sent, old = body.get("properties", {}), self.pools.get(name, {}).get("properties")
        if unknown := (body.keys() - self.api.top - {"properties"}) | (sent.keys() - self.api.properties):
            raise RefusalError(400, "InvalidRequestContent", f"Unknown or read-only: {sorted(unknown)}.")
        new = copy.deepcopy(sent)
        if old and self.behaviour.keeps_omitted:
            new |= {key: old[key] for key in _COLLECTIONS if key in old and sent.get(key) is None}
        if self.api is AKS:
            self._check_aks(name, old, new)
            if not old and new.get("scaleSetPriority") == "Spot":
                new["nodeLabels"] = new.get("nodeLabels", {}) | {SPOT_KEY: "spot"}
                new["nodeTaints"] = [*new.get("nodeTaints", ()), f"{SPOT_KEY}=spot:NoSchedule"]
        self._store(name, body | {"properties": new}, "Updating" if old else "Creating")
        return 200 if old else 201, self.pools[name], {"Azure-AsyncOperation": self._begin(name, "status")}

    def _check_aks(self, name, old, new):
        if old and (fixed := [key for key in _FIXED if old.get(key) != new.get(key)]):
            raise RefusalError(400, "PropertyChangeNotAllowed", f"Changing {fixed[0]} is not allowed.")
        if old and old.get("enableAutoScaling") and new.get("enableAutoScaling"):
            if old["count"] != new.get("count"):
                raise RefusalError(400, "InvalidParameter", "An autoscaled pool cannot be scaled by hand.")
        elif not new.get("enableAutoScaling") and {"minCount", "maxCount"} & new.keys():
            raise RefusalError(400, "InvalidParameter", "minCount and maxCount need enableAutoScaling.")
        spot_taint = f"{SPOT_KEY}=spot:NoSchedule"
        if old and spot_taint in old.get("nodeTaints", ()) and spot_taint not in new.get("nodeTaints", ()):
            raise RefusalError(400, "PropertyChangeNotAllowed", "Changing nodeTaints is not allowed.")
        for taint in new.get("nodeTaints", ()) if new.get("mode") == "System" else ():
            if not (taint.startswith("CriticalAddonsOnly") or taint.endswith(":PreferNoSchedule")):
                raise RefusalError(400, "SystemPoolHasRestrictedTaint", f"{name} may not have {taint}.")

    def _delete(self, name):
        if name not in self.pools:
            return 204, None, {}
        self._store(name, self.pools[name], "Deleting")
        if self.api is HYBRID:
            self._finish(Operation(name, True, "Succeeded", 0))
            return 200, None, {}
        return 202, None, {"Location": self._begin(name, "result")}

    def _store(self, name, pool, state):
        # Azure leaves an emptied collection out of its answers.
        properties = {key: value for key, value in pool["properties"].items() if value not in ({}, [])}
        properties["provisioningState"] = state
        ready = properties.get("count", 1) if state == "Succeeded" else 0
        if self.api is AKS:
            properties |= {"eTag": str(uuid.uuid4()), "nodeImageVersion": "AKSUbuntu-2204gen2-202611.01.0"}
        elif self.api is ARC:
            properties["status"] = {"currentState": state, "readyReplicas": [{"count": ready}]}
        else:
            properties["status"] = {"replicas": ready, "readyReplicas": ready}
        address = f"{self.api.collection}/{name}".replace("resourceGroups", "resourcegroups")
        self.pools[name] = pool | {"id": address, "name": name, "type": "pools", "properties": properties}

    def _begin(self, name, style):
        key, wanted = uuid.uuid4().hex, self.behaviour
        self.operations[key] = Operation(name, style == "result", wanted.ending, wanted.polls_per_operation)
        return f"{self.url}/operations/*{key}/{style}"

    def _poll(self, key, style):
        if (operation := self.operations.get(key)) is None:
            raise RefusalError(404, "NotFound", "There is no such operation.")
        if operation.polls_left:
            operation.polls_left -= 1
            if not operation.polls_left:
                self._finish(operation)
        status = "InProgress" if operation.polls_left else operation.ending
        error = {"code": "QuotaExceeded", "message": "The subscription has too few vCPUs."}
        if style == "status":
            return 200, {"status": status} | ({"error": error} if status == "Failed" else {}), {}
        if status == "InProgress":
            return 202, None, {"Location": f"{self.url}/operations/*{key}/{style}"}
        return (204, None, {}) if status == "Succeeded" else (400, {"error": error}, {})

    def _finish(self, operation):
        if operation.deleting and operation.ending == "Succeeded":
            del self.pools[operation.name]
        else:
            self._store(operation.name, self.pools[operation.name], operation.ending)
        if operation.ending == "Succeeded":
            self.behaviour.on_success(operation.name)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            answer = self.server.answer(self.command, self.path, self.headers, json.loads(sent or "null"))
        except RefusalError as refusal:
            wrapped = {"error": refusal.error} if self.server.behaviour.wraps_errors else refusal.error
            answer = refusal.status, wrapped, refusal.headers
        status, body, headers = answer
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(data)} | headers
        ).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass
