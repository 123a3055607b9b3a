import atexit
import gc

# A start, a poll or a page makes thousands of objects and hardly a cycle. Python looks for one every 700.
_ALLOCATIONS_PER_COLLECTION = 50_000


def collect_rarely() -> None:
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    # Python would spend a fifth of a short command on collecting all that it has imported.
    atexit.register(gc.freeze)
