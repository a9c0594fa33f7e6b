"""Takes a PyG `Data` or `HeteroData` apart into arrays for a graph, and what no graph can hold.

It imports torch and PyG, so `aethergraph` imports it only when it is needed.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch_geometric import EdgeIndex
from torch_geometric.data import Data, HeteroData, TemporalData

from aethergraph import ragged
from aethergraph._adjacency import Adjacency
from aethergraph._frame_writes import is_frame
from aethergraph.errors import InvalidArgumentError
from aethergraph.schema import DEFAULT_EDGE_TYPE, DEFAULT_NODE_TYPE, EdgeType

# PyG passes an attribute of the wrong length through whole. For these, that is a mistake.
_NODE_NAMES = {"x", "y", "pos", "train_mask", "val_mask", "test_mask"}
_EDGE_NAMES = {"edge_attr", "edge_weight", "edge_type", "edge_time"}
# The key of the note with the private attributes in which `to_homogeneous` keeps the types' names.
TYPE_NAMES = "type-names"
_MOST_NODE_TYPES = 255


@dataclass
class Extras:
    """One type's attributes that stay in Python, such as strings and learned embeddings."""

    whole: dict[str, Any] = field(default_factory=dict)
    # By name: the values, and the dimension along which they follow the nodes or edges.
    sliced: dict[str, tuple[Any, int]] = field(default_factory=dict)
    # Of an edge type's `edge_index`, unless that is the host. As in PyG, a batch's goes there too.
    device: torch.device | None = None
    # Set if an edge type's edges came as a matrix, which batches then have too.
    adjacency: Adjacency | None = None
    has_edge_index: bool = True

    def names(self) -> set[str]:
        return {*self.whole, *self.sliced}

    def only(self, names: Collection[str]) -> Extras:
        return replace(
            self,
            whole={name: value for name, value in self.whole.items() if name in names},
            sliced={name: value for name, value in self.sliced.items() if name in names},
        )

    def for_batch(self, ids: torch.Tensor | None) -> dict[str, Any]:
        if ids is None:
            return self.whole
        return self.whole | {name: _select(ids, *held) for name, held in self.sliced.items()}


@dataclass
class Parts:
    heterogeneous: bool
    node_counts: dict[str, int]
    edges: dict[EdgeType, torch.Tensor]
    # Each is the name of a type, the name of an attribute, and its rows.
    columns: list[tuple[Any, str, Any]] = field(default_factory=list)
    # Likewise, but the rows are a `TensorFrame`.
    frames: list[tuple[Any, str, Any]] = field(default_factory=list)
    # By type, and under None for the whole graph.
    extras: dict[Any, Extras] = field(default_factory=dict)


def _select(ids: torch.Tensor, values: Any, dim: int) -> Any:
    if isinstance(values, torch.Tensor):
        # The ids may lie in a pinned pool, from which torch must not copy; see `in_own_pool`.
        return values.index_select(dim, (ids if values.is_cpu else ids.clone()).to(values.device))
    if isinstance(values, np.ndarray):
        taken = values.take(ids.numpy(), axis=dim)
        return torch.from_numpy(taken) if taken.dtype.kind in "biufc" else taken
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


def _as_ragged(value: Any) -> ragged.Ragged | None:
    """None unless every row is text, or every row a list of numbers or of text."""
    try:
        rows = ragged.as_ragged(value, even_if_equal=True)
    except (KeyError, RuntimeError, TypeError, ValueError):  # The rows may be any objects.
        return None
    return None if rows is None else ragged.from_native(rows, raw=True)


def _can_store_frame(frame: Any, parts: Parts, detach: bool) -> bool:
    from torch_frame import TensorFrame

    from aethergraph._tensor_frames import has_plain_names, tensors_in

    # The names of the columns need a node type of their own.
    fits = len(parts.node_counts) < _MOST_NODE_TYPES and has_plain_names(frame)
    plain = all(_fits_a_column(tensor, 0, detach) for tensor in tensors_in(frame))
    return fits and plain and (detach or type(frame) is TensorFrame)


def _check_length(name: str, value: Any, parts: Parts, types: tuple[Any, Any]) -> None:
    on_edges = name in _EDGE_NAMES
    if (
        name not in _NODE_NAMES | _EDGE_NAMES
        or not types[on_edges]
        or not getattr(value, "ndim", 0)
    ):
        return
    num_edges = parts.edges[types[1]].shape[1] if types[1] else None
    count = num_edges if on_edges else parts.node_counts[types[0]]
    labels_the_graph = name == "y" and len(value) == 1
    of_edges = not on_edges and len(value) == num_edges and name != "x"
    if len(value) != count and not labels_the_graph and not of_edges:
        raise InvalidArgumentError(
            f"attribute {name!r} has {len(value)} rows, but {types[on_edges]!r} has {count} "
            f"{'edges' if on_edges else 'nodes'}"
        )


def edge_index_of(store: Any) -> torch.Tensor:
    if "edge_index" not in store and (adjacency := Adjacency.of(store)) is not None:
        return adjacency.edge_index
    given = store.get("edge_index", torch.empty(2, 0, dtype=torch.int64))
    if given.ndim != 2 or len(given) != 2:
        raise InvalidArgumentError(
            f"{store._key or 'Data'} needs an edge_index of shape (2, edges)"
        )
    return torch.as_tensor(given.as_tensor() if isinstance(given, EdgeIndex) else given)


