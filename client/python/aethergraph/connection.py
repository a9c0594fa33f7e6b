"""Graphs in a daemon."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self, TypeAlias, TypeVar, Unpack, cast

from aethergraph import _native
from aethergraph._credentials import Credentials, Security
from aethergraph._sizes import pool_bytes
from aethergraph.errors import UnavailableError
from aethergraph.live import LiveGraph, Snapshot
from aethergraph.telemetry import MetricsSnapshot

Transport: TypeAlias = Literal["auto", "shm", "tcp"]
_T = TypeVar("_T")


_ROLES = ("alone", "read-only", "primary", "follower")


@dataclasses.dataclass(frozen=True)
class Role:
    """What a daemon is to the other copies of its graph.

    Attributes:
        kind: "primary", "follower", "read-only", or "alone" if it has never had a follower.
        identity: A number that the graph's copies share. It is 0 before the first write or copy.
        term: It rises with each new primary.
        primary: The address of a follower's primary, if it has one.
        shard: Its index and the number of shards, or None if it has the whole graph.
    """

    kind: str
    identity: int
    term: int
    epoch: int
    primary: str | None
    shard: tuple[int, int] | None = None


class _SeenEpoch:
    """The newest epoch that a connection has seen. A pickled copy starts from there."""

    def __init__(self, epoch: int = 0) -> None:
        self.native = _native.SeenEpoch(epoch)

    def __reduce__(self) -> tuple[Any, ...]:
        return _SeenEpoch, (self.native.value,)


@dataclasses.dataclass(frozen=True)
class _Route:
    """All that it takes to connect again."""

    addresses: tuple[str, ...]
    transport: Transport
    timeout: float
    credentials: Credentials
    seen: _SeenEpoch = dataclasses.field(default_factory=_SeenEpoch, compare=False)
    had_shards: bool = dataclasses.field(default=False, compare=False)

    def open(self) -> _native.RemoteSource:
        return self.retrying(self.connect)

    def retrying(self, step: Callable[[], _T]) -> _T:
        """Runs `step`. If the graph has shards, it retries while one of them is restarting."""
        give_up = time.monotonic() + self.timeout
        while True:
            try:
                return step()
            except UnavailableError:
                if not self.had_shards or time.monotonic() > give_up:
                    raise
            time.sleep(0.1)

    def connect(self) -> _native.RemoteSource:
        return _native.RemoteSource.connect(
            self.addresses,
            self.transport,
            self.timeout,
            pool_bytes(),
            self.credentials.to_native(),
            self.seen.native,
        )


class Connection(LiveGraph):
    """The graph that an aethergraphd serves, or several do. See `connect`.

    It pickles as its addresses and credentials, which include a token that was given as text.
    """

    def __init__(
        self,
        address: str | Sequence[str],
        transport: Transport = "auto",
        timeout: float = 60.0,
        **security: Unpack[Security],
    ) -> None:
        addresses = (address,) if isinstance(address, str) else tuple(address)
        self._connect_by(_Route(addresses, transport, timeout, Credentials.of(**security)))

    def _connect_by(self, route: _Route) -> Self:
        super().__init__(route.open())
        self._route = dataclasses.replace(route, had_shards=bool(self.shards))
        self.addresses = route.addresses
        self.address = ",".join(route.addresses)
        return self

    def _source_with_own_pool(self) -> _native.Source:
        return self._route.open()

    @property
    def _remote(self) -> _native.RemoteSource:
        return cast(_native.RemoteSource, self._source)

    @property
    def transport(self) -> str:
        """How arrays arrive: "shm" or "tcp"."""
        return self._remote.transport

    @property
    def shards(self) -> list[list[str]]:
        """The addresses of each shard's replicas. It is empty if reads go to whole daemons."""
        return self._remote.shards

    def snapshot(self, tag: str | None = None) -> Snapshot:
        """Pins the newest epoch, or the one that `tag` keeps.

        While the snapshot is open, a pickled copy of it pins the same epoch: on the same shards,
        or else on one daemon.
        """
        return _LeasedSnapshot(self._pin(tag), self._route)

    def role(self) -> Role:
        """Asks the daemon whether it is a primary or a follower. It needs a single address."""
        kind, identity, term, epoch, primary, index, count = self._remote.role()
        shard = (index, count) if count else None
        return Role(_ROLES[kind], identity, term, epoch, primary or None, shard)

    def promote(self) -> list[str]:
        """Makes the follower at this one address the primary, and fences the old one.

        Returns the addresses of the old primaries that did not answer, and so are not yet fenced.
        """
        return self._remote.promote()

    def metrics(self) -> MetricsSnapshot:
        """Fetches the daemon's metrics."""
        return MetricsSnapshot(self._remote.metrics())

    def __reduce__(self) -> tuple[Any, ...]:
        return _reconnect, (type(self), self._route)

    def __repr__(self) -> str:
        transport = "closed" if self._open_source is None else self.transport
        return f"Connection({self.address!r}, transport={transport!r})"


class _LeasedSnapshot(Snapshot):
    def __init__(self, source: _native.Source, route: _Route) -> None:
        super().__init__(source)
        self._route = route

    def _source_with_own_pool(self) -> _native.Source:
        pin, arguments = self.__reduce__()
        return pin(*arguments)._source

    def __reduce__(self) -> tuple[Callable[..., Snapshot], tuple[Any, ...]]:
        if (name := self._source.name_on_shards) is not None:
            return _pin_on_shards_again, (self._route, *name)
        address, lease = self._source.lease
        return _pin_again, (dataclasses.replace(self._route, addresses=(address,)), lease)


def _reconnect(kind: type[Connection], route: _Route) -> Connection:
    return kind.__new__(kind)._connect_by(route)


def _pin_again(route: _Route, lease: int) -> Snapshot:
    return _LeasedSnapshot(route.open().pin_again(lease), route)


def _pin_on_shards_again(
    route: _Route, epoch: int, run: int, tag: str | None, leases: list[tuple[str, int]]
) -> Snapshot:
    route = dataclasses.replace(route, had_shards=True)
    pinned = route.retrying(lambda: route.connect().pin_on_shards_again(epoch, run, tag, leases))
    return _LeasedSnapshot(pinned, route)


def connect(
    address: str | Sequence[str],
    transport: Transport = "auto",
    timeout: float = 60.0,
    **security: Unpack[Security],
) -> Connection:
    """Connects to the daemon at HOST:PORT.

    Args:
        address: Or a list of daemons, which share the reads and stand in for each other. If one
            of them is the primary of the others, it gets the writes. If some are shards, each row
            comes from its owner.
        transport: "auto" is shared memory if the daemon is on this host, and TCP if not.
        timeout: The seconds that each call may take.
        security: `token`, `token_file`, `tls`, `tls_ca`, `tls_cert`, `tls_key`, `server_name`.
    """
    return Connection(address, transport, timeout, **security)
