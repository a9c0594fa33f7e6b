"""What a graph holds, and which type a name means."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from aethergraph import _native
from aethergraph._native import Kind
from aethergraph.errors import InvalidArgumentError

type EdgeType = tuple[str, str, str]
# A triple or, as in PyG, what picks out one: its relation, its two ends, or "src__relation__dst".
type EdgeTypeName = str | Sequence[str]

DEFAULT_NODE_TYPE = "node"
DEFAULT_EDGE_TYPE = ("node", "to", "node")
ORIGINAL_ID = "original_id"
_DEFAULTS = (DEFAULT_NODE_TYPE, DEFAULT_EDGE_TYPE)


@dataclass(frozen=True)
class Attribute:
    dtype: str
    shape: tuple[int, ...]
    """Of one row: empty for a number a node or edge."""


@dataclass
class TypeInfo:
    name: Any
    """A string for a node type, and a triple for an edge type."""
    index: int
    """Among the types of its kind. It never changes, and gRPC calls name the type by it."""
    count: int
    attributes: dict[str, Attribute]
    id_bound: int = 0
    """Every id is below it. Those of deleted edges count, since they are never reused."""
    external_ids: str | None = None
    """What a node type's id map holds, if it has one: "string", "int64" or "uint64"."""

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
    """A homogeneous graph has the node type "node" and the edge type ("node", "to", "node").

    Every live graph starts with those two. Once it has others, they show only if they are in use.
    """

    types: dict[Any, TypeInfo]
    """By name, with those that do not show."""
    epoch: int
    bytes: int
    """Of the indexes and columns."""

    @property
    def node_types(self) -> dict[str, TypeInfo]:
        joined = any(DEFAULT_NODE_TYPE in (src, dst) for src, _, dst in self.edge_types)
        nodes = self.of_kind(Kind.NODE)
        return nodes if joined else _without_unused(nodes)

    @property
    def edge_types(self) -> dict[EdgeType, TypeInfo]:
        edges = _without_unused(self.of_kind(Kind.EDGE))
        unused = DEFAULT_NODE_TYPE not in _without_unused(self.of_kind(Kind.NODE))
        return {name: info for name, info in edges.items() if not (unused and info.is_default)}

    @property
    def heterogeneous(self) -> bool:
        return list(self.node_types) != [DEFAULT_NODE_TYPE] or len(self.edge_types) != 1

    def outline(self) -> str:
        """Enough to notice that two processes have opened different graphs."""
        types = (
            f"{info.count} of {name} with {sorted(info.attributes)}"
            for name, info in self.types.items()
        )
        return f"epoch {self.epoch} ({', '.join(types)})"

    def of_kind(self, kind: Kind) -> dict[Any, TypeInfo]:
        return {name: info for name, info in self.types.items() if info.kind == kind}

    def total(self, kind: Kind) -> int:
        """The nodes or the edges of all types."""
        return sum(info.count for info in self.of_kind(kind).values())

    def find(self, kind: Kind, name: EdgeTypeName | None) -> TypeInfo:
        """Without a name, the default type, or else the only one."""
        shown: list[TypeInfo] = [
            *(self.node_types if kind == Kind.NODE else self.edge_types).values()
        ]
        if name is None:
            return _choose(shown, f"name the {kind.name.lower()} type: the graph has")
        key = name if isinstance(name, str) else tuple(name)
        if (info := self.types.get(key)) and info.kind == kind:
            return info
        fitting = [info for info in shown if kind == Kind.EDGE and key in _short_names(info.name)]
        if len(fitting) == 1:
            return fitting[0]
        problem = "there is more than one" if fitting else "there is no"
        raise InvalidArgumentError(
            f"{problem} {kind.name.lower()} type {name!r}; the graph has {_names(shown)}"
        )

    def owner(
        self, attribute: str, node_type: str | None, edge_type: EdgeTypeName | None
    ) -> TypeInfo:
        """The type that is named, or else the one that has the attribute or would get it."""
        if node_type is not None and edge_type is not None:
            raise InvalidArgumentError("give node_type or edge_type, not both")
        if node_type is not None:
            return self.find(Kind.NODE, node_type)
        if edge_type is not None:
            return self.find(Kind.EDGE, edge_type)
        if holders := self.holders(attribute):
            return _choose(holders, f"give node_type or edge_type: {attribute!r} belongs to")
        # By PyG's habit.
        return self.find(Kind.EDGE if attribute.startswith("edge_") else Kind.NODE, None)

    def holders(self, attribute: str) -> list[TypeInfo]:
        return [info for info in self.types.values() if attribute in info.attributes]

    def add(self, name: str | EdgeType) -> None:
        info = TypeInfo(name, 0, 0, {})
        info.index = len(self.of_kind(info.kind))
        self.types.setdefault(name, info)


def describe(source: _native.Source) -> Schema:
    return from_raw(source.describe())


def from_raw(described: _native.RawSchema) -> Schema:
    nodes, edges, epoch, size = described
    types = [_type_info(raw[0], index, raw) for index, raw in enumerate(nodes)] + [
        _type_info((nodes[src][0], raw[0], nodes[dst][0]), index, raw)
        for index, (raw, src, dst) in enumerate(edges)
    ]
    return Schema({info.name: info for info in types}, epoch, size)


def _type_info(name: str | EdgeType, index: int, raw: _native.RawType) -> TypeInfo:
    _, count, id_bound, attributes, external_ids = raw
    return TypeInfo(
        name,
        index,
        count,
        {key: Attribute(dtype, tuple(shape)) for key, dtype, shape in attributes},
        id_bound,
        external_ids or None,
    )


def _without_unused(types: dict[Any, TypeInfo]) -> dict[Any, TypeInfo]:
    used = {name: info for name, info in types.items() if not (info.is_default and info.is_empty)}
    return used or types


def _short_names(triple: EdgeType) -> tuple[object, ...]:
    src, relation, dst = triple
    return relation, (src, dst), "__".join(triple)


def _names(types: list[TypeInfo]) -> list[object]:
    return [info.name for info in types]


def _choose(types: list[TypeInfo], problem: str) -> TypeInfo:
    if types and (types[0].is_default or len(types) == 1):
        return types[0]
    raise InvalidArgumentError(f"{problem} {_names(types)}")
