"""Slots as a daemon holds them, made from docs/rdma.md alone."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# What a reader puts where a slot's head and tail will land.
UNWRITTEN = np.uint64(0xA5A5A5A5A5A5A5A5)

Words: TypeAlias = NDArray[np.uint64]


def _scramble(x: Words) -> Words:
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)


def seal(rows: NDArray[np.uint8], ids: NDArray[np.int64], version: int) -> Words:
    """A slot of 64-bit words for each row of bytes."""
    count, row_bytes = rows.shape
    slots = np.zeros((count, (row_bytes + 7) // 8 + 2), np.uint64)
    slots[:, 0] = version
    slots.view(np.uint8)[:, 8 : 8 + row_bytes] = rows
    key = _scramble(_scramble(slots[:, 0] + _GOLDEN) ^ ids.astype(np.uint64))
    places = np.arange(1, slots.shape[1] - 1, dtype=np.uint64) * _GOLDEN
    slots[:, -1] = key + _scramble(slots[:, 1:-1] + key[:, None] + places).sum(axis=1)
    return slots
