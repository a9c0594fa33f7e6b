"""Makes graphs of PyG's `Data` and `HeteroData`, and those of sampled arrays."""

from __future__ import annotations

import copy
from collections.abc import Collection
from typing import Any, TypeAlias

import torch
from torch_geometric.data import Data, HeteroData, TemporalData

from aethergraph import _arrays, _native, ragged
from aethergraph._frame_writes import is_frame
from aethergraph._pyg_parts import Extras, take_apart
from aethergraph.graph import Graph

# A batch's fields, by node type and edge type, and under None for the whole graph.
Stores: TypeAlias = dict[Any, dict[str, Any]]


class Fingerprint:
    """Notices that a `Data` has had attributes added, removed, replaced or written in place."""

    def __init__(self, data: object) -> None:
        stores = data.stores if isinstance(data, Data | HeteroData | TemporalData) else []
        self._names = [(store._key, list(store)) for store in stores]
        self._values = [data, *(value for store in stores for value in store.values())]
        for frame in [value for value in self._values if is_frame(value)]:
            from aethergraph._tensor_frames import tensors_in

            self._names += [(kind, list(names)) for kind, names in frame.col_names_dict.items()]
            self._values += tensors_in(frame)
        # The values are held, so their ids are not reused. A learned tensor is never copied.
        self._states = [(id(value), _writes(value)) for value in self._values]

    def matches(self, data: object) -> bool:
        now = Fingerprint(data)
        return (now._names, now._states) == (self._names, self._states)


def _writes(value: object) -> int:
    counted = isinstance(value, torch.Tensor) and not (value.requires_grad or value.is_inference())
    return int(getattr(value, "_version", 0)) if counted else 0


def tensor(array: _native.TypedArray) -> torch.Tensor:
    values, dtype = _arrays.cast(array, "float32") if array[1] == "q8" else array
    result = torch.from_numpy(values)
    return result.view(torch.bfloat16) if dtype == "bfloat16" else result


def rows(array: ragged.Rows, raw: bool = False) -> Any:
    """An attribute's rows: a tensor, or for text and lists a list or a `Ragged` of tensors."""
    held, dtype = array
    if not ragged.is_ragged(dtype):
        return tensor(array)
    if not raw:
        return ragged.to_lists(array)
    values = tensor((held[0], ragged.element_of(dtype)))
    return ragged.Ragged(values, torch.from_numpy(held[1]), dtype)


def reordered(values: Any, order: torch.Tensor) -> Any:
    """What `rows` gave, in another order."""
    if isinstance(values, ragged.Ragged):
        return values.take(order)
    return [values[i] for i in order.tolist()] if isinstance(values, list) else values[order]


def assemble(stores: Stores, heterogeneous: bool, template: object) -> Data | HeteroData:
    """A batch with the fields that are not None, and the template's class and private parts."""
    plain = HeteroData if heterogeneous else Data
    if not isinstance(template, plain):
        batch = plain()
    else:
        batch = copy.copy(template)
        for store in batch.stores:
            store.clear()
    for name, fields in stores.items():
        if not heterogeneous or name is None:
            store = batch.stores[0]
        else:
            is_node = isinstance(name, str)
            store = batch.get_node_store(name) if is_node else batch.get_edge_store(*name)
        # A store's own assignment looks for a cache that a new one lacks, by way of two exceptions.
        held = store._mapping
        for key, value in fields.items():
            if value is None:
                held.pop(key, None)
            else:
                held[key] = value
    return batch


def to_graph(
    data: Data | HeteroData, needed: Collection[str | None] = ()
) -> tuple[Graph, dict[Any, Extras]]:
    """A graph of the data, and what stays in Python. See `take_apart`."""
    parts = take_apart(data, needed=needed)
    return Graph._of_pyg_parts(parts, {}), parts.extras
