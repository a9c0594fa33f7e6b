"""What the loaders share: passes over their inputs, and finishing each batch."""

from __future__ import annotations

import abc
import contextlib
import copy
import dataclasses
import itertools
import os
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, DistributedSampler
from torch_geometric.sampler import BaseSampler

from aethergraph import _arrays, _native, tracing
from aethergraph._arrays import ArrayLike, Ids
from aethergraph._storage import Size
from aethergraph.config import NO_IDS, SamplingConfig
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.external import External
from aethergraph.feature_cache import FeatureCache
from aethergraph.partitions import partitions_of
from aethergraph.pytorch import _pyg, _stand_ins
from aethergraph.pytorch._arguments import can_pin, open_features, refuse_unknown
from aethergraph.pytorch._cache import CachedReads
from aethergraph.pytorch._device import Ahead, Pinning, ToDevice, parse_device
from aethergraph.pytorch._pass import Pass, Progress
from aethergraph.pytorch._rdma_rows import GatheredToGpu, has_gpu_direct
from aethergraph.pytorch._schedule import Plan, Schedule
from aethergraph.pytorch._target import Output, Sample, Target, ids_key
from aethergraph.pytorch._tasks import Task
from aethergraph.pytorch.distributed import Rank, Share
from aethergraph.pytorch.sampler import NeighborSampler, draw_seed, make_config, modes_unlike
from aethergraph.rdma import RdmaFeatureClient
from aethergraph.sampling import SEED_MASK
from aethergraph.subgraph import extra_fields
from aethergraph.telemetry import LoaderStats
from aethergraph.view import pool_bytes

# A loader takes each of these by name, unless it has a parameter of its own for it.
_CONFIG_FIELDS = {field.name for field in dataclasses.fields(SamplingConfig)}
_SCHEDULED = {"batch_sampler", "batch_size", "drop_last", "rank", "sampler", "world_size"}
_REOPENED = {"_target", "_task", "_loader", "_opened_for", "_own_sampler"}


