"""What is true now. Only `clusters.recording` writes these tables."""

from typing import Self, TypeVar

import msgspec
from django.db import models
from django.utils import timezone

from clusters.analysis.vocabulary import Health
from clusters.kube import observation
from clusters.models.cluster import Cluster
from clusters.models.compact import PackableJSONField
from clusters.models.visibility import VisibleQuerySet

_Model = TypeVar("_Model", bound=models.Model)
_NODE_INFO_FIELDS = msgspec.structs.fields(observation.NodeInfo)
_STATUS_FIELDS = msgspec.structs.fields(observation.DaemonSetStatus)


class RemovableQuerySet(VisibleQuerySet[_Model]):
    def current(self) -> Self:
        return self.filter(removed_at=None)


class NodeFacts(models.Model):
    pool = models.TextField(blank=True)
    zone = models.TextField(blank=True)
    instance_type = models.TextField(blank=True)
    ready = models.BooleanField(default=False)
    cordoned = models.BooleanField(default=False)
    # Packed in snapshots, and once a node has left.
    labels = PackableJSONField(default=dict)
    taints = models.JSONField(default=list)
    conditions = PackableJSONField(default=list)
    architecture = models.TextField(blank=True)
    boot_id = models.TextField("boot ID", blank=True)
    container_runtime_version = models.TextField(blank=True)
    kernel_version = models.TextField(blank=True)
    kube_proxy_version = models.TextField(blank=True)
    kubelet_version = models.TextField(blank=True)
    machine_id = models.TextField("machine ID", blank=True)
    operating_system = models.TextField(blank=True)
    os_image = models.TextField("OS image", blank=True)
    system_uuid = models.TextField("system UUID", blank=True)
    # Of all the above but the conditions, so that the database can tell which nodes differ.
    digest = models.CharField(max_length=16, default="", editable=False)

    class Meta:
        abstract = True

    @property
    def node_info(self) -> dict[str, str]:
        """The ten system info fields, in Kubernetes' spelling."""
        return {field.encode_name: getattr(self, field.name) for field in _NODE_INFO_FIELDS}

    def as_observed(self) -> observation.Node:
        """These facts in the form that the analysis takes, without the node's identity."""
        facts = {"labels": self.labels, "taints": self.taints, "conditions": self.conditions}
        return msgspec.convert({"uid": "", "name": "", "info": self.node_info, **facts}, observation.Node)


class Node(NodeFacts):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="nodes", db_index=False)
    uid = models.TextField("UID")
    name = models.TextField()
    created_at = models.DateTimeField(null=True)
    first_seen_at = models.DateTimeField(default=timezone.now)
    # A node that has left stays until its history is pruned.
    removed_at = models.DateTimeField(null=True)

    objects = RemovableQuerySet["Node"].as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "uid"], name="node_uid")]
        # Rows are wide, so these let lists and comparisons choose their nodes without reading any.
        indexes = [
            models.Index(
                fields=["cluster", "removed_at", "name", "pool", "ready"],
                condition=models.Q(removed_at=None),
                name="current_nodes",
            ),
            models.Index(fields=["cluster", "name", "first_seen_at", "removed_at"]),
            # For the menus of a large fleet's list of nodes.
            models.Index(
                fields=["pool", "kernel_version", "os_image", "kubelet_version", "cluster", "removed_at"],
                condition=models.Q(removed_at=None),
                name="current_node_kinds",
            ),
        ]

    def __str__(self) -> str:
        return self.name


