"""How a PyTorch Frame `TensorFrame` lies in a graph's attributes.

A frame named "tf" has an attribute for each of its tensors, which are its *parts*:

    tf.numerical, tf.categorical, tf.y     a dense tensor
    tf.embedding                           the values of a MultiEmbeddingTensor
    tf.multicategorical                    a list for each row of a MultiNestedTensor, and if that
    tf.multicategorical.lengths            has several columns, the length of each cell
    tf.text_tokenized.input_ids            one entry of a dict of MultiNestedTensors

The attribute "tf" itself is the frame's *marker*. Its rows have the shape (0, NUMBER), so they take
no bytes, and every batch tells which layout its parts had at its epoch. The `Layout`, with the
names of the columns, is in the graph's note of that number.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

from aethergraph import _native, _notes
from aethergraph.errors import CorruptDataError, StateError
from aethergraph.schema import Schema, TypeInfo

# An array may have 2^56 elements if its zero extents count as one, and a type has 2^32 nodes.
NUMBERS = range(1 << 23, 1 << 24)
STATS_PREFIX = "stats-"
_VERSION = 1


@dataclasses.dataclass
class Part:
    """One tensor of a frame. It is `y` if it has no stype."""

    stype: str | None
    key: str | None  # In a dict of tensors.
    form: Literal["dense", "embedding", "nested"]
    num_cols: int
    offset: list[int] | None = None  # Where each column of a MultiEmbeddingTensor starts and ends.

    def attribute(self, frame: str) -> str:
        return ".".join([frame, self.stype or "y", *([] if self.key is None else [self.key])])

    def lengths(self, frame: str) -> str | None:
        """The attribute that divides each row's list into cells, if one is needed."""
        needed = self.form == "nested" and self.num_cols != 1
        return f"{self.attribute(frame)}.lengths" if needed else None


@dataclasses.dataclass
class Layout:
    """All of a frame but its rows."""

    columns: dict[str, list[Any]]  # The names, by stype.
    parts: list[Part]

    def attributes(self, frame: str) -> list[str]:
        """The names of the attributes that hold the rows of a frame of this name."""
        names = (name for p in self.parts for name in (p.attribute(frame), p.lengths(frame)))
        return [name for name in names if name is not None]

    def has_columns_of(self, other: Layout) -> bool:
        """Whether the two differ at most in `y` and in the order of their stypes."""
        ours, theirs = (
            {(part.stype, part.key): part for part in layout.parts if part.stype is not None}
            for layout in (self, other)
        )
        return self.columns == other.columns and ours == theirs

    def to_note(self) -> dict[str, Any]:
        return {"version": _VERSION} | dataclasses.asdict(self)

    @classmethod
    def read(cls, source: _native.Source, schema: Schema, name: str, number: int) -> Layout:
        if (note := _notes.read(source, schema, layout_key(number))) is None:
            raise StateError(f"the graph no longer has the column names of the frame {name!r}")
        return cls.from_note(name, note)

    @classmethod
    def from_note(cls, name: str, note: Any) -> Layout:
        try:
            if (version := note["version"]) > _VERSION:
                raise StateError(
                    f"the frame {name!r} has version {version}, and this release reads {_VERSION}"
                )
            return cls(dict(note["columns"]), [Part(**part) for part in note["parts"]])
        except (KeyError, TypeError) as error:
            raise CorruptDataError(f"the layout of the frame {name!r} is damaged") from error


def layout_key(number: int) -> str:
    return f"frame-{number}"


def stats_key(number: int) -> str:
    return f"{STATS_PREFIX}{number}"


def number_in(row_shape: Sequence[int]) -> int | None:
    """The number of a frame's layout, if rows of this shape are a marker's."""
    is_marker = len(row_shape) == 2 and row_shape[0] == 0 and row_shape[1] in NUMBERS
    return row_shape[1] if is_marker else None


def is_marker(rows: _native.TypedArray) -> bool:
    return rows[1] == "uint8" and number_in(rows[0].shape[1:]) is not None


def frames_of(info: TypeInfo) -> dict[str, int]:
    """The number of the layout of each frame that a type has, by the frame's name."""
    numbers = {name: number_in(held.shape) for name, held in info.attributes.items()}
    return {name: number for name, number in numbers.items() if number is not None}


def parts_in(info: TypeInfo) -> set[str]:
    """The attributes that are named like parts of the type's frames."""
    prefixes = tuple(f"{frame}." for frame in frames_of(info))
    return {name for name in info.attributes if name.startswith(prefixes)}
