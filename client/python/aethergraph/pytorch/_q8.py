"""Takes q8 rows to a device as they are stored, and widens them there."""

from __future__ import annotations

import dataclasses
from typing import Any

import torch

from aethergraph import _native
from aethergraph._q8_tensors import widen
from aethergraph.pytorch import _pyg
from aethergraph.pytorch._device import Deferred, upload


@dataclasses.dataclass(frozen=True, eq=False)
class Packed(Deferred):
    """The bytes of q8 rows, which are on the host, or will be made on the device."""

    rows: Any
    device: torch.device

    def make(self) -> torch.Tensor:
        deferred = isinstance(self.rows, Deferred)
        return widen(self.rows.make() if deferred else upload(self.rows, self.device))


def tensor_for(device: torch.device | None, array: _native.TypedArray, raw: bool = False) -> Any:
    """An attribute's rows. Those of q8 stay small if they are going to a device."""
    if device is not None and array[1] == "q8":
        return Packed(torch.from_numpy(array[0]), device)
    return _pyg.rows(array, raw)
