"""Turns users' writes, which name types and hold any arrays, into a native batch."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Self, SupportsIndex

from aethergraph import _arrays, _native
from aethergraph._arrays import ArrayLike
from aethergraph._native import Kind
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.schema import Attribute, Schema, TypeInfo, default_kind, describe

type EdgeType = tuple[str, str, str]

_DECLARED_BY_USE = {"time": "int64", "edge_weight": "float32"}


class Transaction:
    """Writes that take effect together, in call order, when its `with` block ends without error.

    Until then nobody sees them, this thread's reads included. `node_type` and `edge_type` default
    to the graph's first.

    Attributes:
        epoch: Once committed, the first epoch that shows the writes.
    """

    def __init__(self, source: _native.Source, key: str | None = None) -> None:
        self._source = source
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
        edge_type: EdgeType | None = None,
        **attributes: ArrayLike,
    ) -> None:
        """An untimed pair that is present is passed over; a timed edge is always added.

        The first `timestamps` or `weights` of a type without edges make it timed or weighted. Other
        edge attributes, which `add_attribute` declares, are given by name and default to zero.
        """
        index = self._index(Kind.EDGE, edge_type)
        ends = _ids(src, "src"), _ids(dst, "dst")
        given = {"time": timestamps, "edge_weight": weights} | attributes
        arrays = {
            name: _arrays.typed(values) for name, values in given.items() if values is not None
        }
        for name in sorted(arrays.keys() & _DECLARED_BY_USE.keys()):
            if name not in self._info(Kind.EDGE, index).attributes:
                self._declare(Kind.EDGE, index, name, Attribute(_DECLARED_BY_USE[name], ()))
        rows = [
            (name, self._stored(Kind.EDGE, index, name, array)) for name, array in arrays.items()
        ]
        self._batch.insert_edges(index, *ends, rows)

    def delete_edges(
        self, src: ArrayLike, dst: ArrayLike, *, edge_type: EdgeType | None = None
    ) -> None:
        """Removes every copy of each pair. An absent pair is no error."""
        self._batch.delete_edges(
            self._index(Kind.EDGE, edge_type), _ids(src, "src"), _ids(dst, "dst")
        )

    def add_nodes(self, count: SupportsIndex, *, node_type: str | None = None) -> int:
        """Returns the first new id. The commit fails if another writer takes that id first."""
        index, number = self._index(Kind.NODE, node_type), _arrays.count(count, "count")
        name, info = list(self._schema.node_types.items())[index]
        self._batch.add_nodes(index, number, info.count)
        self._schema.node_types[name] = TypeInfo(info.count + number, info.attributes)
        return info.count

    def update_features(
        self,
        name: str,
        ids: ArrayLike,
        rows: ArrayLike,
        *,
        node_type: str | None = None,
        edge_type: EdgeType | None = None,
    ) -> None:
        """Sets rows of a node attribute by node id, or of an edge attribute by edge id."""
        kind, index = self._owner(name, node_type, edge_type)
        values = self._stored(kind, index, name, _arrays.typed(rows))
        self._batch.update_features(kind, index, name, _ids(ids, "ids"), values)

    def add_node_type(self, name: str) -> None:
        self._schema.node_types.setdefault(name, TypeInfo(0, {}))
        self._batch.add_node_type(name)

    def add_edge_type(self, triple: EdgeType, timed: bool = False, weighted: bool = False) -> None:
        """`triple` is (source node type, relation, destination node type)."""
        src, relation, dst = triple
        self._batch.add_edge_type(
            self._index(Kind.NODE, src), relation, self._index(Kind.NODE, dst)
        )
        self._schema.edge_types.setdefault((src, relation, dst), TypeInfo(0, {}))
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
        edge_type: EdgeType | None = None,
    ) -> None:
        """Adds a column of zeros, with `shape` for each row.

        Unless a type is named, it is an edge's if its name starts with "edge_".
        """
        extents = tuple(
            _arrays.count(extent, "shape") for extent in _arrays.integers(shape, "shape")
        )
        self._declare(
            *self._owner(name, node_type, edge_type),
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
        return describe(self._source)

    def _index(self, kind: Kind, name: str | EdgeType | None) -> int:
        if name is None:
            return 0
        names: list[object] = [
            *(self._schema.node_types if kind == Kind.NODE else self._schema.edge_types)
        ]
        key = name if isinstance(name, str) else tuple(name)
        if key not in names:
            raise InvalidArgumentError(f"there is no type {name!r}; the graph has {names}")
        return names.index(key)

    def _info(self, kind: Kind, index: int) -> TypeInfo:
        types = self._schema.node_types if kind == Kind.NODE else self._schema.edge_types
        return list(types.values())[index]

    def _owner(
        self, name: str, node_type: str | None, edge_type: EdgeType | None
    ) -> tuple[Kind, int]:
        if node_type is not None and edge_type is not None:
            raise InvalidArgumentError("give node_type or edge_type, not both")
        if node_type is not None:
            return Kind.NODE, self._index(Kind.NODE, node_type)
        if edge_type is not None:
            return Kind.EDGE, self._index(Kind.EDGE, edge_type)
        return self._schema.kind_of(name) or default_kind(name), 0

    def _declare(self, kind: Kind, index: int, name: str, attribute: Attribute) -> None:
        self._batch.add_attribute(kind, index, name, attribute.dtype, attribute.shape)
        self._info(kind, index).attributes[name] = attribute

    def _stored(
        self, kind: Kind, index: int, name: str, array: _native.TypedArray
    ) -> _native.TypedArray:
        attribute = self._info(kind, index).attributes.get(name)
        if attribute is None:
            raise InvalidArgumentError(
                f"there is no attribute {name!r}: declare it with add_attribute"
            )
        try:
            return _arrays.cast(array, attribute.dtype)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"attribute {name!r}: {error}") from None


def _ids(values: ArrayLike, name: str) -> _native.TypedArray:
    return _arrays.integers(values, name), "int64"
