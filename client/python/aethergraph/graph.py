"""Static graphs in this process."""

from __future__ import annotations

import functools
import operator
import pathlib
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from aethergraph import _arrays, _native, ragged
from aethergraph._arrays import ArrayLike
from aethergraph._frame_layout import frames_of
from aethergraph._frame_writes import Owner, StaticFrameWriter, is_frame
from aethergraph._native import Kind
from aethergraph._sizes import Size, pool_bytes
from aethergraph._storage import reading
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.schema import ORIGINAL_ID, EdgeType, EdgeTypeName, Schema, from_raw
from aethergraph.view import GraphView

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData, TemporalData

    from aethergraph._pyg_parts import Parts

Path: TypeAlias = str | PathLike[str]
Index: TypeAlias = Literal["in", "out", "both"]


class Graph(GraphView):
    """A graph whose edges do not change. Make one with a `from_` method or `load`.

    Arrays are copied in. An edge's id is its position in the input. A graph that is all in files
    pickles as their paths.
    """

    def __init__(self, store: _native.Store) -> None:
        super().__init__(store.source(pool_bytes()))
        self._open_store: _native.Store | None = store
        # The calls that open this graph in another process: `load`, then each `load_features`.
        # It is empty if none can. A copy from `_twin` shares the list, as it does the store.
        self._reopen_steps: list[Callable[..., Any]] = []

    @property
    def _store(self) -> _native.Store:
        return self._unless_closed(self._open_store)

    def close(self) -> None:
        super().close()
        self._open_store = None

    @classmethod
    def from_edges(
        cls,
        num_nodes: int,
        src: ArrayLike,
        dst: ArrayLike,
        weights: ArrayLike | None = None,
        timestamps: ArrayLike | None = None,
    ) -> Self:
        """Makes a graph whose edge i goes from `src[i]` to `dst[i]`.

        `weights` become the float32 attribute `edge_weight`, and `timestamps` the int64 `time`.
        """
        ends = _arrays.node_ids(src, "src"), _arrays.node_ids(dst, "dst")
        graph = cls(_native.Store.from_edges(_arrays.count(num_nodes, "num_nodes"), *ends))
        if weights is not None:
            graph.set_features("edge_weight", _arrays.weights(weights))
        if timestamps is not None:
            graph.set_timestamps(timestamps)
        return graph

    @classmethod
    def from_csr(cls, offsets: ArrayLike, neighbors: ArrayLike, symmetric: bool = False) -> Self:
        """The out-neighbors of v are `neighbors[offsets[v]:offsets[v + 1]]`.

        With `symmetric`, which is checked, one index serves both directions, and an edge has the
        id of its entry in the row that was read.
        """
        bounds = _arrays.typed(_arrays.integers(offsets, "offsets"))
        return cls(
            _native.Store.from_csr(
                bounds, _arrays.node_ids(neighbors, "neighbors"), bool(symmetric)
            )
        )

    @staticmethod
    def from_pyg(
        data: Data | HeteroData | TemporalData,
        col_stats_dict: Mapping[Any, Mapping[Any, Any]] | None = None,
    ) -> Graph:
        """Copies the edges and attributes of PyG's data. A warning names all that is left out.

        A `HeteroData` gives a `HeteroGraph`. Each event of a `TemporalData` is an edge.

        Args:
            col_stats_dict: By type, the statistics of the columns of its `TensorFrame`s, as
                RelBench makes them. The node type of a `Data` is "node".
        """
        from aethergraph._pyg_parts import TYPE_NAMES, left_out, take_apart, type_names_of

        parts = take_apart(data, detach=True)
        graph = Graph._of_pyg_parts(parts, col_stats_dict or {})
        if type_names := type_names_of(data):
            StaticFrameWriter(graph).put_note(TYPE_NAMES, type_names)
        if left := left_out(data, parts):
            warnings.warn(
                f"left out, since a graph cannot hold them: {', '.join(left)}", stacklevel=2
            )
        return graph

    @staticmethod
    def _of_pyg_parts(parts: Parts, col_stats_dict: Mapping[Any, Any]) -> Graph:
        if unknown := col_stats_dict.keys() - {owner for owner, _, _ in parts.frames}:
            raise InvalidArgumentError(
                f"col_stats_dict has {unknown.pop()!r}, which is not a type with a TensorFrame"
            )
        if parts.heterogeneous:
            graph: Graph = HeteroGraph.from_edge_arrays(parts.node_counts, parts.edges)
        else:
            (num_nodes,), ((src, dst),) = parts.node_counts.values(), parts.edges.values()
            graph = Graph.from_edges(num_nodes, src, dst)
        for owner, name, rows in parts.columns:
            if isinstance(owner, str):
                graph.set_features(name, rows, node_type=owner)
            else:
                graph.set_features(name, rows, edge_type=owner)
        frames = StaticFrameWriter(graph)
        for owner, name, frame in parts.frames:
            frames.put(place := frames.owner_named(owner), name, frame)
            if owner in col_stats_dict:
                frames.put_stats(place, name, col_stats_dict[owner])
        return graph

    @classmethod
    def load(
        cls,
        path: Path,
        storage: str = "auto",
        validation: str = "auto",
        *,
        index: Index | None = None,
        tag: str | None = None,
        cache_bytes: Size | None = None,
        sqpoll: bool = False,
    ) -> Graph:
        """Opens a data directory or a `.bin` file; docs/formats.md explains the options.

        From a live graph's directory it reads the writes so far, or those up to `tag`, and none
        that come later. `index` gives the directions in which to index the edges of the log; by
        default they are the stored ones. A file with several types gives a `HeteroGraph`.
        """
        with reading(storage, cache_bytes, sqpoll, validation) as options:
            graph = cls._of(_native.Store.load(path, options, index, tag))
        again = functools.partial(cls.load, pathlib.Path(path).absolute(), storage, validation)
        graph._reopen_steps.append(
            functools.partial(again, index=index, tag=tag, cache_bytes=cache_bytes, sqpoll=sqpoll)
        )
        return graph

    @classmethod
    def _of(cls, store: _native.Store) -> Graph:
        typed = cls is Graph and from_raw(store.schema()).heterogeneous
        return HeteroGraph(store) if typed else cls(store)

    def save(self, path: Path, index: Index = "both") -> None:
        """Writes a data directory, or one bare file if `path` ends in `.bin`. All or nothing.

        `index` says which directions a directory stores; loaders read "in".
        """
        self._store.save(path, index)

    def set_features(
        self,
        name: str,
        values: ArrayLike,
        kind: Literal["node", "edge"] | None = None,
        *,
        node_type: str | None = None,
        edge_type: EdgeTypeName | None = None,
        store: object = None,
    ) -> None:
        """Adds or replaces an attribute, with one row for each node or each edge of a type.

        It makes the next epoch, unless the graph was built in this process and has not been read.
        If edges have been deleted, it needs a row for each id below the type's `id_bound`.
        Without `kind` or a type, a new attribute is an edge's if its name starts with "edge_".
        `store` is the type to keep the values in, such as "f16" or "q8"; by default their own.
        The rows may also be text, lists of text, lists of numbers that differ in length, or a
        `Ragged`. A `store` such as "list[int32]" keeps lists of equal length from being a matrix.
        `values` may be a `TensorFrame`, of which `store` applies to the embeddings.
        """
        schema = from_raw(self._store.schema())  # Unlike `self.schema`, this counts as no read.
        owner = self._owner_to_set(schema, name, kind, node_type, edge_type)
        if is_frame(values):
            StaticFrameWriter(self).put(Owner.of(owner), name, values, store)
            return
        if name in frames_of(owner):
            StaticFrameWriter(self).drop_parts(Owner.of(owner), name)
        self._set_column(owner.kind, owner.index, name, values, store)

    def _set_column(self, kind: Kind, index: int, name: str, values: Any, store: object) -> None:
        rows = ragged.to_native(values, store)
        self._store.set_attribute(kind, index, name, rows)
        self._reopen_steps.clear()

    def set_col_stats(
        self,
        col_stats: Mapping[Any, Any],
        name: str = "tf",
        *,
        node_type: str | None = None,
        edge_type: EdgeTypeName | None = None,
    ) -> None:
        """Stores PyTorch Frame's statistics of a frame's columns, for `col_stats_dict`."""
        owner = from_raw(self._store.schema()).owner(name, node_type, edge_type)
        StaticFrameWriter(self).put_stats(Owner.of(owner), name, col_stats)

    def set_timestamps(self, timestamps: ArrayLike, edge_type: EdgeTypeName | None = None) -> None:
        """Sets the edge attribute `time`, and puts each node's edges in that order."""
        times = _arrays.integers(timestamps, "timestamps")
        self.set_features("time", times, "edge", edge_type=edge_type)

    def load_features(
        self,
        path: Path,
        name: str = "x",
        storage: str = "auto",
        *,
        node_type: str | None = None,
        cache_bytes: Size | None = None,
        sqpoll: bool = False,
    ) -> None:
        """Uses a file from `save_features` as a node attribute, without reading it in."""
        with reading(storage, cache_bytes, sqpoll) as options:
            self._store.load_attribute(self._index(Kind.NODE, node_type), name, path, options)
        if self._reopen_steps:
            self._reopen_steps.append(
                operator.methodcaller(
                    "load_features",
                    pathlib.Path(path).absolute(),
                    name,
                    storage,
                    node_type=node_type,
                    cache_bytes=cache_bytes,
                    sqpoll=sqpoll,
                )
            )

    def permute(self, perm: ArrayLike | Mapping[str, ArrayLike], keep_ids: bool = True) -> Self:
        """A copy in which node `new` is this graph's node `perm[new]`.

        Attributes move with their nodes, and edges keep their ids and attributes.

        Args:
            perm: For a heterogeneous graph, by node type. Types that are left out stay in order.
            keep_ids: Adds the node attribute `original_id`, unless an earlier `permute` has.
        """
        schema = self.schema
        given = perm if isinstance(perm, Mapping) else {None: perm}
        orders = {name: range(info.count) for name, info in schema.of_kind(Kind.NODE).items()} | {
            schema.find(Kind.NODE, name).name: order for name, order in given.items()
        }
        arrays = {name: _arrays.integers(order, "perm") for name, order in orders.items()}
        graph = type(self)(self._store.permuted(list(arrays.values())))
        for name, info in schema.node_types.items():
            if keep_ids and ORIGINAL_ID not in info.attributes:
                graph.set_features(ORIGINAL_ID, arrays[name], node_type=name)
        return graph

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._reopen_steps:
            raise TypeError(
                "a graph that is in memory, or was changed since it was loaded, does not pickle: "
                "save it and use Graph.load"
            )
        return _reopen, (self._reopen_steps, self.schema.outline())

    def __repr__(self) -> str:
        if self._open_store is None:
            return f"{type(self).__name__}(closed)"
        return f"{type(self).__name__}(num_nodes={self.num_nodes}, num_edges={self.num_edges})"


