"""What a graph holds."""

from __future__ import annotations

from dataclasses import dataclass

from aethergraph import _native


@dataclass(frozen=True)
class Attribute:
    dtype: str
    shape: tuple[int, ...]
    """Of one row: empty for a number a node or edge."""


@dataclass(frozen=True)
class TypeInfo:
    count: int
    attributes: dict[str, Attribute]


@dataclass(frozen=True)
class Schema:
    """A homogeneous graph has the node type "node" and the edge type ("node", "to", "node")."""

    node_types: dict[str, TypeInfo]
    edge_types: dict[tuple[str, str, str], TypeInfo]
    epoch: int
    bytes: int
    """Of the indexes and columns."""

    def kind_of(self, attribute: str) -> _native.Kind | None:
        if any(attribute in info.attributes for info in self.node_types.values()):
            return _native.Kind.NODE
        if any(attribute in info.attributes for info in self.edge_types.values()):
            return _native.Kind.EDGE
        return None


def default_kind(attribute: str) -> _native.Kind:
    """Of a new attribute, by PyG's habit."""
    return _native.Kind.EDGE if attribute.startswith("edge_") else _native.Kind.NODE


def describe(source: _native.Source) -> Schema:
    nodes, edges, epoch, size = source.describe()
    return Schema(
        {raw[0]: _type_info(raw) for raw in nodes},
        {(nodes[src][0], raw[0], nodes[dst][0]): _type_info(raw) for raw, src, dst in edges},
        epoch,
        size,
    )


def _type_info(raw: _native.RawType) -> TypeInfo:
    _, count, attributes = raw
    return TypeInfo(
        count, {name: Attribute(dtype, tuple(shape)) for name, dtype, shape in attributes}
    )
