import pytest

from tests.pages.story import POLL_SECONDS, live_cluster, tell_story


@pytest.fixture
def slow_polls(settings):
    settings.POLL_SECONDS = POLL_SECONDS


@pytest.fixture
def story(db, slow_polls):
    return tell_story(live_cluster("story"))
