"""Walks and temporal neighborhoods, which follow edges without making a subgraph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from aethergraph import _arrays
from aethergraph._arrays import ArrayLike, Ids
from aethergraph._native import Direction, Kind
from aethergraph.errors import InvalidArgumentError
from aethergraph.schema import EdgeTypeName
from aethergraph.subgraph import look_up

if TYPE_CHECKING:
    from aethergraph.view import GraphView


class TemporalHop(NamedTuple):
    """The edges of one hop of `temporal_neighbors`. Padding has the ids -1 and the time 0."""

    n_id: Ids
    time: Ids
    e_id: Ids


def random_walks(
    graph: GraphView,
    starts: ArrayLike,
    length: int,
    edge_types: Ids,
    seed: int | None,
    **options: object,
) -> Ids:
    return look_up(
        graph._source,
        "random_walks",
        edge_types=edge_types,
        starts=graph._ends(starts, "starts", int(edge_types[0]), Direction.OUT),
        length=_arrays.count(length, "length"),
        random_seed=_arrays.random_seed(seed),
        **options,
    )[0]


def temporal_neighbors(
    graph: GraphView,
    nodes: ArrayLike,
    times: ArrayLike,
    num_neighbors: Sequence[int],
    edge_types: Ids,
    strategy: str,
    time_attr: str,
    seed: int | None,
) -> list[TemporalHop]:
    if strategy not in ("uniform", "last"):
        raise InvalidArgumentError(f"strategy must be 'uniform' or 'last', not {strategy!r}")
    seeds = graph._ends(nodes, "nodes", int(edge_types[0]), Direction.IN)
    fanouts = _arrays.integers(num_neighbors, "num_neighbors")
    _, fields = graph._source.read(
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


def path_of(
    graph: GraphView, edge_type: EdgeTypeName | None, metapath: Sequence[EdgeTypeName] | None
) -> Ids:
    """The numbers of the edge types that are followed in turn."""
    if metapath is not None and edge_type is not None:
        raise InvalidArgumentError("give edge_type or metapath, not both")
    if isinstance(metapath, str) or (metapath is not None and not len(metapath)):
        raise InvalidArgumentError(f"metapath must be a list of edge types, not {metapath!r}")
    names: Sequence[EdgeTypeName | None] = [edge_type] if metapath is None else metapath
    return np.array([graph._index(Kind.EDGE, name) for name in names], np.int64)
