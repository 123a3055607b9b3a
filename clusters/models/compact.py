"""Columns that hold history in few bytes. To Python and to filters they are what they replace."""

import base64
import json
import zlib
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from django.db import models

# SQLite stores a small number in fewer bytes. Stored rows count from this: never change it.
_EPOCH = datetime(2030, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
# A small window is quicker to set up, and a row is small.
_WINDOW_BITS = 13

# Stored rows refer to these by position: add at the end, and never change or remove one.
_PHRASES = (
    *("ready", "starting", "outdated", "Available", "OldRevision", "NodeJoining"),
    *("AwaitingPod", "AwaitingScheduler", "Terminating", "NotReadyYet", "NodeNotReady", "NodeUnreachable"),
    "An available pod of the current revision runs here.",
    "An available pod of an older revision runs here.",
    "The node is still joining the cluster.",
    "The controller has not made the pod yet.",
    "The pod has not been scheduled yet.",
    "The pod is terminating, and will then be replaced.",
    "The pod is not ready yet.",
)
# Control characters, which no state, reason or sentence consists of.
_CODES = {phrase: chr(place) for place, phrase in enumerate(_PHRASES, start=1)}
_MEANINGS = {code: phrase for phrase, code in _CODES.items()}

# What nodes commonly say, so that compression pays for a single row. Stored rows need it: never change it.
_COMMON_TEXT = (
    b'"cloud.google.com/gke-nodepool":"cloud.google.com/machine-family":"topology.gke.io/zone":"'
    b'"karpenter.sh/nodepool":"karpenter.sh/capacity-type":"on-demand","karpenter.k8s.aws/instance-'
    b'"eks.amazonaws.com/nodegroup":"eks.amazonaws.com/capacityType":"ON_DEMAND","k8s.io/cloud-provider-aws"'
    b'"agentpool":"kubernetes.azure.com/agentpool":"kubernetes.azure.com/node-image-version":"AKSUbuntu-'
    b'"failure-domain.beta.kubernetes.io/zone":"failure-domain.beta.kubernetes.io/region":"'
    b'"topology.kubernetes.io/region":"topology.kubernetes.io/zone":"node.kubernetes.io/instance-type":"'
    b'{"beta.kubernetes.io/arch":"amd64","beta.kubernetes.io/instance-type":"beta.kubernetes.io/os":"linux",'
    b'"kubernetes.io/arch":"amd64","kubernetes.io/os":"linux","kubernetes.io/hostname":"'
    b'"status":"Unknown","reason":"NodeStatusUnknown","message":"Kubelet stopped posting node status.",'
    b'[{"type":"MemoryPressure","status":"False","reason":"KubeletHasSufficientMemory",'
    b'"message":"kubelet has sufficient memory available","last_transition_time":"20'
    b'Z"},{"type":"DiskPressure","status":"False","reason":"KubeletHasNoDiskPressure",'
    b'"message":"kubelet has no disk pressure","lastTransitionTime":"20'
    b'Z"},{"type":"PIDPressure","status":"False","reason":"KubeletHasSufficientPID",'
    b'"message":"kubelet has sufficient PID available","lastTransitionTime":"20'
    b'Z"},{"type":"Ready","status":"True","reason":"KubeletReady",'
    b'"message":"kubelet is posting ready status","lastTransitionTime":"20'
)


def micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def coded(text: str) -> str:
    return _CODES.get(text, text)


def as_text(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True)


class LabelSample(models.Model):
    """The labels of one node. Those of similar nodes are packed as their difference from these."""

    cluster = models.ForeignKey("clusters.Cluster", models.CASCADE, related_name="+", db_index=False)
    # A hash of the pool and the labels' keys, which is what makes nodes similar.
    kind = models.CharField(max_length=16)
    # A hash of `text`. Packed values refer to it.
    digest = models.CharField(max_length=16, db_index=True)
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "kind"], name="one_label_sample")]


def packed(value: object, like: LabelSample | None = None) -> str:
    """A form of a list or dict that a `PackableJSONField` stores as it is, and reads back as the value."""
    known = like.text.encode() if like else _COMMON_TEXT
    compressor = zlib.compressobj(6, wbits=-_WINDOW_BITS, memLevel=4, zdict=known)
    data = base64.b64encode(compressor.compress(as_text(value).encode()) + compressor.flush()).decode()
    return f"{like.digest}:{data}" if like else data


@lru_cache(maxsize=1024)
def _sample_text(digest: str, database: str) -> bytes:
    return LabelSample.objects.using(database).filter(digest=digest)[0].text.encode()


class MicrosecondsField(models.DateTimeField):
    """6 to 8 bytes, where SQLite's text takes 26. It cannot be compared with an ordinary time column."""

    def get_internal_type(self) -> str:
        return "BigIntegerField"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> int | None:
        moment = value if prepared else self.get_prep_value(value)
        return None if moment is None else micros(moment)

    def from_db_value(self, value: int | None, *_: Any) -> datetime | None:
        return None if value is None else _EPOCH + value * _MICROSECOND


class PhraseField(models.TextField):
    """Text, of which the commonest values take one byte."""

    def get_prep_value(self, value: Any) -> Any:
        return coded(super().get_prep_value(value))

    def from_db_value(self, value: str, *_: Any) -> str:
        return _MEANINGS.get(value, value)


class PackableJSONField(models.JSONField):
    """A list or dict, stored plainly or `packed`. Lookups by key see only the plain ones."""

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        found = super().from_db_value(value, expression, connection)
        if not isinstance(found, str) or not isinstance(getattr(expression, "target", None), type(self)):
            return found
        digest, _, data = found.rpartition(":")
        known = _sample_text(digest, connection.alias) if digest else _COMMON_TEXT
        return json.loads(zlib.decompressobj(-zlib.MAX_WBITS, known).decompress(base64.b64decode(data)))
