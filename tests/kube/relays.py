"""Servers on loopback that stand between Everynode and the real API server."""

import gzip
import json
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import urllib3


@contextmanager
def serving(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


class Front(ThreadingHTTPServer):
    """Passes requests on to the API server, except for those that a test has told it to spoil."""

    request_queue_size = 64

    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), Exchange)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        plane.serving_certificate.configure_cert(context)
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.plane = plane
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.upstream = urllib3.PoolManager(ca_certs=str(plane.folder / "ca.crt"), retries=False, maxsize=16)
        self.requests = []
        self.faults = []

    def kubeconfig(self, **options):
        return self.plane.kubeconfig(server=self.url, **options)

    def spoil(self, resource, action, kinds=("list",), times=1000):
        """`action` is given the Exchange, and answers it."""
        self.faults.append((resource, kinds, [action] * times))

    def asked_for(self, kind):
        return {resource for resource, each in self.requests if each == kind}

    def handle_error(self, request, client_address):
        """Clients hang up on spoiled answers."""


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        self.query = query = dict(parse_qsl(url.query))
        resource = url.path.rpartition("/")[2]
        kind = "watch" if "watch" in query else "head" if query.get("limit") == "1" else "list"
        kind = "next page" if "continue" in query else kind
        kind = "write" if self.command == "PATCH" else kind
        self.server.requests.append((resource, kind))
        for spoiled, kinds, actions in self.server.faults:
            if spoiled == resource and kind in kinds and actions:
                return actions.pop()(self)
        return self.relay()

    def do_PATCH(self):
        self.do_GET()

    def upstream(self, path=None):
        headers = {name: self.headers.get(name, "") for name in ("Authorization", "Content-Type")}
        url = self.server.plane.server + (path or self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
        return self.server.upstream.request(self.command, url, body, headers=headers, preload_content=False)

    def relay(self, path=None):
        answer = self.upstream(path)
        if "watch" in self.query:
            self.stream(answer.stream(), answer.status)
        elif self.headers["Accept-Encoding"] == "gzip":
            self.answer(answer.status, gzip.compress(answer.data), {"Content-Encoding": "gzip"})
        else:
            self.answer(answer.status, answer.data)

    def answer(self, status, body, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.begin(status, {"Content-Length": len(data)} | (headers or {}))
        self.wfile.write(data)

    def stream(self, chunks, status=200):
        self.begin(status, {"Transfer-Encoding": "chunked"})
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def begin(self, status, headers):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class Proxy(socketserver.ThreadingTCPServer):
    """Speaks HTTP CONNECT and SOCKS5. Whatever host is asked for, it connects to the one loopback port."""

    request_queue_size = 64

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.target = ("127.0.0.1", target_port)
        self.port = self.server_address[1]
        self.requests = []


class _Tunnel(socketserver.BaseRequestHandler):
    def handle(self):
        client = self.request
        asked = client.recv(4096)
        if asked.startswith(b"CONNECT"):
            while not asked.endswith(b"\r\n\r\n"):
                asked += client.recv(4096)
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            client.sendall(b"\x05\x00")
            asked = client.recv(4096)
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        self.server.requests.append(asked)
        with socket.create_connection(self.server.target) as server, suppress(OSError):
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(65536):
                (server if ready is client else client).sendall(data)
