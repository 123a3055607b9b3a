"""The edits that the API takes. Each becomes the same draft as an editor's form does."""

from typing import Annotated, Any, Literal

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from pydantic import BaseModel, ConfigDict, Field

from clusters.changes import drafts
from clusters.changes.drafts import Draft
from clusters.kube import observation
from clusters.models import Cluster, DaemonSet
from clusters.pools.marks import MarkEdit
from clusters.pools.syntax import parse_mark_edit
from dashboard.access import visible_or_404
from dashboard.api.parameters import Id, Text

Texts = Annotated[list[Text], Field(max_length=200)]


class _Strict(BaseModel):
    # A misspelt key must not pass as an edit that leaves it out.
    model_config = ConfigDict(extra="forbid")


class _ClusterRequest(_Strict):
    cluster: Text

    def check_access(self, request: HttpRequest) -> None:
        visible_or_404(request, Cluster, pk=Cluster.objects.visible_to(request.user).named(self.cluster).pk)

    def target(self) -> Cluster:
        return Cluster.objects.named(self.cluster)


class _NamesPool(_ClusterRequest):
    pool: Text
    provider: Text = Field("", description="Its key, if the cluster has several sources that could be meant.")


class _PoolRequest(_NamesPool):
    add_taints: Texts = Field([], description="Each is key=value:Effect.")
    remove_taints: Texts = Field([], description="Each is key, or key:Effect.")
    set_labels: Texts = Field([], description="Each is key=value.")
    remove_labels: Texts = []
    fields: dict[Text, Any] = Field({}, description="Other fields of the pool's spec, such as count.")

    def marks(self) -> MarkEdit:
        return parse_mark_edit(self.add_taints, self.remove_taints, self.set_labels, self.remove_labels)


class EditPool(_PoolRequest):
    kind: Literal["edit_pool"]

    def draft(self) -> Draft:
        return drafts.draft_pool_edit(self.target(), self.pool, self.marks(), self.fields, self.provider)


class CreatePool(_PoolRequest):
    kind: Literal["create_pool"]

    def draft(self) -> Draft:
        fields = self.fields | {"name": self.pool}
        return drafts.draft_new_pool(self.target(), self.marks(), fields, self.provider)


class DeletePool(_NamesPool):
    kind: Literal["delete_pool"]

    def draft(self) -> Draft:
        return drafts.draft_pool_deletion(self.target(), self.pool, self.provider)


class Toleration(_Strict):
    key: Text = ""
    operator: Text = ""
    value: Text = ""
    effect: Text = ""
    toleration_seconds: int | None = Field(None, alias="tolerationSeconds")


class _TolerationsRequest(_Strict):
    tolerations: list[Toleration] = Field(max_length=200, description="The whole list, as it should be.")

    def wanted(self) -> list[observation.Toleration]:
        return [observation.Toleration(**each.model_dump()) for each in self.tolerations]


class _DaemonSetRequest(_Strict):
    daemonset_id: Id

    def check_access(self, request: HttpRequest) -> None:
        visible_or_404(request, DaemonSet, pk=self.daemonset_id)

    def daemonset(self) -> DaemonSet:
        return get_object_or_404(DaemonSet.objects.select_related("cluster"), pk=self.daemonset_id)


class SetTolerations(_TolerationsRequest, _DaemonSetRequest):
    kind: Literal["set_tolerations"]

    def draft(self) -> Draft:
        return drafts.draft_tolerations(self.daemonset(), self.wanted())


class SetRuntimeClassTolerations(_TolerationsRequest, _ClusterRequest):
    kind: Literal["set_runtime_class_tolerations"]
    runtime_class: Text

    def draft(self) -> Draft:
        return drafts.draft_runtime_class(self.target(), self.runtime_class, self.wanted())


class Restart(_DaemonSetRequest):
    kind: Literal["restart"]

    def draft(self) -> Draft:
        return drafts.draft_restart(self.daemonset())


class RollBack(_DaemonSetRequest):
    kind: Literal["roll_back"]
    revision: Id | None = Field(None, description="By default, the one before the current.")

    def draft(self) -> Draft:
        return drafts.draft_rollback(self.daemonset(), self.revision)


class EditRequest(_Strict):
    edit: (
        EditPool | CreatePool | DeletePool | SetTolerations | SetRuntimeClassTolerations | Restart | RollBack
    ) = Field(discriminator="kind")

    def draft_for(self, request: HttpRequest) -> Draft:
        self.edit.check_access(request)
        return self.edit.draft()


class Proposal(EditRequest):
    reason: Text = Field("", description="For the audit log.")
