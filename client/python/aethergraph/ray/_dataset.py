"""A loader's passes as a Ray dataset: each task makes a run of one pass's batches."""

from __future__ import annotations

import collections
import itertools
import pickle
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from typing import Any

import pyarrow
import ray
from ray import cloudpickle
from ray.data import DataContext, Dataset, Datasource, RandomSeedConfig, ReadTask
from ray.data.block import BlockMetadata

from aethergraph import _arrays, tracing
from aethergraph._sizes import Size
from aethergraph.connection import Connection
from aethergraph.errors import InvalidArgumentError, UnavailableError
from aethergraph.feature_cache import FeatureCache
from aethergraph.graph import Graph, Path
from aethergraph.live import LiveGraph, Snapshot
from aethergraph.pytorch._pass import Progress
from aethergraph.pytorch.loader import Loader
from aethergraph.ray._features import LeftOut
from aethergraph.ray._kept_graph import KeptGraph, keep_for_the_next_task
from aethergraph.ray._loaders import portable_loader
from aethergraph.ray._rows import to_row
from aethergraph.view import GraphView

_REFUSED = {
    "batch_sampler": "each worker would draw another order",
    "custom_cls": "collate_to_pyg makes plain Data and HeteroData",
    "device": "batches travel through host memory, so give it to collate_to_pyg",
    "neighbor_sampler": "it would be pickled with its graph",
    "num_workers": "use parallelism for tasks, and num_threads for the threads of each",
    "pin_memory": "batches travel through Ray's memory",
    "rank": "use the dataset's streaming_split, as Ray Train does",
    "sampler": "each worker would draw another order",
    "world_size": "use the dataset's streaming_split, as Ray Train does",
}
_REFUSED_WITH_A_CACHE = {
    "feature_source": "the workers read no features",
    "transform": "the workers have no features, so apply it to what collate_to_pyg returns",
}
_SHAREABLE = "a path, a graph from Graph.load, a connection or a daemon's snapshot"
_RETRY_SECONDS = 0.2


def create_sampling_dataset(
    graph: GraphView | Path,
    num_neighbors: Any,
    input_nodes: Any = None,
    *,
    epoch: int = 0,
    num_epochs: int = 1,
    parallelism: int | None = None,
    num_threads: int = 1,
    feature_cache: Size | FeatureCache | None = None,
    **options: Any,
) -> Dataset:
    """The batches of a `NeighborLoader`, one in each row, for `collate_to_pyg`.

    With `edge_label_index`, or another argument for links, they are a `LinkNeighborLoader`'s.

    Args:
        graph: A path that every worker can open, a graph from `Graph.load`, a connection or a
            daemon's snapshot. Only the path or the address is sent.
        epoch: The number of the first pass. Each reading of the dataset goes on from the last.
        num_epochs: How many passes a reading has.
        parallelism: The tasks that share a pass; by default as many as the cluster has CPUs for.
        num_threads: The threads, and so the CPUs, of each task.
        feature_cache: As a loader's. Rows then lack the node features, and `collate_to_pyg` takes
            them from a cache in its own process, so it must be able to open the graph too.
        options: The loader's, such as `batch_size`, `shuffle`, `seed` and `transform`.
    """
    for name in sorted(_REFUSED.keys() & options.keys()):
        raise InvalidArgumentError(f"a dataset cannot take {name}: {_REFUSED[name]}")
    cache = FeatureCache._of(feature_cache)
    for name, reason in _REFUSED_WITH_A_CACHE.items():
        if cache is not None and options.get(name) is not None:
            raise InvalidArgumentError(f"a dataset cannot take {name} and feature_cache: {reason}")
    first = _arrays.count(epoch, "epoch")
    epochs = range(first, first + _arrays.count(num_epochs, "num_epochs", 1))
    if parallelism is not None:
        parallelism = _arrays.count(parallelism, "parallelism", 1)
    # The parent of the workers' spans, so that they are one trace even if the program has none.
    with tracing.span("ray_dataset"):
        loader = portable_loader(
            _shareable(graph), num_neighbors, input_nodes, options | {"num_threads": num_threads}
        )
        source = _Sampling(loader, epochs, parallelism, num_threads, cache)
    dataset: Dataset = ray.data.read_datasource(
        source, num_cpus=num_threads, override_num_blocks=max(source.tasks, 1)
    )
    # Ray runs a dead worker's task again, and passes over as many blocks as it already has. Blocks
    # that were cut by size would end elsewhere if the graph has changed, so each is one row.
    dataset.context.target_max_block_size = 1
    # Ray draws the bars of `streaming_split` on the driver's standard error even if that is a log.
    # Without its own tqdm, it logs plain lines instead, as it does for any other reading.
    if not sys.stderr.isatty():
        dataset.context.use_ray_tqdm = False
    return dataset


def _shareable(graph: Any) -> GraphView:
    if isinstance(graph, str | PathLike):
        return Graph.load(graph)
    if isinstance(graph, GraphView):
        try:
            pickle.dumps(graph)
        except TypeError:
            pass
        else:
            return graph
    raise InvalidArgumentError(
        f"this {type(graph).__name__} is in the memory of one process, and Ray's workers need "
        f"{_SHAREABLE}: save it first"
    )


