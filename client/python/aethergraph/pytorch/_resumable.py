"""A loader's passes: their order, their seeds, and the state from which one can be resumed."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Iterator, Mapping, Sized
from typing import Any

from torch.utils.data import DataLoader

from aethergraph import _arrays, tracing
from aethergraph._arrays import Ids
from aethergraph.errors import InvalidArgumentError
from aethergraph.pytorch._pass import Pass, Progress
from aethergraph.pytorch._schedule import Plan, Schedule
from aethergraph.pytorch._target import Target
from aethergraph.pytorch.sampler import draw_seed
from aethergraph.sampling import SEED_MASK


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
        for tell in self._schedule.of_samplers("set_epoch"):
            tell(epoch)
        self._progress = self._loaded() if epoch == self._epoch else None
        self._epoch = epoch

    def state_dict(self) -> dict[str, Any]:
        """Where the newest pass has come to, or after its end, the number of the next."""
        if self._progress is None or self._progress.ended:
            return {"epoch": self._epoch}
        return self._progress.to_state()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next pass is the rest of the saved one, unless `set_epoch` names another."""
        if "epoch" not in state:
            raise InvalidArgumentError("this is not a loader's state: it has no 'epoch'")
        epoch = _arrays.count(state["epoch"], "epoch")
        self._refresh()
        self._selected = self._select_inputs()
        self._progress = Progress.from_state(state, self._layout()) if "seed" in state else None
        self._epoch = epoch

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        self._refresh()
        self._selected = self._select_inputs()
        layout = self._layout()
        self._progress = self._loaded() or Progress(self._epoch, self._draw_seed(), layout=layout)
        self._progress.check(layout)
        self._epoch += 1
        return self._start(self._progress)

    def _select_inputs(self) -> Ids | None:
        """The positions of the inputs that a pass would take now, or None for all of them."""
        return None

    @property
    def _inputs_of_a_pass(self) -> Sized:
        return self.dataset if self._selected is None else self._selected

    def _draw_seed(self) -> int:
        return draw_seed(self.generator) if self._seed is None else int(self._seed) & SEED_MASK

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
