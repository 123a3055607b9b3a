"""Stands in for a thousand API servers, which two cores cannot run, by replaying what one real one answers.

An answer is kept for a few seconds, so changes in the real server still arrive.
"""

import asyncio
import asyncio.sslproto
import multiprocessing
import re
import resource
import ssl
import time
from contextlib import contextmanager, suppress
from email.utils import formatdate

from tests.tools import free_port

KEPT_SECONDS = 10
_LAST_CHUNK = b"0\r\n\r\n"


class Replay:
    def __init__(self, port, folder):
        self.port, self.answers, self.recorded_at = port, {}, 0
        self.talks = set()
        self.client = ssl.create_default_context(cafile=folder / "ca.crt")
        self.server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.server.load_cert_chain(folder / "serving.pem")

    async def serve(self, delays):
        for port, delay in delays.items():
            await asyncio.start_server(
                lambda *ends, delay=delay: self.talk(*ends, delay),
                "127.0.0.1",
                port,
                ssl=self.server,
                backlog=4096,
            )
        await asyncio.Event().wait()

    async def talk(self, reader, writer, delay):
        # The event loop holds its tasks only weakly.
        self.talks.add(task := asyncio.current_task())
        task.add_done_callback(self.talks.discard)
        with suppress(OSError, asyncio.IncompleteReadError):
            while request := await reader.readuntil(b"\r\n\r\n"):
                if delay:
                    await asyncio.sleep(delay)
                if re.search(rb"timeoutSeconds=\d\d", request):
                    await self.pass_on(request, writer)
                    break
                await self.answer(request, writer)
        writer.close()

    async def answer(self, request, writer):
        if time.monotonic() - self.recorded_at > KEPT_SECONDS:
            self.answers, self.recorded_at = {}, time.monotonic()
        line = request.partition(b"\r\n")[0]
        if line not in self.answers:
            self.answers[line] = asyncio.ensure_future(self.record(request))
        started = time.monotonic()
        head, body = await self.answers[line]
        head += f"\r\nDate: {formatdate(usegmt=True)}\r\n\r\n".encode()
        if b"watch=true" in line:
            # As the real one, it sends what it has at once, and ends when the second is over.
            writer.write(head + body.removesuffix(_LAST_CHUNK))
            await asyncio.sleep(started + 1.01 - time.monotonic())
            writer.write(_LAST_CHUNK)
        else:
            writer.write(head + body)

    async def ask(self, request):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port, ssl=self.client)
        writer.write(request[:-2] + b"Connection: close\r\n\r\n")
        return reader, writer

    async def record(self, request):
        reader, writer = await self.ask(request)
        head, _, body = (await reader.read()).partition(b"\r\n\r\n")
        writer.close()
        return re.sub(rb"\r\n(Connection|Date): [^\r]*", b"", head), body

    async def pass_on(self, request, client):
        """The few watches that stay open go to the real server."""
        reader, writer = await self.ask(request)
        while data := await reader.read(2**16):
            client.write(data)
        writer.close()


def _run(port, folder, delays):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # Its default, for each of thousands of connections, comes to gigabytes.
    asyncio.sslproto.SSLProtocol.max_size = 2**14
    asyncio.run(Replay(port, folder).serve(delays))


@contextmanager
def replaying(plane, delay):
    """The process, the address of a prompt server, and that of one which delays each answer."""
    delays = {free_port(): 0, free_port(): delay}
    process = multiprocessing.Process(target=_run, args=(plane.port, plane.folder, delays))
    process.start()
    try:
        yield process, *(f"https://127.0.0.1:{port}" for port in delays)
    finally:
        process.kill()
        process.join()
