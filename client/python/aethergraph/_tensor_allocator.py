"""Rows that are gathered by RDMA straight into torch's memory on a GPU."""

from __future__ import annotations

import functools
from typing import Any

import torch

from aethergraph._q8_tensors import TRAILER_BYTES, widen


class TensorAllocator:
    """Supplies the result of one gather, which a stream unknown to torch then writes."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._tensor = torch.empty(0)
        self._packed = False

    def __call__(self, dtype: str, shape: list[int]) -> int:
        """Returns the address of a new tensor, on whose memory no work is pending."""
        self._packed = dtype == "q8"
        if self._packed:
            dtype, shape = "uint8", [shape[0], shape[1] + TRAILER_BYTES]
        stream = _allocating_stream(self._device)
        with torch.cuda.stream(stream):
            self._tensor = torch.empty(shape, dtype=getattr(torch, dtype), device=self._device)
        stream.synchronize()
        return self._tensor.data_ptr()

    def hand_over(self) -> torch.Tensor:
        """The finished tensor, as safe to use as one that was made on the current stream."""
        self._tensor.record_stream(torch.cuda.current_stream(self._device))
        return widen(self._tensor) if self._packed else self._tensor


@functools.cache
def _allocating_stream(device: torch.device) -> Any:
    """torch reuses memory that the allocating stream may still be working on, so it is idle."""
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
