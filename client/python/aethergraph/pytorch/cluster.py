"""Cluster-GCN (Chiang et al., KDD 2019): a batch is a few parts, with all the edges among them.

Rabbit Order lists each community's nodes together, and likewise the smaller ones that it was merged
from. So equal stretches of that order are balanced parts that few edges leave.
"""

from __future__ import annotations

import itertools
import pathlib
import secrets
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch_geometric.loader
from torch_geometric.data import Data

from aethergraph import _arrays
from aethergraph._arrays import ArrayLike, Ids
from aethergraph.config import NO_IDS, SamplingConfig
from aethergraph.errors import InvalidArgumentError, OutOfRangeError
from aethergraph.graph import Path
from aethergraph.pytorch._arguments import options_for_rebuilding
from aethergraph.pytorch._node_sets import NodeSetLoader
from aethergraph.pytorch._schedule import Plan
from aethergraph.pytorch._target import Target


@dataclass(frozen=True, eq=False)
class Partition:
    """Part i has the nodes `node_perm[partptr[i]:partptr[i + 1]]`, in the order of their ids."""

    node_perm: torch.Tensor
    partptr: torch.Tensor


class ClusterData(torch.utils.data.Dataset[Data]):
    """Cuts a homogeneous graph into parts of equal size. Item i is the subgraph of part i.

    It takes the arguments of `torch_geometric.loader.ClusterData`, and copies no attributes of a
    graph. A node that is added later joins the part of its id modulo `num_parts`.

    Args:
        data: Any graph, snapshot or connection, or a `Data`.
        recursive, sparse_format: They tune METIS and PyG's copy of the edges, so change nothing.
        save_dir, filename: Where to keep the parts, and to find them the next time.
    """

    def __init__(
        self,
        data: Any,
        num_parts: int,
        recursive: bool = False,
        save_dir: Path | None = None,
        filename: str | None = None,
        log: bool = True,
        keep_inter_cluster_edges: bool = False,
        sparse_format: str = "csr",
    ) -> None:
        if keep_inter_cluster_edges:
            raise NotImplementedError(
                "keep_inter_cluster_edges is not supported: a part has only the edges among its "
                "nodes, and a batch of ClusterLoader also those between its parts"
            )
        if sparse_format not in ("csr", "csc"):
            raise InvalidArgumentError(f"sparse_format must be csr or csc, not {sparse_format!r}")
        self.data, self.recursive, self.sparse_format = data, recursive, sparse_format
        self.num_parts = _arrays.count(num_parts, "num_parts", 1)
        self._items: ClusterLoader | None = None
        target = Target(data, SamplingConfig([]), typed=False)
        if target.heterogeneous:
            raise InvalidArgumentError("ClusterData needs a graph with one node and one edge type")
        path = None
        if save_dir is not None:
            path = pathlib.Path(save_dir, f"part_{self.num_parts}", filename or "rabbit.pt")
        if path is not None and path.exists():
            self.partition = self._load(path, target.graph.num_nodes)
            return
        if log:
            print(f"Cutting the graph into {self.num_parts} parts", file=sys.stderr)
        self.partition = _cut(
            target.graph.reorder_rabbit(), target.graph.deleted_nodes(), num_parts
        )
        if path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Ranks may save at once, and none may read half a file.
            torch.save(vars(self.partition), staged := path.with_suffix(f".{secrets.token_hex(8)}"))
            staged.replace(path)

    def _load(self, path: pathlib.Path, num_nodes: int) -> Partition:
        try:
            found = Partition(**torch.load(path, weights_only=True))
        except Exception as error:
            raise InvalidArgumentError(f"{path} does not hold parts: delete it") from error
        if len(found.partptr) != self.num_parts + 1 or (found.node_perm >= num_nodes).any():
            raise InvalidArgumentError(f"{path} holds the parts of another graph: delete it")
        return found

    def __len__(self) -> int:
        return self.num_parts

    def __getitem__(self, index: int) -> Data:
        if self._items is None:
            self._items = ClusterLoader(self, num_threads=1, seed=0)
        return self._items([index + self.num_parts if -self.num_parts <= index < 0 else index])

    def __iter__(self) -> Iterator[Data]:
        return iter(ClusterLoader(self, seed=0))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_items": None}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.num_parts})"


def _cut(order: Ids, deleted: Ids, num_parts: int) -> Partition:
    order = order[~np.isin(order, deleted)]
    bounds = np.arange(num_parts + 1) * len(order) // num_parts
    for begin, end in itertools.pairwise(bounds):
        order[begin:end].sort()
    return Partition(torch.from_numpy(order), torch.from_numpy(bounds))


class ClusterLoader(NodeSetLoader, torch_geometric.loader.ClusterLoader):  # type: ignore[misc]
    """Yields the subgraph of `batch_size` parts at a time, with `n_id` and `e_id`.

    It takes the keyword arguments of `Loader`. Its inputs are the parts: they are what is shuffled,
    shared among ranks, drawn by a `sampler` and named in a call.
    """

    def __init__(self, cluster_data: ClusterData, **options: Any) -> None:
        if not isinstance(cluster_data, ClusterData):
            raise InvalidArgumentError(
                f"ClusterLoader needs AetherGraph's ClusterData, not {type(cluster_data)}"
            )
        options = options_for_rebuilding(self, options)
        if options.get("partitions") is not None:
            raise InvalidArgumentError("partitions has no effect on a ClusterLoader")
        self.cluster_data = cluster_data
        super().__init__(cluster_data.data, [], subgraph_type="induced", **options)
        options_for_rebuilding(self, options)  # With those that the base class has taken by name.

    def __call__(self, index: ArrayLike) -> Any:
        """One batch, of these parts."""
        self._refresh()
        return super().__call__(np.concatenate([NO_IDS, *self._members(index)]))

    def collate_fn(self, index: ArrayLike) -> Any:
        """As in PyG, it makes a whole batch of these parts. A pass does not call it."""
        return self(index)

    def _count_sets(self) -> int:
        return len(self.cluster_data)

    def _draw_plan(self, seed: int, epoch: int) -> Plan:
        """The schedule draws batches of parts, and each part then stands for its nodes."""
        count = len(self.cluster_data)
        plan = self._schedule.draw(count, NO_IDS, seed, epoch)
        parts = plan.order if plan.order.size else np.arange(count)
        members = self._members(parts[: plan.ends[-1] if plan.ends.size else 0])
        ends = np.cumsum([0, *map(len, members)])[plan.ends]
        return Plan(np.concatenate([NO_IDS, *members]), ends, plan.first_index)

    def _members(self, parts: ArrayLike) -> list[Ids]:
        """The nodes that each part has now."""
        partition, count = self.cluster_data.partition, len(self.cluster_data)
        nodes, bounds = partition.node_perm.numpy(), partition.partptr.numpy()
        present = np.ones(len(self._task.nodes), bool)
        deleted = self._target.graph.deleted_nodes()
        present[deleted[deleted < len(present)]] = False
        first_new, members = nodes.max(initial=-1) + 1, []
        for part in _arrays.integers(parts, "parts").tolist():
            if not 0 <= part < count:
                raise OutOfRangeError(f"there is no part {part} among {count}")
            new = np.arange(first_new + (part - first_new) % count, len(present), count)
            every = np.concatenate([nodes[bounds[part] : bounds[part + 1]], new])
            members.append(every[present[every]])
        return members
