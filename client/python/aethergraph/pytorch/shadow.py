"""ShaDow (Zeng et al., NeurIPS 2021): each seed gets a small subgraph, for a model of any depth."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import torch
import torch_geometric.loader
from torch_geometric.data import Batch

from aethergraph import _arrays
from aethergraph._arrays import ArrayLike
from aethergraph.errors import InvalidArgumentError
from aethergraph.pytorch._arguments import options_for_rebuilding
from aethergraph.pytorch._device import Deferred
from aethergraph.pytorch._target import Sample, Target
from aethergraph.pytorch._tasks import NodeTask, Task
from aethergraph.pytorch.neighbor_loader import NeighborLoader


class ShaDowKHopSampler(NeighborLoader, torch_geometric.loader.ShaDowKHopSampler):  # type: ignore[misc]
    """Yields a `Batch` with a subgraph for each seed: its sampled nodes, and all edges among them.

    It takes the arguments of `torch_geometric.loader.ShaDowKHopSampler`, and those of `Loader`.
    Subgraph i has the nodes from `ptr[i]` up to `ptr[i + 1]` in the order of their ids, its seed at
    `root_n_id[i]`, and that seed's label at `y[i]`.

    Args:
        data: Any homogeneous graph, snapshot or connection, or a `Data`.
        num_neighbors: How many to draw for each node at each of `depth` hops; -1 takes all.
        node_idx: The seeds, as `NeighborLoader` takes its `input_nodes`.
    """

    def __init__(
        self,
        data: Any,
        depth: int,
        num_neighbors: int,
        node_idx: ArrayLike | None = None,
        replace: bool = False,
        **options: Any,
    ) -> None:
        hops = [_arrays.integer(num_neighbors, "num_neighbors")] * _arrays.count(depth, "depth")
        options = options_for_rebuilding(self, options)
        super().__init__(
            data,
            hops,
            node_idx,
            replace=replace,
            subgraph_type="induced",
            disjoint=True,
            **{"custom_cls": Batch} | options,
        )
        # Lightning rebuilds a loader from these, so they must be this class's own arguments.
        self.depth, self.num_neighbors, self.node_idx = depth, num_neighbors, node_idx
        options_for_rebuilding(self, options)

    def _make_task(self, target: Target) -> NodeTask:
        if target.heterogeneous:
            raise InvalidArgumentError(
                "ShaDowKHopSampler needs a graph with one node and one edge type: for several, use "
                "NeighborLoader with disjoint=True and subgraph_type='induced'"
            )
        return super()._make_task(target)

    def _assemble(self, target: Target, task: Task, sample: Sample) -> Any:
        """The sampler lists nodes hop by hop, so this brings each subgraph's nodes together."""
        (triple,) = target.schema.edge_types
        nodes, edges, seeds = (
            sample.own[task.node_type],
            sample.own[triple],
            len(sample.metadata[0]),
        )
        order = torch.from_numpy(np.lexsort((nodes["n_id"].numpy(), nodes["batch"].numpy())))
        position = torch.empty_like(order).scatter_(
            0, order, torch.arange(len(order), device="cpu")
        )
        nodes["n_id"], nodes["batch"] = nodes["n_id"][order], nodes["batch"][order]
        nodes["ptr"] = torch.searchsorted(nodes["batch"], torch.arange(seeds + 1, device="cpu"))
        nodes["root_n_id"] = position[:seeds].clone()
        edges["edge_index"] = position[edges["edge_index"]]
        attributes = sample.attributes.get(task.node_type, {})
        for name, rows in attributes.items():
            attributes[name] = (
                _Reordered(rows, order) if isinstance(rows, Deferred) else rows[order]
            )
        return super()._assemble(target, task, sample)

    def _transformed_batch(self, batch: Any) -> Any:
        del batch["batch_size"]  # Seeds do not come first, and a `Batch` counts its own graphs.
        labels = batch.y
        if isinstance(labels, torch.Tensor) and labels.shape[:1] == batch.n_id.shape:
            batch.y = labels[batch.root_n_id]
        return super()._transformed_batch(batch)


@dataclasses.dataclass(frozen=True, eq=False)
class _Reordered(Deferred):
    rows: Deferred
    order: torch.Tensor

    def make(self) -> torch.Tensor:
        return self.rows.make()[self.order]