class Loader(DataLoader[Any], abc.ABC):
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
        attrs: The names of the attributes to fetch: all for None, and none for [].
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

    dataset: range  # type: ignore[assignment]
    _as_made: SamplingConfig  # The modes that the loader's own sampler had when last seen.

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
        partitions: ArrayLike | Mapping[str, ArrayLike] | str | bool | None = None,
        feature_source: str | RdmaFeatureClient | None = None,
        feature_cache: Size | FeatureCache | None = None,
        device: torch.device | str | int | None = None,
        rank: Rank = None,
        world_size: Rank = None,
        **others: Any,
    ) -> None:
        self._take_torchs_defaults()
        if (stand_in := _stand_ins.stand_in_of(batch_sampler)) is not None:
            partitions = None  # The stand-in decides the order, and perhaps this rank's share.
            if isinstance(stand_in, DistributedSampler):
                rank = world_size = None
        ours = {name: others.pop(name) for name in _CONFIG_FIELDS & others.keys()}
        refuse_unknown(self, others)
        if neighbor_sampler is None:
            self._config = make_config(**modes, **ours, attrs=attrs)
        elif ignored := [*ours, *modes_unlike(neighbor_sampler, modes)]:
            raise InvalidArgumentError(f"{ignored[0]} has no effect on a custom neighbor_sampler")
        else:
            self._config = SamplingConfig([], attrs=attrs)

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
        self._own_sampler: NeighborSampler | None = None
        self._typed = typed
        self._seed = seed
        self._epoch = 0
        # Of the newest pass; if its epoch is `_epoch`, it was loaded and the next pass resumes it.
        self._progress: Progress | None = None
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
        # The positions of the inputs that a pass takes, or None for all of them.
        self._selected = self._select_inputs()

    def _take_torchs_defaults(self) -> None:
        DataLoader.__init__(self, range(0))  # type: ignore[arg-type]
        del self.collate_fn  # The method takes the place of torch's default.

    @abc.abstractmethod
    def _make_task(self, target: Target) -> Task: ...

    def _inputs_have_changed(self) -> bool:
        return False

    def _select_inputs(self) -> Ids | None:
        """The positions of the inputs that a pass would take now, or None for all of them."""
        return None

    def _positions_of(self, ids: External) -> Ids:
        """Where the nodes are among the inputs."""
        raise InvalidArgumentError(
            f"a {type(self).__name__} is called with positions among its inputs, not with External "
            "ids: give those in edge_label_index"
        )

    def _open(self) -> None:
        cached = None
        if self.feature_cache is not None:
            cached = CachedReads(
                self.feature_cache, self.device, self.stats._cache, self.feature_source
            )
        self._target = Target(self.data, self._config, self._typed, cached)
        if self._own_sampler is not None:
            self._own_sampler._follow(self._target)
        if self.device is not None and self.device.type == "cuda":
            weakref.finalize(self._target, _native.unpin_pools).atexit = False  # type: ignore[misc]
        self._prepare()
        self._opened_for = _pyg.Fingerprint(self.data)

    def _prepare(self) -> None:
        task = self._make_task(self._target)
        cached, rdma = self._target.cached, self.feature_source
        # Without a cache, a transform runs on the host, and needs the whole batch there.
        target, on_host = self._target, self.transform is not None and cached is None
        self._had_transforms = self._has_transforms
        target.widens_on = None if on_host else self.device
        self._gpu_direct = cached is None and not on_host and has_gpu_direct(rdma, self.device)
        if self.neighbor_sampler is None:
            # If so, no code but ours sees a batch until it is on the device.
            unseen = target.takes_narrow_edges and self.transform_sampler_output is None
            own = target.own_source if unseen else None
            target.has_own_pool = own is not None and rdma is None
            source = graph = own or target.graph._source
            if rdma is not None:
                source = _native.with_rdma_features(
                    graph, rdma._client, leave_rows=self._gpu_direct
                )
            if cached is not None:  # The cache reads by RDMA only what it lacks.
                source = cached.wrap(graph)
            self._loader = self._native_loader(source, task, unseen)
        self._input_partitions = self._partitions_for(task)
        self._task = task
        inputs = range(len(task.nodes))
        samplers = _stand_ins.samplers_of(self._schedule, inputs, self.generator)
        vars(self).update(samplers, dataset=inputs)

    def _native_loader(self, source: _native.Source, task: Task, narrow: bool) -> _native.Loader:
        def create(narrow: bool) -> _native.Loader:
            return _native.Loader.create(
                source,
                *task.to_native(narrow_edges=narrow),
                *self._prefetch,
                self.stats._native,
                keep_q8=self._target.widens_on is not None,
                pool_bytes=pool_bytes(),
            )

        if narrow:
            with contextlib.suppress(StateError):  # An older daemon has only 64-bit ids.
                return create(narrow=True)
        return create(narrow=False)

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

    def __len__(self) -> int:
        return self._schedule.length(self._inputs_of_a_pass)

    def set_epoch(self, epoch: int) -> None:
        """Sets the number of the next pass. It starts at 0, and each `iter()` advances it.

        A sampler that has `set_epoch`, as torch's `DistributedSampler` does, is told too.
        """
        epoch = _arrays.count(epoch, "epoch")
        for tell in self._schedule.of_samplers("set_epoch"):
            tell(epoch)
        self._progress = self._loaded() if epoch == self._epoch else None
        self._epoch = epoch

    def state_dict(self) -> dict[str, Any]:
        """Where the newest pass has come to, or after its end, the number of the next."""
        if self._progress is None or self._progress.ended:
            return {"epoch": self._epoch}
        return self._progress.to_state()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next pass is the rest of the saved one, unless `set_epoch` names another."""
        if "epoch" not in state:
            raise InvalidArgumentError("this is not a loader's state: it has no 'epoch'")
        epoch = _arrays.count(state["epoch"], "epoch")
        self._refresh()
        self._selected = self._select_inputs()
        self._progress = Progress.from_state(state, self._layout()) if "seed" in state else None
        self._epoch = epoch

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        self._refresh()
        self._selected = self._select_inputs()
        layout = self._layout()
        self._progress = self._loaded() or Progress(self._epoch, self._draw_seed(), layout=layout)
        self._progress.check(layout)
        self._epoch += 1
        return self._start(self._progress)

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

    def collate_fn(self, index: ArrayLike) -> Any:
        """Samples for the inputs at these positions, on the calling thread, as in PyG.

        A pass calls this and `filter_fn` only if they have been overridden.
        """
        if not self._opened_for.matches(self.data):
            self._open()
        positions = torch.tensor(_arrays.integers(index, "index"))
        output = self._task.sample_with(self._sampler(), positions)
        return self.filter_fn(output) if self.filter_per_worker else output

    def filter_fn(self, out: Output) -> Any:
        """Makes a batch of a sampler's output."""
        if self._config.blocks:
            raise InvalidArgumentError("a sampler's output has no blocks, so filter_fn makes none")
        return next(self._delivered(self._target, iter([self._from_output(out)])))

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
        later = {"_selected": None, "feature_cache": None, "filter_per_worker": False}
        self._own_sampler = None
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

    def _take_samplers_modes(self) -> bool:
        """Adopts what the user has changed on the loader's sampler, and says if there was any."""
        if self._own_sampler is None or self._own_sampler._config == self._as_made:
            return False
        self._as_made = copy.deepcopy(self._own_sampler._config)
        self._config = dataclasses.replace(self._as_made, attrs=self._config.attrs)
        return True

    def _sampler(self) -> BaseSampler:
        """PyG's `node_sampler` or `link_sampler`. A change to its modes shows in the next pass."""
        if self.neighbor_sampler is not None:
            return self.neighbor_sampler
        if self._own_sampler is None:
            self._own_sampler = self._make_sampler()
            self._as_made = copy.deepcopy(self._own_sampler._config)
        return self._own_sampler

    def _make_sampler(self) -> NeighborSampler:
        return NeighborSampler._like(self._target)

    @property
    def _inputs_of_a_pass(self) -> Sized:
        return self.dataset if self._selected is None else self._selected

    def _draw_seed(self) -> int:
        return draw_seed(self.generator) if self._seed is None else int(self._seed) & SEED_MASK

    def _loaded(self) -> Progress | None:
        return self._progress if self._progress and self._progress.epoch == self._epoch else None

    def _layout(self) -> dict[str, Any]:
        """What decides which inputs a batch has."""
        schedule = self._schedule
        return {
            "inputs": len(self._inputs_of_a_pass),
            "batch_size": schedule.batch_size,
            "shuffle": schedule.shuffle,
            "drop_last": schedule.drop_last,
            "partitions": schedule.aligned,
            "sampler": schedule.is_custom,
            "sampler_rank": next(map(str, schedule.of_samplers("rank")), None),
            "world_size": schedule.share.world_size,
            # If so, the shuffle is not that of the pass's seed.
            "unseeded_ranks": self._seed is None and schedule.share.world_size > 1,
        }

    def _start(self, progress: Progress, end: int | None = None) -> Pass:
        """The batches from where `progress` is, up to `end`."""
        seed, epoch = progress.seed, progress.epoch
        # Ranks must shuffle alike, and each has drawn a seed of its own.
        common = 0 if self._layout()["unseeded_ranks"] else seed
        whole = progress.drawn or self._draw_plan(common, epoch)
        if self._schedule.is_custom:
            progress.drawn = whole
        plan = whole.part(progress.batches, end)
        name = "hetero_epoch" if self._target.heterogeneous else "epoch"
        span = tracing.span(name, epoch=epoch, batches=len(plan.ends), rank=self.rank)
        return Pass(lambda: self._batches(seed, epoch, plan), len(plan.ends), progress, span)

    def _draw_plan(self, seed: int, epoch: int) -> Plan:
        partitions, selected = self._input_partitions, self._selected
        if selected is None:
            return self._schedule.draw(len(self.dataset), partitions, seed, epoch)
        if self._schedule.is_custom:
            return self._schedule.draw(len(self.dataset), partitions, seed, epoch).only(selected)
        if self._schedule.aligned:
            partitions = partitions[selected]
        plan = self._schedule.draw(len(selected), partitions, seed, epoch)
        return dataclasses.replace(
            plan, order=selected[plan.order] if plan.order.size else selected
        )

    def _batches(self, seed: int, epoch: int, plan: Plan) -> Iterator[Any]:
        target, task, custom = self._target, self._task, self.neighbor_sampler
        if custom is None and not self._has_own_hooks:
            with _starting_threads_on(self._cores):
                raw = self._loader.start(seed, epoch, plan.order, plan.ends, plan.first_index)
            samples: Iterator[Sample] = map(task.from_raw, raw)
            if self._gpu_direct and self.feature_source and self.device:
                samples = GatheredToGpu(samples, self.feature_source, self.device)
            batches = map(lambda sample: self._finish(target, task, sample), samples)
            return self._delivered(target, batches)
        order = torch.tensor(plan.order) if plan.order.size else torch.arange(len(task.nodes))
        indexes = (order[begin:end] for begin, end in itertools.pairwise([0, *plan.ends]))
        if not self._has_own_hooks:
            outputs = map(lambda index: task.sample_with(custom, index), indexes)
            return self._delivered(target, map(self._from_output, outputs))
        collated = map(lambda index: self.collate_fn(index.tolist()), indexes)
        return collated if self.filter_per_worker else map(self.filter_fn, collated)

    @property
    def _has_own_hooks(self) -> bool:
        return any(
            hook in vars(self) or getattr(type(self), hook) is not getattr(Loader, hook)
            for hook in ("collate_fn", "filter_fn")
        )

    def _delivered(self, target: Target, batches: Iterator[Any]) -> Iterator[Any]:
        if self.device is not None:
            late = self._transformed_batch if self._has_rows_on_device else None
            return Ahead(batches, ToDevice(self.device, late), target.has_learned_tensors)
        if self.pin_memory:
            return Ahead(batches, Pinning(), target.has_learned_tensors)
        return batches

    @property
    def _has_rows_on_device(self) -> bool:
        """If so, a batch is not whole until it is on the device, so `transform` must wait."""
        return self._target.widens_on is not None

    def _transformed_batch(self, batch: Any) -> Any:
        return batch if self.transform is None else self.transform(batch)

    def _transformed(self, output: Any) -> Any:
        return (self.transform_sampler_output or (lambda same: same))(output)

    def _from_output(self, output: Output) -> Any:
        permutation = self._sampler().edge_permutation
        sample = self._target.from_output(self._transformed(output), permutation)
        return self._assemble(self._target, self._task, sample)

    def _finish(self, target: Target, task: Task, sample: Sample) -> Any:
        if self.transform_sampler_output is not None:
            sample = self._through_output(target, sample)
        return self._assemble(target, task, sample)

    def _assemble(self, target: Target, task: Task, sample: Sample) -> Any:
        stores = target.to_stores(sample)
        task.place(sample.metadata, stores)
        template = self.data if self.custom_cls is None else self.custom_cls()
        batch = _pyg.assemble(stores, target.heterogeneous, template)
        return batch if self._has_rows_on_device else self._transformed_batch(batch)

    def _through_output(self, target: Target, before: Sample) -> Sample:
        """A type keeps its attributes and extra fields if the user's function keeps its ids."""
        ids = {
            name: own[ids_key(name)].clone()
            for name, own in before.own.items()
            if ids_key(name) in own
        }
        after = target.from_output(self._transformed(target.to_output(before)))
        after.epoch = before.epoch
        for name, old in ids.items():
            if (new := after.own[name][ids_key(name)]) is not None and old.equal(new):
                after.attributes[name] = before.attributes[name]
                after.own[name] |= extra_fields(before.own[name])
        return after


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
