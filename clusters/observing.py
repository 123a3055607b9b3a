"""One whole read of a cluster: its objects, and then the evidence that its failing pods call for."""

import logging

from msgspec.structs import replace

from clusters.kube.api import KubeApi
from clusters.kube.logs.reading import read_logs
from clusters.kube.logs.sources import LiveLogs
from clusters.kube.observation import Cursor, Observation
from clusters.kube.pool_objects import observe_pools
from clusters.kube.probe_kills import read_probe_kills
from clusters.kube.reader import read_cluster

logger = logging.getLogger(__name__)


def observe(
    api: KubeApi, previous: Observation | None = None, cursor: Cursor | None = None, logs: bool = True
) -> tuple[Observation, Cursor]:
    observation, cursor = read_cluster(api, previous, cursor)
    has_no_pool_objects = previous and not (previous.pool_objects or previous.unread_pool_kinds)
    if not (api.is_sparing and has_no_pool_objects):
        observation = observe_pools(api, observation)
    return with_logs(api, observation, previous, logs), cursor


def with_logs(
    api: KubeApi, observation: Observation, previous: Observation | None, logs: bool = True, first: str = ""
) -> Observation:
    """Adds what is read only for failing pods. `first` is the NAMESPACE/NAME whose logs matter most."""
    known = previous.logs if previous else None
    try:
        kills = read_probe_kills(api, observation, previous)
        readings = read_logs(LiveLogs(api), observation, known or (), first) if logs else None
    except Exception as error:
        # A log can hold anything, and must never cost a poll its verdicts. The error's text could quote it.
        logger.warning("The logs of failing pods could not be read (%s).", type(error).__name__)
        return replace(observation, logs=(known or ()) if logs else None)
    return replace(observation, probe_kills=kills, logs=readings)