class HeteroGraph(Graph):
    """A graph with named types. Node ids and edge ids count within their type."""

    @classmethod
    def from_edge_arrays(
        cls,
        node_types: Mapping[str, int],
        edge_types: Mapping[EdgeType, ArrayLike] | Iterable[Sequence[Any]],
    ) -> Self:
        """Makes a graph from the node count of each type, and the edges of each.

        Args:
            edge_types: `{(src_type, relation, dst_type): (src, dst)}`, or a list of
                `(src_type, relation, dst_type, src, dst)`.
        """
        if isinstance(edge_types, Mapping):
            edge_types = [(*triple, *ends) for triple, ends in edge_types.items()]
        counts = [(name, _arrays.count(count, name)) for name, count in node_types.items()]
        return cls(
            _native.Store.from_typed_edges(
                counts, [_typed_edges(list(node_types), edges) for edges in edge_types]
            )
        )

    def _is_heterogeneous(self, schema: Schema) -> bool:
        return True


def _reopen(steps: Sequence[Callable[..., Any]], outline: str) -> Graph:
    load, *additions = steps
    graph: Graph = load()
    for add in additions:
        add(graph)
    if (found := graph.schema.outline()) != outline:
        raise StateError(f"the graph's files have changed: they had {outline}, and have {found}")
    return graph


def _typed_edges(node_types: list[str], edges: Sequence[Any]) -> _native.TypedEdges:
    if len(edges) != 5 or not all(isinstance(name, str) for name in edges[:3]):
        raise InvalidArgumentError(
            "an edge type is three names, with an array of sources and one of destinations"
        )
    source, relation, destination, src, dst = edges
    if unknown := {source, destination} - set(node_types):
        raise InvalidArgumentError(
            f"edge type {tuple(edges[:3])} needs the node type {min(unknown)!r}"
        )
    ends = _arrays.node_ids(src, "src"), _arrays.node_ids(dst, "dst")
    return node_types.index(source), relation, node_types.index(destination), *ends
