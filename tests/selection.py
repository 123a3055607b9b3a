"""Which tests run, in what order, and which of them share a worker."""

import pytest

# Where the kind of database or broker can change the result. Elsewhere, mark a test `on_postgres`.
ON_POSTGRES = (
    "tests/recording/test_recorder.py",
    "tests/recording/test_scheduling.py",
    "tests/recording/test_excluded.py",
    "tests/history/",
    "tests/api/",
    "tests/accounts/test_login.py",
    "tests/pages/test_fleet.py::test_every_page_says_when_polling_has_stopped",
    "tests/pages/test_search.py",
    "tests/pages/test_nodes.py",
    "tests/pools/test_proposals.py",
    "tests/reports/test_contents.py",
    "tests/reports/test_delivery.py",
    "tests/reports/test_schedules.py",
)
_DATABASE_FIXTURES = {"db", "transactional_db", "live_server", "server"}
# Tests with these wait the longest, so they start first, and the quick ones fill the gaps at the end.
_SLOWEST_FIRST = ("lasting_nodes", "site", "chromium", "server", "embedded_server", "control_plane")
# Each of these is slow to start, so one worker takes every test that uses it.
_ONE_WORKER_FOR = ("lasting_nodes",)


def seeds(count, quick=1):
    """For `parametrize`: seeds from 1 up. All but the first `quick` wait for `make bench`."""
    return [pytest.param(seed, marks=[pytest.mark.long] * (seed > quick)) for seed in range(1, count + 1)]


def pytest_addoption(parser):
    parser.addoption(
        "--only-configured-services",
        action="store_true",
        help="Run only the tests where PostgreSQL or Redis can change the result.",
    )
    parser.addoption("--long", action="store_true", help="Also run the long seeded tests.")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: runs only with --long, as in `make bench`")
    config.addinivalue_line("markers", "on_postgres: CI runs it again on PostgreSQL and Redis")


def pytest_ignore_collect(collection_path, config):
    """Spares the PostgreSQL pass the import of files in which it would choose nothing."""
    if not (config.option.only_configured_services and collection_path.match("test_*.py")):
        return None
    name = collection_path.relative_to(config.rootpath).as_posix()
    is_listed = name.startswith(tuple(each.partition("::")[0] for each in ON_POSTGRES))
    return None if is_listed or "on_postgres" in collection_path.read_text() else True


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """xdist reads the groups in its own hook, and pytest-django sorts in its own, so this wraps both."""
    config.hook.pytest_deselected(items=[item for item in items if not _is_wanted(item, config.option)])
    items[:] = [item for item in items if _is_wanted(item, config.option)]
    as_written = {item: position for position, item in enumerate(items)}
    groups = {item: _group(item) for item in items}
    ranks = {}
    for item, group in groups.items():
        item.add_marker(pytest.mark.xdist_group(group))
        ranks[group] = min(ranks.get(group, len(_SLOWEST_FIRST)), _rank(item))
    yield
    items.sort(key=lambda item: (ranks[groups[item]], groups[item], as_written[item]))


def _is_wanted(item, options):
    if item.get_closest_marker("long") and not options.long:
        return False
    return not options.only_configured_services or _database_matters(item)


def _database_matters(item):
    uses_one = item.get_closest_marker("django_db") or _DATABASE_FIXTURES.intersection(item.fixturenames)
    return bool(item.get_closest_marker("on_postgres") or (uses_one and item.nodeid.startswith(ON_POSTGRES)))


def _group(item):
    """A file's tests stay together, so that its module's fixtures are made once."""
    shared = [name for name in _ONE_WORKER_FOR if name in item.fixturenames]
    return shared[0] if shared else f"{item.path.parent.name}.{item.path.stem}"


def _rank(item):
    ranks = (rank for rank, name in enumerate(_SLOWEST_FIRST) if name in item.fixturenames)
    return next(ranks, len(_SLOWEST_FIRST))
