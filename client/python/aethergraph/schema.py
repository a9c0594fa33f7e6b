"""What a graph holds."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from aethergraph import _native
from aethergraph._native import Kind
from aethergraph.errors import InvalidArgumentError
from aethergraph.ragged import is_ragged

EdgeType: TypeAlias = tuple[str, str, str]
# A triple or, as in PyG, what picks out one: its relation, its two ends, or "src__relation__dst".
EdgeTypeName: TypeAlias = str | Sequence[str]

DEFAULT_NODE_TYPE = "node"
DEFAULT_EDGE_TYPE = ("node", "to", "node")
ORIGINAL_ID = "original_id"
NOTES_TYPE = "aethergraph.notes"  # It never shows; see _notes.py.
_DEFAULTS = (DEFAULT_NODE_TYPE, DEFAULT_EDGE_TYPE)
_CACHED = ("_by_index", "_names")


@dataclass(frozen=True)
class Attribute:
    dtype: str
    shape: tuple[int, ...]
    """The shape of one row. It is empty if a row is a single number, text or a list."""

    @property
    def ragged(self) -> bool:
        """Whether the rows are text or lists, and so vary in length."""
        return is_ragged(self.dtype)


@dataclass
class TypeInfo:
    name: Any
    """A string for a node type, and a triple for an edge type."""
    index: int
    """The position among the node types, or the edge types. It is fixed, and gRPC uses it."""
    count: int
    attributes: dict[str, Attribute]
    id_bound: int = 0
    """One more than the highest id. Deleted edges count, since their ids are never reused."""
    external_ids: str | None = None
    """What a node type's id map holds, if it has one: "string", "int64" or "uint64"."""
    deleted: int = 0
    """How many nodes have been deleted. Their numbers are not reused, so `count` includes them."""
    reverse: EdgeType | None = None
    """The edge type that `set_reverse` keeps in step with this one."""

    @property
    def kind(self) -> Kind:
        return Kind.NODE if isinstance(self.name, str) else Kind.EDGE

    @property
    def is_default(self) -> bool:
        return self.name in _DEFAULTS

    @property
    def is_empty(self) -> bool:
        return not self.count and not self.attributes


@dataclass(frozen=True)
class Schema:
    """A graph's types, with their counts and attributes, at one epoch.

    A homogeneous graph has the node type "node" and the edge type ("node", "to", "node"). Every
    live graph starts with those two. Once it has others, these two are hidden unless in use.
    """

    types: dict[Any, TypeInfo]
    """All node types and edge types by name, including hidden ones."""
    epoch: int
    bytes: int
    """The size of the indexes and the attributes."""

    @property
    def node_types(self) -> dict[str, TypeInfo]:
        return self._shown(Kind.NODE)

    @property
    def edge_types(self) -> dict[EdgeType, TypeInfo]:
        return self._shown(Kind.EDGE)

    @property
    def heterogeneous(self) -> bool:
        return list(self.node_types) != [DEFAULT_NODE_TYPE] or len(self.edge_types) != 1

    def outline(self) -> str:
        """A summary by which two processes can notice that they have opened different graphs."""
        types = (
            f"{info.count} of {name} with {sorted(info.attributes)}"
            + (f" and {info.deleted} deleted" if info.deleted else "")
            for name, info in self.types.items()
        )
        return f"epoch {self.epoch} ({', '.join(types)})"

    def of_kind(self, kind: Kind) -> dict[Any, TypeInfo]:
        return {name: info for name, info in self.types.items() if info.kind == kind}

    def total(self, kind: Kind) -> int:
        """The nodes or the edges of all types."""
        return sum(info.count for name, info in self.of_kind(kind).items() if name != NOTES_TYPE)

    def find(self, kind: Kind, name: EdgeTypeName | None) -> TypeInfo:
        """Returns the named type. Without a name, that is the default type or the only one."""
        return self._by_index[kind][self._names.find_type(kind, name_parts(name))]

    def owner(
        self, attribute: str, node_type: str | None, edge_type: EdgeTypeName | None
    ) -> TypeInfo:
        """The type that is named, or else the one that has the attribute or would get it."""
        kind, index = self._names.find_owner(attribute, *either_type(node_type, edge_type))
        return self._by_index[kind][index]

    def holders(self, attribute: str) -> list[TypeInfo]:
        return [info for info in self.types.values() if attribute in info.attributes]

    def add(self, name: str | EdgeType) -> None:
        info = TypeInfo(name, 0, 0, {})
        info.index = len(self.of_kind(info.kind))
        self.types.setdefault(name, info)
        for cached in _CACHED:
            vars(self).pop(cached, None)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in _CACHED}

    @functools.cached_property
    def _by_index(self) -> dict[Kind, list[TypeInfo]]:
        return {kind: list(self.of_kind(kind).values()) for kind in (Kind.NODE, Kind.EDGE)}

    @functools.cached_property
    def _names(self) -> _native.Schema:
        """The engine decides which type a name means."""
        nodes = [(info.name, info.count, [*info.attributes]) for info in self._by_index[Kind.NODE]]
        edges = []
        for info in self._by_index[Kind.EDGE]:
            src, relation, dst = info.name
            outline = relation, info.count, [*info.attributes]
            edges.append((outline, self.types[src].index, self.types[dst].index))
        return _native.Schema(nodes, edges)

    def _shown(self, kind: Kind) -> dict[Any, TypeInfo]:
        types = self._by_index[kind]
        return {types[index].name: types[index] for index in self._names.shown_types(kind)}


def name_parts(name: EdgeTypeName | None) -> Sequence[str]:
    """A type's name as the engine takes it."""
    if name is None:
        return ()
    return (name,) if isinstance(name, str) else [str(part) for part in name]


def either_type(
    node_type: str | None, edge_type: EdgeTypeName | None
) -> tuple[Kind | None, Sequence[str]]:
    """The kind and the name of whichever is given."""
    if node_type is not None and edge_type is not None:
        raise InvalidArgumentError("give node_type or edge_type, not both")
    if edge_type is not None:
        return Kind.EDGE, name_parts(edge_type)
    return None if node_type is None else Kind.NODE, name_parts(node_type)


def describe(source: _native.Source) -> Schema:
    return from_raw(source.describe())


def from_raw(described: _native.RawSchema) -> Schema:
    nodes, edges, epoch, size = described
    types = [_type_info(raw[0], index, raw) for index, raw in enumerate(nodes)] + [
        _type_info((nodes[src][0], raw[0], nodes[dst][0]), index, raw)
        for index, (raw, src, dst) in enumerate(edges)
    ]
    for info, (raw, _, _) in zip(types[len(nodes) :], edges, strict=True):
        if (mirror := raw[-1]) is not None:
            info.reverse = types[len(nodes) + mirror].name
    return Schema({info.name: info for info in types}, epoch, size)


def _type_info(name: str | EdgeType, index: int, raw: _native.RawType) -> TypeInfo:
    _, count, id_bound, attributes, external_ids, deleted, _ = raw
    return TypeInfo(
        name,
        index,
        count,
        {
            key: Attribute(dtype, () if is_ragged(dtype) else tuple(shape))
            for key, dtype, shape in attributes
        },
        id_bound,
        external_ids or None,
        deleted,
    )
