"""Takes q8 rows to a device as they are stored, and widens them there."""

from __future__ import annotations

import dataclasses
from typing import Any

import torch

from aethergraph import _native
from aethergraph.pytorch import _pyg
from aethergraph.pytorch._device import Deferred, upload

_TRAILER_BYTES = 8


def widen(rows: torch.Tensor) -> torch.Tensor:
    """Gives the same bits as the engine does; see engine/memory/q8.h."""
    # The copy aligns the floats.
    trailers = rows[:, -_TRAILER_BYTES:].flatten().clone().view(torch.float32).view(len(rows), 2)
    return (rows[:, :-_TRAILER_BYTES] * trailers[:, :1]).add_(trailers[:, 1:])


@dataclasses.dataclass(frozen=True, eq=False)
class Packed(Deferred):
    """The bytes of q8 rows, which are on the host, or will be made on the device."""

    rows: Any
    device: torch.device

    def make(self) -> torch.Tensor:
        deferred = isinstance(self.rows, Deferred)
        return widen(self.rows.make() if deferred else upload(self.rows, self.device))


def tensor_for(device: torch.device | None, array: _native.TypedArray) -> torch.Tensor | Packed:
    """An attribute's rows. Those of q8 stay small if they are going to a device."""
    if device is not None and array[1] == "q8":
        return Packed(torch.from_numpy(array[0]), device)
    return _pyg.tensor(array)