class DaemonSetFacts(models.Model):
    # As judged at the time. For what is true now, use DaemonSet.health.
    judged_health = models.CharField(max_length=20)
    summary = models.TextField()
    covered = models.PositiveIntegerField(default=0)
    eligible = models.PositiveIntegerField(default=0)
    down = models.PositiveIntegerField(default=0)
    # Counted from nodes and pods.
    desired = models.PositiveIntegerField(default=0)
    updated = models.PositiveIntegerField(default=0)
    available = models.PositiveIntegerField(default=0)
    state_counts = models.JSONField(default=dict)
    revision_hash = models.TextField(blank=True)
    images = models.JSONField(default=list)
    # The controller's counters, as reported.
    current_number_scheduled = models.IntegerField(default=0)
    desired_number_scheduled = models.IntegerField(default=0)
    number_available = models.IntegerField(default=0)
    number_misscheduled = models.IntegerField(default=0)
    number_ready = models.IntegerField(default=0)
    number_unavailable = models.IntegerField(default=0)
    updated_number_scheduled = models.IntegerField(default=0)
    observed_generation = models.BigIntegerField(default=0)
    collision_count = models.IntegerField(default=0)
    conditions = models.JSONField(default=list)

    class Meta:
        abstract = True

    @property
    def status(self) -> dict[str, object]:
        """The ten status fields, in Kubernetes' spelling."""
        return {field.encode_name: getattr(self, field.name) for field in _STATUS_FIELDS}


class DaemonSet(DaemonSetFacts):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="daemonsets")
    uid = models.TextField("UID")
    namespace = models.TextField()
    name = models.TextField()
    removed_at = models.DateTimeField(null=True)
    health_since = models.DateTimeField()
    # Since when it has been judged node by node. None while only its counters are known.
    judged_since = models.DateTimeField(null=True, editable=False)
    # The latest health other than unknown.
    last_known_health = models.CharField(max_length=20, blank=True)
    # The health that the timeline last noted.
    noted_health = models.CharField(max_length=20, blank=True, editable=False)
    # Each is the builtin form of a struct: observation.DaemonSet, observation.Revision, verdicts.Suspect.
    definition = models.JSONField(default=dict)
    revisions = models.JSONField(default=list)
    suspects = models.JSONField(default=list)
    # Likewise: verdicts.Suspect and verdicts.Cause.
    hints = models.JSONField(default=list)
    causes = models.JSONField(default=list)
    blocking_nodes = models.JSONField(default=list)
    notes = models.JSONField(default=list)
    # {pool: {state or "covered" or "eligible": count}}, with "" for nodes that have no pool.
    pool_counts = models.JSONField(default=dict)

    objects = RemovableQuerySet["DaemonSet"].as_manager()

    class Meta:
        verbose_name = "DaemonSet"
        constraints = [models.UniqueConstraint(fields=["cluster", "uid"], name="daemonset_uid")]
        indexes = [
            models.Index(
                fields=["cluster", "judged_health", "removed_at"],
                condition=models.Q(removed_at=None),
                name="current_healths",
            )
        ]

    def __str__(self) -> str:
        return self.subject

    @property
    def subject(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def health(self) -> Health:
        return Health.UNKNOWN if self.cluster.is_unknown else Health(self.judged_health)

    @property
    def current_summary(self) -> str:
        if self.cluster.is_unknown:
            return f"{self.cluster.unknown_reason} Last known to be {self.last_known_health or 'unknown'}."
        return self.summary

    @property
    def spec(self) -> observation.DaemonSet:
        return msgspec.convert(self.definition, observation.DaemonSet)


class NodeState(models.Model):
    """One current DaemonSet on one current node. For `excluded` pairs, see `clusters.recording.excluded`."""

    daemonset = models.ForeignKey(DaemonSet, models.CASCADE, related_name="node_states", db_index=False)
    node = models.ForeignKey(Node, models.CASCADE, related_name="states")
    state = models.CharField(max_length=20)
    desired = models.BooleanField()
    covered = models.BooleanField()
    reason = models.TextField()
    detail = models.TextField()
    pod = models.TextField(blank=True)
    revision = models.TextField(blank=True)
    # The untolerated taints, as "key=value:Effect" separated by commas.
    taints = models.TextField(blank=True)
    # Of all the containers of the pod.
    restarts = models.PositiveIntegerField(default=0, db_default=0)
    # When the node entered this state.
    since = models.DateTimeField()

    CLUSTER_PATH = "daemonset__cluster"
    objects = VisibleQuerySet["NodeState"].as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["daemonset", "node"], name="node_state_pair")]
        indexes = [models.Index(fields=["daemonset", "state"])]
