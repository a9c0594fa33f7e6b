"""Writes. Python only carries their names and arrays to the engine, which resolves them."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self, SupportsIndex

from aethergraph import _arrays, _native
from aethergraph._arrays import ArrayLike
from aethergraph._native import Kind
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.schema import EdgeType, EdgeTypeName, either_type, name_parts
from aethergraph.view import GraphView


class Writes:
    """The writes that a `Transaction` collects, and that a live graph commits one at a time."""

    @abc.abstractmethod
    def _writing(self) -> AbstractContextManager[Transaction]:
        """Gives the transaction that one write joins."""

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
        """Only a timed type takes parallel edges. In others, an existing pair is passed over.

        The first `timestamps` or `weights` of a type make it timed or weighted. Other edge
        attributes, which `add_attribute` declares, are given by name and default to zero.
        """
        given = {"time": timestamps, "edge_weight": weights} | attributes
        with self._writing() as writes:
            writes._batch.add(
                "insert_edges",
                **writes._pairs(src, dst, edge_type),
                attributes=[_rows(name, rows) for name, rows in given.items() if rows is not None],
            )

    def delete_edges(
        self, src: ArrayLike, dst: ArrayLike, *, edge_type: EdgeTypeName | None = None
    ) -> None:
        """Removes every copy of each pair. An absent pair is no error."""
        with self._writing() as writes:
            writes._batch.add("delete_edges", **writes._pairs(src, dst, edge_type))

    def update_features(
        self,
        name: str,
        ids: ArrayLike,
        rows: ArrayLike,
        *,
        node_type: str | None = None,
        edge_type: EdgeTypeName | None = None,
    ) -> None:
        """Sets rows of a node attribute by node id, or of an edge attribute by edge id."""
        with self._writing() as writes:
            owner = writes._batch.find_updated_type(name, *either_type(node_type, edge_type))
            writes._batch.add(
                "update_features", type=owner, ids=_arrays.ids(ids, "ids"), rows=_rows(name, rows)
            )

    def add_node_type(self, name: str) -> None:
        with self._writing() as writes:
            writes._batch.add("add_node_type", name=name)

    def add_edge_type(self, triple: EdgeType, timed: bool = False, weighted: bool = False) -> None:
        """`triple` is (source node type, relation, destination node type)."""
        src, relation, dst = triple
        with self._writing() as writes:
            ends = [writes._batch.find_type(Kind.NODE, name_parts(end)) for end in (src, dst)]
            writes._batch.add("add_edge_type", src=ends[0], relation=relation, dst=ends[1])
            for name, wanted in ("time", timed), ("edge_weight", weighted):
                if wanted:
                    writes.add_attribute(name, _native.automatic_dtype(name), edge_type=triple)

    def add_attribute(
        self,
        name: str,
        dtype: object,
        shape: int | Sequence[int] = (),
        *,
        node_type: str | None = None,
        edge_type: EdgeTypeName | None = None,
    ) -> None:
        """Adds a column of zeros, with `shape` for each row.

        Unless a type is named, it is an edge's if its name starts with "edge_".
        """
        extents = [_arrays.count(extent, "shape") for extent in _arrays.integers(shape, "shape")]
        with self._writing() as writes:
            writes._batch.add(
                "add_attribute",
                type=writes._batch.find_owner(name, *either_type(node_type, edge_type)),
                attribute={"name": name, "dtype": _arrays.dtype_name(dtype), "row_shape": extents},
            )


class Transaction(Writes):
    """Writes that take effect together, in call order, when its `with` block ends without error.

    Until then nobody sees them, this thread's reads included. `node_type` and `edge_type` may be
    left out where the graph has only one, or has the default.

    Attributes:
        epoch: Once committed, the first epoch that shows the writes.
    """

    def __init__(self, graph: GraphView, key: str | None = None) -> None:
        self._graph = graph
        self._open: _native.Transaction | None = _native.Transaction(graph._source, key or "")
        self.epoch: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *details: object) -> None:
        if error is None and self.epoch is None:
            self.commit()
        self._open = None

    def commit(self) -> None:
        """Does what the end of the `with` block does."""
        batch, self._open = self._batch, None
        self.epoch, _ = batch.commit()

    def add_nodes(self, count: SupportsIndex, *, node_type: str | None = None) -> int:
        """Returns the first new id. The commit fails if another writer takes that id first."""
        index = self._batch.find_type(Kind.NODE, name_parts(node_type))
        return self._batch.reserve_nodes(index, _arrays.count(count, "count"))

    def _writing(self) -> AbstractContextManager[Transaction]:
        return nullcontext(self)

    @property
    def _batch(self) -> _native.Transaction:
        if self._open is None:
            raise StateError("this transaction has ended")
        return self._open

    def _pairs(self, src: ArrayLike, dst: ArrayLike, name: EdgeTypeName | None) -> dict[str, Any]:
        if self._batch.has_schema():
            index = self._batch.find_type(Kind.EDGE, name_parts(name))
        else:  # The graph may remember the name, which saves fetching the schema.
            index = self._graph._index(Kind.EDGE, name)
        return {"edge_type": index, "src": _arrays.ids(src, "src"), "dst": _arrays.ids(dst, "dst")}


def _rows(name: str, values: ArrayLike) -> dict[str, Any]:
    try:
        return {"name": name, "values": _arrays.typed(values)}
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"attribute {name!r}: {error}") from None
