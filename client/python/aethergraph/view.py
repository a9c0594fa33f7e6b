"""The reads that every kind of graph has."""

import os
from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from aethergraph import _arrays, _native
from aethergraph._arrays import ArrayLike
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.schema import Schema, describe

type DirectionName = Literal["in", "out"]

# Keeps each request of `degrees()` small.
_NODES_AT_A_TIME = 1 << 22


def parse_direction(name: str) -> _native.Direction:
    if name not in ("in", "out"):
        raise InvalidArgumentError(f"direction must be 'in' or 'out', not {name!r}")
    return _native.Direction[name.upper()]


def pool_bytes() -> int:
    """The budget of a graph's or a connection's batch pool."""
    megabytes = os.environ.get("AETHERGRAPH_POOL_MB")
    if megabytes is None:
        return _native.DEFAULT_POOL_BYTES
    if not megabytes.isdecimal():
        raise InvalidArgumentError(f"AETHERGRAPH_POOL_MB must be a whole number, not {megabytes!r}")
    return int(megabytes) << 20


class GraphView:
    """A graph to read, in this process or in a daemon. Safe to share between threads."""

    def __init__(self, source: _native.Source) -> None:
        self._open_source: _native.Source | None = source

    @property
    def _source(self) -> _native.Source:
        if self._open_source is None:
            raise StateError(f"this {type(self).__name__} has been closed")
        return self._open_source

    @property
    def schema(self) -> Schema:
        return describe(self._source)

    @property
    def num_nodes(self) -> int:
        return sum(info.count for info in self.schema.node_types.values())

    @property
    def num_edges(self) -> int:
        return sum(info.count for info in self.schema.edge_types.values())

    def neighbors(self, node: SupportsIndex) -> NDArray[np.int64]:
        """Where the edges from `node` end, one entry an edge."""
        return self._source.neighbors(0, _native.Direction.OUT, _arrays.integer(node, "node"))[0]

    def in_neighbors(self, node: SupportsIndex) -> NDArray[np.int64]:
        """Where the edges into `node` start, one entry an edge."""
        return self._source.neighbors(0, _native.Direction.IN, _arrays.integer(node, "node"))[0]

    def degree(self, node: SupportsIndex, direction: DirectionName = "out") -> int:
        return int(self.degrees([_arrays.integer(node, "node")], direction)[0])

    def degrees(
        self, nodes: ArrayLike | None = None, direction: DirectionName = "out"
    ) -> NDArray[np.int64]:
        """The degree of each of `nodes`, or of every node."""
        if nodes is not None:
            return self._source.degrees(
                0, parse_direction(direction), _arrays.integers(nodes, "nodes")
            )[0]
        result = np.arange(self.num_nodes)
        for part in np.split(result, range(_NODES_AT_A_TIME, result.size, _NODES_AT_A_TIME)):
            part[:] = self.degrees(part, direction)
        return result

    def has_edge(self, src: SupportsIndex, dst: SupportsIndex) -> bool:
        return bool(self.has_edges([src], [dst])[0])

    def has_edges(self, src: ArrayLike, dst: ArrayLike) -> NDArray[np.bool_]:
        return self._source.has_edges(
            0, _arrays.integers(src, "src"), _arrays.integers(dst, "dst")
        )[0]

    def get_features(self, name: str, ids: ArrayLike) -> NDArray[Any]:
        """The rows of a node attribute for node ids, or of an edge attribute for edge ids.

        They come in the stored type, except that NumPy needs bfloat16 widened to float32.
        """
        wanted = _arrays.integers(ids, "ids")
        try:
            rows = self._source.features(_native.Kind.NODE, 0, name, wanted)
        except InvalidArgumentError:
            if self.schema.kind_of(name) != _native.Kind.EDGE:
                raise
            rows = None
        return _arrays.to_numpy(rows or self._source.features(_native.Kind.EDGE, 0, name, wanted))
