"""What the loaders share: their arguments, and the graph that they keep open.

`Resumable` has a loader's passes, `PygHooks` makes batches of its samples, and a `Pipeline` brings
those from the graph to the device.
"""

from __future__ import annotations

import abc
import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, DistributedSampler
from torch_geometric.sampler import BaseSampler

from aethergraph import _arrays
from aethergraph._arrays import ArrayLike, Ids
from aethergraph._sizes import Size
from aethergraph.config import NO_IDS, SamplingConfig
from aethergraph.errors import InvalidArgumentError
from aethergraph.external import External
from aethergraph.feature_cache import FeatureCache
from aethergraph.partitions import partitions_of
from aethergraph.pytorch import _pyg, _stand_ins
from aethergraph.pytorch._arguments import can_pin, check_kinds, open_features, refuse_unknown
from aethergraph.pytorch._cache import CachedReads
from aethergraph.pytorch._device import parse_device
from aethergraph.pytorch._hooks import PygHooks
from aethergraph.pytorch._pipeline import Pipeline
from aethergraph.pytorch._resumable import Resumable
from aethergraph.pytorch._schedule import Plan, Schedule
from aethergraph.pytorch._target import Target
from aethergraph.pytorch._tasks import Task
from aethergraph.pytorch.distributed import Rank, Share
from aethergraph.pytorch.sampler import make_config, modes_unlike
from aethergraph.rdma import RdmaFeatureClient
from aethergraph.telemetry import LoaderStats

# A loader takes each of these by name, unless it has a parameter of its own for it.
_CONFIG_FIELDS = {field.name for field in dataclasses.fields(SamplingConfig)}
_SCHEDULED = {"batch_sampler", "batch_size", "drop_last", "rank", "sampler", "world_size"}
_REOPENED = {"_target", "_task", "_loader", "_pipeline", "_opened_for", "_own_sampler"}


