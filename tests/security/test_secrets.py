"""No credential, and no value from a pod's environment, gets anywhere that it could be read."""

import base64
import re
import threading
import zlib
from collections import deque
from contextlib import contextmanager, suppress
from html import unescape
from urllib.parse import urljoin

import redis

from tests.pages.crawl import kind_of
from tests.processes.server import PASSWORD
from tests.processes.usage import POD_SECRET, use
from tests.security.routes import all_routes


@contextmanager
def task_messages(url):
    """Everything that is sent to the broker, with each task's body decoded."""
    heard = []

    def listen(monitor):
        with suppress(redis.ConnectionError, OSError, ValueError):
            for entry in monitor.listen():
                bodies = re.findall(r'"body": "([^"]+)"', entry["command"])
                heard.extend([entry["command"], *(base64.b64decode(body).decode() for body in bodies)])

    with redis.Redis.from_url(url, socket_timeout=None, encoding_errors="replace").monitor() as monitor:
        threading.Thread(target=listen, args=(monitor,), daemon=True).start()
        yield heard


def pages_and_downloads(server):
    session, waiting, bodies = server.login("admin"), deque(["/"]), {}
    while waiting:
        if kind_of(url := waiting.popleft()) not in bodies:
            bodies[kind_of(url)] = body = session.get(server.url + url, timeout=60).text
            waiting += (urljoin(url, unescape(href)) for href in re.findall(r'<a [^>]*href="(/[^"#]*)', body))
    return list(bodies.values())


def api_replies(server, token):
    session, headers = server.login("admin"), {"Authorization": f"Bearer {token}"}
    addresses = {route.address() for route in all_routes() if route.takes_a_token}
    return [session.get(server.url + address, headers=headers, timeout=60).text for address in addresses]


def stored(server):
    files = [path.read_bytes() for path in server.data_dir.glob("everynode.sqlite3*")]
    packed = server.sql("select objects_packed from clusters_storedobservation")
    return [data.decode("latin-1") for data in (*files, *(zlib.decompress(blob) for (blob,) in packed))]


def test_secrets_are_nowhere_in_the_clear(migrated_server, redis_server, kube, webhook):
    server = migrated_server
    server.env["REDIS_URL"] = redis_server.url
    with task_messages(redis_server.url) as messages:
        token = use(server, kube, webhook)
    image = "registry.invalid/agent:2"
    # Each place comes with something that it does hold, to show that it was really read.
    places = {
        "database": (stored(server), image),
        "pages, reports and exports": (pages_and_downloads(server), "kubectl patch"),
        "API": (api_replies(server, token), image),
        "task messages": (list(messages), "[[1], {}"),
        "alerts": ([str(webhook.accepted)], "coverage-gap"),
        "log": ([server.log], "is running at"),
    }
    secrets = [kube.plane.token, POD_SECRET, PASSWORD, token, "s3cr3t"]
    for place, (texts, present) in places.items():
        text = "\n".join(texts)
        assert present in text, place
        assert [secret for secret in secrets if secret in text] == [], place
