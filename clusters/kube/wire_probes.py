"""The fields of a container's probes and lifecycle hooks."""

from clusters.kube.wire_base import Wire


class Endpoint(Wire, frozen=True):
    host: str = ""
    port: int | str = 0
    path: str = ""


class Handler(Wire, frozen=True):
    """A probe or a lifecycle hook."""

    http_get: Endpoint = Endpoint()
    tcp_socket: Endpoint = Endpoint()
    grpc: Endpoint = Endpoint()
    exec: Wire | None = None
    initial_delay_seconds: int = 0
    timeout_seconds: int = 1
    period_seconds: int = 10
    failure_threshold: int = 3


class Lifecycle(Wire, frozen=True):
    post_start: Handler = Handler()
    pre_stop: Handler = Handler()
