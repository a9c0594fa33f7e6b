"""A batch's edges as one sparse matrix for each layer of a model."""

from __future__ import annotations

from typing import Any

import torch

from aethergraph.pytorch._pyg import Stores


def add_blocks(own: Stores, direction: str) -> None:
    """Replaces the sampler's row offsets with `blocks`, which share the batch's memory.

    Nodes and edges are in the order of their hops. So the layer that needs the first k hops has a
    prefix of the rows, columns and entries of the whole.
    """
    for triple, fields in own.items():
        if "block_offsets" not in fields:
            continue
        offsets, ones = fields.pop("block_offsets"), fields.pop("block_values")
        near, far = (2, 0) if direction == "in" else (0, 2)
        rows, columns = (own[triple[end]]["num_sampled_nodes"] for end in (near, far))
        neighbors = fields["edge_index"][far // 2]
        blocks: list[Any] = []
        for hops in range(len(fields["num_sampled_edges"]), 0, -1):
            size = sum(rows[:hops]), sum(columns[: hops + 1])
            count = sum(fields["num_sampled_edges"][:hops])
            parts = offsets[: size[0] + 1], neighbors[:count], ones[:count]
            blocks.append(torch.sparse_csr_tensor(*parts, size, check_invariants=False))
        fields["blocks"] = blocks
