"""PyTorch Frame's statistics of columns, as JSON and back. Reading them runs no stored code."""

from __future__ import annotations

import datetime
import decimal
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import torch
from torch_frame.data.stats import StatType

from aethergraph._frame_layout import Layout
from aethergraph.errors import CorruptDataError, InvalidArgumentError

ColumnStats: TypeAlias = dict[Any, dict[Any, Any]]

# What JSON lacks is stored as {tag: value}. These make it again, by the tag.
_READERS: dict[str, Callable[[Any], Any]] = {
    "tuple": lambda items: tuple(_from_json(items)),
    "tensor": lambda held: torch.tensor(held[1], dtype=getattr(torch, held[0]), device="cpu"),
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "decimal": decimal.Decimal,
    "bytes": bytes.fromhex,
}


def to_note(name: str, layout: Layout, col_stats: Mapping[Any, Any]) -> list[Any]:
    for column in (column for names in layout.columns.values() for column in names):
        if column not in col_stats:
            raise InvalidArgumentError(f"the statistics lack the column {column!r} of {name!r}")
    note = []
    for column, stats in col_stats.items():
        try:
            values = {StatType(kind).value: _to_json(value) for kind, value in dict(stats).items()}
            note.append([_to_json(column), values])
        except (TypeError, ValueError) as error:
            raise InvalidArgumentError(f"the statistics of column {column!r}: {error}") from None
    return note


def from_note(name: str, note: Any) -> ColumnStats:
    try:
        return {
            _from_json(column): {StatType(kind): _from_json(value) for kind, value in stats.items()}
            for column, stats in note
        }
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise CorruptDataError(f"the statistics of the frame {name!r} are damaged") from error


def _to_json(value: Any) -> Any:
    match value:
        case None | str() | int() | float():
            return value
        case list():
            return [_to_json(item) for item in value]
        case np.generic() | np.ndarray() if value.dtype.kind not in "mM":
            return _to_json(value.tolist())
        case tuple():
            return {"tuple": _to_json(list(value))}
        case torch.Tensor():
            return {"tensor": [str(value.dtype).removeprefix("torch."), value.tolist()]}
        case datetime.datetime():
            return {"datetime": value.isoformat()}
        case datetime.date():
            return {"date": value.isoformat()}
        case decimal.Decimal():
            return {"decimal": str(value)}
        case bytes():
            return {"bytes": value.hex()}
    raise TypeError(f"a {type(value).__name__} cannot be stored")


def _from_json(value: Any) -> Any:
    if isinstance(value, dict):
        ((tag, held),) = value.items()
        return _READERS[tag](held)
    return [_from_json(item) for item in value] if isinstance(value, list) else value
