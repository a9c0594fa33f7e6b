"""Puts the `TensorFrame`s of a batch together, from the attributes that were gathered for it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from aethergraph import _native
from aethergraph._frame_layout import Layout, frames_of, number_in
from aethergraph.pytorch._device import Deferred, made_on
from aethergraph.schema import NOTES_TYPE, Schema, describe

if TYPE_CHECKING:
    from aethergraph._tensor_frames import Joiner


class Frames:
    """The frames of one loader.

    Args:
        wanted: The loader's `attrs`.

    Attributes:
        attrs: What to gather instead, which includes the parts of the wanted frames.
        lists: The parts of varying length, which must not be turned into Python's lists.
    """

    def __init__(
        self, source: _native.Source, schema: Schema, wanted: Sequence[str] | None
    ) -> None:
        self._source = source
        self._joiners: dict[tuple[str, int], Joiner] = {}
        self.lists: set[str] = set()
        parts: list[str] = []
        for info in schema.types.values():
            for name, number in frames_of(info).items():
                if wanted is None or name in wanted:
                    own = self._joiner(name, number, schema).take(dict(info.attributes))
                    parts += own
                    self.lists |= {part for part, held in own.items() if held.ragged}
        if wanted is None and self.lists:  # Those are gathered only if they are named.
            wanted = [
                name
                for info in schema.types.values()
                for name, held in info.attributes.items()
                if not held.ragged and info.name != NOTES_TYPE
            ]
        self.attrs = list(dict.fromkeys([*wanted, *parts])) if wanted and parts else wanted

    def join(self, attributes: dict[str, Any], device: torch.device | None) -> None:
        """Replaces the marker and the parts of each frame among one type's attributes."""
        for name in [name for name, rows in attributes.items() if getattr(rows, "ndim", 0) == 3]:
            if name not in attributes:
                continue  # It was a part of an earlier frame.
            count, *row_shape = attributes[name].shape
            if (number := number_in(row_shape)) is None:
                continue
            joiner = self._joiner(name, number)
            parts = joiner.take(attributes)
            if device is not None and any(isinstance(rows, Deferred) for rows in parts.values()):
                attributes[name] = _FrameOnDevice(joiner, parts, count, device)
            else:
                attributes[name] = joiner.join(parts, count)

    def _joiner(self, name: str, number: int, schema: Schema | None = None) -> Joiner:
        if (name, number) not in self._joiners:
            from aethergraph._tensor_frames import Joiner

            layout = Layout.read(self._source, schema or describe(self._source), name, number)
            self._joiners[name, number] = Joiner(name, layout)
        return self._joiners[name, number]


@dataclasses.dataclass(frozen=True, eq=False)
class _FrameOnDevice(Deferred):
    """A frame of which some parts are made on the device, by a cache or from q8."""

    joiner: Joiner
    parts: dict[str, Any]
    count: int
    device: torch.device

    def make(self) -> Any:
        return self.joiner.join(made_on(self.device, self.parts), self.count)
