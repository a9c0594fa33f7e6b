"""Which inputs make up each batch of a pass, by the rules of torch's DataLoader."""

from __future__ import annotations

from collections.abc import Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from aethergraph import _arrays, _native
from aethergraph._arrays import Ids
from aethergraph.config import NO_IDS
from aethergraph.errors import ArgumentTypeError, InvalidArgumentError
from aethergraph.partitions import aligned_order
from aethergraph.pytorch.distributed import Share


@dataclass(frozen=True)
class Plan:
    """The inputs of each batch of a pass. A batch's index in the pass seeds its random draws."""

    # The positions of the inputs, batch after batch. It is empty if they come in their own order.
    order: Ids
    # Where each batch ends in `order`.
    ends: Ids
    first_index: int = 0

    def only(self, positions: Ids) -> Plan:
        """The same batches, each keeping only those of its inputs that are among `positions`."""
        kept = np.isin(self.order, positions)
        return Plan(self.order[kept], np.r_[0, kept.cumsum()][self.ends], self.first_index)

    def part(self, begin: int, end: int | None) -> Plan:
        if begin > len(self.ends):
            raise InvalidArgumentError(
                f"the state is at batch {begin}, but the pass has only {len(self.ends)}"
            )
        ends = self.ends[begin:end]
        if not begin or not ends.size:
            return Plan(self.order, ends, self.first_index)
        start, stop = self.ends[begin - 1], ends[-1]
        order = self.order[start:stop] if self.order.size else np.arange(start, stop)
        return Plan(order, ends - start, self.first_index + begin)


@dataclass(frozen=True)
class Schedule:
    """A loader's arguments that order its inputs. `aligned` is true if it has `partitions`."""

    batch_size: int
    shuffle: bool
    drop_last: bool
    sampler: Any
    batch_sampler: Any
    aligned: bool
    share: Share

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
        if self.is_custom and self.share.world_size > 1:
            raise InvalidArgumentError(
                f"give {given[0]} or world_size, not both: it must choose this rank's share itself"
            )

    @property
    def is_custom(self) -> bool:
        return self.sampler is not None or self.batch_sampler is not None

    def of_samplers(self, name: str) -> list[Any]:
        """This attribute of each of the user's samplers that has it."""
        samplers = self.sampler, self.batch_sampler, getattr(self.batch_sampler, "sampler", None)
        return [getattr(sampler, name) for sampler in samplers if hasattr(sampler, name)]

    def length(self, inputs: Sized) -> int:
        if self.batch_sampler is not None:
            return len(self.batch_sampler)
        count = len(inputs if self.sampler is None else self.sampler)
        whole, rest = divmod(self.share.size(count, self.drop_last), self.batch_size)
        return whole + bool(rest and not self.drop_last)

    def draw(self, count: int, partitions: Ids, seed: int, epoch: int) -> Plan:
        if self.batch_sampler is not None:
            batches = [_arrays.integers(batch, "batch_sampler") for batch in self.batch_sampler]
            ends = np.cumsum([*map(len, batches)], dtype=np.int64)
            return Plan(np.concatenate([NO_IDS, *batches]), ends)
        order = self._order(count, partitions, seed, epoch)
        if self.share.world_size > 1:
            everything = np.arange(count) if order is None else order
            order = self.share.take(everything, self.drop_last, together=self.aligned)
        count = count if order is None else len(order)
        _, (ends, _) = _native.schedule(count, self.batch_size, False, self.drop_last, seed, epoch)
        return Plan(NO_IDS if order is None else order, ends, self.share.rank * len(ends))

    def _order(self, count: int, partitions: Ids, seed: int, epoch: int) -> Ids | None:
        if self.sampler is not None:
            drawn = list(self.sampler)
            try:
                positions = [*map(int, drawn)]
            except (TypeError, ValueError) as error:
                raise ArgumentTypeError(f"sampler must be made of integers: {error}") from None
            return _arrays.integers(positions, "sampler")
        if self.aligned:
            random = np.random.default_rng([seed, epoch]) if self.shuffle else None
            return aligned_order(partitions, random)
        if self.shuffle:
            (order, _), _ = _native.schedule(count, max(count, 1), True, False, seed, epoch)
            return order
        return None
