"""Lists and writes one cluster's managed node groups."""

from typing import Any

import msgspec
from botocore.exceptions import BotoCoreError, ClientError, ParamValidationError

from clusters.errors import ClusterError
from clusters.kube.wire import Json
from clusters.pools.providers.base import Provider
from clusters.pools.providers.clients import (
    MOST_PAGES,
    THROTTLED_SECONDS,
    LivePool,
    OccupiedError,
    Operation,
    PoolClient,
    Progress,
    ThrottledError,
    error_kind,
)
from clusters.pools.providers.eks import credentials, requests
from clusters.pools.providers.links import SignIn
from clusters.pools.spec import PoolSpec

_UPDATE_STATES = {"Successful": "Succeeded", "Cancelled": "Canceled"}
_THROTTLED = ("ThrottlingException", "TooManyRequestsException")
_POLL_SECONDS = 10


class NodeGroups(PoolClient):
    def __init__(self, provider: Provider, arn: str, sign_in: SignIn) -> None:
        self._provider, self._arn = provider, arn
        self._client = credentials.client("eks", requests.region_of(arn), sign_in)

    def close(self) -> None:
        self._client.close()

    def list_all(self) -> list[LivePool]:
        names: list[str] = []
        following: Json = {}
        for _ in range(MOST_PAGES):
            page = self._call("list_nodegroups", **following)
            names += page["nodegroups"]
            if not page.get("nextToken"):
                return [pool for name in names if (pool := self.get(name))]
            following = {"nextToken": page["nextToken"]}
        raise ClusterError("invalid", f"AWS's list of node groups did not end after {MOST_PAGES} pages.")

    def get(self, name: str) -> LivePool | None:
        try:
            described = self._call("describe_nodegroup", nodegroupName=name)
        except ClusterError as error:
            if error.kind != "not-found":
                raise
            return None
        raw = msgspec.to_builtins(described["nodegroup"])
        self._check_account(raw.get("nodegroupArn", ""))
        try:
            return LivePool(self._provider.read(self._arn, raw), raw)
        except (msgspec.ValidationError, LookupError, TypeError) as error:
            raise ClusterError("invalid", f"AWS described a node group in an unknown form: {error}") from None

    def put(self, live: LivePool | None, after: PoolSpec) -> Operation:
        if live is None:
            # EKS finds a cluster by its name, in whichever account the credentials belong to.
            self._check_account(self._call("describe_cluster")["cluster"]["arn"])
            self._call("create_nodegroup", nodegroupName=after.name, **requests.creation(after))
            return Operation()
        parameters = requests.update(live.spec, after)
        answer = self._call("update_nodegroup_config", nodegroupName=after.name, **parameters)
        return Operation(url=answer["update"]["id"])

    def delete(self, live: LivePool) -> Operation:
        self._call("delete_nodegroup", nodegroupName=live.spec.name)
        return Operation()

    def progress(self, operation: Operation, name: str, deleting: bool) -> Progress:
        if not operation.url:
            return msgspec.structs.replace(self.progress_of_pool(name, deleting), wait_seconds=_POLL_SECONDS)
        try:
            update = self._call("describe_update", nodegroupName=name, updateId=operation.url)["update"]
        except ClusterError as error:
            if error.kind not in ("forbidden", "not-found"):
                raise
            return self.progress_of_pool(name, deleting)
        errors = (f"{each.get('errorCode')}: {each.get('errorMessage')}" for each in update.get("errors", ()))
        return Progress(
            _UPDATE_STATES.get(update["status"], update["status"]), " ".join(errors), _POLL_SECONDS
        )

    def _check_account(self, arn: str) -> None:
        wanted, found = self._arn.split(":")[4], arn.split(":")[4:5]
        if found and found != [wanted]:
            raise ClusterError(
                "credentials", f"These credentials are for the account {found[0]}, not {wanted}."
            )

    def _call(self, method: str, **parameters: object) -> Any:
        key = "name" if method in ("describe_update", "describe_cluster") else "clusterName"
        try:
            return getattr(self._client, method)(**{key: requests.cluster_of(self._arn)}, **parameters)
        except ClientError as error:
            raise _refusal(error, method) from None
        except ParamValidationError as error:
            raise ClusterError("invalid", f"AWS would not take this. {error}") from None
        except BotoCoreError as error:
            raise ClusterError("server", f"AWS did not answer: {error}") from None


def _refusal(error: ClientError, method: str) -> ClusterError:
    status = error.response["ResponseMetadata"]["HTTPStatusCode"]
    code, message = error.response["Error"].get("Code", ""), error.response["Error"].get("Message", "")
    text = f"AWS answered {status}. {code}: {message}"
    if status == 429 or code in _THROTTLED:
        return ThrottledError(THROTTLED_SECONDS, "AWS")
    if code == "ResourceInUseException":
        # The one code means both a name that is taken and an update in progress.
        is_taken = method == "create_nodegroup" and "already exists" in message
        return ClusterError("conflict", text) if is_taken else OccupiedError(text)
    return ClusterError(error_kind(status), text, status)
