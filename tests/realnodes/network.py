"""A network namespace with no way out, and relays between it and the tests' loopback."""

import ctypes
import os
import select
import socket
import socketserver
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from tests.kube.relays import serving
from tests.tools import program

# The namespace's own address, on the bridge that joins the nodes.
GATEWAY = "198.18.0.1"
BRIDGE = "nodes"
# Left alone, a bridge takes the lowest address among its ports. When that node is killed, the others go on
# sending to its address, for long enough to count as dead too.
_BRIDGE_MAC = "02:00:00:00:00:01"
_CLONE_NEWNET = 0x40000000


class Network:
    """A namespace belongs to a thread, so one thread lives in it, and opens its sockets and processes."""

    def __init__(self):
        self._ip = program("ip", "install iproute2")
        self._thread = ThreadPoolExecutor(1, initializer=_leave_the_machines_network)
        self._servers = ExitStack()

    def __enter__(self):
        self.ip("link set lo up")
        self.ip(f"link add {BRIDGE} address {_BRIDGE_MAC} type bridge")
        self.ip(f"address add {GATEWAY}/24 dev {BRIDGE}")
        self.ip(f"link set {BRIDGE} up")
        return self

    def __exit__(self, *_):
        self._servers.close()
        self._thread.shutdown()

    def inside(self, function, *arguments, **options):
        """Calls the function in the namespace. Its sockets, threads and processes stay there."""
        return self._thread.submit(function, *arguments, **options).result()

    def ip(self, command):
        self.inside(subprocess.run, [self._ip, *command.split()], check=True)

    def serve(self, server):
        """Runs a socketserver until the namespace is closed."""
        return self._servers.enter_context(serving(server))

    def forward(self, address, port, local_port=0):
        """Lets the tests reach a node's, a pod's or the gateway's port. Returns the port on loopback."""
        relay = _Relay(("127.0.0.1", local_port), lambda: self.inside(socket.socket), (address, port))
        return self.serve(relay).server_address[1]

    def offer(self, local_port, address=GATEWAY, port=0):
        """Lets pods reach one port of the tests' loopback. Returns the port that it has at `address`."""
        relay = self.inside(_Relay, (address, port), socket.socket, ("127.0.0.1", local_port))
        return self.serve(relay).server_address[1]


def _leave_the_machines_network():
    # Python has os.unshare from 3.12 on.
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET) != 0:
        raise OSError(os.strerror(ctypes.get_errno()))


class _Relay(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    request_queue_size = 64

    def __init__(self, address, new_socket, target):
        super().__init__(address, None)
        self._new_socket = new_socket
        self._target = target

    def finish_request(self, client, _):
        with self._new_socket() as upstream, suppress(OSError):
            upstream.connect(self._target)
            other_end = {client: upstream, upstream: client}
            for end in other_end:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while True:
                for end in select.select(list(other_end), [], [])[0]:
                    data = end.recv(2**16)
                    if not data:
                        return
                    other_end[end].sendall(data)
