from clusters.kube.observation import Cursor
from clusters.recording import store
from clusters.recording.recorder import record, rejudge
from tests.builders import daemonset, nodes, observe


def test_what_another_release_stored_is_listed_afresh(cluster, stopwatch, monkeypatch):
    cursor = Cursor(stopwatch.now, {"nodes": "7"})
    with monkeypatch.context() as older:
        older.setattr(store, "FORMAT", 1)
        record(cluster, observe(nodes(2), [daemonset()], at=stopwatch.now), cursor)
        assert store.load(cluster).cursor == cursor

    rejudge(cluster)
    stored = store.load(cluster)
    assert (stored.format, stored.cursor, len(stored.observation.nodes)) == (1, None, 2)

    record(cluster, observe(nodes(2), [daemonset()], at=stopwatch.now), cursor)
    assert store.load(cluster).cursor == cursor
