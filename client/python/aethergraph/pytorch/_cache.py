"""Reads through a feature cache, and keeps its rows on a device.

The native cache makes every decision, and on the host it also moves the rows. For a device it only
queues the movements (see client/cache/device_queue.h), which `Tables` carries out with torch.
"""

from __future__ import annotations

import collections
import dataclasses
import functools
import threading
from typing import Any

import torch

from aethergraph import _native
from aethergraph._arrays import Ids
from aethergraph._native import CacheAction, CacheStep, Kind
from aethergraph.feature_cache import FeatureCache
from aethergraph.pytorch import _pyg, _q8
from aethergraph.pytorch._device import Deferred, in_own_pool, upload
from aethergraph.rdma import RdmaFeatureClient

# Rows are opaque, so they are moved as the widest of these words that divides them.
_WORDS = torch.int64, torch.int32, torch.int16, torch.uint8


class CachedReads:
    """One user's way to a cache, which is on `device`, or on the host if that is None."""

    def __init__(
        self,
        cache: FeatureCache,
        device: torch.device | None,
        stats: _native.CacheStats,
        rdma: RdmaFeatureClient | None = None,
    ) -> None:
        make_tables = None if device is None else functools.partial(Tables, device)
        self._cache, self._tables = cache._open(str(device or "the host"), make_tables)
        self._device = device
        self._stats = stats
        self._rdma = None if rdma is None else rdma._client

    def wrap(
        self, source: _native.Source, rdma: _native.RdmaFeatureClient | None
    ) -> _native.Source:
        """The same graph, read through the cache. Its batches then need `complete`."""
        return self._cache.wrap(source, self._stats, rdma)

    def complete(self, own: dict[str, Any], attributes: dict[str, Any]) -> None:
        """Takes the tickets out of one type's `own` fields, and defers their attributes."""
        if self._tables is None:
            return
        for key in [key for key in own if key.startswith(_native.CACHED_PREFIX)]:
            name = key.removeprefix(_native.CACHED_PREFIX)
            ticket, fetched = own.pop(key), attributes[name]
            if isinstance(fetched, _q8.Packed):
                rows = _CachedRows(self._tables, ticket, fetched.rows)
                attributes[name] = _q8.Packed(rows, fetched.device)
            else:
                attributes[name] = _CachedRows(self._tables, ticket, fetched)

    def rows(self, source: _native.Source, owner: tuple[Kind, int], name: str, ids: Ids) -> Any:
        """An attribute's rows, as a batch has them."""
        type_id = {"kind": owner[0], "index": owner[1]}
        _, fields = self.wrap(source, self._rdma).read(
            "features", type=type_id, name=name, ids=ids, zeros_for_deleted_nodes=True
        )
        own: dict[str, Any] = {}
        attributes: dict[str, Any] = {}
        for _, _, key, is_attribute, array in fields:
            (attributes if is_attribute else own)[key] = _q8.tensor_for(self._device, array)
        self.complete(own, attributes)
        return attributes[name]


class Tables:
    """A cache's rows on a device. All calls must be made on the same stream."""

    def __init__(self, device: torch.device) -> None:
        self.queue = _native.DeviceQueue()
        self._device = device
        # The arrays of steps are in the cache's pool, which no user sees.
        self._uploader = _native.PoolUploader()
        self._lock = threading.Lock()
        self._tables: dict[int, torch.Tensor] = {}
        # A step stays here until it has succeeded, so that a failed allocation loses none.
        self._due: collections.deque[CacheStep] = collections.deque()
        # The reads that have been carried out and not collected, by their tickets.
        self._results: dict[int, tuple[CacheStep, torch.Tensor]] = {}

    def rows(self, ticket: int, positions: torch.Tensor, fetched: torch.Tensor) -> torch.Tensor:
        """The cached rows of a ticket, with the `fetched` ones at their `positions`."""
        # A table that was made in inference mode could not be written outside it.
        with self._lock, torch.inference_mode(False):
            self._due.extend(self.queue.take_steps_for(ticket))
            while self._due:
                self._carry_out(self._due[0])
                self._due.popleft()
            _, words = self._results.pop(ticket)
            self._results = {key: read for key, read in self._results.items() if read[0].awaited}
            if len(positions):
                self._put(words, positions, fetched)
            return words.view(torch.uint8).view(fetched.dtype).view(-1, *fetched.shape[1:])

    def _carry_out(self, step: CacheStep) -> None:
        if step.action == CacheAction.RESIZE:
            self._resize(step)
        elif step.action == CacheAction.WRITE:
            self._put(self._tables[step.table], self._own(step.slots()), self._own(step.rows()))
        elif step.awaited:
            slots = upload(self._own(step.slots()), self._device)
            self._results[step.number] = step, self._tables[step.table].index_select(0, slots)

    def _own(self, array: _native.TypedArray) -> torch.Tensor:
        return in_own_pool(_pyg.tensor(array), self._uploader)

    def _resize(self, step: CacheStep) -> None:
        if step.number == 0:
            del self._tables[step.table]
            return
        word = next(word for word in _WORDS if step.row_bytes % word.itemsize == 0)
        shape = step.number, step.row_bytes // word.itemsize
        table = torch.empty(shape, dtype=word, device=self._device)
        if (old := self._tables.get(step.table)) is not None:
            table[: len(old)] = old[: len(table)]
        self._tables[step.table] = table

    def _put(self, words: torch.Tensor, where: torch.Tensor, rows: torch.Tensor) -> None:
        rows = upload(rows, self._device).view(len(rows), -1).view(torch.uint8).view(words.dtype)
        words.index_copy_(0, upload(where, self._device).long(), rows)


@dataclasses.dataclass(frozen=True, eq=False)
class _CachedRows(Deferred):
    tables: Tables
    # The ticket, and then the positions of the fetched rows. The read is awaited while it lives.
    ticket: torch.Tensor
    fetched: torch.Tensor

    def make(self) -> torch.Tensor:
        return self.tables.rows(int(self.ticket[0]), self.ticket[1:], self.fetched)
