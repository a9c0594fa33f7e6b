"""Notices timed links that are edges of the graph, and so are in their own neighborhoods."""

from __future__ import annotations

import dataclasses
import warnings

import numpy as np
from torch_geometric.sampler import EdgeSamplerInput

from aethergraph.pytorch._target import Target
from aethergraph.sampling import HeteroNeighborSampler
from aethergraph.schema import EdgeType

# So many links are tried, each against so many of the latest edges that its tree could draw.
_LINKS, _EDGES = 16, 256


def warn_if_links_see_themselves(target: Target, triple: EdgeType, links: EdgeSamplerInput) -> None:
    config, info = target.config, target.schema.types.get(triple)
    if info is None or links.time is None or not len(links.time) or config.time_attr is None:
        return
    on_edges = config.time_attr in info.attributes
    if on_edges and not config.time_inclusive:
        return
    probe = dataclasses.replace(
        config,
        num_neighbors={triple: [_EDGES]},
        default_neighbors=[0],
        attrs=[],
        replace=False,
        blocks=False,
        subgraph_type="directional",
        temporal_strategy="last",
        # An earlier edge between the same nodes is history, and no leak.
        time_window=0 if on_edges else config.time_window,
        weight_attr=None,
        weighted=False,
    )
    tried = np.unique(np.linspace(0, len(links.time) - 1, _LINKS, dtype=np.int64))
    near, far = (2, 0) if config.direction == "in" else (0, 2)
    ends = {0: links.row[tried].numpy(), 2: links.col[tried].numpy()}
    sampler = HeteroNeighborSampler(target.graph, probe)
    trees = sampler.sample_neighbors_temporal(triple[near], ends[near], links.time[tried])
    reached = trees.edge_index[triple][far // 2]
    assert trees.batch is not None
    if (trees.n_id[triple[far]][reached] == ends[far][trees.batch[triple[far]][reached]]).any():
        cure = "time_inclusive=False or " if on_edges else ""
        warnings.warn(
            "the links are edges of the graph, so each link sees itself among its neighbors, as "
            f"in PyG: pass {cure}exclude_targets=True to stop that",
            stacklevel=3,
        )
