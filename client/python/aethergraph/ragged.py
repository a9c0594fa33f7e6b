"""Attributes whose rows vary in length: text, lists of numbers and lists of text."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from aethergraph import _arrays, _native
from aethergraph._arrays import ArrayLike
from aethergraph.errors import InvalidArgumentError

# The rows of any attribute, as the native module has them: a `TypedArray`, or else
# ((values, offsets), dtype).
Rows: TypeAlias = tuple[Any, str]

_TEXTS = ("text", "list[text]")


class Ragged(NamedTuple):
    """Rows of varying length in their raw form. Row i is `values[offsets[i]:offsets[i + 1]]`.

    Attributes:
        values: A flat array or tensor. For text it has the bytes of UTF-8, and for lists of text
            the byte 0xFF after each item.
        offsets: One more int64 than there are rows, from 0 up to the number of values.
        dtype: Such as "text", "list[text]" or "list[int64]". By default, lists of the values' type.
    """

    values: Any
    offsets: Any
    dtype: str | None = None

    @property
    def num_rows(self) -> int:
        return len(self.offsets) - 1

    def tolist(self) -> list[Any]:
        """A `str` or a list for each row."""
        return to_lists(_from_raw(self))

    def take(self, rows: ArrayLike) -> Ragged:
        """The rows at these positions. Tensors must be on the host."""
        offsets, chosen = np.asarray(self.offsets), _arrays.integers(rows, "rows")
        starts = offsets[:-1][chosen]
        lengths = offsets[1:][chosen] - starts
        bounds = _offsets_of(lengths)
        values = self.values[np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])]
        like_the_old = getattr(self.offsets, "new_tensor", np.asarray)
        return Ragged(values, like_the_old(bounds), self.dtype)


def is_ragged(dtype: str) -> bool:
    return dtype == "text" or dtype.startswith("list[")


def to_native(values: ArrayLike, store: object = None) -> Rows:
    """An attribute's rows, in the type that `store` names if it names one.

    Lists of numbers that all have one length make a matrix, unless `store` names a list.
    """
    dtype = None if store is None else _arrays.dtype_name(store)
    rows = as_ragged(values, dtype is not None and is_ragged(dtype)) or _arrays.typed(values)
    if dtype is None:
        return rows
    if is_ragged(rows[1]) and not is_ragged(dtype):
        if dtype == "q8" or rows[1] in _TEXTS:
            raise InvalidArgumentError(f"{rows[1]} cannot be stored as {dtype}")
        dtype = f"list[{dtype}]"
    return _arrays.cast(rows, dtype)


def as_ragged(values: ArrayLike, even_if_equal: bool = False) -> Rows | None:
    """None unless the values are text, or lists that differ in length."""
    if isinstance(values, Ragged):
        return _from_raw(values)
    if not isinstance(values, list | tuple):
        # An array of numbers is not read here, since that may be slow. Tensors hold only numbers.
        numeric = getattr(getattr(values, "dtype", None), "kind", "O") in "biuf"
        if numeric or _is_tensor(values) or not hasattr(values, "__array__"):
            return None
        array = np.asarray(values)
        if array.dtype.kind not in "OUT" or array.ndim == 0:
            return None
        values, even_if_equal = array.tolist(), even_if_equal or array.ndim == 1
    first = next((row for row in values if row is not None), None)
    if isinstance(first, str):
        return _native.pack_texts(list(values), False)
    return _from_lists(values, even_if_equal) if _is_list(first) else None


def from_native(rows: Rows, raw: bool = False) -> Any:
    """What a user gets of an attribute: a NumPy array, or else a list or a `Ragged`."""
    if not is_ragged(rows[1]):
        return _arrays.to_numpy(rows)
    if not raw:
        return to_lists(rows)
    (values, offsets), dtype = rows
    if dtype == "list[bfloat16]":
        return Ragged(_arrays.to_numpy((values, "bfloat16")), offsets, "list[float32]")
    return Ragged(values, offsets, dtype)


def to_lists(rows: Rows) -> list[Any]:
    (values, offsets), dtype = rows
    if dtype in _TEXTS:
        return _native.unpack_texts(values, offsets, dtype != "text")
    numbers = _arrays.to_numpy((values, element_of(dtype))).tolist()
    return [numbers[begin:end] for begin, end in itertools.pairwise(offsets.tolist())]


def element_of(dtype: str) -> str:
    """The type of a ragged attribute's values."""
    return "uint8" if dtype in _TEXTS else dtype.removeprefix("list[").removesuffix("]")


def _is_tensor(values: object) -> bool:
    return hasattr(values, "detach")


def _is_list(row: object) -> bool:
    return isinstance(row, list | tuple) or getattr(row, "ndim", 0) > 0


def _offsets_of(lengths: ArrayLike) -> _arrays.Ids:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def _from_raw(raw: Ragged) -> Rows:
    values = _arrays.typed(raw.values)
    dtype = f"list[{values[1]}]" if raw.dtype is None else _arrays.dtype_name(raw.dtype)
    if not is_ragged(dtype):
        raise InvalidArgumentError(f"a Ragged holds text or lists, not {dtype}")
    if values[0].ndim != 1:
        raise InvalidArgumentError(f"values must have one dimension, not shape {values[0].shape}")
    offsets = _arrays.integers(raw.offsets, "offsets")
    return (_arrays.cast(values, element_of(dtype))[0], offsets), dtype


def _from_lists(rows: Sequence[Any], even_if_equal: bool) -> Rows | None:
    if not {*map(type, rows)} <= {list, tuple}:
        for position, row in enumerate(rows):
            if not _is_list(row):
                raise InvalidArgumentError(f"row {position} needs a list, not {row!r:.80}")
    lengths = [*map(len, rows)]
    filled = list(itertools.compress(rows, lengths))
    if filled and isinstance(filled[0][0], str):
        return _native.pack_texts(list(rows), True)
    if not even_if_equal and min(lengths) == max(lengths):
        return None
    if filled and _is_tensor(filled[0]):
        filled = [_arrays.to_numpy(_arrays.typed(row)) for row in filled]
    try:
        if filled and not isinstance(filled[0], list | tuple):
            joined = np.concatenate(filled)
        else:
            joined = np.array(list(itertools.chain.from_iterable(filled)))
    except ValueError:
        joined = None
    if joined is None or joined.ndim != 1:
        raise InvalidArgumentError("rows that vary in length must be flat lists")
    values, dtype = _arrays.typed(joined)
    return (values, _offsets_of(lengths)), f"list[{dtype}]"
