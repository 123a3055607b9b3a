import threading

from clusters import right_of_way


def test_other_threads_wait_for_the_holder_and_the_holder_never_waits(monkeypatch):
    monkeypatch.setattr(right_of_way, "_PATIENCE_SECONDS", 600)
    other = threading.Thread(target=right_of_way.give_way, daemon=True)
    with right_of_way.taken():
        with right_of_way.taken():
            right_of_way.give_way()
        other.start()
        other.join(0.05)
        assert other.is_alive()
    other.join(60)
    assert not other.is_alive()


def test_a_long_holder_does_not_stop_the_others():
    other = threading.Thread(target=right_of_way.give_way, daemon=True)
    with right_of_way.taken():
        other.start()
        other.join(60)
        assert not other.is_alive()
