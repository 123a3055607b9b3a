"""How every part of Kubernetes' JSON is decoded."""

import msgspec


class Wire(msgspec.Struct, frozen=True, gc=False, rename="camel"):
    pass
