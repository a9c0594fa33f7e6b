"""ShaDow (Zeng et al., NeurIPS 2021): each seed gets a small subgraph, for a model of any depth."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
import torch_geometric.loader
from torch_geometric.data import Batch, HeteroData

from aethergraph import _arrays
from aethergraph._arrays import ArrayLike
from aethergraph.pytorch._arguments import options_for_rebuilding
from aethergraph.pytorch._device import Deferred
from aethergraph.pytorch._pyg import reordered
from aethergraph.pytorch._sample import Sample
from aethergraph.pytorch._target import Target
from aethergraph.pytorch._tasks import NodeTask, Task
from aethergraph.pytorch.neighbor_loader import NeighborLoader


class ShaDowKHopSampler(NeighborLoader, torch_geometric.loader.ShaDowKHopSampler):  # type: ignore[misc]
    """Yields a `Batch` with a subgraph for each seed: its sampled nodes, and all edges among them.

    It takes the arguments of `torch_geometric.loader.ShaDowKHopSampler`, and those of `Loader`.
    Subgraph i has the nodes from `ptr[i]` up to `ptr[i + 1]` in the order of their ids, its seed at
    `root_n_id[i]`, and that seed's label at `y[i]`. With types, each node type has `ptr` and
    `batch`, and the seeds' type has `root_n_id` and the seeds' labels.

    Args:
        data: Any graph, snapshot or connection, or a `Data` or `HeteroData`.
        num_neighbors: How many to draw for each node at each of `depth` hops; -1 takes all.
            The number holds for each edge type, or is a dict by edge type.
        node_idx: The seeds, as `NeighborLoader` takes its `input_nodes`.
    """

    def __init__(
        self,
        data: Any,
        depth: int,
        num_neighbors: int | Mapping[Any, int],
        node_idx: ArrayLike | None = None,
        replace: bool = False,
        **options: Any,
    ) -> None:
        def at_each_hop(fanout: int) -> list[int]:
            return [_arrays.integer(fanout, "num_neighbors")] * _arrays.count(depth, "depth")

        hops = (
            {name: at_each_hop(fanout) for name, fanout in num_neighbors.items()}
            if isinstance(num_neighbors, Mapping)
            else at_each_hop(num_neighbors)
        )
        options = options_for_rebuilding(self, options)
        super().__init__(
            data, hops, node_idx, replace=replace, subgraph_type="induced", disjoint=True, **options
        )
        # Lightning rebuilds a loader from these, so they must be this class's own arguments.
        self.depth, self.num_neighbors, self.node_idx = depth, num_neighbors, node_idx
        options_for_rebuilding(self, options)

    def _make_task(self, target: Target) -> NodeTask:
        if self.custom_cls in (None, Batch, _typed_batch):
            self.custom_cls = _typed_batch if target.heterogeneous else Batch
        return super()._make_task(target)

    def _assemble(self, target: Target, task: Task, sample: Sample) -> Any:
        """The sampler goes hop by hop, so this brings each subgraph's nodes and edges together."""
        seeds, positions = len(sample.metadata[0]), {}
        for name in target.schema.node_types:
            nodes = sample.own[name]
            order = _sort(sample, name, nodes["batch"], nodes["n_id"])
            positions[name] = torch.empty_like(order).scatter_(0, order, _range(len(order)))
            nodes["ptr"] = torch.searchsorted(nodes["batch"], _range(seeds + 1))
        sample.own[task.node_type]["root_n_id"] = positions[task.node_type][:seeds].clone()
        for triple in target.schema.edge_types:
            edges = sample.own[triple]
            src, dst = edges.pop("edge_index")
            src, dst = positions[triple[0]][src], positions[triple[2]][dst]
            edges["edge_index"] = torch.stack([src, dst])[:, _sort(sample, triple, src, dst)]
        return super()._assemble(target, task, sample)

    def _transformed_batch(self, batch: Any) -> Any:
        seeds = batch[self._task.node_type] if isinstance(batch, HeteroData) else batch
        del seeds["batch_size"]  # Seeds do not come first, and a `Batch` counts its own graphs.
        batch._num_graphs = len(seeds.root_n_id)
        labels = getattr(seeds, "y", None)
        if isinstance(labels, torch.Tensor) and labels.shape[:1] == seeds.n_id.shape:
            seeds.y = labels[seeds.root_n_id]
        return super()._transformed_batch(batch)


def _typed_batch() -> Any:
    return Batch(_base_cls=HeteroData)


def _range(count: int) -> torch.Tensor:
    return torch.arange(count, device="cpu")


def _sort(sample: Sample, name: Any, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Sorts a type's ids and attributes by two keys, and returns the order."""
    order = torch.from_numpy(np.argsort(first.numpy() << 32 | second.numpy(), kind="stable"))
    own, attributes = sample.own[name], sample.attributes.get(name, {})
    for key in ("n_id", "batch", "e_id"):
        if own.get(key) is not None:
            own[key] = own[key][order]
    for key, rows in attributes.items():
        reorder = _Reordered if isinstance(rows, Deferred) else reordered
        attributes[key] = reorder(rows, order)
    return order


@dataclasses.dataclass(frozen=True, eq=False)
class _Reordered(Deferred):
    rows: Deferred
    order: torch.Tensor

    def make(self) -> torch.Tensor:
        return self.rows.make()[self.order]