class Loader(Resumable, PygHooks):
    """Makes batches ahead on native threads. They stay valid for as long as they are kept.

    It takes the keyword arguments of PyG's loaders and of torch's `DataLoader`; one that it cannot
    honour is an error. It also takes the other fields of `SamplingConfig`, such as `direction` and
    `time_window`, and these.

    Args:
        num_workers: The number of threads, if `num_threads` is not given.
        prefetch_factor: How many batches each thread makes ahead.
        seed: With the epoch number, it fixes every byte of a pass, but for the draws of a custom
            `neighbor_sampler`. By default each pass draws one from `generator`, or from torch's.
        num_threads: By default one for each core, up to eight.
        attrs: The names of the attributes to fetch: all but text and lists for None, none for [].
        raw: Whether text and lists come as a `Ragged` of tensors, and not as Python lists.
        partitions: Makes each batch from one partition after another. It is an array by node id, a
            dict of them by type, the name of a node attribute, or True for `rabbit_partitions`.
        feature_source: "rdma://HOST:PORT", or an `RdmaFeatureClient`, to gather node features by.
        feature_cache: Keeps node features where the batches go: "all" of them, or the most used
            that fit in a size such as "8G" or a number of bytes. A `FeatureCache` can be shared.
        device: A GPU for the batches. Each is copied while the last is in use. `transform` runs
            before that, but with a `feature_cache` afterwards, on the GPU.
        rank, world_size: This process takes its share of each pass, as with torch's
            `DistributedSampler`. `rank="auto"` takes both from `torch.distributed`.

    Attributes:
        sampler, batch_sampler: The user's own. By default they are torch's, and tell tools whether
            the loader shuffles and shares its inputs; it does not draw from them.
        stats: How often a batch was ready when it was asked for, and a row was in the
            `feature_cache`, over all passes.
    """

    def __init__(
        self,
        data: Any,
        modes: dict[str, Any],
        typed: bool,
        *,
        neighbor_sampler: BaseSampler | None,
        transform: Callable[[Any], Any] | None,
        transform_sampler_output: Callable[[Any], Any] | None,
        custom_cls: Callable[[], Any] | None = None,
        batch_size: int = 1,
        shuffle: bool | None = False,
        sampler: Any = None,
        batch_sampler: Any = None,
        drop_last: bool = False,
        pin_memory: bool = False,
        num_workers: int = 0,
        prefetch_factor: int | None = None,
        generator: torch.Generator | None = None,
        seed: int | None = None,
        num_threads: int | None = None,
        attrs: Sequence[str] | None = None,
        raw: bool = False,
        partitions: ArrayLike | Mapping[str, ArrayLike] | str | bool | None = None,
        feature_source: str | RdmaFeatureClient | None = None,
        feature_cache: Size | FeatureCache | None = None,
        device: torch.device | str | int | None = None,
        rank: Rank = None,
        world_size: Rank = None,
        **others: Any,
    ) -> None:
        check_kinds(
            attrs=attrs,
            batch_sampler=batch_sampler,
            custom_cls=custom_cls,
            generator=generator,
            neighbor_sampler=neighbor_sampler,
            sampler=sampler,
            seed=seed,
            transform=transform,
            transform_sampler_output=transform_sampler_output,
        )
        self._take_torchs_defaults()
        if (stand_in := _stand_ins.stand_in_of(batch_sampler)) is not None:
            partitions = None  # The stand-in decides the order, and perhaps this rank's share.
            if isinstance(stand_in, DistributedSampler):
                rank = world_size = None
        ours = {name: others.pop(name) for name in _CONFIG_FIELDS & others.keys()}
        refuse_unknown(self, others)
        if neighbor_sampler is None:
            self._config = make_config(**modes, **ours, attrs=attrs, raw=raw)
        elif ignored := [*ours, *modes_unlike(neighbor_sampler, modes)]:
            raise InvalidArgumentError(f"{ignored[0]} has no effect on a custom neighbor_sampler")
        else:
            self._config = SamplingConfig([], attrs=attrs, raw=raw)

        self.data = data
        vars(self).update(modes)  # Lightning reads a loader's arguments from its attributes.
        self.neighbor_sampler = neighbor_sampler
        self.transform = transform
        self.transform_sampler_output = transform_sampler_output
        self.custom_cls = custom_cls
        self.batch_size = _arrays.count(batch_size, "batch_size", 1)
        self.pin_memory = pin_memory and can_pin()
        self.device = parse_device(device)
        self.feature_source = open_features(feature_source, neighbor_sampler)
        self.feature_cache = FeatureCache._of(feature_cache)
        self.filter_per_worker = False
        self.drop_last = drop_last
        self.num_workers = num_workers
        self.prefetch_factor = prefetch_factor
        self.generator = generator
        self.stats = LoaderStats()
        self._cores: Sequence[int] | None = None
        self._typed = typed
        self._seed = seed
        share = Share.of(rank, world_size)
        self.rank, self.world_size = share.rank, share.world_size
        self._partitions = None if partitions is False else partitions
        aligned = self._partitions is not None
        self._schedule = Schedule(
            self.batch_size, bool(shuffle), bool(drop_last), sampler, batch_sampler, aligned, share
        )
        threads = _arrays.count(num_workers, "num_workers")
        if num_threads is not None:
            threads = _arrays.count(num_threads, "num_threads", 1)
        depth = 2 if prefetch_factor is None else prefetch_factor
        self._prefetch = threads, _arrays.count(depth, "prefetch_factor", 1)
        self._open()
        self._selected = self._select_inputs()

    def _take_torchs_defaults(self) -> None:
        DataLoader.__init__(self, range(0))  # type: ignore[arg-type]
        del self.collate_fn  # The method takes the place of torch's default.

    @abc.abstractmethod
    def _make_task(self, target: Target) -> Task: ...

    def _inputs_have_changed(self) -> bool:
        return False

    def _positions_of(self, ids: External) -> Ids:
        """Where the nodes are among the inputs."""
        raise InvalidArgumentError(
            f"a {type(self).__name__} is called with positions among its inputs, not with External "
            "ids: give those in edge_label_index"
        )

    def _open(self) -> None:
        cache, rdma = self.feature_cache, self.feature_source
        cached = None if cache is None else CachedReads(cache, self.device, self.stats._cache, rdma)
        self._target = Target(self.data, self._config, self._typed, cached)
        if self._own_sampler is not None:
            self._own_sampler._switch_to(self._target)
        self._prepare()
        self._opened_for = _pyg.Fingerprint(self.data)

    def _prepare(self) -> None:
        self._had_transforms = self._has_transforms
        on_batches, on_samples = self._has_transforms
        shows_samples = on_samples or self.neighbor_sampler is not None
        pipeline = Pipeline(
            self._target, self.device, self.feature_source, on_batches, shows_samples
        )
        task = self._make_task(pipeline.target)
        if self.neighbor_sampler is None:
            self._loader = pipeline.native_loader(task, *self._prefetch, self.stats)
        self._pipeline, self._target = pipeline, pipeline.target
        self._input_partitions = self._partitions_for(task)
        self._task = task
        inputs = range(len(task.nodes))
        samplers = _stand_ins.samplers_of(self._schedule, inputs, self.generator)
        vars(self).update(samplers, dataset=inputs)

    def __call__(self, index: ArrayLike) -> Any:
        """One batch, from the inputs at these positions, or from those that an `External` names."""
        self._refresh()
        if isinstance(index, External):
            index = self._positions_of(index)
        order = _arrays.integers(index, "index")
        plan = Plan(order, np.array([len(order)]))
        return next(self._batches(self._draw_seed(), self._epoch, plan))

    @property
    def input_data(self) -> Any:
        """All the seeds or links, as PyG's `NodeSamplerInput` or `EdgeSamplerInput`."""
        return self._task.inputs

    @contextlib.contextmanager
    def enable_cpu_affinity(
        self, loader_cores: Sequence[int | Sequence[int]] | None = None
    ) -> Iterator[None]:
        """The threads of passes that start in the block share these cores, or by default any."""
        self._cores = np.hstack(loader_cores).tolist() if loader_cores else None
        try:
            yield
        finally:
            self._cores = None

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _SCHEDULED and "_schedule" in vars(self):
            raise InvalidArgumentError(f"{name} cannot be set once the loader has been made")
        object.__setattr__(self, name, value)

    def __getstate__(self) -> dict[str, Any]:
        if self._take_samplers_modes():
            self._open()
        return {key: value for key, value in vars(self).items() if key not in _REOPENED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Earlier releases pickled none of these.
        later = {"feature_cache": None, "filter_per_worker": False}
        self._take_torchs_defaults()
        vars(self).update(later | state)
        self._open()

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def _refresh(self) -> None:
        if self._take_samplers_modes() or not self._opened_for.matches(self.data):
            self._open()
        elif self._inputs_have_changed() or self._had_transforms != self._has_transforms:
            self._prepare()

    @property
    def _has_transforms(self) -> tuple[bool, bool]:
        return self.transform is not None, self.transform_sampler_output is not None

    def _partitions_for(self, task: Task) -> Ids:
        given, graph, nodes = self._partitions, self._target.graph, task.nodes.numpy()
        if given is None:
            return NO_IDS
        if isinstance(given, str):
            rows = graph._rows(given, nodes, task.node_type, None, zeros=True)
            return _arrays.integers(_arrays.to_numpy(rows), "partitions")
        if given is True:
            given = graph.rabbit_partitions()
        if isinstance(given, Mapping):
            given = given.get(task.node_type, [])
        return partitions_of(given, nodes)

    def _batches(self, seed: int, epoch: int, plan: Plan) -> Iterator[Any]:
        if self.neighbor_sampler is not None or self._has_own_hooks:
            return self._batches_by_hooks(plan)
        target, task = self._target, self._task
        with _starting_threads_on(self._cores):
            raw = self._loader.start(seed, epoch, plan.order, plan.ends, plan.first_index)
        return self._delivered(map(lambda one: self._finish(target, task, task.from_raw(one)), raw))

    def _delivered(self, batches: Iterator[Any]) -> Iterator[Any]:
        return self._pipeline.deliver(batches, self.pin_memory, self._transformed_batch)


@contextlib.contextmanager
def _starting_threads_on(cores: Sequence[int] | None) -> Iterator[None]:
    """A new thread has the cores of the one that starts it."""
    if cores is None:
        yield
        return
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, own)
