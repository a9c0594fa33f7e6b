"""Which inputs make up each batch of a pass, by the rules of torch's DataLoader."""

from __future__ import annotations

from collections.abc import Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from aethergraph import _arrays, _native
from aethergraph.errors import InvalidArgumentError
from aethergraph.partitions import aligned_order
from aethergraph.sampling import NO_IDS
from aethergraph.view import Ids


@dataclass(frozen=True)
class Schedule:
    batch_size: int
    shuffle: bool
    drop_last: bool
    sampler: Any
    batch_sampler: Any
    aligned: bool

    def __post_init__(self) -> None:
        given = [
            name
            for name, is_set in {
                "batch_sampler": self.batch_sampler is not None,
                "sampler": self.sampler is not None,
                "shuffle": self.shuffle,
                "partitions": self.aligned,
                "batch_size": self.batch_size != 1,
                "drop_last": self.drop_last,
            }.items()
            if is_set
        ]
        if len(given) > 1 and (
            given[0] == "batch_sampler"
            or (given[0] == "sampler" and given[1] in ("shuffle", "partitions"))
        ):
            raise InvalidArgumentError(f"give {given[0]} or {given[1]}, not both")

    def length(self, inputs: Sized) -> int:
        if self.batch_sampler is not None:
            return len(self.batch_sampler)
        whole, rest = divmod(len(inputs if self.sampler is None else self.sampler), self.batch_size)
        return whole + bool(rest and not self.drop_last)

    def draw(self, count: int, partitions: Ids, seed: int, epoch: int) -> tuple[Ids, Ids]:
        """The inputs' positions, or none for their own order; and where each batch ends."""
        if self.batch_sampler is not None:
            batches = [_arrays.integers(batch, "batch_sampler") for batch in self.batch_sampler]
            return np.concatenate([NO_IDS, *batches]), np.cumsum(
                [*map(len, batches)], dtype=np.int64
            )
        order = None
        if self.sampler is not None:
            order = _arrays.integers([*map(int, self.sampler)], "sampler")
        elif self.aligned:
            random = np.random.default_rng([seed, epoch]) if self.shuffle else None
            order = aligned_order(partitions, random)
        count, shuffle = (count, self.shuffle) if order is None else (len(order), False)
        (own, _), (ends, _) = _native.schedule(
            count, self.batch_size, shuffle, self.drop_last, seed, epoch
        )
        return own if order is None else order, ends
