import msgspec


class Value(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """Immutable, and skipped by the garbage collector: a large cluster makes 100,000 of these."""
