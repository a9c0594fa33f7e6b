"""Has a loader's node features come by RDMA straight to its GPU, past the host's memory."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch

from aethergraph import _native
from aethergraph.errors import StateError
from aethergraph.pytorch._device import on_copy_stream
from aethergraph.pytorch._target import Sample
from aethergraph.rdma import RdmaFeatureClient

# Each gather in progress holds a batch's rows on the GPU.
_GATHERS_AT_ONCE = 2


def has_gpu_direct(client: RdmaFeatureClient | None, device: torch.device | None) -> bool:
    """Whether the client's card writes straight to that GPU."""
    try:
        return client is not None and device is not None and client.path(device).gpu_direct
    except StateError:  # Without NVRTC, for example, rows can still come by way of the host.
        return False


class GatheredToGpu(Iterator[Sample]):
    """Completes samples whose rows the native source has left out, on threads, and in order."""

    def __init__(
        self, samples: Iterator[Sample], client: RdmaFeatureClient, device: torch.device
    ) -> None:
        self._samples = samples
        self._client = client
        self._device = device
        self._threads = ThreadPoolExecutor(_GATHERS_AT_ONCE, "aethergraph-gather")
        self._started: collections.deque[Future[Sample]] = collections.deque()

    def __next__(self) -> Sample:
        while len(self._started) < _GATHERS_AT_ONCE:
            try:
                self._started.append(self._threads.submit(self._complete, next(self._samples)))
            except StopIteration:
                break
            except Exception as error:  # It is raised in its batch's turn.
                self._started.append(Future())
                self._started[-1].set_exception(error)
        if not self._started:
            raise StopIteration
        return self._started.popleft().result()

    def _complete(self, sample: Sample) -> Sample:
        for node_type, own in sample.own.items():
            for key in [key for key in own if key.startswith(_native.ROWS_TO_GATHER)]:
                name = key.removeprefix(_native.ROWS_TO_GATHER)
                with on_copy_stream(self._device):  # Rows of q8 are widened on it.
                    rows = self._client.gather_tensor(
                        own.pop(key), name, str(node_type), self._device
                    )
                sample.attributes[node_type][name] = rows
        return sample
