"""The JSON of `agents`, which the API gives too."""

from clusters.documents import Document, timestamp
from clusters.fleet.overview import Overview, PairLine, VersionLine


def agent(overview: Overview) -> Document:
    return {
        "name": overview.agent.name,
        "summary": overview.sentence,
        "daemonsets": sorted(overview.subjects),
        "versions": [_version(line) for line in overview.versions],
        "bad_pairs": [_pair(line) for line in overview.pairs],
        "at_risk": [
            {"cluster": line.member.name, "reason": line.reason, "moving": line.is_moving}
            for line in overview.at_risk
        ],
        "lagging": list(dict.fromkeys(line.member.name for line in overview.lagging)),
        "lacking": [member.name for member in overview.lacking],
        "unknown": [member.name for member in overview.unknown],
    }


def _version(line: VersionLine) -> Document:
    return {
        "version": line.version,
        "clusters": line.cluster_names,
        "nodes": line.nodes,
        "failing": line.failing,
        "restarts_per_node_day": line.restarts_per_node_day,
    }


def _pair(line: PairLine) -> Document:
    pair = line.pair
    return {
        "id": line.row.pk,
        "version": pair.version,
        "attribute": pair.attribute,
        "value": pair.value,
        **pair.split._asdict(),
        "clusters": line.clusters,
        "sentence": line.sentence,
        "cause": pair.cause,
        "found_at": timestamp(line.row.found_at),
    }
