"""Graphs in a daemon."""

from typing import Any, Literal, cast

from aethergraph import _native
from aethergraph.live import LiveGraph
from aethergraph.view import pool_bytes

type Transport = Literal["auto", "shm", "tcp"]


class Connection(LiveGraph):
    """The graph that an aethergraphd serves. It pickles as its address."""

    def __init__(self, address: str, transport: Transport = "auto", timeout: float = 60.0) -> None:
        super().__init__(_native.RemoteSource.connect(address, transport, timeout, pool_bytes()))
        self.address = address
        self._arguments = (address, transport, timeout)

    @property
    def transport(self) -> str:
        """How arrays arrive: "shm" or "tcp"."""
        return cast(_native.RemoteSource, self._source).transport

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def __repr__(self) -> str:
        transport = "closed" if self._open_source is None else self.transport
        return f"Connection({self.address!r}, transport={transport!r})"


def connect(address: str, transport: Transport = "auto", timeout: float = 60.0) -> Connection:
    """Connects to the daemon at HOST:PORT.

    Args:
        transport: "auto" is shared memory if the daemon is on this host, and TCP if not.
        timeout: The seconds that each call may take.
    """
    return Connection(address, transport, timeout)
