"""Neighbor sampling with NumPy arrays out."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aethergraph import _arrays, _native
from aethergraph._arrays import ArrayLike
from aethergraph.errors import InvalidArgumentError
from aethergraph.view import DirectionName, GraphView, parse_direction

SEED_MASK = (1 << 64) - 1


@dataclass(frozen=True)
class SamplingConfig:
    """How to sample.

    Attributes:
        num_neighbors: How many neighbors to draw at each hop; -1 takes all.
        replace: Whether a neighbor may be drawn twice.
        seed: The same seed gives the same sequence of batches. By default a random one.
        direction: "in" follows edges backwards, as PyG does, and "out" forwards.
        attrs: The attributes to gather: by default none, and all for None.
        deterministic: Changes nothing; sampling always is.
    """

    num_neighbors: Sequence[int] = (25, 10)
    replace: bool = False
    seed: int | None = None
    _: KW_ONLY
    direction: DirectionName = "in"
    attrs: Sequence[str] | None = ()
    deterministic: bool = True

    def _options(self) -> _native.SamplingOptions:
        if isinstance(self.attrs, str):
            raise InvalidArgumentError(f"attrs must be a list of names, such as [{self.attrs!r}]")
        return _native.SamplingOptions(
            [_arrays.integers(self.num_neighbors, "num_neighbors").tolist()],
            parse_direction(self.direction),
            bool(self.replace),
            0,
            None if self.attrs is None else list(self.attrs),
        )


@dataclass(frozen=True, eq=False)
class SampledSubgraph:
    """One batch, with PyG's names. Its arrays stay valid for as long as they are kept.

    Attributes:
        n_id: The nodes: the seeds, then those that each hop added.
        edge_index: Sources and destinations, as positions in `n_id`.
        e_id: The id of each edge.
        attrs: The gathered attributes, by name.
    """

    n_id: NDArray[np.int64]
    edge_index: NDArray[np.int64]
    e_id: NDArray[np.int64]
    num_sampled_nodes: list[int]
    num_sampled_edges: list[int]
    attrs: dict[str, NDArray[Any]]
    graph_epoch: int

    @property
    def seeds(self) -> NDArray[np.int64]:
        return self.n_id[: self.num_sampled_nodes[0]]

    @property
    def num_nodes(self) -> int:
        return len(self.n_id)

    @property
    def num_edges(self) -> int:
        return len(self.e_id)


def split_batch(batch: _native.RawBatch) -> tuple[dict[str, Any], dict[str, _native.TypedArray]]:
    """The sampler's own fields of a homogeneous batch, under PyG's names, and its attributes."""
    epoch, fields = batch
    own: dict[str, Any] = {"graph_epoch": epoch}
    attributes = {}
    for is_edge, type_index, name, is_attribute, array in fields:
        if type_index > 0:
            raise NotImplementedError("only a graph of one node and one edge type can be sampled")
        if is_attribute:
            attributes[name] = array
        elif name == "hop_counts":
            own["num_sampled_edges" if is_edge else "num_sampled_nodes"] = array[0].tolist()
        else:
            own[name] = array[0]
    return own, attributes


def _subgraph(batch: _native.RawBatch) -> SampledSubgraph:
    own, attributes = split_batch(batch)
    return SampledSubgraph(
        **own, attrs={name: _arrays.to_numpy(array) for name, array in attributes.items()}
    )


class NeighborSampler:
    """Samples one batch a call, on the calling thread. Each call draws afresh."""

    def __init__(self, graph: GraphView, config: SamplingConfig | None = None) -> None:
        self.graph = graph
        self.config = config or SamplingConfig()
        self._options = self.config._options()
        seed = self.config.seed
        self._seed = secrets.randbits(64) if seed is None else int(seed) & SEED_MASK
        self._batches = 0
        self._lock = threading.Lock()

    def sample_neighbors(self, seeds: ArrayLike) -> SampledSubgraph:
        ids = _arrays.integers(seeds, "seeds")
        return _subgraph(
            _native.sample(self.graph._source, self._options, ids, self._seed, self._claim(1))
        )

    def _claim(self, count: int) -> int:
        """The number of the first of `count` more batches."""
        with self._lock:
            self._batches += count
            return self._batches - count


class ParallelBatchSampler(NeighborSampler):
    """Samples many batches at once, with the results that one call after another would give."""

    def __init__(
        self, graph: GraphView, config: SamplingConfig | None = None, num_threads: int | None = None
    ) -> None:
        super().__init__(graph, config)
        self._threads = 0 if num_threads is None else _arrays.count(num_threads, "num_threads", 1)

    def sample_batches(self, batches: Iterable[ArrayLike]) -> list[SampledSubgraph]:
        """One subgraph for each array of seeds, in order."""
        ids = [_arrays.integers(seeds, "seeds") for seeds in batches]
        first = self._claim(len(ids))
        results = _native.sample_each(
            self.graph._source, self._options, ids, self._seed, first, self._threads
        )
        return [_subgraph(batch) for batch in results]
