"""Reads the forms that PyG allows for `input_nodes` and `edge_label_index`."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from aethergraph import _arrays
from aethergraph._arrays import ArrayLike, Ids
from aethergraph._native import Kind
from aethergraph.errors import InvalidArgumentError
from aethergraph.external import External
from aethergraph.pytorch._target import Target
from aethergraph.schema import EdgeType, EdgeTypeName, Schema
from aethergraph.view import GraphView


def split_type(input_nodes: Any) -> tuple[str | None, Any]:
    """The node type and the nodes, from nodes, a node type, or a pair of both."""
    if isinstance(input_nodes, str):
        return input_nodes, None
    if isinstance(input_nodes, list | tuple) and len(input_nodes) == 2:
        name, nodes = input_nodes
        if isinstance(name, str):
            return name, nodes
    return None, input_nodes


def id_tensor(values: Any, name: str) -> torch.Tensor | None:
    return None if values is None else torch.tensor(_arrays.integers(values, name), device="cpu")


def remaining_nodes(graph: GraphView, node_type: str | None, count: int) -> Ids | None:
    """The nodes below `count` that have not been deleted, or None if that is all of them."""
    deleted = graph.deleted_nodes(node_type)
    return np.delete(np.arange(count), deleted[deleted < count]) if deleted.size else None


def undeleted_nodes(graph: GraphView, node_type: str | None, count: int) -> Ids:
    remaining = remaining_nodes(graph, node_type, count)
    return np.arange(count) if remaining is None else remaining


def seeds_of(nodes: ArrayLike, input_id: ArrayLike, count: int) -> tuple[ArrayLike, ArrayLike]:
    """The ids and the `input_id` for ids, a mask or None, where there are `count` nodes."""
    if nodes is None:
        return range(count), input_id
    if (mask := _as_mask(nodes)) is None:
        return nodes, input_id
    if mask.shape != (count,):
        raise InvalidArgumentError(f"input_nodes is a mask of shape {mask.shape} for {count} nodes")
    ids = np.flatnonzero(mask)
    return ids, ids if input_id is None else input_id


def _as_mask(nodes: ArrayLike) -> np.ndarray | None:
    if isinstance(nodes, list | tuple | range) and not (
        nodes and isinstance(nodes[0], bool | np.bool_)
    ):
        return None
    mask, dtype = _arrays.typed(nodes)
    return mask if dtype == "bool" else None


def link_type(schema: Schema, name: EdgeTypeName | None) -> EdgeType:
    """As in PyG, links may be of a relation that is kept out of the graph."""
    match name:
        case (str(src), str(relation), str(dst)) if {src, dst} <= schema.node_types.keys():
            return src, relation, dst
        case (str(src), str(dst)) if {src, dst} <= schema.node_types.keys() and not any(
            triple[::2] == (src, dst) for triple in schema.edge_types
        ):
            return src, "to", dst
    triple: EdgeType = schema.find(Kind.EDGE, name).name
    return triple


def split_edge_type(given: Any) -> tuple[Any, Any]:
    """The edge type and the links, from links, an edge type, or a pair of both."""
    if _names_a_type(given):
        return given, None
    if isinstance(given, list | tuple) and len(given) == 2:
        name, links = given
        if name is None or _names_a_type(name):
            return name, links
    return None, given


def _names_a_type(value: Any) -> bool:
    names = value if isinstance(value, list | tuple) else [value]
    return bool(names) and all(isinstance(name, str) for name in names)


def link_ends(target: Target, triple: EdgeType, links: Any) -> list[torch.Tensor | None]:
    """The own ids of the links' sources, and of their destinations."""
    if isinstance(links, External):
        raise InvalidArgumentError(
            "edge_label_index takes one External for the sources, and one for the destinations"
        )
    if len(links) != 2:
        raise InvalidArgumentError("edge_label_index must have the shape (2, links)")
    return [
        id_tensor(target.graph._own(links[end], node_type), "edge_label_index")
        for end, node_type in enumerate(triple[::2])
    ]
