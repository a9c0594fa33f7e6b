"""PyG's NeighborLoader, on AetherGraph's sampler."""

from __future__ import annotations

import dataclasses
import inspect
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch_geometric.data import Data

from aethergraph import _arrays, _native
from aethergraph._arrays import ArrayLike
from aethergraph.errors import InvalidArgumentError
from aethergraph.graph import Graph
from aethergraph.pytorch import _pyg
from aethergraph.sampling import SEED_MASK, SamplingConfig, split_batch
from aethergraph.view import DirectionName, GraphView


class NeighborLoader:
    """Yields PyG `Data` batches of seed nodes and their sampled neighborhoods.

    It takes the arguments of `torch_geometric.loader.NeighborLoader`; one that it cannot honour is
    an error. Batches are made ahead on native threads, and stay valid for as long as they are kept.

    Args:
        data: Any graph, snapshot or connection, or a PyG `Data`. That is copied, and again by
            `iter()` if it has changed.
        num_workers: The number of threads, if `num_threads` is not given.
        prefetch_factor: How many batches each thread makes ahead.
        seed: With the epoch number, it fixes every byte of a pass. By default each pass draws one
            from `generator`, or from torch's own.
        num_threads: By default one for each core, up to eight.
        attrs: The names of the attributes to fetch: all for None, and none for [].
        direction: "in" samples the edges that end at a node, as PyG does, and "out" the others.
    """

    def __init__(
        self,
        data: GraphView | Data,
        num_neighbors: Sequence[int],
        input_nodes: ArrayLike | None = None,
        input_time: ArrayLike | None = None,
        replace: bool = False,
        subgraph_type: object = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Data], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: object = None,
        directed: bool = True,
        *,
        batch_size: int = 1,
        shuffle: bool | None = False,
        drop_last: bool = False,
        pin_memory: bool = False,
        num_workers: int = 0,
        persistent_workers: bool = False,
        prefetch_factor: int | None = None,
        generator: torch.Generator | None = None,
        seed: int | None = None,
        num_threads: int | None = None,
        attrs: Sequence[str] | None = None,
        direction: DirectionName = "in",
        **others: Any,
    ) -> None:
        _refuse(
            input_time=input_time is not None,
            subgraph_type=getattr(subgraph_type, "value", subgraph_type) != "directional",
            disjoint=disjoint,
            temporal_strategy=temporal_strategy != "uniform",
            time_attr=time_attr is not None,
            weight_attr=weight_attr is not None,
            transform_sampler_output=transform_sampler_output is not None,
            neighbor_sampler=neighbor_sampler is not None,
            directed=not directed,
            **{name: not _is_data_loader_default(name, value) for name, value in others.items()},
        )
        # These only tune PyG's own sorting and worker processes; results do not depend on them.
        del is_sorted, filter_per_worker, persistent_workers

        self.data = data
        self.batch_size = _arrays.count(batch_size, "batch_size", 1)
        self.transform = transform
        self.pin_memory = pin_memory and _can_pin()
        self._seed = seed
        self._generator = generator
        self._epoch = 0

        self._config = SamplingConfig(num_neighbors, replace, direction=direction, attrs=attrs)
        threads = _arrays.count(num_workers, "num_workers")
        if num_threads is not None:
            threads = _arrays.count(num_threads, "num_threads", 1)
        depth = (
            2 if prefetch_factor is None else _arrays.count(prefetch_factor, "prefetch_factor", 1)
        )
        self._schedule = (self.batch_size, bool(shuffle), bool(drop_last), threads, depth)
        self._input_nodes = input_nodes
        self._prepare()

    def _prepare(self) -> None:
        """Makes the native loader for `self.data` as it is now."""
        graph, extras, config = self.data, _pyg.Extras(), self._config
        if not isinstance(graph, GraphView):
            graph, extras = _pyg.to_graph(Graph, graph)
        if config.attrs is not None and not isinstance(config.attrs, str):
            extras = extras.only(config.attrs)
            config = dataclasses.replace(
                config, attrs=[a for a in config.attrs if a not in extras.names()]
            )
        seeds, self._input_ids = _seeds(self._input_nodes, graph)
        self._loader = _native.Loader.create(
            graph._source, config._options(), seeds, *self._schedule
        )
        self.dataset = range(len(seeds))
        self._extras = extras
        self._prepared_for = _pyg.Fingerprint(self.data)

    def __len__(self) -> int:
        return len(self._loader)

    def set_epoch(self, epoch: int) -> None:
        """Sets the number of the next pass. It starts at 0, and each `iter()` advances it."""
        self._epoch = _arrays.count(epoch, "epoch")

    def __iter__(self) -> Iterator[Any]:
        grown = self._input_nodes is None and self.data.num_nodes != len(self.dataset)
        if grown or not self._prepared_for.matches(self.data):
            self._prepare()
        seed = self._seed
        if seed is None:
            seed = int(
                torch.empty((), dtype=torch.int64, device="cpu").random_(generator=self._generator)
            )
        self._epoch += 1
        batches = self._loader.start(int(seed) & SEED_MASK, self._epoch - 1)
        return _Pass(map(self._finish, batches), len(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def _finish(self, raw: _native.RawBatch) -> Any:
        own, attributes = split_batch(raw)
        if self._input_ids is not None:
            own["input_id"] = self._input_ids[own["input_id"]]
        for name in ("n_id", "e_id", "edge_index", "input_id"):
            own[name] = torch.from_numpy(own[name])
        # As in PyG, an `n_id` or `e_id` of the user's own takes the place of ours.
        stored = {
            name: _tensor(array) for name, array in attributes.items()
        } | self._extras.for_batch(own)
        fields = own | stored | {name: own[name] for name in own if name not in ("n_id", "e_id")}
        sizes = {"num_nodes": len(own["n_id"]), "batch_size": len(own["input_id"])}
        batch = _pyg.like(self.data, fields | sizes)
        if self.transform is not None:
            batch = self.transform(batch)
        return batch.pin_memory() if self.pin_memory else batch


@dataclasses.dataclass
class _Pass(Iterator[Any]):
    """Has a length, as a DataLoader's iterator does."""

    batches: Iterator[Any]
    length: int

    def __next__(self) -> Any:
        return next(self.batches)

    def __len__(self) -> int:
        return self.length


def _tensor(array: _native.TypedArray) -> torch.Tensor:
    values, dtype = array
    tensor = torch.from_numpy(values)
    return tensor.view(torch.bfloat16) if dtype == "bfloat16" else tensor


def _seeds(
    input_nodes: ArrayLike | None, graph: GraphView
) -> tuple[NDArray[np.int64], NDArray[np.int64] | None]:
    """The seed nodes, and their `input_id`s where those are not their positions."""
    if input_nodes is None:
        return np.arange(graph.num_nodes), None
    if not isinstance(input_nodes, list | tuple) or (
        input_nodes and isinstance(input_nodes[0], bool)
    ):
        mask, dtype = _arrays.typed(input_nodes)
        if dtype == "bool":
            if mask.shape != (graph.num_nodes,):
                raise InvalidArgumentError(
                    f"input_nodes is a mask of shape {mask.shape} for {graph.num_nodes} nodes"
                )
            seeds = np.flatnonzero(mask)
            return seeds, seeds
    return _arrays.integers(input_nodes, "input_nodes"), None


def _is_data_loader_default(name: str, value: object) -> bool:
    parameters = inspect.signature(torch.utils.data.DataLoader.__init__).parameters
    if name not in parameters:
        raise TypeError(f"NeighborLoader got an unexpected argument {name!r}")
    default = parameters[name].default
    return type(value) is type(default) and value == default


def _refuse(**unsupported: bool) -> None:
    for name, given in unsupported.items():
        if given:
            raise NotImplementedError(
                f"AetherGraph's NeighborLoader supports only the default {name}"
            )


def _can_pin() -> bool:
    if not torch.cuda.is_available():
        warnings.warn(
            "pin_memory is set but there is no GPU, so memory is not pinned", stacklevel=3
        )
    return torch.cuda.is_available()
