"""Streams changes to a daemon in datagrams."""

from __future__ import annotations

import os
from typing import Any, Literal, NamedTuple, Self, SupportsIndex

from aethergraph import _arrays, _native
from aethergraph._arrays import ArrayLike
from aethergraph._write_fields import edge_keywords, is_addition, nodes_field, rows_field
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.external import External
from aethergraph.ragged import is_ragged
from aethergraph.schema import EdgeTypeName, either_type, name_parts


class SenderStats(NamedTuple):
    """What has been sent. `refusals` counts reports that nothing listens at the address."""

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
        create, given = edge_keywords(src, dst, timestamps, weights, attributes)
        self._send("insert", edge_type, *given, **_pairs(src, dst, create))

    def delete_edges(
        self, src: ArrayLike, dst: ArrayLike, *, edge_type: EdgeTypeName | None = None
    ) -> None:
        self._send("delete", edge_type, **_pairs(src, dst))

    def delete_edges_by_id(
        self, edge_ids: ArrayLike, *, edge_type: EdgeTypeName | None = None
    ) -> None:
        self._send("delete_edges_by_id", edge_type, ids=_arrays.ids(edge_ids, "edge_ids"))

    def delete_edges_before(
        self, time: SupportsIndex, *, edge_type: EdgeTypeName | None = None
    ) -> None:
        self._send("delete_edges_before", edge_type, time=_arrays.integer(time, "time"))

    def delete_nodes(self, ids: ArrayLike, *, node_type: str | None = None) -> None:
        self._send("delete_nodes", node_type, **nodes_field("ids", ids))

    def update_features(
        self,
        name: str,
        ids: ArrayLike,
        rows: ArrayLike,
        *,
        op: Literal["set", "add"] = "set",
        create: bool = True,
        node_type: str | None = None,
        edge_type: EdgeTypeName | None = None,
    ) -> None:
        """Rows travel in their own element type, and the daemon converts them."""
        _, type_name = either_type(node_type, edge_type)
        action, nodes = "add" if is_addition(op) else "update", nodes_field("ids", ids, create)
        self._send(action, type_name, rows_field(name, rows), **nodes)

    def add_nodes(self, count: SupportsIndex, *, node_type: str | None = None) -> None:
        """Adds `count` nodes. A lost datagram shifts all later ids, so prefer `ensure_nodes`."""
        self._send("add_nodes", node_type, count=_arrays.count(count, "count"))

    def ensure_nodes(
        self, count: SupportsIndex | External, *, node_type: str | None = None
    ) -> None:
        """Adds as many nodes as make `count` in all, or one for each external id that has none."""
        if isinstance(count, External):
            self._send("ensure_ids", node_type, **nodes_field("ids", count))
        else:
            self._send("ensure_nodes", node_type, count=_arrays.count(count, "count"))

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
        self, action: str, name: EdgeTypeName | None, *attributes: dict[str, Any], **fields: Any
    ) -> None:
        for rows in attributes:
            values, dtype = rows["values"]
            if not is_ragged(dtype):  # The engine refuses those.
                rows["values"] = values.reshape(values.shape or 1), dtype  # A number is one row.
        joined = "__".join(name_parts(name))
        self._open.send(action, type=joined, attributes=attributes, **fields)


def _pairs(src: ArrayLike, dst: ArrayLike, create: bool = True) -> dict[str, Any]:
    return nodes_field("ids", src, create, role="src") | nodes_field("dst", dst, create)