def _num_nodes(store: Any) -> int:
    if (count := store.num_nodes) is None:
        raise InvalidArgumentError(f"{store._key or 'Data'} needs num_nodes")
    return int(count)


def _types_in(store: Any, data: Data | HeteroData) -> tuple[Any, Any]:
    """The node type and the edge type whose attributes it holds."""
    if isinstance(data, Data):
        return DEFAULT_NODE_TYPE, DEFAULT_EDGE_TYPE
    return (store._key, None) if isinstance(store._key, str) else (None, store._key)


def _topology(data: Data | HeteroData) -> Parts:
    if isinstance(data, Data):
        counts = {DEFAULT_NODE_TYPE: _num_nodes(data._store)}
        return Parts(False, counts, {DEFAULT_EDGE_TYPE: edge_index_of(data._store)})
    if not isinstance(data, HeteroData):
        raise InvalidArgumentError(
            "expected a graph, or a PyG Data or HeteroData or TemporalData, not "
            f"{type(data).__name__}"
        )
    return Parts(
        True,
        {name: _num_nodes(store) for name, store in data.node_items()},
        {name: edge_index_of(store) for name, store in data.edge_items()},
    )


def _events_as_edges(events: TemporalData) -> Data:
    fields = {name: value for name, value in events.to_dict().items() if name not in ("src", "dst")}
    num_nodes = events.num_nodes if len(events) else 0
    return Data(**{"edge_index": events.edge_index, "num_nodes": num_nodes} | fields)


def _length_of(value: Any) -> int | None:
    is_array = getattr(value, "ndim", 0) > 0
    return len(value) if is_array or isinstance(value, list | tuple) else None


def _edge_extras(store: Any, edge_index: torch.Tensor) -> Extras:
    adjacency = Adjacency.of(store)
    if adjacency is not None and not adjacency.edge_index.equal(edge_index):
        raise InvalidArgumentError(
            "adj_t would be the whole graph's in every batch, since its entries are not those of "
            "edge_index, in order: delete one of the two"
        )
    return Extras(
        device=None if edge_index.device.type == "cpu" else edge_index.device,
        adjacency=adjacency,
        has_edge_index=adjacency is None or "edge_index" in store,
    )


def take_apart(
    data: Data | HeteroData | TemporalData,
    detach: bool = False,
    needed: Collection[str | None] = (),
) -> Parts:
    """Tensors that are sparse, on a GPU or being learned stay in Python.

    Args:
        detach: They become plain columns instead, as do text and lists.
        needed: These do both.
    """
    if of_events := isinstance(data, TemporalData):
        data = _events_as_edges(data)
    parts = _topology(data)
    extras = parts.extras
    for store in data.stores:
        types = node_type, edge_type = _types_in(store, data)
        skipped = {"edge_index", "num_nodes", "adj_t"}
        if edge_type and "edge_index" not in store:
            skipped.add("adj")
        if edge_type and not detach:
            extras[edge_type] = _edge_extras(store, parts.edges[edge_type])
        for name, value in store.items():
            if name in skipped:
                continue
            _check_length(name, value, parts, types)
            # What each event has is an edge's, even if there are as many nodes as events.
            of_event = of_events and name != "x" and _length_of(value) == store.num_edges
            on_nodes = node_type and not of_event and store.is_node_attr(name)
            if not (on_nodes or of_event) and not (edge_type and store.is_edge_attr(name)):
                extras.setdefault(store._key, Extras()).whole[name] = value
                continue
            if is_frame(value) and _can_store_frame(value, parts, detach):
                parts.frames.append((node_type if on_nodes else edge_type, name, value))
                continue
            if detach and (lists := _as_ragged(value)) is not None:
                parts.columns.append((node_type if on_nodes else edge_type, name, lists))
                continue
            dim = data.__cat_dim__(name, value, store)
            if _fits_a_column(value, dim, detach or name in needed):
                parts.columns.append((node_type if on_nodes else edge_type, name, value))
            if not _fits_a_column(value, dim, detach):
                own = extras.setdefault(node_type if on_nodes else edge_type, Extras())
                own.sliced[name] = (value, dim)
    return parts


def type_names_of(data: object) -> dict[str, Any]:
    """The names that `to_homogeneous` has left for `to_heterogeneous`, by their attributes."""
    if not isinstance(data, Data) or "node_type" not in data:
        return {}
    names = {key: getattr(data, key, None) for key in ("_node_type_names", "_edge_type_names")}
    return {key: list(value) for key, value in names.items() if value is not None}


def with_type_names(note: dict[str, Any]) -> Data:
    """An empty `Data` with the names that `type_names_of` gave, after their trip through JSON."""
    data = Data()
    if "_node_type_names" in note:
        data._node_type_names = note["_node_type_names"]
    if "_edge_type_names" in note:
        data._edge_type_names = [tuple(triple) for triple in note["_edge_type_names"]]
    return data


def left_out(data: Data | HeteroData | TemporalData, parts: Parts) -> list[str]:
    """Names each attribute that is not among the columns and frames, with its type."""
    places = [
        (owner, name) for owner, held in parts.extras.items() for name in sorted(held.names())
    ]
    for store in [] if isinstance(data, TemporalData) else data.edge_stores:
        if "edge_index" in store:
            places += [(store._key, "adj_t")] if "adj_t" in store else []
        elif (matrix := Adjacency.of(store)) is not None and matrix.has_weights:
            places.append((store._key, f"the values of {matrix.name}"))
    return [
        f"{name} of {owner!r}" if parts.heterogeneous and owner else name for owner, name in places
    ]
