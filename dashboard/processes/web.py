"""The web server, and the address that it listens on."""

import argparse
import socket
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.conf import settings
from gunicorn.app.base import BaseApplication

from clusters.errors import InputError

THREADS = 8


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def local(self) -> "Address":
        """Where this machine reaches a server that listens here."""
        return self._replace(host={"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host))

    @property
    def with_ipv6(self) -> "Address":
        """Every address of both families in place of 0.0.0.0, unless this machine has no IPv6."""
        return self._replace(host="::") if self.host == "0.0.0.0" and socket.has_dualstack_ipv6() else self

    def require_free(self) -> None:
        try:
            socket.create_server(self, family=socket.AF_INET6 if ":" in self.host else socket.AF_INET).close()
        except OSError as error:
            raise InputError(f"Cannot listen on {self}: {error.strerror}. Choose another --bind.") from None

    def is_listening(self) -> bool:
        with suppress(OSError), socket.create_connection(self.local, timeout=1):
            return True
        return False


def _parse_address(text: str) -> Address:
    with suppress(ValueError):
        parts = urlsplit(f"//{text}")
        if parts.hostname and parts.port and parts.netloc == text:
            return Address(parts.hostname, parts.port)
    raise argparse.ArgumentTypeError(f"“{text}” is not HOST:PORT, such as 127.0.0.1:8000.")


def add_bind_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bind",
        type=_parse_address,
        default="127.0.0.1:8000",
        metavar="HOST:PORT",
        help="Where to listen. Default: %(default)s.",
    )
    parser.add_argument(
        "--dual-stack", action="store_true", help="With 0.0.0.0, also listen on IPv6 if the machine has it."
    )


class WebServer(BaseApplication):  # type: ignore[misc]  # gunicorn has no types.
    def __init__(self, address: Address) -> None:
        self.address = address
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": str(self.address),
            "workers": settings.WEB_WORKERS,
            "threads": THREADS,
            "preload_app": True,
            "loglevel": "warning",
            "graceful_timeout": 4,
            "control_socket_disable": True,
            # Django alone decides whether to believe X-Forwarded-Proto.
            "secure_scheme_headers": {},
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from dashboard.wsgi import application

        return application
