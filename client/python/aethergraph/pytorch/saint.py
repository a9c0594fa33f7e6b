"""GraphSAINT (Zeng et al., ICLR 2020): a batch is the subgraph that some random walks visit.

Such batches favour well-connected nodes. To correct for that, the loader first counts how often
each node and each edge is in a batch, and then weighs them by the inverse.
"""

from __future__ import annotations

import itertools
import sys
from typing import Any

import numpy as np
import torch
import torch_geometric.loader
from numpy.typing import NDArray

from aethergraph import _arrays
from aethergraph._arrays import Ids
from aethergraph.config import NO_IDS, SamplingConfig
from aethergraph.errors import InvalidArgumentError
from aethergraph.graph import Path
from aethergraph.pytorch._arguments import options_for_rebuilding
from aethergraph.pytorch._node_sets import NodeSetLoader
from aethergraph.pytorch._schedule import Plan
from aethergraph.pytorch._target import Sample, Target
from aethergraph.pytorch._tasks import NodeTask, Task
from aethergraph.pytorch.neighbor_loader import remaining_nodes
from aethergraph.sampling import NeighborSampler

# As in PyG: the count of a node that was never drawn, which is also the weight of an edge from it,
# and the largest weight of an edge.
_NEVER_DRAWN, _LARGEST_EDGE_NORM = 0.1, 1e4


class _Counts:
    """How often each of some integers has been seen."""

    def __init__(self) -> None:
        self._keys: Ids = NO_IDS
        self._counts: NDArray[np.float64] = np.empty(0)
        self._pending: list[Ids] = []

    def add(self, distinct: Ids) -> None:
        self._pending.append(distinct)
        if sum(map(len, self._pending)) > len(self._keys):
            self._merge()

    def of(self, keys: Ids) -> NDArray[np.float64]:
        self._merge()
        if not self._keys.size:
            return np.zeros(len(keys))
        places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[places] == keys, self._counts[places], 0.0)

    def _merge(self) -> None:
        if not self._pending:
            return
        keys = np.concatenate([self._keys, *self._pending])
        counts = np.concatenate([self._counts, np.ones(len(keys) - len(self._keys))])
        distinct, places = np.unique(keys, return_inverse=True)
        self._keys = distinct
        self._counts = np.bincount(places, counts).astype(np.float64)
        self._pending = []


def _pairs(nodes: Ids, edge_index: Ids) -> Ids:
    """Names edges by their ends, since those of a live graph may have no ids."""
    return np.asarray(nodes[edge_index[0]] << 32 | nodes[edge_index[1]])


class GraphSAINTRandomWalkSampler(
    NodeSetLoader,
    torch_geometric.loader.GraphSAINTRandomWalkSampler,  # type: ignore[misc]
):
    """Yields `num_steps` subgraphs a pass, each of the nodes on `batch_size` random walks.

    It takes the arguments of PyG's class of this name, and the keyword arguments of `Loader`. The
    steps are its inputs, which ranks share.

    Args:
        data: Any homogeneous graph, snapshot or connection, or a `Data`.
        sample_coverage: If positive, batches have `node_norm` and `edge_norm`, from counting
            batches that have this many times the graph's nodes in all.
        save_dir: Changes nothing: the counts are always made anew.
    """

    def __init__(
        self,
        data: Any,
        batch_size: int,
        walk_length: int,
        num_steps: int = 1,
        sample_coverage: int = 0,
        save_dir: Path | None = None,
        log: bool = True,
        **options: Any,
    ) -> None:
        options = options_for_rebuilding(self, options)
        if options.get("partitions") is not None:
            raise InvalidArgumentError("partitions has no effect on GraphSAINT's batches")
        self._roots = _arrays.count(batch_size, "batch_size", 1)
        self.walk_length = _arrays.count(walk_length, "walk_length")
        self.num_steps = _arrays.count(num_steps, "num_steps")
        self.sample_coverage = _arrays.count(sample_coverage, "sample_coverage")
        self.save_dir, self.log = save_dir, log
        super().__init__(data, [], subgraph_type="induced", **options)
        # Lightning rebuilds a loader from these, so they must be this class's own arguments.
        self.__dict__["batch_size"] = batch_size
        options_for_rebuilding(self, options)
        if self.sample_coverage:
            self._count()

    def collate_fn(self, index: Any) -> Any:
        raise NotImplementedError("GraphSAINT's batches come only from iterating over the loader")

    __call__ = collate_fn

    def _make_task(self, target: Target) -> NodeTask:
        if target.heterogeneous:
            raise InvalidArgumentError("GraphSAINT needs a graph with one node and one edge type")
        return super()._make_task(target)

    def _count_sets(self) -> int:
        return self.num_steps

    def _draw_plan(self, seed: int, epoch: int) -> Plan:
        plan, roots = (
            self._schedule.draw(self.num_steps, NO_IDS, seed, epoch),
            self._possible_roots(),
        )
        steps = plan.order if plan.order.size else range(len(plan.ends))
        members = [self._visited(roots, [seed, epoch, step]) for step in steps]
        ends = np.cumsum([0, *map(len, members)])[plan.ends]
        return Plan(np.concatenate([NO_IDS, *members]), ends, plan.first_index)

    def _possible_roots(self) -> Ids:
        count = len(self._task.nodes)
        remaining = remaining_nodes(self._target.graph, None, count)
        return np.arange(count) if remaining is None else remaining

    def _visited(self, roots: Ids, stream: list[int]) -> Ids:
        random = np.random.default_rng(stream)
        starts = random.choice(roots, self._roots if roots.size else 0)
        seed = int(random.integers(1 << 63))
        nodes = np.unique(self._target.graph.random_walks(starts, self.walk_length, seed=seed))
        return nodes[(nodes >= 0) & (nodes < len(self._task.nodes))]

    def _count(self) -> None:
        roots, seed = self._possible_roots(), self._draw_seed()
        induce = NeighborSampler(self._target.graph, SamplingConfig([], subgraph_type="induced"))
        self._node_counts, self._edge_counts, total = _Counts(), _Counts(), 0
        if self.log:
            print("Counting how often GraphSAINT draws each node and edge", file=sys.stderr)
        for step in itertools.count():
            if total >= self.sample_coverage * len(roots):
                self._batches_per_node = step / max(len(roots), 1)
                return
            # No pass has so large a number, so none repeats these batches.
            nodes = self._visited(roots, [seed, 1 << 63, step])
            self._node_counts.add(nodes)
            edge_index = induce.sample_neighbors(nodes).edge_index
            self._edge_counts.add(np.unique(_pairs(nodes, edge_index)))
            total += len(nodes)

    def _assemble(self, target: Target, task: Task, sample: Sample) -> Any:
        if self.sample_coverage:
            (triple,) = target.schema.edge_types
            own, edges = sample.own[task.node_type], sample.own[triple]
            nodes, edge_index = own["n_id"].numpy(), edges["edge_index"].numpy()
            counts = self._node_counts.of(nodes)
            with np.errstate(divide="ignore", invalid="ignore"):
                ratios = counts[edge_index[0]] / self._edge_counts.of(_pairs(nodes, edge_index))
            norms = np.nan_to_num(ratios.clip(max=_LARGEST_EDGE_NORM), nan=_NEVER_DRAWN)
            sample.attributes[triple]["edge_norm"] = torch.from_numpy(norms).float()
            norms = self._batches_per_node / np.maximum(counts, _NEVER_DRAWN)
            sample.attributes[task.node_type]["node_norm"] = torch.from_numpy(norms).float()
        return super()._assemble(target, task, sample)
