"""Turns users' writes, which name types and hold any arrays, into a native batch."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Self, SupportsIndex

from aethergraph import _arrays, _native
from aethergraph._arrays import ArrayLike
from aethergraph._native import Kind
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.schema import (
    DEFAULT_EDGE_TYPE,
    DEFAULT_NODE_TYPE,
    Attribute,
    EdgeType,
    EdgeTypeName,
    Schema,
    TypeInfo,
)
from aethergraph.view import GraphView

_DECLARED_BY_USE = {"time": "int64", "edge_weight": "float32"}


class Transaction:
    """Writes that take effect together, in call order, when its `with` block ends without error.

    Until then nobody sees them, this thread's reads included. `node_type` and `edge_type` may be
    left out where the graph has only one, or has the default.

    Attributes:
        epoch: Once committed, the first epoch that shows the writes.
    """

    def __init__(self, graph: GraphView, key: str | None = None) -> None:
        self._graph = graph
        self._source = graph._source
        self._key = key or ""
        self._open: _native.WriteBatch | None = _native.WriteBatch()
        self.epoch: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *details: object) -> None:
        batch, self._open = self._batch, None
        if error is None:
            self.epoch, _ = batch.commit(self._source, self._key)

    def insert_edges(
        self,
        src: ArrayLike,
        dst: ArrayLike,
        timestamps: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        *,
        edge_type: EdgeTypeName | None = None,
        **attributes: ArrayLike,
    ) -> None:
        """An untimed pair that is present is passed over; a timed edge is always added.

        The first `timestamps` or `weights` of a type without edges make it timed or weighted. Other
        edge attributes, which `add_attribute` declares, are given by name and default to zero.
        """
        index = self._index(Kind.EDGE, edge_type)
        ends = _ids(src, "src"), _ids(dst, "dst")
        if weights is not None:
            weights = _arrays.weights(weights)
        given = {"time": timestamps, "edge_weight": weights} | attributes
        rows = []
        for name, values in given.items():
            if values is None:
                continue
            info = list(self._schema.of_kind(Kind.EDGE).values())[index]
            if name in _DECLARED_BY_USE and name not in info.attributes:
                self._declare(info, name, Attribute(_DECLARED_BY_USE[name], ()))
            rows.append((name, _stored(info, name, values)))
        self._batch.insert_edges(index, *ends, rows)

    def delete_edges(
        self, src: ArrayLike, dst: ArrayLike, *, edge_type: EdgeTypeName | None = None
    ) -> None:
        """Removes every copy of each pair. An absent pair is no error."""
        self._batch.delete_edges(
            self._index(Kind.EDGE, edge_type), _ids(src, "src"), _ids(dst, "dst")
        )

    def add_nodes(self, count: SupportsIndex, *, node_type: str | None = None) -> int:
        """Returns the first new id. The commit fails if another writer takes that id first."""
        info, number = self._schema.find(Kind.NODE, node_type), _arrays.count(count, "count")
        self._batch.add_nodes(info.index, number, info.count)
        info.count += number
        return info.count - number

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
        info = self._schema.owner(name, node_type, edge_type)
        values = _stored(info, name, rows)
        self._batch.update_features(info.kind, info.index, name, _ids(ids, "ids"), values)

    def add_node_type(self, name: str) -> None:
        if name != DEFAULT_NODE_TYPE or name not in self._schema.types:
            self._batch.add_node_type(name)
        self._schema.add(name)

    def add_edge_type(self, triple: EdgeType, timed: bool = False, weighted: bool = False) -> None:
        """`triple` is (source node type, relation, destination node type)."""
        src, relation, dst = triple = (*triple,)
        ends = [self._index(Kind.NODE, end) for end in (src, dst)]
        if triple != DEFAULT_EDGE_TYPE or triple not in self._schema.types:
            self._batch.add_edge_type(ends[0], relation, ends[1])
        self._schema.add(triple)
        for (name, dtype), wanted in zip(_DECLARED_BY_USE.items(), (timed, weighted), strict=True):
            if wanted:
                self.add_attribute(name, dtype, edge_type=triple)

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
        extents = tuple(
            _arrays.count(extent, "shape") for extent in _arrays.integers(shape, "shape")
        )
        self._declare(
            self._schema.owner(name, node_type, edge_type),
            name,
            Attribute(_arrays.dtype_name(dtype), extents),
        )

    @property
    def _batch(self) -> _native.WriteBatch:
        if self._open is None:
            raise StateError("this transaction has ended")
        return self._open

    @cached_property
    def _schema(self) -> Schema:
        """With this transaction's changes. Plain inserts and deletes never need to fetch it."""
        return self._graph.schema

    def _index(self, kind: Kind, name: EdgeTypeName | None) -> int:
        if "_schema" in vars(self):
            return self._schema.find(kind, name).index
        return self._graph._index(kind, name)

    def _declare(self, info: TypeInfo, name: str, attribute: Attribute) -> None:
        self._batch.add_attribute(info.kind, info.index, name, attribute.dtype, attribute.shape)
        info.attributes[name] = attribute


def _stored(info: TypeInfo, name: str, values: ArrayLike) -> _native.TypedArray:
    attribute = info.attributes.get(name)
    if attribute is None:
        raise InvalidArgumentError(f"there is no attribute {name!r}: declare it with add_attribute")
    try:
        return _arrays.cast(_arrays.typed(values), attribute.dtype)
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"attribute {name!r}: {error}") from None


def _ids(values: ArrayLike, name: str) -> _native.TypedArray:
    return _arrays.integers(values, name), "int64"
