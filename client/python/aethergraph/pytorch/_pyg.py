"""Takes a PyG `Data` apart into a graph and what a graph cannot hold."""

import copy
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from aethergraph.errors import InvalidArgumentError
from aethergraph.graph import Graph

# PyG passes an attribute of the wrong length through whole. For these, that is a mistake.
_NODE_NAMES = {"x", "y", "pos", "train_mask", "val_mask", "test_mask"}
_EDGE_NAMES = {"edge_attr", "edge_weight", "edge_type", "edge_time"}


@dataclass
class Extras:
    """The attributes that stay in Python, such as lists of strings and learned embeddings."""

    whole: dict[str, Any] = field(default_factory=dict)
    # By name: the values, the field of the batch that indexes them, and along which dimension.
    sliced: dict[str, tuple[Any, str, int]] = field(default_factory=dict)

    def names(self) -> set[str]:
        return {*self.whole, *self.sliced}

    def only(self, names: Collection[str]) -> "Extras":
        return Extras(
            {name: value for name, value in self.whole.items() if name in names},
            {name: value for name, value in self.sliced.items() if name in names},
        )

    def for_batch(self, fields: dict[str, Any]) -> dict[str, Any]:
        sliced = {
            name: _select(values, fields[ids], dim)
            for name, (values, ids, dim) in self.sliced.items()
        }
        return self.whole | sliced


class Fingerprint:
    """Notices that a `Data` has had attributes added, removed, replaced or written in place."""

    def __init__(self, data: object) -> None:
        self._values = [data, *(data.to_dict().values() if isinstance(data, Data) else ())]
        self._names = list(data.to_dict()) if isinstance(data, Data) else []
        # The values are held, so their ids are not reused. A learned tensor is never copied.
        self._states = [(id(value), _writes(value)) for value in self._values]

    def matches(self, data: object) -> bool:
        now = Fingerprint(data)
        return (now._names, now._states) == (self._names, self._states)


def _writes(value: object) -> int:
    counted = isinstance(value, torch.Tensor) and not (value.requires_grad or value.is_inference())
    return int(getattr(value, "_version", 0)) if counted else 0


def like(template: object, fields: dict[str, Any]) -> Data:
    """A `Data` with these fields, of the template's subclass if it has one."""
    if type(template) is Data or not isinstance(template, Data):
        return Data.from_dict(fields)
    batch = copy.copy(template)
    batch._store.clear()
    return batch.update(fields)


def _select(values: Any, ids: torch.Tensor, dim: int) -> Any:
    if isinstance(values, torch.Tensor):
        return values.index_select(dim, ids.to(values.device))
    if isinstance(values, np.ndarray):
        return values.take(ids.numpy(), axis=dim)
    if isinstance(values, list | tuple):
        return [values[i] for i in ids.tolist()]
    return values[ids]


def _fits_a_column(value: Any, dim: int, detach: bool) -> bool:
    if not isinstance(value, torch.Tensor | np.ndarray) or dim % value.ndim != 0:
        return False
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biuf"
    plain = value.layout == torch.strided and value.is_cpu and not value.requires_grad
    return (plain or detach) and not value.is_complex()


def _check_length(name: str, value: Any, data: Data) -> None:
    if name not in _NODE_NAMES | _EDGE_NAMES or not getattr(value, "ndim", 0):
        return
    kind, count = ("edges", data.num_edges) if name in _EDGE_NAMES else ("nodes", data.num_nodes)
    labels_the_graph = name == "y" and len(value) == 1
    if len(value) != count and not labels_the_graph:
        raise InvalidArgumentError(
            f"attribute {name!r} has {len(value)} rows, but there are {count} {kind}"
        )


def to_graph[G: Graph](graph_class: type[G], data: Data, detach: bool = False) -> tuple[G, Extras]:
    """With `detach`, tensors that are sparse, on a GPU or being learned become plain columns."""
    if not isinstance(data, Data):
        raise InvalidArgumentError(f"expected a graph or a PyG Data, not {type(data).__name__}")
    edge_index = data.edge_index
    if edge_index is None or edge_index.ndim != 2 or len(edge_index) != 2:
        raise InvalidArgumentError("the Data needs an edge_index of shape (2, edges)")
    graph = graph_class.from_edges(
        data.num_nodes, *torch.as_tensor(edge_index).as_subclass(torch.Tensor)
    )
    extras = Extras()
    for name, value in data.items():
        if name in ("edge_index", "num_nodes"):
            continue
        _check_length(name, value, data)
        on_nodes = data.is_node_attr(name)
        if not on_nodes and not data.is_edge_attr(name):
            extras.whole[name] = value
        elif _fits_a_column(value, dim := data.__cat_dim__(name, value), detach):
            graph.set_features(name, value, "node" if on_nodes else "edge")
        else:
            extras.sliced[name] = (value, "n_id" if on_nodes else "e_id", dim)
    return graph, extras
