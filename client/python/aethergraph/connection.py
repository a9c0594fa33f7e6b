"""Graphs in a daemon."""

from typing import Any, Literal

from aethergraph import _native
from aethergraph.live import LiveGraph
from aethergraph.view import pool_bytes

type Transport = Literal["auto", "shm", "tcp"]


class Connection(LiveGraph):
    """The graph that an aethergraphd serves. It pickles as its address."""

    def __init__(self, address: str, transport: Transport = "auto", timeout: float = 60.0) -> None:
        self._remote = _native.RemoteSource.connect(address, transport, timeout, pool_bytes())
        super().__init__(self._remote)
        self.address = address
        self._arguments = (address, transport, timeout)

    @property
    def transport(self) -> str:
        """How arrays arrive: "shm" or "tcp"."""
        return self._remote.transport

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def __repr__(self) -> str:
        return f"Connection({self.address!r}, transport={self.transport!r})"


def connect(address: str, transport: Transport = "auto", timeout: float = 60.0) -> Connection:
    """Connects to the daemon at HOST:PORT.

    Args:
        transport: "auto" is shared memory if the daemon is on this host, and TCP if not.
        timeout: The seconds that each call may take.
    """
    return Connection(address, transport, timeout)
