"""A real etcd, API server, controller manager and scheduler, as plain processes on loopback."""

import base64
import json
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import trustme
import urllib3
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.tools import eventually, free_port, program

MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
CONTROLLERS = ("kube-controller-manager", "kube-scheduler")


class ApiError(Exception):
    def __init__(self, status, text):
        super().__init__(f"{status}: {text}")
        self.status = status


def encoded(pem):
    return base64.b64encode(pem).decode()


class ControlPlane:
    """Use as a context manager. `etcd_dir` keeps the data between runs.

    Without `controllers`, nothing makes or schedules pods, and the caller writes them directly.
    """

    bind_address = "127.0.0.1"
    addresses = ("127.0.0.1", "kubernetes.default.svc")
    # The node lifecycle controller stays off: with no kubelets it would mark every node dead.
    controller_names = (
        "daemonset",
        "serviceaccount",
        "serviceaccount-token",
        "garbagecollector",
        "resourcequota",
    )
    controller_flags = ()

    def __init__(self, etcd_dir=None, controllers=True):
        self._programs = {name: program(name) for name in ("etcd", "kube-apiserver", *CONTROLLERS)}
        self.folder = Path(tempfile.mkdtemp(prefix="everynode-control-plane-"))
        self.etcd_dir = Path(etcd_dir or self.folder / "etcd")
        self.controllers = controllers
        self.port = free_port()
        self.server = f"https://127.0.0.1:{self.port}"
        self.token = secrets.token_hex(16)
        # Signs the server's certificate, and any client certificate that it accepts.
        self.ca = trustme.CA()
        self.serving_certificate = self.ca.issue_cert(*self.addresses)
        self.etcd_port = free_port()
        self._etcd_url = f"http://127.0.0.1:{self.etcd_port}"
        self._processes = {}
        # Fewer garbage collections save processor time. A cluster that is kept may be too large for that.
        self._environment = os.environ | ({} if etcd_dir else {"GOGC": "400"})
        self._write_files()
        self._http = urllib3.PoolManager(
            ca_certs=str(self.folder / "ca.crt"), maxsize=16, retries=False, timeout=120
        )

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        """Also starts it again after `stop`, with the same address, credentials and data."""
        self._start_etcd()
        # A watch cache that began on an empty etcd would never call resourceVersion 1 too old.
        eventually(self._write_to_etcd)
        self._start_api_server()
        eventually(self._is_ready, timeout=300)
        if self.controllers:
            self.start_controllers()

    def start_controllers(self):
        shared = [f"--kubeconfig={self.kubeconfig_path}", "--leader-elect=false", "--secure-port=0"]
        shared += ["--kube-api-qps=1000", "--kube-api-burst=2000"]
        self._spawn(
            "kube-controller-manager",
            *shared,
            *self.controller_flags,
            f"--controllers={','.join(self.controller_names)}",
            "--service-account-private-key-file=accounts.key",
            "--root-ca-file=ca.crt",
        )
        self._spawn("kube-scheduler", *shared)
        self.wait_for_service_account("default")

    def stop(self, *names):
        """Kills the named programs, or all of them."""
        for name in names or reversed(list(self._processes)):
            process = self._processes.pop(name)
            # etcd writes without fsync here, so it gets the time to close its files.
            process.terminate() if name == "etcd" else process.kill()
            process.wait()
        self._http.clear()

    def kubeconfig(self, name="test", user=None, **cluster):
        """A kubeconfig with inline credentials: the admin's, unless `user` is given."""
        address = {"server": self.server, "certificate-authority-data": encoded(self.ca.cert_pem.bytes())}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": address | cluster}],
            "users": [{"name": name, "user": {"token": self.token} if user is None else user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        }

    @property
    def kubeconfig_path(self):
        """The admin's kubeconfig, whose one context is named "test"."""
        return self.folder / "kubeconfig"

    def kubectl(self, *arguments, stdin=None):
        options = [f"--kubeconfig={self.kubeconfig_path}", f"--cache-dir={self.folder / 'cache'}"]
        done = subprocess.run([program("kubectl"), *options, *arguments], input=stdin, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def request(self, method, path, body=None, content_type="application/json"):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        payload = None if body is None else json.dumps(body)
        response = self._http.request(method, self.server + path, body=payload, headers=headers)
        if response.status >= 300:
            raise ApiError(response.status, response.data.decode())
        return response.json() if "json" in response.headers.get("Content-Type", "") else response.data

    def get(self, path):
        return self.request("GET", path)

    def items(self, path):
        return self.get(path)["items"]

    def post(self, path, body):
        return self.request("POST", path, body)

    def patch(self, path, body, content_type=MERGE_PATCH):
        return self.request("PATCH", path, body, content_type)

    def delete(self, path, **options):
        return self.request("DELETE", path, options or None)

    def exists(self, path):
        try:
            return bool(self.get(path))
        except ApiError as error:
            if error.status != 404:
                raise
            return False

    def compact(self, revision):
        """Makes etcd forget what came before the revision."""
        self._http.request("POST", f"{self._etcd_url}/v3/kv/compaction", json={"revision": revision})

    def wait_for_service_account(self, namespace):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/default"
        eventually(lambda: self.exists(path))

    def _write_files(self):
        key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        pem = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        (self.folder / "accounts.key").write_bytes(pem)
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.ca.cert_pem.write_to_path(self.folder / "ca.crt")
        self.serving_certificate.private_key_and_cert_chain_pem.write_to_path(self.folder / "serving.pem")
        self.kubeconfig_path.write_text(json.dumps(self.kubeconfig()))

    def _start_etcd(self):
        self._spawn(
            "etcd",
            f"--data-dir={self.etcd_dir}",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            "--unsafe-no-fsync",
            f"--quota-backend-bytes={8 * 2**30}",
        )

    def _write_to_etcd(self):
        entry = {"key": base64.b64encode(b"started").decode()}
        try:
            return self._http.request("POST", f"{self._etcd_url}/v3/kv/put", json=entry).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def _start_api_server(self):
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            f"--secure-port={self.port}",
            f"--bind-address={self.bind_address}",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=serving.pem",
            "--tls-private-key-file=serving.pem",
            "--client-ca-file=ca.crt",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            *self.api_server_flags(),
        )

    def api_server_flags(self):
        # No controller would lift a new node's not-ready taint, or make a namespace's service account.
        plugins = "TaintNodesByCondition" if self.controllers else "TaintNodesByCondition,ServiceAccount"
        return [f"--disable-admission-plugins={plugins}"]

    def _spawn(self, name, *arguments):
        with (self.folder / f"{name}.log").open("ab") as log:
            self._processes[name] = subprocess.Popen(
                [self._programs[name], *arguments],
                cwd=self.folder,
                env=self._environment,
                stdout=log,
                stderr=log,
            )

    def _is_ready(self):
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise RuntimeError(f"{name} exited: {(self.folder / f'{name}.log').read_text()[-2000:]}")
        try:
            return self.get("/readyz") and self.exists("/api/v1/namespaces/default")
        except (ApiError, urllib3.exceptions.HTTPError):
            return False
