"""A real SMTP server and a real HTTP server on loopback, which keep what they are sent."""

import email
import email.policy
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from tests.tools import free_port


class Mailbox:
    def __init__(self):
        self.port = free_port()
        self.messages = []
        # The server's reply to an address, for those that it does not take.
        self.refusals = {}

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refusals:
            return self.refusals[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.recipients = envelope.rcpt_tos
        self.messages.append(message)
        return "250 OK"

    @contextmanager
    def running(self):
        controller = Controller(self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=60)
        controller.start()
        try:
            yield self
        finally:
            controller.stop()

    def to(self, address):
        return [message for message in self.messages if address in message.recipients]


def part(message, kind):
    """The "plain" or "html" text of an email."""
    return message.get_body([kind]).get_content()


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"json://{self.address}/hook/s3cr3t-path"
        self.status = 200
        self.accepted = []

    @contextmanager
    def running(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        with self:
            yield self
            self.shutdown()

    @property
    def titles(self):
        return [payload["title"] for payload in self.accepted]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.status
        if status == 200:
            self.server.accepted.append(payload)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass
