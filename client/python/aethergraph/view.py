"""The reads that every kind of graph has."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from aethergraph import _arrays, _frame_reads, _id_map, _native, ragged
from aethergraph._arrays import ArrayLike, Ids
from aethergraph._choices import DirectionName, parse_choice
from aethergraph._edges import all_degrees, all_edges
from aethergraph._frame_layout import is_marker
from aethergraph._native import Kind
from aethergraph._paths import PathQueries
from aethergraph._queries import look_up
from aethergraph.external import External, Node, one_node
from aethergraph.schema import EdgeType, EdgeTypeName


class GraphView(PathQueries):
    """A graph to read, in this process or in a daemon. Safe to share between threads.

    `node_type` and `edge_type` may be left out where the graph has only one, or has the default.
    Wherever nodes are taken, an `External` may name them.
    """

    @property
    def num_nodes(self) -> int:
        """The nodes of all types. It includes deleted nodes, whose numbers are not reused."""
        return self.schema.total(Kind.NODE)

    @property
    def num_edges(self) -> int:
        """The edges of all types."""
        return self.schema.total(Kind.EDGE)

    @property
    def node_types(self) -> list[str]:
        return list(self.schema.node_types)

    @property
    def edge_types(self) -> list[EdgeType]:
        return list(self.schema.edge_types)

    def metadata(self) -> tuple[list[str], list[EdgeType]]:
        """As `HeteroData.metadata`, for PyG's `to_hetero`."""
        schema = self.schema
        return list(schema.node_types), list(schema.edge_types)

    def neighbors(self, node: Node, edge_type: EdgeTypeName | None = None) -> Ids:
        """The destination of each edge from `node`."""
        return self._neighbors(node, edge_type, _native.Direction.OUT)

    def in_neighbors(self, node: Node, edge_type: EdgeTypeName | None = None) -> Ids:
        """The source of each edge into `node`."""
        return self._neighbors(node, edge_type, _native.Direction.IN)

    def degree(
        self,
        node: Node,
        direction: DirectionName = "out",
        edge_type: EdgeTypeName | None = None,
    ) -> int:
        one = (
            one_node(node, "node")
            if isinstance(node, External)
            else [_arrays.integer(node, "node")]
        )
        return int(self.degrees(one, direction, edge_type)[0])

    def degrees(
        self,
        nodes: ArrayLike | None = None,
        direction: DirectionName = "out",
        edge_type: EdgeTypeName | None = None,
    ) -> Ids:
        """The degree of each of `nodes`, by default of every node that could have such edges."""
        way = parse_choice(_native.Direction, direction, "direction")
        if nodes is not None:
            index = self._index(Kind.EDGE, edge_type)
            wanted = self._endpoints(nodes, "nodes", index, way)
            return look_up(self._source, "degrees", edge_type=index, direction=way, nodes=wanted)[0]
        schema = self.schema
        info = schema.find(Kind.EDGE, edge_type)
        src, _, dst = info.name
        count = schema.types[src if direction == "out" else dst].count
        return all_degrees(self._source, info.index, way, count)

    def has_edge(self, src: Node, dst: Node, edge_type: EdgeTypeName | None = None) -> bool:
        return bool(self.has_edges(one_node(src, "src"), one_node(dst, "dst"), edge_type)[0])

    def has_edges(
        self, src: ArrayLike, dst: ArrayLike, edge_type: EdgeTypeName | None = None
    ) -> NDArray[np.bool_]:
        index = self._index(Kind.EDGE, edge_type)
        src = self._endpoints(src, "src", index, _native.Direction.OUT)
        dst = self._endpoints(dst, "dst", index, _native.Direction.IN)
        return look_up(self._source, "has_edges", edge_type=index, src=src, dst=dst)[0]

    def edges(self, edge_type: EdgeTypeName | None = None) -> Ids:
        """Sources and destinations, of shape (2, edges), in the order of the edges' ids."""
        return all_edges(self._source, edge_type)[0]

    def edge_ids(self, edge_type: EdgeTypeName | None = None) -> Ids:
        """The id of each edge that `edges` lists. It is -1 for an edge that has no id."""
        return all_edges(self._source, edge_type)[1]

    def get_features(
        self,
        name: str,
        ids: ArrayLike,
        node_type: str | None = None,
        edge_type: EdgeTypeName | None = None,
        *,
        raw: bool = False,
    ) -> Any:
        """The rows of a node attribute for node ids, or of an edge attribute for edge ids.

        They come as a NumPy array of the stored type, except that bfloat16 and q8 are widened to
        float32. Text comes as a list of `str` and lists as a list of lists, or with `raw` as a
        `Ragged`. A frame comes as a `TensorFrame`. A deleted node or edge is an error.
        """
        rows = self._rows(name, ids, node_type, edge_type)
        if is_marker(rows):
            return _frame_reads.read_frame(self, name, ids, node_type, edge_type)
        return ragged.from_native(rows, raw)

    def col_names_dict(self, name: str = "tf") -> dict[Any, dict[Any, list[Any]]]:
        """For each type that has a `TensorFrame` of this name, its column names by stype."""
        return _frame_reads.col_names_dict(self, name)

    def col_stats_dict(self, name: str = "tf") -> dict[Any, dict[Any, dict[Any, Any]]]:
        """For each type that has a `TensorFrame` of this name, the statistics of its columns."""
        return _frame_reads.col_stats_dict(self, name)

    @property
    def x(self) -> Any:
        """As `Data.x`, for PyG's `model.inference(loader)`. Each use copies all the rows."""
        schema = self.schema
        if self._is_heterogeneous(schema) or "x" not in schema.find(Kind.NODE, None).attributes:
            raise AttributeError("only a graph without types, whose nodes have 'x', has a .x")
        if self.deleted_nodes().size:
            # PyG takes a row's position in a pass for its node's id, and passes skip these nodes.
            raise AttributeError("a graph with deleted nodes has no .x: use get_features or infer")
        import torch

        nodes = range(schema.total(Kind.NODE))
        if is_marker(rows := self._rows("x", nodes, None, None)):
            return _frame_reads.read_frame(self, "x", nodes, None, None)
        return torch.from_numpy(_arrays.to_numpy(rows))

    def node_ids(self, ids: ArrayLike, node_type: str | None = None, *, strict: bool = True) -> Ids:
        """The nodes that have these external ids, which are text or integers.

        An unknown id is an error, or -1 if not `strict`. Without an id map, each is its own node.
        """
        return _id_map.to_nodes(self._source, self.schema.find(Kind.NODE, node_type), ids, strict)

    def external_ids(
        self, nodes: ArrayLike, node_type: str | None = None, *, strict: bool = True
    ) -> NDArray[Any]:
        """The reverse of `node_ids`. Strings come as an array of objects.

        A node that was deleted, or added without an id, is an error. If not `strict`, it has None,
        and integers too come as objects.
        """
        info = self.schema.find(Kind.NODE, node_type)
        wanted = _arrays.integers(self._own(nodes, info.name), "nodes")
        return _id_map.to_external(self._source, info, wanted, strict)

    @property
    def tags(self) -> dict[str, int]:
        """The epoch of each tag, by its name. A snapshot has none."""
        return self._source.list_tags()

    def backup(self, path: str | os.PathLike[str]) -> int:
        """Copies the graph to a new `path` on this host, and returns the copy's epoch.

        A copy of a daemon's graph or of a durable one has every write so far, and the tags. A copy
        of a snapshot has its one epoch, and no byte of what had been deleted by then.
        """
        return self._source.backup(path)

    def deleted_nodes(self, node_type: str | None = None) -> Ids:
        """The nodes that `delete_nodes` has removed, in order."""
        return _id_map.deleted_nodes(self._source, self.schema.find(Kind.NODE, node_type))

    def changed_nodes(
        self,
        since_epoch: SupportsIndex,
        node_type: str | None = None,
        *,
        attributes: Sequence[str] | None = None,
    ) -> Ids:
        """The nodes that came or went after `since_epoch`, or whose rows or edges changed.

        Args:
            attributes: Those whose changes count, by default all. A service that writes embeddings
                names its inputs here, so as not to see its own writes.

        Raises:
            StateError: The graph no longer remembers that far back.
        """
        return look_up(
            self._source,
            "changed_nodes",
            node_type=self._index(Kind.NODE, node_type),
            since_epoch=_arrays.count(since_epoch, "since_epoch"),
            attributes=[attributes] if isinstance(attributes, str) else attributes,
        )[0]

    def reorder_rabbit(self, num_threads: int | None = None) -> Any:
        """An order that keeps each community together: `perm[new] = old`, for `Graph.permute`.

        A heterogeneous graph gives a dict by node type. Threads do not change the result.
        """
        return self.reorder_rabbit_with_partitions(num_threads)[0]

    def rabbit_partitions(self, num_threads: int | None = None) -> Any:
        """The community of each node, by its present id. They are numbered from 0."""
        return self.reorder_rabbit_with_partitions(num_threads)[1]

    def reorder_rabbit_with_partitions(self, num_threads: int | None = None) -> tuple[Any, Any]:
        """The results of `reorder_rabbit` and `rabbit_partitions`, for the cost of one.

        After `permute(perm)`, the communities of the new graph are `partitions[perm]`.
        """
        threads = 0 if num_threads is None else _arrays.count(num_threads, "num_threads", 1)
        schema = self.schema
        _, fields = self._source.read("partitions", threads=threads)
        arrays = {(name, index): array for _, index, name, _, (array, _) in fields}
        orders, partitions = (
            {name: arrays[field, info.index] for name, info in schema.node_types.items()}
            for field in ("order", "partitions")
        )
        if self._is_heterogeneous(schema):
            return orders, partitions
        return orders.popitem()[1], partitions.popitem()[1]

    def _neighbors(
        self, node: Node, edge_type: EdgeTypeName | None, direction: _native.Direction
    ) -> Ids:
        index = self._index(Kind.EDGE, edge_type)
        if isinstance(node, External):
            (own,) = self._endpoints(one_node(node, "node"), "node", index, direction).tolist()
        else:
            own = _arrays.integer(node, "node")
        return look_up(self._source, "neighbors", edge_type=index, direction=direction, node=own)[0]
