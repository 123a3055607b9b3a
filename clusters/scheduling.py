"""Decides when each cluster is polled, and shares the workers' threads fairly among them."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

from django.conf import settings
from django.db.models import Case, F, Q, When
from django.utils import timezone

from clusters import liveness
from clusters.analysis.vocabulary import Health
from clusters.models import Change, Cluster
from clusters.models.changes import RUNNING
from clusters.models.leases import unleased
from clusters.models.prepared import Prepared, update_rows
from clusters.recording import kept

# A message that no worker has taken by then is presumed lost, and sent again.
REQUEUE_AFTER = timedelta(seconds=10)
# While the workers are busy it is more likely just waiting, and copies would only lengthen the queue.
REQUEUE_WHEN_BUSY_AFTER = timedelta(seconds=60)
LONGEST_BACK_OFF = 4
SLOW_SECONDS = 5
# A poll under way may be waiting its turn to be recorded, which says nothing of its cluster.
DRAGGING_SECONDS = 20
# More quick polls at once would only share the same processor, and each would take longer.
QUICK_POLLS_PER_WORKER = 64
# A first poll costs ten later ones. A crowd of them would crawl, and so be taken for slow clusters.
FIRST_POLLS_PER_WORKER = 12
HURRIED_INTERVAL = timedelta(seconds=5)
# What one worker may spend on hurried polls, in nodes. A poll's fixed cost counts as that of 250 nodes.
HURRY_BUDGET = 6_000
_FIXED_COST = 250
# The delay of a poll that waited only for the scheduler's tick.
_ON_TIME = timedelta(seconds=3)
_running_changes = Prepared(
    lambda pk: Change.objects.filter(cluster=pk, status__in=RUNNING).order_by().values_list("pk")
)


class Pace(Enum):
    FIRST = auto()
    QUICK = auto()
    SLOW = auto()
    FAILING = auto()


class Turn(NamedTuple):
    pk: int
    # The queue of the worker that should poll it, or None for whichever is free.
    queue: str | None


def next_due(due_at: datetime, started_at: datetime, failures: int) -> datetime:
    """A poll on time keeps its beat. A late one starts a new beat, which spreads a crowd of them out."""
    intervals = min(max(failures, 1), LONGEST_BACK_OFF)
    beat = due_at if started_at - due_at <= _ON_TIME else started_at
    return beat + timedelta(seconds=settings.POLL_SECONDS * intervals)


def schedule_next(cluster: Cluster, due_at: datetime, started_at: datetime, read_seconds: float) -> None:
    """After a poll that was due at `due_at`. If someone has asked for another since, that request stands."""
    seconds = read_seconds or (timezone.now() - started_at).total_seconds()
    next_poll_at = next_due(due_at, started_at, cluster.failures)
    is_hurried = not cluster.failures and _is_changing(cluster) and _can_afford_hurry(cluster)
    if is_hurried:
        next_poll_at = min(next_poll_at, started_at + HURRIED_INTERVAL)
    as_due = {"pk": cluster.pk, "next_poll_at": due_at}
    update_rows(
        Cluster,
        as_due,
        next_poll_at=next_poll_at,
        queued_at=None,
        poll_seconds=seconds,
        is_hurried=is_hurried,
    )


def _is_changing(cluster: Cluster) -> bool:
    """A stalled rollout does not count: it can last for days."""
    if own := kept.get(cluster.pk):
        is_rolling = any(each.health is Health.PROGRESSING for each in own.judgement.assessment.daemonsets)
    else:
        is_rolling = cluster.daemonsets.filter(removed_at=None, judged_health=Health.PROGRESSING).exists()
    return is_rolling or bool(_running_changes(cluster.pk))


def _can_afford_hurry(cluster: Cluster) -> bool:
    others = Cluster.objects.filter(is_hurried=True).exclude(pk=cluster.pk).order_by()
    sizes = [cluster.node_count, *others.values_list("node_count", flat=True)]
    budget = HURRY_BUDGET * max(len(liveness.poll_queues()), 1)
    return sum(sizes) + _FIXED_COST * len(sizes) <= budget and not liveness.backlog()


def request_poll(cluster: Cluster) -> None:
    """Makes the cluster due now. One that already waits for a live worker keeps its place in the line."""
    now = timezone.now()
    is_waiting = unleased() & Q(next_poll_at__lte=now)
    due_at = Case(When(is_waiting, then=F("next_poll_at")), default=now) if liveness.poll_queues() else now
    Cluster.objects.polled().filter(pk=cluster.pk).update(next_poll_at=due_at, queued_at=None)


def admit(
    waiting: Iterable[tuple[int, Pace]], running: Counter[Pace], threads: int, workers: int
) -> list[int]:
    """The waiting clusters that may start now. `threads` is of each worker.

    Failing clusters may hold half of the threads, and together with slow ones three quarters.
    So however many hang or crawl, the others find a thread. When the processor is what is short,
    nobody passes a quick cluster that has to wait for it.
    """
    running, admitted = running.copy(), []
    for pk, pace in waiting:
        has_room_to_linger = running[Pace.SLOW] + running[Pace.FAILING] < max(threads * workers * 3 // 4, 1)
        has_room = {
            Pace.FIRST: running[Pace.FIRST] < FIRST_POLLS_PER_WORKER * workers,
            Pace.QUICK: running[Pace.QUICK] < QUICK_POLLS_PER_WORKER * workers,
            Pace.SLOW: has_room_to_linger,
            Pace.FAILING: has_room_to_linger and running[Pace.FAILING] < max(threads * workers // 2, 1),
        }
        if has_room[pace]:
            running[pace] += 1
            admitted.append(pk)
        elif pace is Pace.QUICK:
            break
    return admitted


def take_turns() -> list[Turn]:
    """Marks as queued the clusters that are due and find room, the longest overdue first."""
    now, queues = timezone.now(), liveness.poll_queues()
    workers = max(len(queues), 1)
    polled = Cluster.objects.polled()
    columns = ("pk", "failures", "poll_seconds", "queued_at", "lease_until")
    due = polled.filter(Q(next_poll_at__lte=now) | Q(lease_until__gt=now)).order_by("next_poll_at")
    rows = list(due.values_list(*columns))
    leased = {pk for pk, *_, lease_until in rows if lease_until and lease_until > now}
    is_busy = len(leased) > settings.POLL_THREADS * workers // 2 + 1
    lost_before = now - (REQUEUE_WHEN_BUSY_AFTER if is_busy else REQUEUE_AFTER)

    waiting, running, lost = [], Counter[Pace](), set()
    for pk, failures, last_seconds, queued_at, _ in rows:
        if pk in leased:
            so_far = (now - (queued_at or now)).total_seconds()
            running[_pace(failures, last_seconds, so_far)] += 1
        elif queued_at and queued_at >= lost_before:
            running[_pace(failures, last_seconds)] += 1
        else:
            waiting.append((pk, _pace(failures, last_seconds)))
            if queued_at:
                lost.add(pk)
    taken = admit(waiting, running, settings.POLL_THREADS, workers)
    if taken:
        polled.filter(pk__in=taken).update(queued_at=now)
    return [Turn(pk, None if pk in lost else home_of(pk, queues)) for pk in taken]


def take_due() -> list[int]:
    return [turn.pk for turn in take_turns()]


def _pace(failures: int, last_seconds: float, seconds_so_far: float = 0) -> Pace:
    if failures:
        return Pace.FAILING
    if last_seconds > SLOW_SECONDS or seconds_so_far > DRAGGING_SECONDS:
        return Pace.SLOW
    return Pace.QUICK if last_seconds else Pace.FIRST


def home_of(pk: int, queues: Sequence[str]) -> str | None:
    """A cluster goes to the same worker, which remembers it. A worker that joins takes only its own share."""
    if len(queues) < 2:
        return None
    return max(queues, key=lambda queue: hashlib.blake2b(f"{queue}/{pk}".encode(), digest_size=8).digest())
