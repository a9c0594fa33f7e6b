"""The way of a loader's batches: the source that they are read from, and the copy to a device."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch

from aethergraph import _native
from aethergraph.errors import StateError
from aethergraph.pytorch._device import Ahead, Pinning, ToDevice
from aethergraph.pytorch._rdma_rows import has_gpu_direct
from aethergraph.pytorch._target import Target
from aethergraph.pytorch._tasks import Task
from aethergraph.rdma import RdmaFeatureClient
from aethergraph.telemetry import LoaderStats
from aethergraph.view import pool_bytes


class Pipeline:
    """It never changes, so a pass keeps its way when the loader gets another for the next pass.

    Args:
        has_transform: Whether the loader has a `transform`.
        has_output_transform: Whether it has a `transform_sampler_output`.

    Attributes:
        target: A copy of the given one, which makes samples for this way.
    """

    def __init__(
        self,
        target: Target,
        device: torch.device | None,
        rdma: RdmaFeatureClient | None,
        has_transform: bool,
        has_output_transform: bool,
    ) -> None:
        # Without a cache, a transform runs on the host, and needs the whole batch there.
        widens_on = None if has_transform and target.cached is None else device
        gpu_direct = target.cached is None and has_gpu_direct(rdma, widens_on)
        # If so, no code but ours sees a batch until it is on the device.
        unseen = widens_on is not None and not has_output_transform and target.takes_narrow_edges
        self._device = device
        self._rdma = rdma
        self._narrow = unseen
        self._own_source = target.own_source if unseen and rdma is None else None
        self.target = target.towards(
            widens_on, self._own_source is not None, rdma if gpu_direct else None
        )
        if device is not None and device.type == "cuda":
            weakref.finalize(self, _native.unpin_pools).atexit = False  # type: ignore[misc]

    def native_loader(
        self, task: Task, threads: int, depth: int, stats: LoaderStats
    ) -> _native.Loader:
        def create(narrow: bool) -> _native.Loader:
            return _native.Loader.create(
                self._source(),
                *task.to_native(narrow_edges=narrow),
                threads,
                depth,
                stats._native,
                keep_q8=self.target.widens_on is not None,
                pool_bytes=pool_bytes(),
            )

        if self._narrow:
            with contextlib.suppress(StateError):  # An older daemon has only 64-bit ids.
                return create(narrow=True)
        return create(narrow=False)

    def deliver(
        self, batches: Iterator[Any], pin_memory: bool, transform: Callable[[Any], Any]
    ) -> Iterator[Any]:
        """`transform` is applied here only to batches that are not whole before the device."""
        if self._device is not None:
            late = None if self.target.widens_on is None else transform
            return Ahead(batches, ToDevice(self._device, late), self.target.has_learned_tensors)
        if pin_memory:
            return Ahead(batches, Pinning(), self.target.has_learned_tensors)
        return batches

    def _source(self) -> _native.Source:
        target = self.target
        graph = self._own_source or target.graph._source
        if target.cached is not None:  # The cache reads by RDMA only what it lacks.
            return target.cached.wrap(graph)
        if self._rdma is None:
            return graph
        leave_rows = target.gpu_direct is not None
        return _native.with_rdma_features(graph, self._rdma._client, leave_rows=leave_rows)
