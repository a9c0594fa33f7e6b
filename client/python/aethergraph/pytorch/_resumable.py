"""A loader's passes: their order, their seeds, and the state from which one can be resumed."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sized
from typing import Any

import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler

from aethergraph import _arrays, tracing
from aethergraph._arrays import Ids
from aethergraph.errors import InvalidArgumentError
from aethergraph.pytorch._pass import Pass, Progress
from aethergraph.pytorch._schedule import Plan, Schedule
from aethergraph.pytorch._target import Target
from aethergraph.pytorch.sampler import draw_seed


class Resumable(DataLoader[Any], abc.ABC):
    """The part of `Loader` that decides which inputs each batch has. It makes no batch itself."""

    dataset: range  # type: ignore[assignment]
    rank: int
    _target: Target
    _schedule: Schedule
    _input_partitions: Ids
    _seed: int | None
    # The number of the next pass.
    _epoch: int = 0
    # Of the newest pass; if its epoch is `_epoch`, it was loaded and the next pass resumes it.
    _progress: Progress | None = None
    # The positions of the inputs that a pass takes, or None for all of them.
    _selected: Ids | None = None

    @abc.abstractmethod
    def _refresh(self) -> None:
        """Catches up with changes to the data and to the loader's attributes."""

    @abc.abstractmethod
    def _batches(self, seed: int, epoch: int, plan: Plan) -> Iterator[Any]: ...

    def __len__(self) -> int:
        return self._schedule.length(self._inputs_of_a_pass)

    def set_epoch(self, epoch: int) -> None:
        """Sets the number of the next pass. It starts at 0, and each `iter()` advances it.

        A sampler that has `set_epoch`, as torch's `DistributedSampler` does, is told too.
        """
        epoch = _arrays.count(epoch, "epoch")
        for tell in self._of_samplers("set_epoch"):
            tell(epoch)
        self._progress = self._loaded() if epoch == self._epoch else None
        self._epoch = epoch

    def state_dict(self) -> dict[str, Any]:
        """Where the newest pass has come to, or after its end, the number of the next."""
        if self._progress is None or self._progress.ended:
            return {"epoch": self._epoch}
        state = self._progress.to_state()
        if self._schedule.is_custom:
            state["sampler_epoch"] = self._samplers_epoch()
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next pass is the rest of the saved one, unless `set_epoch` names another."""
        if "epoch" not in state:
            raise InvalidArgumentError("this is not a loader's state: it has no 'epoch'")
        epoch = _arrays.count(state["epoch"], "epoch")
        if self._samplers_epoch() > epoch:
            self.set_epoch(epoch)  # Or the next pass would have the sampler's number.
        self._refresh()
        self._selected = self._select_inputs()
        self._progress = self._progress_in(state) if "seed" in state else None
        self._epoch = epoch

    def _progress_in(self, state: Mapping[str, Any]) -> Progress:
        """Lightning saves only the first rank's state, and loads that on every rank.

        A `DistributedSampler` can draw this rank's own order again, from the epoch alone.
        """
        layout, sampler = self._layout(), self._sampler_of_this_rank()
        if sampler is None or "sampler_epoch" not in state:
            return Progress.from_state(state, layout)
        redraws = state.get("sampler_rank") != layout["sampler_rank"]
        if redraws and len(state.get("ends", ())) == len(self):
            state = {**state, "sampler_rank": layout["sampler_rank"]}
        progress = Progress.from_state(state, layout)
        sampler.set_epoch(_arrays.count(state["sampler_epoch"], "sampler_epoch"))
        return dataclasses.replace(progress, drawn=None) if redraws else progress

    def _sampler_of_this_rank(self) -> DistributedSampler[Any] | None:
        """The given `DistributedSampler`, if it is for this process's rank in its group."""
        sampler = getattr(self._schedule.batch_sampler, "sampler", self._schedule.sampler)
        if isinstance(sampler, DistributedSampler) and dist.is_available():
            return sampler if dist.is_initialized() and sampler.rank == dist.get_rank() else None
        return None

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        batches = self._next_pass()
        progress, told = self._progress, self._samplers_epoch()

        def replacement() -> Pass | None:
            """When Lightning resumes, it calls `iter()` before it tells the sampler the epoch."""
            epoch = self._samplers_epoch()
            if self._progress is progress and epoch != told and epoch >= self._epoch:
                return self._next_pass()
            return None

        return _Replaceable(batches, replacement)

    def _next_pass(self) -> Pass:
        # Trainers such as Lightning tell the epoch to the sampler, and not to the loader.
        if self._loaded() is None:
            self._epoch = max(self._epoch, self._samplers_epoch())
        self._refresh()
        self._selected = self._select_inputs()
        layout = self._layout()
        self._progress = self._loaded() or Progress(self._epoch, self._draw_seed(), layout=layout)
        self._progress.check(layout)
        self._epoch += 1
        return self._start(self._progress)

    def _of_samplers(self, name: str) -> list[Any]:
        """This attribute of each of the user's samplers that has it, or else of the stand-in."""
        if self._schedule.is_custom:
            return self._schedule.of_samplers(name)
        return [getattr(self.sampler, name)] if hasattr(self.sampler, name) else []

    def _samplers_epoch(self) -> int:
        """What `set_epoch` has last told the sampler, if it keeps that as torch's does, or 0."""
        if not self._of_samplers("set_epoch"):  # Then an attribute `epoch` is the sampler's own.
            return 0
        return next((told for told in self._of_samplers("epoch") if isinstance(told, int)), 0)

    def _select_inputs(self) -> Ids | None:
        """The positions of the inputs that a pass would take now, or None for all of them."""
        return None

    @property
    def _inputs_of_a_pass(self) -> Sized:
        return self.dataset if self._selected is None else self._selected

    def _draw_seed(self) -> int:
        return draw_seed(self.generator) if self._seed is None else _arrays.random_seed(self._seed)

    def _loaded(self) -> Progress | None:
        return self._progress if self._progress and self._progress.epoch == self._epoch else None

    def _layout(self) -> dict[str, Any]:
        """What decides which inputs a batch has."""
        schedule = self._schedule
        return {
            "inputs": len(self._inputs_of_a_pass),
            "batch_size": schedule.batch_size,
            "shuffle": schedule.shuffle,
            "drop_last": schedule.drop_last,
            "partitions": schedule.aligned,
            "sampler": schedule.is_custom,
            "sampler_rank": next(map(str, schedule.of_samplers("rank")), None),
            "world_size": schedule.share.world_size,
            # If so, the shuffle is not that of the pass's seed.
            "unseeded_ranks": self._seed is None and schedule.share.world_size > 1,
        }

    def _start(self, progress: Progress, end: int | None = None) -> Pass:
        """The batches from where `progress` is, up to `end`."""
        seed, epoch = progress.seed, progress.epoch
        whole = progress.drawn or self._draw_plan(seed, epoch)
        if self._schedule.is_custom:
            progress.drawn = whole
        plan = whole.part(progress.batches, end)
        name = "hetero_epoch" if self._target.heterogeneous else "epoch"
        span = tracing.span(name, epoch=epoch, batches=len(plan.ends), rank=self.rank)
        return Pass(lambda: self._batches(seed, epoch, plan), len(plan.ends), progress, span)

    def _seed_of_order(self, seed: int) -> int:
        """Ranks must shuffle alike, even if each has drawn the seed of its pass itself."""
        return 0 if self._layout()["unseeded_ranks"] else seed

    def _draw_plan(self, seed: int, epoch: int) -> Plan:
        partitions, selected = self._input_partitions, self._selected
        seed = self._seed_of_order(seed)
        if selected is None:
            return self._schedule.draw(len(self.dataset), partitions, seed, epoch)
        if self._schedule.is_custom:
            return self._schedule.draw(len(self.dataset), partitions, seed, epoch).only(selected)
        if self._schedule.aligned:
            partitions = partitions[selected]
        plan = self._schedule.draw(len(selected), partitions, seed, epoch)
        return dataclasses.replace(
            plan, order=selected[plan.order] if plan.order.size else selected
        )


class _Replaceable(Iterator[Any]):
    """A pass that gives way to `replacement()`, if that gives one when the first batch is due."""

    def __init__(self, batches: Pass, replacement: Callable[[], Pass | None]) -> None:
        self._batches = batches
        self._replacement: Callable[[], Pass | None] | None = replacement

    def __next__(self) -> Any:
        if self._replacement is not None:
            other, self._replacement = self._replacement(), None
            self._batches = self._batches if other is None else other
        return next(self._batches)

    def __len__(self) -> int:
        return len(self._batches)
