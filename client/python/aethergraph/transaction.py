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

_DECLARED_BY_USE = {"time": Attribute("int64", ()), "edge_weight": Attribute("float32", ())}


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
        self._first_nodes: list[int] = []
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
        self.epoch, first_nodes = batch.commit(self._source, self._key)
        if first_nodes != self._first_nodes:
            raise StateError(
                f"an earlier transaction with the key {self._key!r} applied instead; its new nodes "
                f"start at {first_nodes}, not at {self._first_nodes}"
            )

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
        """An untimed pair that is present is passed over; a timed edge is always added.

        The first `timestamps` or `weights` of a type without edges make it timed or weighted. Other
        edge attributes, which `add_attribute` declares, are given by name and default to zero.
        """
        index = self._index(Kind.EDGE, edge_type)
        ends = _arrays.ids(src, "src"), _arrays.ids(dst, "dst")
        given = {"time": timestamps, "edge_weight": weights} | attributes
        given = {name: values for name, values in given.items() if values is not None}
        rows = []
        if given:
            info = list(self._schema.of_kind(Kind.EDGE).values())[index]
            known = _DECLARED_BY_USE | info.attributes
            rows = [(name, _stored(known, name, values)) for name, values in given.items()]
            for name in [name for name in given if name not in info.attributes]:
                self._declare(info, name, known[name])
        self._batch.insert_edges(index, *ends, rows)

    def delete_edges(
        self, src: ArrayLike, dst: ArrayLike, *, edge_type: EdgeTypeName | None = None
    ) -> None:
        """Removes every copy of each pair. An absent pair is no error."""
        self._batch.delete_edges(
            self._index(Kind.EDGE, edge_type), _arrays.ids(src, "src"), _arrays.ids(dst, "dst")
        )

    def add_nodes(self, count: SupportsIndex, *, node_type: str | None = None) -> int:
        """Returns the first new id. The commit fails if another writer takes that id first."""
        info, number = self._schema.find(Kind.NODE, node_type), _arrays.count(count, "count")
        self._batch.add_nodes(info.index, number, info.count)
        earlier = self._earlier_first_nodes[len(self._first_nodes) :]
        self._first_nodes.append(earlier[0] if earlier else info.count)
        info.count += number
        return self._first_nodes[-1]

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
        values = _stored(info.attributes, name, rows)
        self._batch.update_features(info.kind, info.index, name, _arrays.ids(ids, "ids"), values)

    def add_node_type(self, name: str) -> None:
        if name != DEFAULT_NODE_TYPE or name not in self._schema.types:
            self._batch.add_node_type(name, self._next_index(Kind.NODE))
        self._schema.add(name)

    def add_edge_type(self, triple: EdgeType, timed: bool = False, weighted: bool = False) -> None:
        """`triple` is (source node type, relation, destination node type)."""
        src, relation, dst = triple = (*triple,)
        ends = [self._index(Kind.NODE, end) for end in (src, dst)]
        if triple != DEFAULT_EDGE_TYPE or triple not in self._schema.types:
            self._batch.add_edge_type(ends[0], relation, ends[1], self._next_index(Kind.EDGE))
        self._schema.add(triple)
        for (name, held), wanted in zip(_DECLARED_BY_USE.items(), (timed, weighted), strict=True):
            if wanted:
                self.add_attribute(name, held.dtype, edge_type=triple)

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

    @cached_property
    def _earlier_first_nodes(self) -> list[int]:
        """What `add_nodes` gave a committed transaction with this key, so that a retry agrees."""
        if not self._key:
            return []
        # The store answers a known key before it looks at the batch, and this one never applies.
        probe = _native.WriteBatch()
        probe.add_nodes(0, 0, expected_first=2**63)
        try:
            return probe.commit(self._source, self._key)[1]
        except StateError:
            return []

    def _next_index(self, kind: Kind) -> int:
        """Later writes name a new type by it, so the commit fails if another writer takes it."""
        return len(self._schema.of_kind(kind))

    def _index(self, kind: Kind, name: EdgeTypeName | None) -> int:
        if "_schema" in vars(self):
            return self._schema.find(kind, name).index
        return self._graph._index(kind, name)

    def _declare(self, info: TypeInfo, name: str, attribute: Attribute) -> None:
        self._batch.add_attribute(info.kind, info.index, name, attribute.dtype, attribute.shape)
        info.attributes[name] = attribute


def _stored(attributes: dict[str, Attribute], name: str, values: ArrayLike) -> _native.TypedArray:
    attribute = attributes.get(name)
    if attribute is None:
        raise InvalidArgumentError(f"there is no attribute {name!r}: declare it with add_attribute")
    try:
        rows, dtype = _arrays.cast(_arrays.typed(values), attribute.dtype)
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"attribute {name!r}: {error}") from None
    return rows.reshape(0, *attribute.shape) if rows.shape == (0,) else rows, dtype
