"""An image registry that has busybox under every name. Some tags fail, as they do in real registries."""

import hashlib
import io
import json
import subprocess
import tarfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.realnodes.network import GATEWAY

HOST = "registry.invalid"
PORT = 5000
# What an image runs, unless its pod has a command.
IDLE = "trap exit TERM; sleep 9999999 & wait"
REFUSED_TAGS = {"typo": 404, "private": 401, "limited": 429}
# This tag has an image only for another processor.
FOREIGN_TAG = "arm-only"


class Registry(ThreadingHTTPServer):
    def __init__(self, busybox):
        super().__init__((GATEWAY, PORT), _Handler)
        self.blobs = {}
        self._images = {}
        self._busybox = self._image(
            [_busybox_layer(busybox)], {"Env": ["PATH=/bin"], "Cmd": ["sh", "-c", IDLE]}
        )
        for_arm = self._busybox | {"platform": {"os": "linux", "architecture": "arm64"}}
        self._foreign = self._store_json("index", {"schemaVersion": 2, "manifests": [for_arm]})

    def server_bind(self):
        # HTTPServer would look up the address's name, and there is no DNS here.
        self.socket.bind(self.server_address)

    def add_image(self, name, layers, config):
        """Serves it under every tag. `layers` are plain tar archives, and `config` has Env, Cmd and so on."""
        self._images[name] = self._image(layers, config)

    def manifest_digest(self, name, tag):
        return (self._foreign if tag == FOREIGN_TAG else self._images.get(name, self._busybox))["digest"]

    def _image(self, layers, config):
        stored = [self._store("layer.v1.tar", layer) for layer in layers]
        files = {"type": "layers", "diff_ids": [layer["digest"] for layer in stored]}
        about = {"architecture": "amd64", "os": "linux", "rootfs": files, "config": config}
        manifest = {"schemaVersion": 2, "config": self._store_json("config", about), "layers": stored}
        return self._store_json("manifest", manifest)

    def _store_json(self, kind, document):
        return self._store(f"{kind}.v1+json", json.dumps(document).encode())

    def _store(self, kind, data):
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        media_type = f"application/vnd.oci.image.{kind}"
        self.blobs[digest] = (media_type, data)
        return {"mediaType": media_type, "digest": digest, "size": len(data)}


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        """The path is /v2/NAME/manifests/TAG, or has a digest in the tag's place. Returns the body."""
        *name, _, reference = self.path.partition("?")[0].split("/")[2:]
        if reference in REFUSED_TAGS:
            self.send_response(REFUSED_TAGS[reference])
            media_type, body = "application/json", b"{}"
        else:
            is_digest = reference in self.server.blobs
            digest = reference if is_digest else self.server.manifest_digest("/".join(name), reference)
            media_type, body = self.server.blobs[digest]
            self.send_response(200)
            self.send_header("Docker-Content-Digest", digest)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def _busybox_layer(busybox):
    """Busybox with its commands, and /bin/foreign, which is built for another processor."""
    program = busybox.read_bytes()
    # Bytes 18 and 19 of an ELF file name its processor. 183 is AArch64.
    foreign = program[:18] + (183).to_bytes(2, "little") + program[20:]
    commands = set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        for folder in ("bin", "etc", "tmp"):
            _add(archive, folder, tarfile.DIRTYPE)
        _add(archive, "bin/busybox", tarfile.REGTYPE, data=program)
        _add(archive, "bin/foreign", tarfile.REGTYPE, data=foreign)
        for command in sorted(commands):
            _add(archive, f"bin/{command}", tarfile.SYMTYPE, target="busybox")
    return layer.getvalue()


def _add(archive, name, kind, data=b"", target=""):
    entry = tarfile.TarInfo(name)
    entry.type = kind
    entry.mode = 0o755
    entry.size = len(data)
    entry.linkname = target
    archive.addfile(entry, io.BytesIO(data))
