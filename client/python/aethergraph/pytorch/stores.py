"""Presents a graph as PyG's `FeatureStore` and `GraphStore`, and reads other such stores."""

from __future__ import annotations

import copy
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch_geometric.data as pyg
from torch_geometric.data import EdgeAttr, EdgeLayout, TensorAttr

from aethergraph import _arrays
from aethergraph._frame_layout import frames_of, parts_in
from aethergraph._frame_reads import read_frame
from aethergraph._native import Kind
from aethergraph._pyg_parts import Extras
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.external import External
from aethergraph.graph import Graph
from aethergraph.live import LiveGraph
from aethergraph.pytorch import _pyg
from aethergraph.schema import DEFAULT_NODE_TYPE, Schema, TypeInfo
from aethergraph.view import GraphView


class FeatureStore(pyg.FeatureStore):  # type: ignore[misc]
    """A graph's attributes. The group is a node type or an edge type, or None if there is one.

    PyG's loaders fetch the node attributes, each by a call of its own. On a live graph, give both
    stores and the sampler a snapshot if the calls must see one epoch. The index may be an
    `External`. A deleted node has a row of zeros, so that row v is always that of node v.
    """

    def __init__(self, graph: GraphView) -> None:
        super().__init__()
        self.graph = graph

    def get_all_tensor_attrs(self) -> list[TensorAttr]:
        schema = self.graph.schema
        return [
            TensorAttr(_shown(self.graph, schema, group), name)
            for group, info in schema.node_types.items()
            for name in _whole_tensors(info)
        ]

    def update_tensor(self, tensor: Any, *arguments: Any, **options: Any) -> bool:
        return bool(self.put_tensor(tensor, *arguments, **options))

    def _get_tensor(self, attr: TensorAttr) -> Any:
        info = self._owner(attr)
        if attr.attr_name not in info.attributes:
            raise KeyError(f"{info.name!r} has no attribute {attr.attr_name!r}")
        ids = self._ids(attr.index, info)
        if attr.attr_name in frames_of(info):
            return read_frame(self.graph, attr.attr_name, ids, *_named(info.name), zeros=True)
        rows = _pyg.rows(self.graph._rows(attr.attr_name, ids, *_named(info.name), zeros=True))
        return rows[0] if isinstance(attr.index, int) else rows

    def _get_tensor_size(self, attr: TensorAttr) -> tuple[int, ...] | None:
        info = self._owner(attr)
        held = info.attributes.get(attr.attr_name)
        if held is None:
            return None
        shape = () if attr.attr_name in frames_of(info) else held.shape
        return (len(self._ids(attr.index, info)), *shape)

    def _put_tensor(self, tensor: Any, attr: TensorAttr) -> bool:
        """Rows of a live graph, or a whole attribute of a static one."""
        info, name = self._owner(attr), attr.attr_name
        node_type, edge_type = _named(info.name)
        if isinstance(self.graph, Graph) and attr.index is None:
            self.graph.set_features(name, tensor, node_type=node_type, edge_type=edge_type)
            return True
        rows = tensor[None] if isinstance(attr.index, int) else tensor
        with _writable(self.graph).transaction() as writes:
            if name not in info.attributes:
                shape = np.shape(rows)[1:]
                writes.add_attribute(
                    name, rows.dtype, shape, node_type=node_type, edge_type=edge_type
                )
            ids = self._ids(attr.index, info)
            if info.deleted and not isinstance(ids, External):
                ids, rows = self._without_deleted(info, ids, rows)
            writes.update_features(name, ids, rows, node_type=node_type, edge_type=edge_type)
        return True

    def _remove_tensor(self, attr: TensorAttr) -> bool:
        """Drops a whole attribute of a live graph."""
        if attr.index is not None or not isinstance(self.graph, LiveGraph):
            raise NotImplementedError("only a whole attribute of a live graph can be removed")
        info = self._owner(attr)
        if attr.attr_name not in info.attributes:
            return False
        node_type, edge_type = _named(info.name)
        self.graph.drop_attribute(attr.attr_name, node_type=node_type, edge_type=edge_type)
        return True

    def _without_deleted(self, info: TypeInfo, ids: Any, rows: Any) -> tuple[Any, Any]:
        """Leaves out the rows of deleted nodes, so that whatever was read can be put back."""
        nodes = _arrays.integers(ids, "index")
        if len(nodes) != len(rows):
            return ids, rows  # The write will name this error.
        kept = np.flatnonzero(~np.isin(nodes, self.graph.deleted_nodes(info.name)))
        return nodes[kept], rows[kept]

    def _ids(self, index: Any, info: TypeInfo) -> Any:
        """Numbers are ids. None, a slice or a mask picks from the nodes or edges that there are."""
        if index is None or isinstance(index, slice):
            return self._all_ids(info)[index or slice(None)]
        if isinstance(index, External):
            return index
        values, dtype = _arrays.typed(index)
        if dtype != "bool":
            return np.atleast_1d(values)
        positions = np.flatnonzero(values)
        return positions if info.kind == Kind.NODE else self._all_ids(info)[positions]

    def _all_ids(self, info: TypeInfo) -> Any:
        return range(info.count) if info.kind == Kind.NODE else self.graph.edge_ids(info.name)

    def _owner(self, attr: TensorAttr) -> TypeInfo:
        return self.graph.schema.owner(attr.attr_name, *_named(attr.group_name))


