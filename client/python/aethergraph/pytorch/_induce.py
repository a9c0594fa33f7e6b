"""The subgraph among nodes of several types.

The sampler takes seeds of one type. So each type's nodes fetch all their in-edges in turn, and the
edges whose sources are outside the set are dropped here.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import TypeAlias

import numpy as np

from aethergraph._arrays import Ids
from aethergraph.config import SamplingConfig
from aethergraph.sampling import HeteroNeighborSampler
from aethergraph.schema import EdgeType
from aethergraph.view import GraphView

# Distinct node ids, by node type.
NodeSet: TypeAlias = dict[str, Ids]


def induced_edges(
    graph: GraphView, nodes: NodeSet, edge_types: Collection[EdgeType]
) -> dict[EdgeType, tuple[Ids, Ids]]:
    """For each type, `edge_index` by positions in `nodes`, and `e_id`."""
    # With one node type, the sampler can drop the other edges itself.
    induced = SamplingConfig([], subgraph_type="induced")
    sampler = HeteroNeighborSampler(graph, induced if len(nodes) == 1 else SamplingConfig([-1]))
    orders = {name: np.argsort(ids) for name, ids in nodes.items()}
    edges = {}
    for dst in dict.fromkeys(triple[2] for triple in edge_types):
        hop = sampler.sample_neighbors(dst, nodes[dst])
        ending_here = [triple for triple in edge_types if triple[2] == dst]
        positions = {
            src: _positions(nodes[src], orders[src], hop.n_id[src])
            for src in {triple[0] for triple in ending_here}
        }
        for triple in ending_here:
            sources, destinations = hop.edge_index[triple]
            sources = positions[triple[0]][sources]
            inside = sources >= 0
            edge_index = np.stack([sources[inside], destinations[inside]])
            edges[triple] = edge_index, hop.e_id[triple][inside]
    return {triple: edges[triple] for triple in edge_types}


def _positions(members: Ids, order: Ids, nodes: Ids) -> Ids:
    """Where each node is among the members, which `order` sorts, or -1."""
    return np.append(order, -1)[find(members[order], nodes)]


def find(ascending: Ids, keys: Ids) -> Ids:
    """The position of each key in a sorted array, or -1."""
    if not ascending.size:
        return np.full(len(keys), -1)
    places = np.searchsorted(ascending, keys).clip(max=len(ascending) - 1)
    return np.where(ascending[places] == keys, places, -1)
