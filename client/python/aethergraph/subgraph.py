"""A sampled batch, as NumPy arrays under PyG's names."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aethergraph import _arrays, _native, ragged
from aethergraph._arrays import Ids
from aethergraph._native import Kind
from aethergraph.schema import EdgeType, Schema

_KNOWN = ("n_id", "edge_index", "e_id", "num_sampled_nodes", "num_sampled_edges", "batch")
_NOT_EXTRA = {*_KNOWN, "input_id"}


@dataclass
class Part:
    """One type's arrays in a batch. `own` has the sampler's fields, such as `n_id`."""

    own: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, _native.TypedArray] = field(default_factory=dict)


class Splitter:
    """Sorts the fields of batches by the name of their type."""

    def __init__(self, schema: Schema) -> None:
        shown = [*schema.node_types.values(), *schema.edge_types.values()]
        self._names = {(info.kind == Kind.EDGE, info.index): info.name for info in shown}

    def __call__(self, batch: _native.RawBatch) -> dict[Any, Part]:
        parts: dict[Any, Part] = defaultdict(Part, {name: Part() for name in self._names.values()})
        for is_edge, index, name, is_attribute, array in batch[1]:
            part = parts[self._names.get((is_edge, index))]
            if is_attribute:
                part.attributes[name] = array
            elif name == "hop_counts":
                counts = "num_sampled_edges" if is_edge else "num_sampled_nodes"
                part.own[counts] = array[0].tolist()
            else:
                # A batch may have a thousand arrays, so most must not cost a call.
                part.own[name] = array[0] if array[1] != "bfloat16" else _arrays.to_numpy(array)
        parts.pop(None, None)  # Types that do not show, or are newer than the schema.
        return parts


@dataclass(frozen=True, eq=False)
class SampledSubgraph:
    """One batch. Its arrays stay valid for as long as they are kept.

    Attributes:
        n_id: The nodes: the seeds, then those that each hop added.
        edge_index: Sources and destinations, as positions in `n_id`.
        e_id: The id of each edge.
        num_sampled_edges: By hop; None if the subgraph type has replaced the edges.
        attrs: The gathered attributes, by name, as `get_features` gives them.
        batch: In a disjoint batch, the position of the seed that each node belongs to.
        extra: Any further arrays that the sampler gave, by name.
    """

    n_id: Ids
    edge_index: Ids
    e_id: Ids
    num_sampled_nodes: list[int]
    attrs: dict[str, Any]
    graph_epoch: int
    num_sampled_edges: list[int] | None = None
    batch: Ids | None = None
    extra: dict[str, NDArray[Any]] = field(default_factory=dict)

    @classmethod
    def _of(cls, parts: dict[Any, Part], epoch: int, raw: bool) -> SampledSubgraph:
        nodes, edges = parts.values()
        own = nodes.own | edges.own
        return cls(
            **{key: own[key] for key in _KNOWN if key in own},
            attrs=_numpy(nodes, raw) | _numpy(edges, raw),
            graph_epoch=epoch,
            extra=extra_fields(own),
        )

    @property
    def seeds(self) -> Ids:
        return self.n_id[: self.num_sampled_nodes[0]]

    @property
    def num_nodes(self) -> int:
        return len(self.n_id)

    @property
    def num_edges(self) -> int:
        return int(np.shape(self.edge_index)[1])


@dataclass(frozen=True, eq=False)
class HeteroSampledSubgraph:
    """The fields of `SampledSubgraph`, each a dict by node type or edge type."""

    seed_type: str
    n_id: dict[str, Ids]
    edge_index: dict[EdgeType, Ids]
    e_id: dict[EdgeType, Ids]
    num_sampled_nodes: dict[str, list[int]]
    num_sampled_edges: dict[EdgeType, list[int]]
    batch: dict[str, Ids]
    attrs: dict[str | EdgeType, dict[str, Any]]
    graph_epoch: int
    extra: dict[str | EdgeType, dict[str, NDArray[Any]]] = field(default_factory=dict)

    @classmethod
    def _of(
        cls, parts: dict[Any, Part], epoch: int, raw: bool, seed_type: str
    ) -> HeteroSampledSubgraph:
        return cls(
            seed_type=seed_type,
            attrs={name: _numpy(part, raw) for name, part in parts.items()},
            graph_epoch=epoch,
            extra={name: extra_fields(part.own) for name, part in parts.items()},
            **{key: by_type(parts, key) for key in _KNOWN},
        )

    @property
    def seeds(self) -> Ids:
        return self.n_id[self.seed_type][: self.num_sampled_nodes[self.seed_type][0]]


def by_type(parts: dict[Any, Part], key: str) -> dict[Any, Any]:
    return {name: part.own[key] for name, part in parts.items() if key in part.own}


def extra_fields(own: dict[str, Any]) -> dict[str, Any]:
    """Those of a type's fields that Python has no code for, and only passes on."""
    if own.keys() <= _NOT_EXTRA:
        return {}
    return {key: value for key, value in own.items() if key not in _NOT_EXTRA}


def _numpy(part: Part, raw: bool) -> dict[str, Any]:
    return {name: ragged.from_native(array, raw) for name, array in part.attributes.items()}