class GraphStore(pyg.GraphStore):  # type: ignore[misc]
    """A graph's edges, in the COO layout and the order of their ids. Putting them inserts them."""

    def __init__(self, graph: GraphView) -> None:
        super().__init__()
        self.graph = graph

    def get_all_edge_attrs(self) -> list[EdgeAttr]:
        schema = self.graph.schema
        return [
            EdgeAttr(
                _shown(self.graph, schema, triple),
                EdgeLayout.COO,
                size=(schema.types[triple[0]].count, schema.types[triple[2]].count),
            )
            for triple in schema.edge_types
        ]

    def _get_edge_index(self, edge_attr: EdgeAttr) -> tuple[torch.Tensor, ...] | None:
        if edge_attr.layout != EdgeLayout.COO:
            return None
        return tuple(torch.from_numpy(self.graph.edges(edge_attr.edge_type)))

    def _put_edge_index(self, edge_index: Any, edge_attr: EdgeAttr) -> bool:
        if edge_attr.layout != EdgeLayout.COO:
            raise InvalidArgumentError("edges are put in the COO layout")
        src, dst = edge_index
        _writable(self.graph).insert_edges(src, dst, edge_type=edge_attr.edge_type)
        return True

    def _remove_edge_index(self, edge_attr: EdgeAttr) -> bool:
        src, dst = self.graph.edges(edge_attr.edge_type)
        _writable(self.graph).delete_edges(src, dst, edge_type=edge_attr.edge_type)
        return True


def to_graph(
    features: pyg.FeatureStore, edges: pyg.GraphStore, needed: Collection[str | None]
) -> tuple[GraphView, dict[Any, Extras]]:
    """Copies another library's edges, and its `needed` attributes. The rest stay where they are."""
    if not isinstance(features, pyg.FeatureStore) or not isinstance(edges, pyg.GraphStore):
        raise InvalidArgumentError("a pair must be a FeatureStore and a GraphStore of PyG")
    ours = isinstance(features, FeatureStore) and isinstance(edges, GraphStore)
    if ours and features.graph is edges.graph:
        return edges.graph, {}
    graph = _pyg.to_graph(_edges_of(features, edges))[0]
    extras: dict[Any, Extras] = {}
    for attr in features.get_all_tensor_attrs():
        group, rows = attr.group_name or DEFAULT_NODE_TYPE, _Rows(features, attr)
        extras.setdefault(group, Extras()).sliced[attr.attr_name] = (rows, 0)
        if attr.attr_name in needed:
            node_type, edge_type = _named(group)
            graph.set_features(attr.attr_name, rows[None], node_type=node_type, edge_type=edge_type)
    return graph, extras


def _edges_of(features: pyg.FeatureStore, edges: pyg.GraphStore) -> pyg.Data | pyg.HeteroData:
    counts: dict[str | None, int] = {}
    for attr in features.get_all_tensor_attrs():
        if not isinstance(attr.group_name, tuple):
            counts[attr.group_name] = features.get_tensor_size(attr)[0]
    for attr in edges.get_all_edge_attrs():
        ends = attr.edge_type[::2] if attr.edge_type else (None, None)
        counts = dict(zip(ends, attr.size or (), strict=False)) | counts
    rows, columns, _ = edges.coo()
    if not isinstance(rows, dict):
        return pyg.Data(edge_index=torch.stack([rows, columns]), num_nodes=counts.get(None))
    return pyg.HeteroData(
        {name: {"num_nodes": count} for name, count in counts.items()}
        | {triple: {"edge_index": torch.stack([rows[triple], columns[triple]])} for triple in rows}
    )


@dataclass(frozen=True)
class _Rows:
    """One attribute in another library's store."""

    store: pyg.FeatureStore
    attr: TensorAttr

    def __getitem__(self, ids: torch.Tensor | None) -> Any:
        attr = copy.copy(self.attr)
        attr.index = ids
        return self.store.get_tensor(attr)


def _whole_tensors(info: TypeInfo) -> list[str]:
    """The attributes that are tensors or frames."""
    parts = parts_in(info)
    return [name for name, held in info.attributes.items() if not held.ragged and name not in parts]


def _shown(graph: GraphView, schema: Schema, name: Any) -> Any:
    return name if graph._is_heterogeneous(schema) else None


def _named(group: Any) -> tuple[Any, Any]:
    """A group's name as the arguments `node_type` and `edge_type`, of which one is None."""
    return (group, None) if isinstance(group, str) else (None, group)


def _writable(graph: GraphView) -> LiveGraph:
    if not isinstance(graph, LiveGraph):
        raise StateError("the graph is read-only")
    return graph
