"""One pass over a loader's inputs, and how far it has come."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from aethergraph import _arrays
from aethergraph.errors import InvalidArgumentError
from aethergraph.pytorch._schedule import Plan
from aethergraph.tracing import Span

_END = object()


@dataclass
class Progress:
    """All that is needed to make the rest of a pass."""

    epoch: int
    seed: int
    batches: int = 0
    # What a user's sampler drew, which the seed cannot repeat.
    drawn: Plan | None = None
    # What decided which inputs each batch has, when the pass began.
    layout: Mapping[str, Any] = field(default_factory=dict)
    ended: bool = False

    def check(self, layout: Mapping[str, Any]) -> None:
        for name, began in self.layout.items():
            if began != layout[name]:
                raise InvalidArgumentError(
                    f"the state is of a pass with {name}={began}, but this loader has "
                    f"{name}={layout[name]}"
                )

    def to_state(self) -> dict[str, Any]:
        state = {"epoch": self.epoch, "seed": self.seed, "batches": self.batches, **self.layout}
        if self.drawn is not None:
            state |= {
                "order": torch.tensor(self.drawn.order),
                "ends": torch.tensor(self.drawn.ends),
            }
        return state

    @classmethod
    def from_state(cls, state: Mapping[str, Any], layout: Mapping[str, Any]) -> Progress:
        """`layout` is what must not have changed since the state was saved."""
        drawn = ["order", "ends"] if state.get("sampler") else []
        for name in ["batches", *layout, *drawn]:
            if name not in state:
                raise InvalidArgumentError(f"this is not a loader's state: it has no {name!r}")
        arrays = [_arrays.integers(state[name], name) for name in drawn]
        progress = cls(
            _arrays.count(state["epoch"], "epoch"),
            _arrays.random_seed(int(state["seed"])),
            _arrays.count(state["batches"], "batches"),
            Plan(arrays[0], arrays[1]) if arrays else None,
            {name: state[name] for name in layout},
        )
        progress.check(layout)
        return progress


class Pass(Iterator[Any]):
    """Counts the batches that the user has had. Like a DataLoader's iterator, it has a length.

    Its work belongs to `span`, which ends when the pass is exhausted or dropped.
    """

    def __init__(
        self, start: Callable[[], Iterator[Any]], length: int, progress: Progress, span: Span
    ) -> None:
        self._length = length
        self._progress = progress
        self._position = progress.batches
        self._span = span
        self._end_span = weakref.finalize(self, span.end)
        with span.current():
            self._batches = start()

    def __next__(self) -> Any:
        try:
            with self._span.current():  # It would record a StopIteration as a failure.
                batch = next(self._batches, _END)
        except Exception:
            # The failed batch counts as done only once the user has taken a later one.
            self._position += 1
            raise
        if batch is _END:
            self._progress.ended = True
            self._end_span()
            raise StopIteration
        self._position += 1
        self._progress.batches = self._position
        return batch

    def __len__(self) -> int:
        return self._length
