"""Neighbor sampling with NumPy arrays out."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Iterable
from typing import Any

from aethergraph import _arrays, _native
from aethergraph._arrays import ArrayLike
from aethergraph._native import Kind
from aethergraph.config import SamplingConfig, node_inputs
from aethergraph.errors import InvalidArgumentError
from aethergraph.subgraph import HeteroSampledSubgraph, Part, SampledSubgraph, Splitter
from aethergraph.view import GraphView

SEED_MASK = (1 << 64) - 1  # A released name. The package itself calls `_arrays.random_seed`.


class _Sampler:
    """Samples one batch a call, on the calling thread. Each call draws afresh.

    It knows the types that the graph had when it was made. Seeds may be an `External`.
    """

    def __init__(self, graph: GraphView, config: SamplingConfig | None = None) -> None:
        self.graph = graph
        self.config = config or SamplingConfig()
        self._schema = graph.schema
        self._split = Splitter(self._schema)
        self._options: dict[object, _native.SamplingOptions] = {}
        self._seed = _arrays.random_seed(self.config.seed)
        self._batches = 0
        self._lock = threading.Lock()

    def _options_for(self, seed_type: str, **changes: Any) -> _native.SamplingOptions:
        key = (seed_type, *changes)
        if key not in self._options:
            config = dataclasses.replace(self.config, **changes)
            index = self._schema.find(Kind.NODE, seed_type).index
            self._options[key] = config._options(self._schema, index)
            config._warn_if_seeds_have_no_edges(self._schema, seed_type)
        return self._options[key]

    def _sample(
        self, seed_type: str, seeds: ArrayLike, times: ArrayLike | None = None, **changes: Any
    ) -> tuple[dict[Any, Part], int, bool]:
        inputs = node_inputs(self.graph._own(seeds, seed_type), times)
        options = self._options_for(seed_type, **changes)
        raw = _native.sample(
            self.graph._source, options, inputs, self._seed, 0, self._reserve_batch_numbers(1)
        )
        return self._split(raw), raw[0], self.config.raw

    @property
    def _time_attr(self) -> str:
        return self.config.time_attr or "time"

    def _reserve_batch_numbers(self, count: int) -> int:
        """The number of the first of `count` more batches."""
        with self._lock:
            self._batches += count
            return self._batches - count


class NeighborSampler(_Sampler):
    """Samples a homogeneous graph, one batch a call, on the calling thread."""

    def __init__(self, graph: GraphView, config: SamplingConfig | None = None) -> None:
        super().__init__(graph, config)
        if len(self._schema.node_types) != 1 or len(self._schema.edge_types) != 1:
            raise InvalidArgumentError("the graph has several types: use HeteroNeighborSampler")
        (self._node_type,) = self._schema.node_types

    def sample_neighbors(self, seeds: ArrayLike) -> SampledSubgraph:
        return SampledSubgraph._of(*self._sample(self._node_type, seeds))

    def sample_neighbors_temporal(
        self, seeds: ArrayLike, input_times: ArrayLike | None = None
    ) -> SampledSubgraph:
        """By the config's `time_attr`, or else `time`. Seeds with their own times need none."""
        return SampledSubgraph._of(
            *self._sample(self._node_type, seeds, input_times, time_attr=self._time_attr)
        )

    def sample_neighbors_disjoint(self, seeds: ArrayLike) -> SampledSubgraph:
        return SampledSubgraph._of(*self._sample(self._node_type, seeds, disjoint=True))


class HeteroNeighborSampler(_Sampler):
    """As `NeighborSampler`, for any graph, from seeds of a named type."""

    def sample_neighbors(self, seed_type: str, seeds: ArrayLike) -> HeteroSampledSubgraph:
        return HeteroSampledSubgraph._of(*self._sample(seed_type, seeds), seed_type)

    def sample_neighbors_temporal(
        self, seed_type: str, seeds: ArrayLike, input_times: ArrayLike | None = None
    ) -> HeteroSampledSubgraph:
        return HeteroSampledSubgraph._of(
            *self._sample(seed_type, seeds, input_times, time_attr=self._time_attr), seed_type
        )

    def sample_neighbors_disjoint(self, seed_type: str, seeds: ArrayLike) -> HeteroSampledSubgraph:
        return HeteroSampledSubgraph._of(*self._sample(seed_type, seeds, disjoint=True), seed_type)


class ParallelBatchSampler(NeighborSampler):
    """Samples many batches at once, with the results that one call after another would give."""

    def __init__(
        self, graph: GraphView, config: SamplingConfig | None = None, num_threads: int | None = None
    ) -> None:
        super().__init__(graph, config)
        self._threads = 0 if num_threads is None else _arrays.count(num_threads, "num_threads", 1)

    def sample_batches(self, batches: Iterable[ArrayLike]) -> list[SampledSubgraph]:
        """One subgraph for each array of seeds, in order."""
        inputs = [node_inputs(self.graph._own(seeds, self._node_type)) for seeds in batches]
        options, first = (
            self._options_for(self._node_type),
            self._reserve_batch_numbers(len(inputs)),
        )
        results = _native.sample_each(
            self.graph._source, options, inputs, self._seed, first, self._threads
        )
        return [SampledSubgraph._of(self._split(raw), raw[0], self.config.raw) for raw in results]
