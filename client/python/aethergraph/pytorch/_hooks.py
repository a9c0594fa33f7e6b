"""PyG's hooks into a loader: its sampler, `collate_fn`, `filter_fn` and the two transforms."""

from __future__ import annotations

import abc
import copy
import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader
from torch_geometric.sampler import BaseSampler

from aethergraph import _arrays
from aethergraph._arrays import ArrayLike
from aethergraph.config import SamplingConfig
from aethergraph.errors import InvalidArgumentError
from aethergraph.pytorch import _pyg
from aethergraph.pytorch._sample import Output, Sample, from_output, ids_key, to_output
from aethergraph.pytorch._schedule import Plan
from aethergraph.pytorch._target import Target
from aethergraph.pytorch._tasks import Task
from aethergraph.pytorch.sampler import NeighborSampler
from aethergraph.subgraph import extra_fields


class PygHooks(DataLoader[Any], abc.ABC):
    """The part of `Loader` that makes a batch of a sample, and calls the user's code on the way."""

    data: Any
    neighbor_sampler: BaseSampler | None
    transform: Callable[[Any], Any] | None
    transform_sampler_output: Callable[[Any], Any] | None
    custom_cls: Callable[[], Any] | None
    filter_per_worker: bool
    _config: SamplingConfig
    _target: Target
    _task: Task
    _opened_for: _pyg.Fingerprint
    _own_sampler: NeighborSampler | None = None
    _as_made: SamplingConfig  # The modes that the loader's own sampler had when last seen.

    @abc.abstractmethod
    def _open(self) -> None:
        """Opens the graph of `data` anew."""

    @abc.abstractmethod
    def _delivered(self, batches: Iterator[Any]) -> Iterator[Any]:
        """The same batches, pinned or on the device if the user has asked for that."""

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
        return next(self._delivered(iter([self._from_output(out)])))

    def _take_samplers_modes(self) -> bool:
        """Adopts what the user has changed on the loader's sampler, and says if there was any."""
        if self._own_sampler is None or self._own_sampler._config == self._as_made:
            return False
        self._as_made = copy.deepcopy(self._own_sampler._config)
        attrs, raw = self._config.attrs, self._config.raw
        self._config = dataclasses.replace(self._as_made, attrs=attrs, raw=raw)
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
        return NeighborSampler._for_loader(self._target)

    @property
    def _has_own_hooks(self) -> bool:
        return any(
            hook in vars(self) or getattr(type(self), hook) is not getattr(PygHooks, hook)
            for hook in ("collate_fn", "filter_fn")
        )

    def _batches_by_hooks(self, plan: Plan) -> Iterator[Any]:
        """A pass that the user's `neighbor_sampler`, `collate_fn` or `filter_fn` takes part in."""
        task, custom = self._task, self.neighbor_sampler
        order = torch.tensor(plan.order) if plan.order.size else torch.arange(len(task.nodes))
        indexes = (order[begin:end] for begin, end in itertools.pairwise([0, *plan.ends]))
        if not self._has_own_hooks:
            outputs = map(lambda index: task.sample_with(custom, index), indexes)
            return self._delivered(map(self._from_output, outputs))
        collated = map(lambda index: self.collate_fn(index.tolist()), indexes)
        return collated if self.filter_per_worker else map(self.filter_fn, collated)

    def _transformed_batch(self, batch: Any) -> Any:
        return batch if self.transform is None else self.transform(batch)

    def _transformed(self, output: Any) -> Any:
        return (self.transform_sampler_output or (lambda same: same))(output)

    def _from_output(self, output: Output) -> Any:
        permutation = self._sampler().edge_permutation
        sample = from_output(self._transformed(output), self._target.schema, permutation)
        return self._assemble(self._target, self._task, sample)

    def _finish(self, target: Target, task: Task, sample: Sample) -> Any:
        if self.transform_sampler_output is not None:
            sample = self._through_output(target, sample)
        return self._assemble(target, task, sample)

    def _assemble(self, target: Target, task: Task, sample: Sample) -> Any:
        stores = target.to_stores(sample)
        task.place(sample.metadata, stores)
        template = target.template if self.custom_cls is None else self.custom_cls()
        batch = _pyg.assemble(stores, target.heterogeneous, template)
        # A batch that is widened on the device is not whole before, so `transform` must wait.
        return batch if target.delivery.widens_on is not None else self._transformed_batch(batch)

    def _through_output(self, target: Target, before: Sample) -> Sample:
        """A type keeps its attributes and extra fields if the user's function keeps its ids."""
        ids = {
            name: own[ids_key(name)].clone()
            for name, own in before.own.items()
            if ids_key(name) in own
        }
        output = self._transformed(to_output(before, target.heterogeneous))
        after = from_output(output, target.schema)
        after.epoch = before.epoch
        for name, old in ids.items():
            if (new := after.own[name][ids_key(name)]) is not None and old.equal(new):
                after.attributes[name] = before.attributes[name]
                after.own[name] |= extra_fields(before.own[name])
        return after
