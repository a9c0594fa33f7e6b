"""Chooses the source that a loader's batches are read from, and copies them to their device."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch

from aethergraph import _native
from aethergraph._sizes import pool_bytes
from aethergraph.pytorch._device import Ahead, Pinning, ToDevice
from aethergraph.pytorch._rdma_rows import has_gpu_direct
from aethergraph.pytorch._target import Delivery, Target
from aethergraph.pytorch._tasks import Task
from aethergraph.rdma import RdmaFeatureClient
from aethergraph.telemetry import LoaderStats


class Pipeline:
    """Brings batches from the graph to the device, through any cache or RDMA client.

    A pipeline never changes. A loader makes a new one instead, and running passes keep the old.

    Args:
        has_transform: Whether the loader has a `transform`.
        shows_samples: Whether the user's code makes samples, or sees them before they are batches.

    Attributes:
        target: A copy of the given one, whose `delivery` suits this pipeline.
    """

    def __init__(
        self,
        target: Target,
        device: torch.device | None,
        rdma: RdmaFeatureClient | None,
        has_transform: bool,
        shows_samples: bool,
    ) -> None:
        # Without a cache, a transform runs on the host, and needs the whole batch there.
        widens_on = None if has_transform and target.cached is None else device
        gpu_direct = rdma if target.cached is None and has_gpu_direct(rdma, widens_on) else None
        self._device = device
        self._graph = target.graph._source
        self._rdma = None if rdma is None else rdma._client
        uploader = None
        # Pools may be pinned only if no code but ours sees a batch until it is on the device.
        if widens_on is not None and not shows_samples:
            self._graph, uploader = target.own_source
            if self._rdma is not None and gpu_direct is None:
                self._rdma = self._rdma.with_own_pool(pool_bytes())
        self.target = target.with_delivery(Delivery(widens_on, uploader, gpu_direct))

    def native_loader(
        self, task: Task, threads: int, depth: int, stats: LoaderStats
    ) -> _native.Loader:
        delivery = self.target.delivery
        narrow = delivery.uploader is not None and not self.target.needs_wide_edges
        return _native.Loader.create(
            self._source(),
            *task.to_native(narrow_ids=narrow),
            threads,
            depth,
            stats._native,
            keep_q8=delivery.widens_on is not None,
            pool_bytes=pool_bytes(),
        )

    def deliver(
        self, batches: Iterator[Any], pin_memory: bool, transform: Callable[[Any], Any]
    ) -> Iterator[Any]:
        """`transform` is applied here only to batches that are not whole before the device."""
        if self._device is not None:
            late = None if self.target.delivery.widens_on is None else transform
            return Ahead(batches, ToDevice(self._device, late), self.target.has_learned_tensors)
        if pin_memory:
            return Ahead(batches, Pinning(), self.target.has_learned_tensors)
        return batches

    def _source(self) -> _native.Source:
        graph, rdma, cached = self._graph, self._rdma, self.target.cached
        if rdma is None:
            return graph if cached is None else cached.wrap(graph, None)
        if cached is None:
            leave_rows = self.target.delivery.gpu_direct is not None
            return _native.with_rdma_features(graph, rdma, leave_rows=leave_rows)
        rdma.check_exports_some(graph)
        return cached.wrap(graph, rdma)  # The cache reads by RDMA only what it lacks.
