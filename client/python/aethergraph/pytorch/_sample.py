"""A sampled batch before it becomes a `Data`, and its conversion to and from `SamplerOutput`."""

from __future__ import annotations

import dataclasses
from typing import Any, TypeAlias

import torch
from torch_geometric.sampler import HeteroSamplerOutput, SamplerOutput

from aethergraph.pytorch._pyg import Stores
from aethergraph.schema import Schema

Output: TypeAlias = SamplerOutput | HeteroSamplerOutput

# The fields of PyG's sampler outputs, and what a batch calls them.
_OUTPUT_FIELDS = {
    "node": "n_id",
    "edge": "e_id",
    "batch": "batch",
    "num_sampled_nodes": "num_sampled_nodes",
    "num_sampled_edges": "num_sampled_edges",
}


@dataclasses.dataclass
class Sample:
    """A batch as tensors by type. `own` has the sampler's fields, such as `n_id`."""

    own: Stores
    # What a type has here was gathered for the ids that it has in `own`.
    attributes: Stores = dataclasses.field(default_factory=dict)
    metadata: Any = None
    epoch: int | None = None


def ids_key(type_name: Any) -> str:
    return "n_id" if isinstance(type_name, str) else "e_id"


def to_output(sample: Sample, heterogeneous: bool) -> Output:
    def by_type(key: str) -> dict[Any, Any]:
        return {name: own[key] for name, own in sample.own.items() if key in own}

    edges = by_type("edge_index")
    fields: dict[str, Any] = {
        theirs: by_type(ours) or None for theirs, ours in _OUTPUT_FIELDS.items()
    }
    fields["row"] = {name: pairs[0] for name, pairs in edges.items()}
    fields["col"] = {name: pairs[1] for name, pairs in edges.items()}
    if heterogeneous:
        fields["edge"] = dict.fromkeys(edges) | by_type("e_id")
        return HeteroSamplerOutput(**fields, metadata=sample.metadata)
    only = {key: next(iter(values.values())) for key, values in fields.items() if values}
    return SamplerOutput(**only, metadata=sample.metadata)


def from_output(output: Output, schema: Schema, permutation: Any = None) -> Sample:
    """`permutation` leads from the sampler's edge ids to the graph's."""

    def of(values: Any, name: Any) -> Any:
        return values.get(name) if isinstance(values, dict) else values

    none = torch.empty(0, dtype=torch.int64)
    sample = Sample({}, metadata=output.metadata)
    for name in schema.node_types:
        sample.own[name] = {
            "n_id": none if (ids := of(output.node, name)) is None else ids.long(),
            "batch": of(output.batch, name),
            "num_sampled_nodes": of(output.num_sampled_nodes, name),
        }
    for triple in schema.edge_types:
        row, col, ids = (of(values, triple) for values in (output.row, output.col, output.edge))
        if row is None:
            row = col = ids = none
        if ids is not None and (order := of(permutation, triple)) is not None:
            ids = order[ids.long()]
        sample.own[triple] = {
            "edge_index": torch.stack([row, col]),
            "e_id": ids,
            "num_sampled_edges": of(output.num_sampled_edges, triple),
        }
    return sample
