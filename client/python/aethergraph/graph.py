"""Static graphs in this process."""

from __future__ import annotations

import warnings
from os import PathLike
from typing import TYPE_CHECKING, Literal, Self

from aethergraph import _arrays, _native
from aethergraph._arrays import ArrayLike
from aethergraph.errors import InvalidArgumentError
from aethergraph.schema import default_kind
from aethergraph.view import GraphView, pool_bytes

if TYPE_CHECKING:
    from torch_geometric.data import Data

type Path = str | PathLike[str]


class Graph(GraphView):
    """A graph whose edges do not change. Make one with a `from_` method or `load`.

    Arrays are copied in. An edge's id is its position in the input.
    """

    def __init__(self, store: _native.Store) -> None:
        super().__init__(store.source(pool_bytes()))
        self._store = store

    @classmethod
    def from_edges(
        cls,
        num_nodes: int,
        src: ArrayLike,
        dst: ArrayLike,
        weights: ArrayLike | None = None,
        timestamps: ArrayLike | None = None,
    ) -> Self:
        """`weights` become the float32 attribute `edge_weight`, `timestamps` the int64 `time`."""
        ends = _arrays.node_ids(src, "src"), _arrays.node_ids(dst, "dst")
        graph = cls(_native.Store.from_edges(_arrays.count(num_nodes, "num_nodes"), *ends))
        if weights is not None:
            graph.set_features("edge_weight", _arrays.cast(_arrays.typed(weights), "float32")[0])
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

    @classmethod
    def from_pyg(cls, data: Data) -> Self:
        """The edges of a PyG `Data`, and its node and edge attributes that are numeric arrays."""
        from aethergraph.pytorch import _pyg

        graph, extras = _pyg.to_graph(cls, data, detach=True)
        if extras.sliced:
            warnings.warn(
                f"left out, not being rows of numbers: {', '.join(extras.sliced)}", stacklevel=2
            )
        return graph

    @classmethod
    def load(cls, path: Path, storage: str = "auto", validation: str = "auto") -> Self:
        """Opens a data directory or a `.bin` file; docs/formats.md explains the options.

        Of a live graph's directory, it has the writes so far and none that come later.
        """
        return cls(_native.Store.load(path, storage, validation))

    def save(self, path: Path, index: Literal["in", "out", "both"] = "both") -> None:
        """Writes a data directory, or one bare file if `path` ends in `.bin`. All or nothing.

        `index` says which directions a directory stores; loaders read "in".
        """
        self._store.save(path, index)

    def set_features(
        self, name: str, values: ArrayLike, kind: Literal["node", "edge"] | None = None
    ) -> None:
        """Adds or replaces an attribute, with one row for each node or each edge.

        Without `kind`, a new attribute is an edge's if its name starts with "edge_".
        """
        if kind not in (None, "node", "edge"):
            raise InvalidArgumentError(f"kind must be 'node' or 'edge', not {kind!r}")
        known = self.schema.kind_of(name)
        chosen = (known or default_kind(name)) if kind is None else _native.Kind[kind.upper()]
        if known not in (None, chosen):
            raise InvalidArgumentError(f"{name!r} is already an attribute of the other kind")
        self._store.set_attribute(chosen, 0, name, _arrays.typed(values))

    def set_timestamps(self, timestamps: ArrayLike) -> None:
        """Sets the edge attribute `time`, and puts each node's edges in that order."""
        self.set_features("time", _arrays.integers(timestamps, "timestamps"), "edge")

    def load_features(self, path: Path, name: str = "x", storage: str = "auto") -> None:
        """Uses a file from `save_features` as a node attribute, without reading it in."""
        self._store.load_attribute(name, path, storage)

    def __repr__(self) -> str:
        return f"Graph(num_nodes={self.num_nodes}, num_edges={self.num_edges})"
