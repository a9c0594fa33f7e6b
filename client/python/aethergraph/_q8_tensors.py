"""Widens q8 rows with torch, on whichever device they are."""

import torch

TRAILER_BYTES = 8


def widen(rows: torch.Tensor) -> torch.Tensor:
    """Takes the rows' bytes, and gives the same bits as the engine; see engine/memory/q8.h."""
    # The copy aligns the floats.
    trailers = rows[:, -TRAILER_BYTES:].flatten().clone().view(torch.float32).view(len(rows), 2)
    return (rows[:, :-TRAILER_BYTES] * trailers[:, :1]).add_(trailers[:, 1:])
