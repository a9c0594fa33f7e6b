"""Two network namespaces, joined by a veth pair and with no route anywhere else.

They have no names, so they go with this process however it ends. Making them takes root.
"""

import contextlib
import shutil
import subprocess

from .namespaces import NetworkNamespace

INTERFACE = "rx0"
RECEIVER = "192.0.2.1"
RECEIVER6 = "2001:db8::1"
QUEUES = 2


def unavailable() -> str | None:
    """Why AF_XDP cannot be tried here."""
    if not shutil.which("ip") or not shutil.which("unshare"):
        return "it needs iproute2 and util-linux"
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode != 0:
        return "making a network namespace needs root"
    if "libxdp.so.1" not in subprocess.check_output(["ldconfig", "-p"], text=True):
        return "it needs libxdp"
    return None


def ip(command: str) -> str:
    return subprocess.check_output(["ip", *command.split()], text=True)


class VethPair:
    """Moves the calling thread, and those that it starts later, to the receiving end for good.

    Make it before the process first uses gRPC, whose threads would stay behind.
    """

    def __init__(self) -> None:
        self._sending = NetworkNamespace.enter_new()
        self._receiving = NetworkNamespace.enter_new()
        queues = f"numrxqueues {QUEUES} numtxqueues {QUEUES}"
        other = self._sending.path
        ip(f"link add {INTERFACE} {queues} type veth peer name tx0 {queues} netns {other}")
        _configure(INTERFACE, RECEIVER, RECEIVER6)
        with self.sending():
            _configure("tx0", "192.0.2.2", "2001:db8::2")
            # The kernel would keep only the start of a burst while it asked for these.
            for address in RECEIVER, RECEIVER6:
                ip(f"neighbour add {address} lladdr {_mac(INTERFACE)} dev tx0")

    def sending(self) -> contextlib.AbstractContextManager[None]:
        """Sockets and processes that are made in the block belong to the other end."""
        return self._sending.entered(then=self._receiving)

    @property
    def mac(self) -> str:
        return _mac(INTERFACE)


def _mac(device: str) -> str:
    return "02:00:00:00:00:01" if device == INTERFACE else "02:00:00:00:00:02"


def _configure(device: str, address: str, address6: str) -> None:
    ip(f"address add {address}/24 dev {device}")
    ip(f"address add {address6}/64 dev {device} nodad")
    ip(f"link set {device} address {_mac(device)} up")
    ip("link set lo up")
