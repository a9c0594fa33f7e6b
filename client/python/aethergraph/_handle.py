"""The part of every graph object that holds its native source and resolves names."""

from __future__ import annotations

from typing import Self, TypeVar

from aethergraph import _arrays, _id_map, _native
from aethergraph._arrays import ArrayLike, Ids
from aethergraph._native import Kind
from aethergraph._queries import read_rows
from aethergraph._sizes import pool_bytes
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.external import External
from aethergraph.schema import EdgeTypeName, Schema, TypeInfo, describe

_T = TypeVar("_T")


class GraphHandle:
    """Holds a native source until it is closed, and turns the user's names into numbers.

    The engine knows types and nodes only by their numbers. Fetching the schema to find a type's
    number costs a round trip to a daemon, so the numbers that can never change are cached.
    """

    def __init__(self, source: _native.Source) -> None:
        self._open_source: _native.Source | None = source
        # The kind and index of a type, by the arguments that named it.
        self._resolved: dict[object, tuple[Kind, int]] = {}

    @property
    def _source(self) -> _native.Source:
        return self._unless_closed(self._open_source)

    @property
    def _store(self) -> _native.Store:
        """The whole graph, which only a `Graph` and a `DynamicGraph` have at hand."""
        raise InvalidArgumentError(
            "this needs a Graph or a DynamicGraph, not a snapshot or a connection: for a daemon's "
            "graph, call connection.backup(path), and then Graph.load(path)"
        )

    def _source_with_own_pool(self) -> _native.Source:
        """The same graph, with memory for replies that nobody else uses."""
        return _native.with_own_pool(self._source, pool_bytes())

    def _unless_closed(self, part: _T | None) -> _T:
        if part is None:
            raise StateError(f"this {type(self).__name__} has been closed")
        return part

    def close(self) -> None:
        """Releases the graph. Loaders that were made from it, and their batches, keep working."""
        self._open_source = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _twin(self) -> Self:
        """A second handle on the same graph, which stays open when this one is closed."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _open_source=self._source)
        return twin

    @property
    def schema(self) -> Schema:
        return describe(self._source)

    def _is_heterogeneous(self, schema: Schema) -> bool:
        return schema.heterogeneous

    def _owner_to_set(
        self,
        schema: Schema,
        name: str,
        kind: str | None,
        node_type: str | None,
        edge_type: EdgeTypeName | None,
    ) -> TypeInfo:
        """The type that the arguments of `set_features` mean."""
        if kind not in (None, "node", "edge"):
            raise InvalidArgumentError(f"kind must be 'node' or 'edge', not {kind!r}")
        if kind is None or node_type is not None or edge_type is not None:
            owner = schema.owner(name, node_type, edge_type)
        else:
            owner = schema.find(Kind[kind.upper()], None)
        if kind not in (None, owner.kind.name.lower()):
            raise InvalidArgumentError(f"{owner.name!r} is not a {kind} type")
        # A homogeneous batch has one namespace for both.
        if not self._is_heterogeneous(schema) and schema.holders(name) not in ([], [owner]):
            raise InvalidArgumentError(f"{name!r} is already an attribute of the other kind")
        return owner

    def _own(self, nodes: ArrayLike, node_type: str | None) -> ArrayLike:
        """Turns an `External` into the graph's own node ids. Anything else is left as it is."""
        if not isinstance(nodes, External):
            return nodes
        return _id_map.resolve(self._source, self._index(Kind.NODE, node_type), nodes)

    def _endpoints(
        self, nodes: ArrayLike, name: str, edge_type: int, direction: _native.Direction
    ) -> Ids:
        """The own ids of `nodes`: sources of the edge type for OUT, and destinations for IN."""
        if not isinstance(nodes, External):
            return _arrays.integers(nodes, name)
        if (end := self._resolved.get((edge_type, direction))) is None:
            schema = self.schema
            src, _, dst = list(schema.of_kind(Kind.EDGE))[edge_type]
            info = schema.types[src if direction == _native.Direction.OUT else dst]
            end = self._resolved[edge_type, direction] = info.kind, info.index
        return _id_map.resolve(self._source, end[1], nodes)

    def _rows(
        self,
        name: str,
        ids: ArrayLike,
        node_type: str | None,
        edge_type: EdgeTypeName | None,
        zeros: bool = False,
    ) -> _native.TypedArray:
        """Reads an attribute as stored. With `zeros`, a deleted node gives zeros, not an error."""
        key = (name, node_type, _hashable(edge_type))
        if (owner := self._resolved.get(key)) is not None:
            try:
                return self._rows_of(owner, name, ids, zeros)
            except InvalidArgumentError:
                # The attribute may have been dropped or renamed, and now be another type's.
                info = self.schema.owner(name, node_type, edge_type)
                if (info.kind, info.index) == owner:
                    raise
                self._resolved.pop(key, None)
        info = self.schema.owner(name, node_type, edge_type)
        if name in info.attributes:
            self._remember(key, node_type or edge_type, info)
        return self._rows_of((info.kind, info.index), name, ids, zeros)

    def _rows_of(
        self, owner: tuple[Kind, int], name: str, ids: ArrayLike, zeros: bool
    ) -> _native.TypedArray:
        source = self._source
        if isinstance(ids, External):
            if owner[0] == Kind.EDGE:
                raise InvalidArgumentError(
                    f"{name!r} is read by edge ids, and External ids name only nodes"
                )
            ids = _id_map.resolve(source, owner[1], ids)
        return read_rows(source, owner, name, _arrays.integers(ids, "ids"), zeros)

    def _index(self, kind: Kind, name: EdgeTypeName | None) -> int:
        """The number by which the engine knows the named type."""
        key = (kind, _hashable(name))
        if known := self._resolved.get(key):
            return known[1]
        info = self.schema.find(kind, name)
        self._remember(key, name, info)
        return info.index

    def _remember(self, key: object, name: EdgeTypeName | None, info: TypeInfo) -> None:
        """Caches the type, unless a type that is added later could make `name` ambiguous."""
        if _hashable(name) == info.name or (info.is_default and not info.is_empty):
            self._resolved[key] = info.kind, info.index


def _hashable(name: EdgeTypeName | None) -> object:
    return tuple(name) if isinstance(name, list) else name
