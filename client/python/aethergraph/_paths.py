"""Walks and temporal neighborhoods, which follow edges without making a subgraph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aethergraph import _arrays
from aethergraph._arrays import ArrayLike, Ids
from aethergraph._handle import GraphHandle
from aethergraph._native import Direction, Kind
from aethergraph._queries import look_up
from aethergraph.errors import InvalidArgumentError, LimitError
from aethergraph.schema import EdgeTypeName

_MOST_STEPS = 2**32 - 1


class TemporalHop(NamedTuple):
    """The edges of one hop of `temporal_neighbors`. Padding has the ids -1 and the time 0."""

    n_id: Ids
    time: Ids
    e_id: Ids


class PathQueries(GraphHandle):
    """The methods of `GraphView` that follow edges from node to node."""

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
        """Walks along out-edges from each start. Returns the nodes, of shape (starts, length + 1).

        A walk that meets a dead end is padded with -1.

        Args:
            p, q: As in node2vec: a step back weighs 1 / p, and one that leads away 1 / q.
            metapath: The edge types to follow in turn. It is repeated as often as needed.
            weight_attr: An edge attribute. Each step takes an edge in proportion to it.
        """
        if (length := _arrays.count(length, "length")) > _MOST_STEPS:
            raise LimitError(f"a walk has at most {_MOST_STEPS} steps")
        edge_types = self._edge_types_to_follow(edge_type, metapath)
        return look_up(
            self._source,
            "random_walks",
            edge_types=edge_types,
            starts=self._endpoints(starts, "starts", int(edge_types[0]), Direction.OUT),
            length=length,
            random_seed=_arrays.random_seed(seed),
            p=float(p),
            q=float(q),
            weight_attribute=weight_attr,
        )[0]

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
    ) -> list[TemporalHop]:
        """Follows in-edges back in time from each node, and returns the edges of each hop.

        The first hop takes edges strictly before the node's time, and each later hop strictly
        before the edge just crossed. With `num_neighbors=[10, 5]`, the arrays of the two hops have
        the shapes (nodes, 10) and (nodes, 10, 5). The latest edge is first, and -1 pads the ids.

        Args:
            strategy: "last" for the latest edges, or "uniform" for any, without replacement.
            metapath: The edge type of each hop. It is repeated as often as needed.
        """
        edge_types = self._edge_types_to_follow(edge_type, metapath)
        if strategy not in ("uniform", "last"):
            raise InvalidArgumentError(f"strategy must be 'uniform' or 'last', not {strategy!r}")
        seeds = self._endpoints(nodes, "nodes", int(edge_types[0]), Direction.IN)
        fanouts = _arrays.integers(num_neighbors, "num_neighbors")
        _, fields = self._source.read(
            "temporal_neighbors",
            edge_types=edge_types,
            nodes=seeds,
            times=_arrays.integers(times, "times"),
            fanouts=fanouts,
            attribute=time_attr,
            latest=strategy == "last",
            random_seed=_arrays.random_seed(seed),
        )
        tables = {name: array[0] for _, _, name, _, array in fields}

        def hop(number: int) -> TemporalHop:
            shape = len(seeds), *fanouts[: number + 1]
            return TemporalHop(
                *(tables[f"{name}{number}"].reshape(shape) for name in TemporalHop._fields)
            )

        return [hop(number) for number in range(len(fanouts))]

    def _edge_types_to_follow(
        self, edge_type: EdgeTypeName | None, metapath: Sequence[EdgeTypeName] | None
    ) -> Ids:
        if metapath is not None and edge_type is not None:
            raise InvalidArgumentError("give edge_type or metapath, not both")
        if isinstance(metapath, str) or (metapath is not None and not len(metapath)):
            raise InvalidArgumentError(f"metapath must be a list of edge types, not {metapath!r}")
        names: Sequence[EdgeTypeName | None] = [edge_type] if metapath is None else metapath
        return np.array([self._index(Kind.EDGE, name) for name in names], np.int64)
