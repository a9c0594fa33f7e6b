"""The reads that every kind of graph has."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Self, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import NDArray

from aethergraph import _arrays, _frame_reads, _id_map, _native, _paths, ragged
from aethergraph._arrays import ArrayLike, Ids
from aethergraph._choices import DirectionName, parse_choice
from aethergraph._edges import all_degrees, all_edges
from aethergraph._frame_layout import is_marker
from aethergraph._native import Kind
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.external import External, Node, one_node
from aethergraph.schema import EdgeType, EdgeTypeName, Schema, TypeInfo, describe
from aethergraph.subgraph import look_up, read_rows

_T = TypeVar("_T")


def pool_bytes() -> int:
    """The budget of a graph's or a connection's batch pool."""
    megabytes = os.environ.get("AETHERGRAPH_POOL_MB")
    if megabytes is None:
        return _native.DEFAULT_POOL_BYTES
    if not megabytes.isdecimal():
        raise InvalidArgumentError(f"AETHERGRAPH_POOL_MB must be a whole number, not {megabytes!r}")
    return int(megabytes) << 20


class GraphView:
    """A graph to read, in this process or in a daemon. Safe to share between threads.

    `node_type` and `edge_type` may be left out where the graph has only one, or has the default.
    Wherever nodes are taken, an `External` may name them.
    """

    def __init__(self, source: _native.Source) -> None:
        self._open_source: _native.Source | None = source
        # What names have meant. It saves each call a second round trip.
        self._meanings: dict[object, tuple[Kind, int]] = {}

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
        """Lets go of the graph. Loaders that were made from it, and their batches, go on."""
        self._open_source = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _twin(self) -> Self:
        """The same view, which stays open when this one is closed."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _open_source=self._source)
        return twin

    @property
    def schema(self) -> Schema:
        return describe(self._source)

    @property
    def num_nodes(self) -> int:
        """Of all types. It includes deleted nodes, whose numbers are not reused."""
        return self.schema.total(Kind.NODE)

    @property
    def num_edges(self) -> int:
        """Of all types."""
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
        """Where the edges from `node` end, one entry an edge."""
        return self._neighbors(node, edge_type, _native.Direction.OUT)

    def in_neighbors(self, node: Node, edge_type: EdgeTypeName | None = None) -> Ids:
        """Where the edges into `node` start, one entry an edge."""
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
        """The degree of each of `nodes`, or of every node that such edges could have."""
        way = parse_choice(_native.Direction, direction, "direction")
        if nodes is not None:
            index = self._index(Kind.EDGE, edge_type)
            wanted = self._ends(nodes, "nodes", index, way)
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
        src = self._ends(src, "src", index, _native.Direction.OUT)
        dst = self._ends(dst, "dst", index, _native.Direction.IN)
        return look_up(self._source, "has_edges", edge_type=index, src=src, dst=dst)[0]

    def edges(self, edge_type: EdgeTypeName | None = None) -> Ids:
        """Sources and destinations, of shape (2, edges), in the order of the edges' ids."""
        return all_edges(self._source, edge_type)[0]

    def edge_ids(self, edge_type: EdgeTypeName | None = None) -> Ids:
        """The id of each of `edges`. Those of deleted edges are missing, and -1 stands for none."""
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
        """For each such type, the statistics of its columns, as they were stored."""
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

    def random_walks(
        self,
        starts: ArrayLike,
        length: int,
        p: float = 1,
        q: float = 1,
        metapath: Sequence[EdgeTypeName] | None = None,
        seed: int | None = None,
        *,
        edge_type: EdgeTypeName | None = None,
        weight_attr: str | None = None,
    ) -> Ids:
        """A walk along out-edges from each start, of shape (starts, length + 1).

        After a dead end, a walk has -1.

        Args:
            p, q: As in node2vec: a step back weighs 1 / p, and one that leads away 1 / q.
            metapath: The edge types to follow in turn. It is repeated as often as needed.
            weight_attr: An attribute of edges, to step in proportion to.
        """
        path = _paths.path_of(self, edge_type, metapath)
        options = {"p": float(p), "q": float(q), "weight_attribute": weight_attr}
        return _paths.random_walks(self, starts, length, path, seed, **options)

    def temporal_neighbors(
        self,
        nodes: ArrayLike,
        times: ArrayLike,
        num_neighbors: Sequence[int],
        strategy: str = "last",
        *,
        seed: int | None = None,
        edge_type: EdgeTypeName | None = None,
        metapath: Sequence[EdgeTypeName] | None = None,
        time_attr: str = "time",
    ) -> list[_paths.TemporalHop]:
        """For each hop, the in-edges strictly before a node's time or the edge just crossed.

        With `num_neighbors=[10, 5]`, the arrays of the two hops have the shapes (nodes, 10) and
        (nodes, 10, 5). The latest edge is first, and ids are padded with -1.

        Args:
            strategy: "last" for the latest edges, or "uniform" for any, without replacement.
            metapath: The edge type of each hop. It is repeated as often as needed.
        """
        path = _paths.path_of(self, edge_type, metapath)
        return _paths.temporal_neighbors(
            self, nodes, times, num_neighbors, path, strategy, time_attr, seed
        )

    def reorder_rabbit(self, num_threads: int | None = None) -> Any:
        """An order that keeps each community together: `perm[new] = old`, for `Graph.permute`.

        Of a heterogeneous graph, a dict of them by node type. Threads do not change the result.
        """
        return self.reorder_rabbit_with_partitions(num_threads)[0]

    def rabbit_partitions(self, num_threads: int | None = None) -> Any:
        """The community of each node, by its present id. They are numbered from 0."""
        return self.reorder_rabbit_with_partitions(num_threads)[1]

    def reorder_rabbit_with_partitions(self, num_threads: int | None = None) -> tuple[Any, Any]:
        """Both, for the cost of one. After `permute(perm)`, they are `partitions[perm]`."""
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

    def _neighbors(
        self, node: Node, edge_type: EdgeTypeName | None, direction: _native.Direction
    ) -> Ids:
        index = self._index(Kind.EDGE, edge_type)
        if isinstance(node, External):
            (own,) = self._ends(one_node(node, "node"), "node", index, direction).tolist()
        else:
            own = _arrays.integer(node, "node")
        return look_up(self._source, "neighbors", edge_type=index, direction=direction, node=own)[0]

    def _own(self, nodes: ArrayLike, node_type: str | None) -> ArrayLike:
        """The own ids of the nodes that an `External` names. Anything else is left as it is."""
        if not isinstance(nodes, External):
            return nodes
        return _id_map.resolve(self._source, self._index(Kind.NODE, node_type), nodes)

    def _ends(self, nodes: ArrayLike, name: str, edge_type: int, way: _native.Direction) -> Ids:
        """The own ids of sources of an edge type if `way` is OUT, and of destinations if IN."""
        if not isinstance(nodes, External):
            return _arrays.integers(nodes, name)
        if (end := self._meanings.get((edge_type, way))) is None:
            schema = self.schema
            src, _, dst = list(schema.of_kind(Kind.EDGE))[edge_type]
            info = schema.types[src if way == _native.Direction.OUT else dst]
            end = self._meanings[edge_type, way] = info.kind, info.index
        return _id_map.resolve(self._source, end[1], nodes)

    def _rows(
        self,
        name: str,
        ids: ArrayLike,
        node_type: str | None,
        edge_type: EdgeTypeName | None,
        zeros: bool = False,
    ) -> _native.TypedArray:
        """With `zeros`, a deleted node has a row of zeros, and is no error."""
        key = (name, node_type, _hashable(edge_type))
        if (owner := self._meanings.get(key)) is not None:
            try:
                return self._rows_of(owner, name, ids, zeros)
            except InvalidArgumentError:
                # The attribute may have been dropped or renamed, and now be another type's.
                info = self.schema.owner(name, node_type, edge_type)
                if (info.kind, info.index) == owner:
                    raise
                self._meanings.pop(key, None)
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
        key = (kind, _hashable(name))
        if known := self._meanings.get(key):
            return known[1]
        info = self.schema.find(kind, name)
        self._remember(key, name, info)
        return info.index

    def _remember(self, key: object, name: EdgeTypeName | None, info: TypeInfo) -> None:
        """Only what a later type cannot make ambiguous."""
        if _hashable(name) == info.name or (info.is_default and not info.is_empty):
            self._meanings[key] = info.kind, info.index


def _hashable(name: EdgeTypeName | None) -> object:
    return tuple(name) if isinstance(name, list) else name
