"""Which proxy a request goes through. The environment is read as kubectl reads it."""

import os
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import urllib3

from clusters.errors import ClusterError

_SCHEMES = ("http", "https", "socks5", "socks5h")


def environment_proxy(url: str) -> str:
    """The proxy that HTTPS_PROXY, HTTP_PROXY or ALL_PROXY names for this address, or "" for none."""
    variable, proxy = _first_set(f"{urlsplit(url).scheme.upper()}_PROXY", "ALL_PROXY")
    _, exceptions = _first_set("NO_PROXY")
    if not proxy or _is_excepted(url, exceptions):
        return ""
    if "://" not in proxy:
        proxy = f"http://{proxy}"
    with suppress(ValueError):
        parts = urlsplit(proxy)
        if parts.scheme in _SCHEMES and parts.hostname and parts.port != 0:
            return with_remote_dns(proxy)
    raise ClusterError(
        "proxy",
        f"{variable} is not a proxy's address, such as http://user:password@proxy.example.com:3128. "
        "Percent-encode any password in it.",
    )


def with_remote_dns(proxy: str) -> str:
    """Go lets a SOCKS proxy resolve names, which urllib3 spells socks5h."""
    parts = urlsplit(proxy)
    return parts._replace(scheme="socks5h").geturl() if parts.scheme.startswith("socks") else proxy


def login_headers(proxy: str) -> dict[str, str]:
    parts = urlsplit(proxy)
    if not parts.username or parts.scheme.startswith("socks"):
        return {}
    login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    return urllib3.make_headers(proxy_basic_auth=login.encode().decode("latin-1"))


def _first_set(*names: str) -> tuple[str, str]:
    for name in names:
        for spelling in (name, name.lower()):
            if value := os.environ.get(spelling, "").strip():
                return spelling, value
    return "", ""


def _is_excepted(url: str, exceptions: str) -> bool:
    if not exceptions:
        return False
    # Imported late: it takes a third of a second.
    from kubernetes.client.rest import should_bypass_proxies

    # kubectl takes *.example.com for .example.com.
    return bool(should_bypass_proxies(url, exceptions.replace("*.", ".")))
