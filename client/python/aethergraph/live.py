"""Graphs that change while they are read. docs/live.md has the guarantees."""

import os
import pathlib
from collections.abc import Mapping
from typing import Literal, Self, SupportsIndex

from aethergraph import _arrays, _native
from aethergraph._arrays import ArrayLike
from aethergraph._sizes import Size, pool_bytes
from aethergraph._storage import reading
from aethergraph.external import Node, one_node
from aethergraph.graph import Graph, Index, Path
from aethergraph.schema import EdgeTypeName
from aethergraph.transaction import Transaction, Writes
from aethergraph.view import GraphView


class Snapshot(GraphView):
    """The graph as of one `epoch`. It holds memory until it is closed and its loaders are gone."""

    def __init__(self, source: _native.Source) -> None:
        super().__init__(source)
        self.epoch = self.schema.epoch


class LiveGraph(GraphView, Writes):
    """A graph to write, in this process or in a daemon. Each read sees the newest epoch.

    When a write returns, it is whole, visible to the next read and, on a directory, synced.
    """

    def transaction(self, key: str | None = None) -> Transaction:
        """Starts a group of writes, for a `with` block.

        Of transactions with the same `key`, only the first applies, so one can safely be retried.
        """
        return Transaction(self, key)

    def _writing(self) -> Transaction:
        return self.transaction()

    def add_nodes(self, count: SupportsIndex, *, node_type: str | None = None) -> int:
        """Adds `count` nodes, whose attributes are zero, and returns the first new id."""
        batch = _native.Transaction(self._source, "")
        index = self._index(_native.Kind.NODE, node_type)
        batch.add("add_nodes", node_type=index, count=_arrays.count(count, "count"))
        _, (first,) = batch.commit()
        return first

    def insert_edge(self, src: Node, dst: Node, *, edge_type: EdgeTypeName | None = None) -> None:
        self.insert_edges(one_node(src, "src"), one_node(dst, "dst"), edge_type=edge_type)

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
        """`replace_attribute`, with the name and the arguments of `Graph.set_features`."""
        owner = self._owner_to_set(self.schema, name, kind, node_type, edge_type)
        self.replace_attribute(
            name, values, store=store, **{f"{owner.kind.name.lower()}_type": owner.name}
        )

    @property
    def current_epoch(self) -> int:
        return self.schema.epoch

    def snapshot(self, tag: str | None = None) -> Snapshot:
        """Pins the newest epoch, or the one that `tag` keeps. Later writes do not show in it."""
        return Snapshot(self._pin(tag))

    def _pin(self, tag: str | None) -> _native.Source:
        return self._source.pin() if tag is None else self._source.pin_tag(tag)

    def tag(self, name: str) -> int:
        """Keeps the newest epoch under `name`, through checkpoints and restarts, and returns it."""
        return self._source.add_tag(name)

    def drop_tag(self, name: str) -> None:
        """Frees the files that only this tag kept. Its open snapshots stay readable."""
        self._source.drop_tag(name)

    def checkpoint(self, purge: bool = False) -> None:
        """Trims the log, while reads and writes go on.

        It merges the changes into a new base, unless they are small beside a stored one.

        Args:
            purge: Leaves no byte of a deleted node, a deleted edge or a dropped attribute in the
                graph's files. If tags still hold some, `StateError` names those tags.
        """
        if purge:
            self._source.purge()
        else:
            self._source.checkpoint()

    def compact(self) -> None:
        """A checkpoint that merges even small changes, after which reads are at their fastest."""
        self._source.compact()


class DynamicGraph(LiveGraph):
    """A live graph in this process: in memory, or durable if made by `open`.

    Args:
        arena_mb: Changes nothing; memory grows as it is needed.
        index: The directions to index. Loaders need only "in", which halves the cost of a write.
    """

    def __init__(
        self, num_vertices: int = 0, arena_mb: int | None = None, *, index: Index = "both"
    ) -> None:
        del arena_mb
        self._adopt(Graph.from_edges(num_vertices, [], [])._store.live_copy(index))

    def _adopt(self, store: _native.Store) -> Self:
        super().__init__(store.source(pool_bytes()))
        self._live_store = store
        return self

    @property
    def _store(self) -> _native.Store:
        return self._live_store

    @classmethod
    def from_graph(cls, graph: Graph, index: Index = "both") -> Self:
        """Makes a live graph in memory. It shares the static graph's arrays, and changes none."""
        return cls.__new__(cls)._adopt(graph._store.live_copy(index))

    @classmethod
    def open(
        cls,
        path: Path,
        auto_checkpoint: bool = True,
        *,
        index: Index | None = None,
        storage: str = "auto",
        validation: str = "auto",
        cache_bytes: Size | None = None,
        sqpoll: bool = False,
    ) -> Self:
        """Opens a data directory for writing, until `close`. A new one starts an empty graph."""
        with reading(storage, cache_bytes, sqpoll, validation) as options:
            store = _native.Store.open(path, index, auto_checkpoint, options)
        return cls.__new__(cls)._adopt(store)

    @classmethod
    def open_with_wal(cls, path: Path, num_vertices: int) -> Self:
        """As `open`, with at least `num_vertices` nodes.

        If `path` is a log of the Rust AetherGraph, it is replayed once into the directory
        `path` + ".graph", which is used from then on. The log is left as it is.
        """
        directory = pathlib.Path(f"{os.fspath(path)}.graph")
        if pathlib.Path(path).is_file() and not directory.exists():
            _native.Store.from_agwal(path, _arrays.count(num_vertices, "num_vertices")).save(
                directory, "both"
            )
        graph = cls.open(path if pathlib.Path(path).is_dir() else directory)
        if graph.num_nodes < num_vertices:
            graph.add_nodes(num_vertices - graph.num_nodes)
        return graph

    def to_graph(self) -> Graph:
        """The newest epoch as a static graph, which shares what has not changed."""
        return Graph._of(self._store.static_copy())

    def permute(self, perm: ArrayLike | Mapping[str, ArrayLike], keep_ids: bool = True) -> Graph:
        """`Graph.permute` of the newest epoch."""
        return self.to_graph().permute(perm, keep_ids)

    def save(self, path: Path, index: Index = "both") -> None:
        """Writes the newest epoch as `Graph.save` does."""
        self._store.save(path, index)

    def close(self) -> None:
        """Ends writing and unlocks the directory. Reading goes on."""
        self._store.close()

    def __repr__(self) -> str:
        return f"DynamicGraph(num_nodes={self.num_nodes}, num_edges={self.num_edges})"
