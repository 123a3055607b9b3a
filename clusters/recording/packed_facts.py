"""Packs the labels and conditions of node rows that will not change again. They are most of such a row."""

import hashlib
from collections.abc import Sequence

from clusters.models import Cluster
from clusters.models.compact import LabelSample, as_text, packed
from clusters.models.current import NodeFacts


def pack_facts(cluster: Cluster, rows: Sequence[NodeFacts]) -> None:
    """Changes the rows, but does not save them. The caller holds the cluster's lock."""
    kinds = [_digest(as_text([row.pool, *sorted(row.labels)])) for row in rows]
    samples = {each.kind: each for each in LabelSample.objects.filter(cluster=cluster, kind__in=set(kinds))}
    for kind, row in zip(kinds, rows, strict=True):
        if kind not in samples:
            text = as_text(row.labels)
            samples[kind] = LabelSample(cluster=cluster, kind=kind, digest=_digest(text), text=text)
        row.labels, row.conditions = packed(row.labels, samples[kind]), packed(row.conditions)
    LabelSample.objects.bulk_create(sample for sample in samples.values() if sample.pk is None)


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
