"""Hosts on one switch, each a network namespace, whose links nftables can cut.

Use it inside `rigs.loopback`, so that the switch has no route anywhere else.
"""

import contextlib
import shutil
import subprocess

from . import loopback
from .namespaces import NetworkNamespace
from .veth import ip

# The address of the process that makes the hosts.
CLIENT = "192.0.2.254"

_RULES = """
table inet cuts {
    set deaf_to { type ipv4_addr; }
    chain input { type filter hook input priority 0; ip saddr @deaf_to drop; }
}
"""


def unavailable() -> str | None:
    """Why it cannot be done here."""
    return loopback.unavailable() or (None if shutil.which("nft") else "it needs nftables")


def make_switch() -> None:
    if not loopback.inside():
        raise RuntimeError("the switch must be made in a network of loopback alone")
    ip("link add switch type bridge")
    ip(f"address add {CLIENT}/24 dev switch")
    ip("link set switch up")


class Host:
    """A namespace with the address 192.0.2.NUMBER. It goes with this process."""

    def __init__(self, number: int) -> None:
        self.address = f"192.0.2.{number}"
        self._home = NetworkNamespace()
        self._own = NetworkNamespace.enter_new()
        self._home.enter()
        ip(f"link add port{number} type veth peer name eth0 netns {self._own.path}")
        ip(f"link set port{number} master switch up")
        with self.entered():
            ip(f"address add {self.address}/24 dev eth0")
            ip("link set eth0 up")
            ip("link set lo up")
        self._nft(_RULES)

    def entered(self) -> contextlib.AbstractContextManager[None]:
        """Sockets and processes that this thread makes in the block belong to the host."""
        return self._own.entered(then=self._home)

    def ignore(self, *addresses: str) -> None:
        """Drops what comes from these addresses. Packets to them still leave."""
        self._nft(f"add element inet cuts deaf_to {{ {', '.join(addresses)} }}")

    def heal(self) -> None:
        self._nft("flush set inet cuts deaf_to")

    def _nft(self, script: str) -> None:
        with self.entered():
            subprocess.run(["nft", "--file", "-"], input=script + "\n", text=True, check=True)
