"""Calls another Everynode's API, for the commands that take `--server URL`. It needs no database."""

import os
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from clusters.errors import InputError
from clusters.kube.proxies import environment_proxy, login_headers

TOKEN_VARIABLE = "EVERYNODE_TOKEN"
SERVER_HELP = f"Ask the Everynode at this address, with the API token in {TOKEN_VARIABLE}."
CONNECT_SECONDS = 10
ANSWER_SECONDS = 120


class ServerError(InputError):
    """The server refused, or gave no usable answer. `status` is 0 if there was no answer at all."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Server:
    """Paths are relative to /api/v1/, and answers are decoded JSON."""

    def __init__(self, url: str) -> None:
        self.url = _checked_url(url)
        self._token = _token()

    def get(self, path: str, **query: Any) -> Any:
        return self.request("GET", path, query=query)

    def post(self, path: str, body: object, **query: Any) -> Any:
        return self.request("POST", path, msgspec.json.encode(body), query)

    def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        query: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
    ) -> Any:
        # Imported here, since most commands never call a server.
        import requests

        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = f"Bearer {self._token}"
            return request

        class Adapter(requests.adapters.HTTPAdapter):
            def proxy_headers(self, proxy: str) -> dict[str, str]:
                """Its own leaves out a login with no password, and fails on one outside Latin-1."""
                return login_headers(proxy)

        session = requests.Session()
        session.mount(f"{urlsplit(self.url).scheme}://", Adapter())
        try:
            answer = session.request(
                method,
                f"{self.url}/api/v1/{path}",
                params=query,
                data=body,
                headers={"Content-Type": "application/json", "User-Agent": "everynode"} | (headers or {}),
                # As a plain header, the token would be replaced by any entry in ~/.netrc.
                auth=sign,
                timeout=(CONNECT_SECONDS, ANSWER_SECONDS),
                allow_redirects=False,
                proxies={urlsplit(self.url).scheme: environment_proxy(self.url)},
                verify=ssl.get_default_verify_paths().cafile or True,
            )
        except requests.exceptions.SSLError:
            raise ServerError(
                f"No trusted TLS connection could be made to {self.url}. "
                "For a private certificate authority, set SSL_CERT_FILE."
            ) from None
        except requests.exceptions.ProxyError as error:
            if "failed: 407" in str(error):
                raise ServerError(
                    "The proxy wants a login, or does not accept the one given (407)."
                ) from None
            raise ServerError(f"The proxy cannot be reached, or would not connect to {self.url}.") from None
        except requests.Timeout:
            raise ServerError(f"{self.url} did not answer in time.") from None
        except OSError:
            raise ServerError(f"{self.url} could not be reached, or broke off its answer.") from None
        finally:
            session.close()
        return self._decoded(path, answer.status_code, answer.content, answer.headers.get("Location", ""))

    def _decoded(self, path: str, status: int, content: bytes, location: str) -> Any:
        if 300 <= status < 400:
            target = location.partition("?")[0]
            raise ServerError(f"{self.url} redirects to {target}. Give --server the final address.", status)
        if status == 401:
            refusal = f"{self.url} does not accept the token in {TOKEN_VARIABLE}."
            raise ServerError(refusal + _wrong_kind(self._token, path), status)
        if status == 204:
            return None
        try:
            document = msgspec.json.decode(content)
        except (msgspec.DecodeError, UnicodeError):
            message = f"{self.url} answered with status {status}, and not as Everynode's API does."
            if status == 413:
                message += " Raise the limit on a request's size in the proxy or ingress before it."
            raise ServerError(message, status) from None
        if status >= 400:
            detail = document.get("detail") if isinstance(document, dict) else None
            raise ServerError(f"{self.url} refused: {detail or f'status {status}'}", status)
        return document


def _checked_url(url: str) -> str:
    refusal = InputError("--server takes an address such as https://everynode.example.com, with no password.")
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        raise refusal from None
    if not is_valid or "@" in parts.netloc or parts.query or parts.fragment:
        raise refusal
    return parts.geturl().rstrip("/").removesuffix("/api/v1/push").removesuffix("/api/v1")


def _wrong_kind(token: str, path: str) -> str:
    if path == "push" and token.startswith("en_"):
        return " It is a user's. Make one for this cluster with: everynode create_token --push NAME"
    if path != "push" and token.startswith("enp_"):
        return " It can only push. Make a user's with: everynode create_token --user NAME"
    return ""


def _token() -> str:
    token = os.environ.get(TOKEN_VARIABLE, "")
    if path := os.environ.get(f"{TOKEN_VARIABLE}_FILE"):
        try:
            token = Path(path).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError):
            raise InputError(f"{TOKEN_VARIABLE}_FILE: {path} cannot be read as UTF-8 text.") from None
    token = token.strip()
    if not token:
        raise InputError(f"--server needs an API token in the environment variable {TOKEN_VARIABLE}.")
    if not (token.isascii() and token.isprintable()):
        raise InputError(f"{TOKEN_VARIABLE} holds characters that no token has. Copy it again.")
    return token
