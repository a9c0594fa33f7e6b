"""A batch as one row of a dataset, and back.

Each tensor, also one in a `TensorFrame`, is a column of Ray's tensor type, so the object store
holds its bytes as they are. The column `_layout` is JSON: where each column belongs, and the fields
that are not tensors. With a feature cache, the column `_left_out` says where to get the attributes
that the row lacks.
"""

from __future__ import annotations

import json
import pickle
import warnings
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow
import torch
from ray.data.extensions import ArrowVariableShapedTensorArray
from torch_geometric.data import Data, HeteroData

from aethergraph import _arrays
from aethergraph._frame_layout import Layout
from aethergraph._frame_writes import is_frame
from aethergraph.errors import InvalidArgumentError
from aethergraph.pytorch import _pyg
from aethergraph.pytorch._device import ToDevice, parse_device
from aethergraph.ragged import Ragged
from aethergraph.ray._features import LeftOut


def to_row(
    batch: Data | HeteroData, epoch: int, index: int, left_out: LeftOut | None = None
) -> pyarrow.Table:
    if not isinstance(batch, Data | HeteroData):
        raise InvalidArgumentError(
            f"on Ray, transform must return a Data or HeteroData, not {type(batch).__name__}"
        )
    columns: dict[str, Any] = {"_epoch": [epoch], "_batch": [index], "_layout": None}
    if left_out is not None:
        columns["_left_out"] = [pickle.dumps(left_out)]
    fields, frames = [], []
    for store in batch.stores:
        owner = store._key
        for name, value in store.items():
            if isinstance(value, torch.Tensor):
                fields.append([owner, name, None, _add_tensor(columns, owner, name, value)])
            elif is_frame(value):
                frames.append([owner, name, _add_frame(columns, owner, name, value)])
            else:
                fields.append([owner, name, _plain(name, value), None])
    layout = {
        "heterogeneous": isinstance(batch, HeteroData),
        "fields": fields,
        "frames": frames,
        "left_out": left_out is not None,
    }
    return pyarrow.table(columns | {"_layout": [json.dumps(layout)]})


def collate_to_pyg(
    row: Mapping[str, Any], copy: bool = True, device: torch.device | str | int | None = None
) -> Data | HeteroData:
    """The batch in a row of `iter_rows()`, or of `iter_batches(batch_size=1)`.

    Args:
        copy: Without it, the tensors are Ray's own memory, and must never be written.
        device: A GPU for the batch, and for the dataset's `feature_cache`.
    """
    gpu = parse_device(device)
    if not isinstance(row, Mapping) or "_layout" not in row:
        raise InvalidArgumentError(
            "collate_to_pyg takes a row of create_sampling_dataset, with all its columns, as a dict"
        )
    if not isinstance(row["_layout"], str):
        if len(row["_layout"]) != 1:
            raise InvalidArgumentError(
                f"each row is a whole batch, and these are {len(row['_layout'])}: use iter_rows() "
                "or batch_size=1"
            )
        row = {name: values[0] for name, values in row.items()}
    layout = json.loads(row["_layout"])
    stores: _pyg.Stores = defaultdict(dict)
    copies = copy and gpu is None
    for owner, name, value, tensor in layout["fields"]:
        stores[_type_name(owner)][name] = value if tensor is None else _tensor(row, tensor, copies)
    for owner, name, frame in layout.get("frames", []):
        stores[_type_name(owner)][name] = _frame(row, name, frame, copies)
    if layout.get("left_out"):
        pickle.loads(row["_left_out"]).restore(stores, layout["heterogeneous"], gpu)
    batch = _pyg.assemble(stores, layout["heterogeneous"], None)
    if gpu is None:
        return batch
    transfer = ToDevice(gpu)
    return transfer.finish(transfer.start(batch))


def _add_tensor(columns: dict[str, Any], owner: Any, name: str, tensor: torch.Tensor) -> list[Any]:
    """Adds a column, and returns what `_tensor` needs to read it."""
    if tensor.layout != torch.strided:
        raise InvalidArgumentError(
            f"on Ray, a tensor must be dense, but {name!r} is sparse: make it after collate_to_pyg"
        )
    column = _column_name(owner, name)
    while column in columns:
        column += "_"
    array, dtype = _arrays.typed(tensor)
    columns[column] = ArrowVariableShapedTensorArray.from_numpy([np.atleast_1d(array)])
    return [column, dtype, tensor.shape]


def _tensor(row: Mapping[str, Any], place: list[Any], copies: bool) -> torch.Tensor:
    column, dtype, shape = place
    # NumPy's copy asks for huge pages, which torch's does not.
    array = row[column].copy() if copies else row[column]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return _pyg.tensor((array.reshape(shape), dtype))


def _add_frame(columns: dict[str, Any], owner: Any, name: str, frame: Any) -> list[Any]:
    """Adds a column for each dense part, and two for each list: its values and its offsets."""
    from aethergraph._tensor_frames import split

    layout, parts = split(name, frame)
    places = {
        part: [
            _add_tensor(columns, owner, part, tensor)
            for tensor in (rows[:2] if isinstance(rows, Ragged) else [rows])
        ]
        for part, rows in parts.items()
    }
    return [layout.to_note(), len(frame), places]


def _frame(row: Mapping[str, Any], name: str, described: list[Any], copies: bool) -> Any:
    from aethergraph._tensor_frames import Joiner

    note, count, places = described
    parts = {}
    for part, own in places.items():
        values, *offsets = (_tensor(row, place, copies) for place in own)
        parts[part] = Ragged(values, offsets[0]) if offsets else values
    return Joiner(name, Layout.from_note(name, note)).join(parts, count)


def _type_name(owner: Any) -> Any:
    return tuple(owner) if isinstance(owner, list) else owner


def _column_name(owner: Any, name: str) -> str:
    if owner is None:
        return name
    return f"{owner if isinstance(owner, str) else '__'.join(owner)}/{name}"


def _plain(name: str, value: Any) -> Any:
    try:
        json.dumps(value)
    except TypeError:
        raise InvalidArgumentError(
            f"on Ray, a field must be a tensor or fit in JSON, but {name!r} is a "
            f"{type(value).__name__}"
        ) from None
    return value
