"""What a first poll pays for the pods that are not daemons.

A real API server holds one node and its pods. A relay repeats them for every node of a large cluster, since
200,000 pods would take a real one most of an hour to accept.
"""

import json
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.benchmarks import production
from tests.benchmarks.month import emptied, use_data_folder
from tests.benchmarks.polls import measure
from tests.controlplane.driver import NODES, PODS
from tests.controlplane.plane import ApiError, ControlPlane
from tests.processes.server import Server

OTHERS = 30
COPY = "@COPY@"


def numbered(item):
    """Its JSON, with a gap for the node's number."""
    metadata = item["metadata"] | {key: f"{item['metadata'][key]}-{COPY}" for key in ("name", "uid")}
    spec = item["spec"] | ({"nodeName": f"node-0-{COPY}"} if "nodeName" in item["spec"] else {})
    return json.dumps(item | {"metadata": metadata, "spec": spec}, separators=(",", ":"))


def relay(plane, size):
    models = {path: list(map(numbered, plane.items(path))) for path in (NODES, PODS)}

    def page(items, query):
        start, total = int(query.get("continue", ["0"])[0]), size * len(items)
        end = min(start + int(query["limit"][0]), total)
        copies = (items[n % len(items)].replace(COPY, str(n // len(items))) for n in range(start, end))
        metadata = {"resourceVersion": "1", "continue": str(end) if end < total else ""}
        return f'{{"metadata":{json.dumps(metadata, separators=(",", ":"))},"items":[{",".join(copies)}]}}'

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url, status = urlsplit(self.path), 200
            try:
                items = models.get(url.path)
                text = page(items, parse_qs(url.query)) if items else json.dumps(plane.get(self.path))
            except ApiError as error:
                status, text = error.status, "{}"
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *arguments):
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


def first_poll(plane, size):
    from tests.kube.clients import offline_kubeconfig

    with relay(plane, size) as http, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        server = Server(folder)
        kubeconfig = offline_kubeconfig(user={}, server=f"http://127.0.0.1:{http.server_port}")
        (server.folder / "kubeconfig").write_text(json.dumps(kubeconfig))
        server.run("migrate")
        server.run("import_kubeconfig", server.folder / "kubeconfig")
        figures = measure([*server.command, "poll"], server.env)
        assert server.sql("select count(*) from clusters_nodestate") == [(size * len(production.AGENTS),)]
        [(stored,)] = server.sql("select length(objects_packed) from clusters_storedobservation")
        http.shutdown()
    return "{:6.1f} s {:6.1f} CPU s {:5.0f} MB at peak".format(*figures) + f" {stored / 1e6:6.2f} MB stored"


def add_others(plane):
    status = plane.items(PODS)[0]["status"]
    for number in range(OTHERS):
        name, priority = f"web-{number}", "system-cluster-critical" if number < 2 else ""
        spec = production.pod_spec("web") | {"nodeName": "node-0", "priorityClassName": priority}
        plane.post(production.PODS, {"metadata": {"name": name}, "spec": spec})
        plane.patch(f"{production.PODS}/{name}/status", {"status": status})


def main(options):
    use_data_folder(emptied(options.folder / "workloads"))
    print(f"\nFirst poll of {options.nodes:,} nodes with ten agents")
    with ControlPlane(controllers=False) as plane:
        production.fill(plane, 1)
        print(f"  No other pods       {first_poll(plane, options.nodes)}", flush=True)
        add_others(plane)
        print(f"  {OTHERS} on each node     {first_poll(plane, options.nodes)}", flush=True)
