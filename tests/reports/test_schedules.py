from datetime import UTC, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.models import Report, Schedule
from dashboard.models.audience import addresses_in
from dashboard.reports import archive, timetable

ZONES = ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Asia/Kolkata"]
BERLIN = ZoneInfo("Europe/Berlin")


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


@pytest.mark.parametrize(
    ("start", "local_times"),
    [
        (utc(2027, 3, 26, 12), ["27 02:30 CET", "28 03:00 CEST", "29 02:30 CEST"]),
        (utc(2027, 10, 29, 12), ["30 02:30 CEST", "31 02:30 CEST", "01 02:30 CET"]),
    ],
    ids=["the time is skipped", "the time comes twice"],
)
def test_each_day_gives_one_report_when_the_clocks_change(db, stopwatch, start, local_times):
    stopwatch.now = start
    Schedule.objects.create(name="Nightly", time_of_day=time(2, 30), time_zone="Europe/Berlin")
    for _ in range(3 * 48):
        stopwatch.advance(minutes=30)
        archive.start_due_reports(stopwatch.now)
    reports = list(Report.objects.order_by("due_at"))
    assert [f"{report.due_at.astimezone(BERLIN):%d %H:%M %Z}" for report in reports] == local_times
    assert all(earlier.period_end == later.period_start for earlier, later in pairwise(reports))


@settings(max_examples=30)
@given(st.sampled_from(ZONES), st.integers(0, 22), st.sampled_from([0, 15, 30]), st.integers(0, 150))
def test_a_daily_time_runs_once_a_day_all_year_whenever_it_is_asked(zone, hour, minute, minutes_late):
    expression, days = f"{minute} {hour} * * *", []
    now = utc(2027, 1, 1)
    for _ in range(366):
        (run,) = timetable.next_runs(expression, zone, now, 1)
        days.append(run.astimezone(ZoneInfo(zone)).toordinal())
        now = run + timedelta(minutes=minutes_late)
    assert days == list(range(days[0], days[0] + 366))


def test_a_weekly_schedule_runs_on_its_day_in_its_zone():
    schedule = Schedule(frequency="weekly", weekday=7, time_of_day=time(23), time_zone="America/New_York")
    assert schedule.runs_after(utc(2027, 1, 1), 2) == [utc(2027, 1, 4, 4), utc(2027, 1, 11, 4)]


def test_downtime_gives_one_catch_up_that_covers_all_of_it(db, stopwatch):
    stopwatch.now = utc(2027, 1, 1, 7)
    Schedule.objects.create(name="Daily")
    archive.start_due_reports(utc(2027, 1, 1, 8))
    for second in range(3):
        archive.start_due_reports(utc(2027, 1, 9, 12, 0, second))
    catch_up, _ = Report.objects.all()
    assert (catch_up.period_start, catch_up.period_end) == (utc(2027, 1, 1, 8), utc(2027, 1, 9, 12))
    assert Schedule.objects.get().next_run_at == utc(2027, 1, 10, 8)


def test_two_workers_that_both_find_it_due_make_one_report(db):
    due = Schedule.objects.create(name="Daily").next_run_at
    for seen_by_a_worker in (Schedule.objects.get(), Schedule.objects.get()):
        archive.start_run(seen_by_a_worker, due)
    assert Report.objects.count() == 1


def test_an_edit_that_races_with_a_run_does_not_repeat_it(db):
    being_edited = Schedule.objects.create(name="Daily")
    due = being_edited.next_run_at
    archive.start_due_reports(due)
    being_edited.recipients = "ops@example.com"
    being_edited.save()
    archive.start_due_reports(due + timedelta(seconds=5))
    assert Report.objects.count() == 1
    schedule = Schedule.objects.get()
    assert (schedule.next_run_at, schedule.reported_until) == (due + timedelta(days=1), due)


def test_send_now_takes_nothing_from_the_next_scheduled_report(db):
    schedule = Schedule.objects.create(name="Daily")
    archive.send_now(schedule, "admin")
    assert Schedule.objects.values_list("next_run_at", "reported_until").get() == (schedule.next_run_at, None)


def test_a_paused_schedule_makes_no_report(db):
    schedule = Schedule.objects.create(name="Daily", enabled=False)
    archive.start_due_reports(schedule.next_run_at)
    assert not Report.objects.exists()


@pytest.mark.parametrize(
    "text",
    [
        "a@example.com,b@example.com",
        " a@example.com;\r\nb@example.com; ",
        "a@example.com b@example.com a@example.com",
        '"On call, EU" <a@example.com>; Platform team <b@example.com>',
    ],
)
def test_addresses_are_read_as_people_paste_them(text):
    assert addresses_in(text) == ["a@example.com", "b@example.com"]
