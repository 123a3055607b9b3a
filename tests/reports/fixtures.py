from datetime import timedelta
from urllib.parse import urlsplit

import pytest
import requests
from django.utils import timezone

from tests.reports.receivers import Mailbox, Webhook


@pytest.fixture
def mailbox(settings):
    with Mailbox().running() as running:
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", running.port
        yield running


@pytest.fixture
def webhook():
    with Webhook().running() as running:
        yield running


@pytest.fixture
def chat_service(webhook, monkeypatch):
    """Slack, Teams and PagerDuty have fixed addresses, so every request is turned to the local receiver."""
    prepare = requests.PreparedRequest.prepare_url

    def to_loopback(request, url, params):
        prepare(request, f"http://{webhook.address}{urlsplit(url).path}", params)

    monkeypatch.setattr(requests.PreparedRequest, "prepare_url", to_loopback)
    return webhook


class Stopwatch:
    def __init__(self):
        # Ahead of the real clock, which the defaults of model fields still read.
        self.now = timezone.now().replace(microsecond=0) + timedelta(hours=1)

    def advance(self, **length):
        self.now += timedelta(**length)


@pytest.fixture
def stopwatch(monkeypatch):
    """Stops Django's clock. It then moves only when told to."""
    stopped = Stopwatch()
    monkeypatch.setattr(timezone, "now", lambda: stopped.now)
    return stopped


@pytest.fixture
def tick(db, monkeypatch):
    """One of beat's ticks, with the tasks that it sends run in this process."""
    from dashboard import tasks

    for task in (tasks.build_report, tasks.deliver):
        monkeypatch.setattr(task, "apply_async", lambda args, task=task, **_: task(*args))
    return tasks.tick
