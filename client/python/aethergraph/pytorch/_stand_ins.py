"""Samplers that tell tools such as Lightning how a loader orders its inputs.

A loader draws its own order natively. But a `DataLoader` always has a `sampler`, and tools look at
its class to learn whether the inputs are shuffled, and whether ranks already share them.
"""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch.utils.data import BatchSampler, DistributedSampler, RandomSampler, SequentialSampler

from aethergraph.pytorch._schedule import Schedule


def samplers_of(
    schedule: Schedule, inputs: range, generator: torch.Generator | None
) -> dict[str, Any]:
    """A loader's `sampler` and `batch_sampler`: the user's own, or else stand-ins."""
    sampler = schedule.sampler
    if sampler is None:
        sampler = _stand_in(schedule, inputs, generator)
        sampler._stands_in = True
        sampler.set_epoch = functools.partial(setattr, sampler, "epoch")  # The loader reads it.
    batches = schedule.batch_sampler
    if batches is None:
        batches = BatchSampler(sampler, schedule.batch_size, schedule.drop_last)
    return {"sampler": sampler, "batch_sampler": batches}


def stand_in_of(batch_sampler: Any) -> Any:
    """The stand-in that a tool has made this from, as Lightning does to predict, or None."""
    sampler = getattr(batch_sampler, "sampler", None)
    return sampler if hasattr(sampler, "_stands_in") else None


def takes_all_inputs(schedule: Schedule) -> bool:
    """Whether the user's sampler is one that a tool has made to go through all the inputs."""
    samplers = schedule.sampler, getattr(schedule.batch_sampler, "sampler", None)
    return any(
        isinstance(one, DistributedSampler) or hasattr(one, "_stands_in") for one in samplers
    )


def _stand_in(schedule: Schedule, inputs: Any, generator: torch.Generator | None) -> Any:
    share = schedule.share
    if share.world_size > 1:
        return DistributedSampler(
            inputs, share.world_size, share.rank, schedule.shuffle, drop_last=schedule.drop_last
        )
    if schedule.shuffle and inputs:
        return RandomSampler(inputs, generator=generator)
    return SequentialSampler(inputs)