def _pickled(loader: Loader) -> bytes:
    graph = loader.data
    loader.data = KeptGraph(graph) if isinstance(graph, Graph) else graph
    pickled: bytes = cloudpickle.dumps(loader)  # type: ignore[no-untyped-call]
    loader.data = graph
    return pickled


@dataclass(frozen=True)
class _Run:
    """Some batches of one pass, which a worker makes by resuming it."""

    loader: Any  # Ray's reference to the pickled loader.
    epoch: int
    seed: int
    batches: range
    trace: tracing.Handoff | None
    left_out: LeftOut | None
    # The seconds for which the worker waits for daemons that are down, as when Ray restarts them.
    wait_seconds: float

    def read(self) -> Iterator[pyarrow.Table]:
        index, waiting_since = self.batches.start, time.monotonic()
        span = tracing.span("ray_worker", self.trace, epoch=self.epoch, first_batch=index)
        try:
            while index < self.batches.stop:
                try:
                    for row in self._rows_from(index, span):
                        yield row
                        index, waiting_since = index + 1, time.monotonic()
                    return
                except UnavailableError:
                    if time.monotonic() - waiting_since >= self.wait_seconds:
                        raise
                    time.sleep(_RETRY_SECONDS)
        finally:
            span.end()
            tracing.flush()  # Ray may end an idle worker at any time.

    def _rows_from(self, first: int, span: tracing.Span) -> Iterator[pyarrow.Table]:
        with span.current():  # Not across a yield, when Ray runs code of its own.
            loader: Loader = pickle.loads(ray.get(self.loader))
            if self.left_out is not None:
                self.left_out.narrow(loader)
            batches = loader._start(Progress(self.epoch, self.seed, first), self.batches.stop)
        for index, batch in enumerate(batches, first):
            yield to_row(batch, self.epoch, index, self.left_out)
        if isinstance(loader.data, Graph):
            keep_for_the_next_task(loader.data)


def _earlier_readings(context: DataContext) -> int:
    """How often the dataset has been read. Ray exposes that count only inside a random seed."""
    seed = RandomSeedConfig(seed=0).get_seed_tuple(data_context=context)
    assert seed is not None
    assert seed.execution_idx is not None
    return seed.execution_idx


class _Readings:
    """Pins one graph epoch for each reading of a dataset, so that its rows can omit features."""

    def __init__(self, loader: Loader, cache: FeatureCache) -> None:
        self._graph: GraphView = loader.data._twin()
        self._cache = cache
        self._attrs = None if loader._config.attrs is None else set(loader._config.attrs)
        # The rows of the last reading may still be on their way when the next one starts.
        self._snapshots = collections.deque[Snapshot](maxlen=2)
        LeftOut.plan(self._graph, cache, self._attrs)  # Reports any error now.

    def start(self) -> LeftOut:
        graph = self._graph
        if isinstance(graph, LiveGraph):
            self._snapshots.append(graph := graph.snapshot())
        return LeftOut.plan(graph, self._cache, self._attrs)


class _Sampling(Datasource):
    def __init__(
        self,
        loader: Loader,
        epochs: range,
        parallelism: int | None,
        threads: int,
        cache: FeatureCache | None,
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        # As bytes, so that only the workers open the graph. This also starts Ray, if need be.
        self._loader = ray.put(_pickled(loader))
        # The lease must last for as long as a task may need it.
        self._lease = loader.data._twin() if isinstance(loader.data, Snapshot) else None
        self._readings = None if cache is None else _Readings(loader, cache)
        tasks = parallelism or int(ray.cluster_resources().get("CPU", 1)) // threads or 1
        cuts = sorted({len(loader) * task // tasks for task in range(tasks + 1)})
        self._parts = [range(*bounds) for bounds in itertools.pairwise(cuts)]
        self._epochs = epochs
        self._seed = loader._draw_seed()
        self._trace = tracing.handoff()
        self._wait_seconds = (
            loader.data._route.timeout if isinstance(loader.data, Connection) else 0
        )
        self.tasks = len(epochs) * len(self._parts)

    def get_name(self) -> str:
        return "AetherGraph"

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(
        self,
        parallelism: int,
        per_task_row_limit: int | None = None,
        data_context: DataContext | None = None,
    ) -> list[ReadTask]:
        # Ray gives a context only when it is about to run the tasks.
        done = 0 if data_context is None else _earlier_readings(data_context) * len(self._epochs)
        left_out = self._readings.start() if self._readings and data_context else None
        shared = self._trace, left_out, self._wait_seconds
        unknown: dict[str, Any] = dict.fromkeys(["size_bytes", "exec_stats", "input_files"])
        return [
            ReadTask(
                _Run(self._loader, done + epoch, self._seed, batches, *shared).read,
                BlockMetadata(num_rows=len(batches), **unknown),
                per_task_row_limit=per_task_row_limit,
            )
            for epoch in self._epochs
            for batches in self._parts
        ]
