"""Streams changes to a daemon in datagrams."""

from __future__ import annotations

import os
from typing import NamedTuple, Self, SupportsIndex

from aethergraph import _arrays, _native
from aethergraph._arrays import ArrayLike
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.schema import EdgeTypeName


class SenderStats(NamedTuple):
    """What has left. `refusals` are reports that nothing listens at the address."""

    datagrams: int
    events: int
    refusals: int


class EventSender:
    """Sends writes to the `--udp` or `--xdp` port of a daemon, which does not acknowledge them.

    A call that returns has not been applied, and may never be: the daemon's metrics count what was
    lost or refused. Events leave when they fill a datagram, and at `flush`, `close` and the end of
    a `with` block. The methods mean what those of a live graph do.

    Args:
        address: HOST:PORT.
        key, key_file: The secret in the daemon's `--datagram-key-file`, or that file.
        mtu: The largest IP packet; by default that of the route, up to 1,500 bytes.
        rate: The most events a second; by default no limit.
    """

    def __init__(
        self,
        address: str,
        *,
        key: bytes | str | None = None,
        key_file: str | os.PathLike[str] | None = None,
        mtu: int | None = None,
        rate: float | None = None,
    ) -> None:
        if key is not None and key_file is not None:
            raise InvalidArgumentError("give key or key_file, not both")
        self._closed = False
        self._native = _native.EventSender.connect(
            address,
            key.encode() if isinstance(key, str) else key,
            key_file,
            None if mtu is None else _arrays.count(mtu, "mtu"),
            rate,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def insert_edges(
        self,
        /,
        src: ArrayLike,
        dst: ArrayLike,
        timestamps: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        *,
        edge_type: EdgeTypeName | None = None,
        **attributes: ArrayLike,
    ) -> None:
        given = {"time": timestamps, "edge_weight": weights} | attributes
        self._send("insert", edge_type, src, dst, given)

    def delete_edges(
        self, src: ArrayLike, dst: ArrayLike, *, edge_type: EdgeTypeName | None = None
    ) -> None:
        self._send("delete", edge_type, src, dst, {})

    def update_features(
        self,
        name: str,
        ids: ArrayLike,
        rows: ArrayLike,
        *,
        node_type: str | None = None,
        edge_type: EdgeTypeName | None = None,
    ) -> None:
        """Rows travel in their own element type, and the daemon converts them."""
        if node_type is not None and edge_type is not None:
            raise InvalidArgumentError("give node_type or edge_type, not both")
        self._send("update", node_type or edge_type, ids, None, {name: rows})

    def add_nodes(self, count: SupportsIndex, *, node_type: str | None = None) -> None:
        """If this is lost, later nodes get other ids than you expect; see `ensure_nodes`."""
        self._open.send_count("add_nodes", node_type or "", _arrays.count(count, "count"))

    def ensure_nodes(self, count: SupportsIndex, *, node_type: str | None = None) -> None:
        """Adds as many nodes as make `count` in all, if there are fewer."""
        self._open.send_count("ensure_nodes", node_type or "", _arrays.count(count, "count"))

    def flush(self) -> None:
        self._open.flush()

    def close(self) -> None:
        if not self._closed:
            self.flush()
        self._closed = True

    @property
    def stats(self) -> SenderStats:
        return SenderStats(*self._native.stats())

    @property
    def _open(self) -> _native.EventSender:
        if self._closed:
            raise StateError("this sender has been closed")
        return self._native

    def _send(
        self,
        action: str,
        name: EdgeTypeName | None,
        ids: ArrayLike,
        dst: ArrayLike | None,
        attributes: dict[str, ArrayLike | None],
    ) -> None:
        self._open.send_rows(
            action,
            name or "" if isinstance(name, str | None) else "__".join(name),
            _arrays.ids(ids, "ids" if dst is None else "src"),
            None if dst is None else _arrays.ids(dst, "dst"),
            [(key, _rows(values)) for key, values in attributes.items() if values is not None],
        )


def _rows(values: ArrayLike) -> _native.TypedArray:
    rows, dtype = _arrays.typed(values)
    return rows.reshape(rows.shape or 1), dtype
