"""Cluster-GCN (Chiang et al., KDD 2019): a batch is a few parts, with all the edges among them.

Rabbit Order lists each community's nodes together, and likewise the smaller ones that it was merged
from. So equal stretches of that order are balanced parts that few edges leave.
"""

from __future__ import annotations

import functools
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

from aethergraph import _arrays
from aethergraph._arrays import ArrayLike, Ids
from aethergraph.config import NO_IDS, SamplingConfig
from aethergraph.errors import InvalidArgumentError, LimitError, OutOfRangeError
from aethergraph.graph import Graph, Path
from aethergraph.live import Snapshot
from aethergraph.pytorch._arguments import check_kinds
from aethergraph.pytorch._induce import NodeSet, find
from aethergraph.pytorch._node_sets import NodeSetLoader, plan_of
from aethergraph.pytorch._target import Target
from aethergraph.schema import DEFAULT_NODE_TYPE
from aethergraph.view import GraphView

_MOST_PARTS = 1 << 24


@dataclass(frozen=True, eq=False)
class Partition:
    """Part i has the nodes `node_perm[partptr[i]:partptr[i + 1]]`, in the order of their ids."""

    node_perm: torch.Tensor
    partptr: torch.Tensor

    @functools.cached_property
    def first_new(self) -> int:
        """The nodes from this id on were added after the graph was cut."""
        return int(self.node_perm.numpy().max(initial=-1)) + 1

    def nodes_of(self, part: int, num_nodes: int) -> Ids:
        """With the part's share of the new nodes, where the graph now has `num_nodes`."""
        bounds, first = self.partptr.numpy(), self.first_new
        old, num_parts = self.node_perm.numpy()[bounds[part] : bounds[part + 1]], len(bounds) - 1
        new = np.arange(first + (part - first) % num_parts, num_nodes, num_parts)
        return np.concatenate([old[old < num_nodes], new])


class ClusterData(torch_geometric.loader.ClusterData):  # type: ignore[misc]
    """Cuts a graph into parts of equal size. Item i is the subgraph of part i.

    It takes the arguments of `torch_geometric.loader.ClusterData`, and copies no attributes of a
    graph. A node that is added later joins the part of its id modulo `num_parts`.

    Args:
        data: Any graph, snapshot or connection, or a `Data` or `HeteroData`.
        recursive, sparse_format: They tune METIS and PyG's copy of the edges, so change nothing.
        save_dir, filename: Where to keep the parts, and to find them the next time.

    Attributes:
        partition: The nodes of each part. For a graph with types, it is a dict by node type.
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
        check_kinds(save_dir=save_dir, filename=filename)
        if keep_inter_cluster_edges:
            raise NotImplementedError(
                "keep_inter_cluster_edges is not supported: a part has only the edges among its "
                "nodes, and a batch of ClusterLoader also those between its parts"
            )
        if sparse_format not in ("csr", "csc"):
            raise InvalidArgumentError(f"sparse_format must be csr or csc, not {sparse_format!r}")
        self.data, self.recursive, self.sparse_format = data, recursive, sparse_format
        self.num_parts = _arrays.count(num_parts, "num_parts", 1)
        if self.num_parts > _MOST_PARTS:
            raise LimitError(f"{num_parts} parts are over the limit of {_MOST_PARTS}")
        self._items: ClusterLoader | None = None
        target = Target(data, SamplingConfig([]), typed=False)
        path = None
        if save_dir is not None:
            path = pathlib.Path(save_dir, f"part_{self.num_parts}", filename or "rabbit.pt")
        if path is not None and path.exists():
            self._by_type = _load(path, target.graph, self.num_parts)
        else:
            if log:
                print(f"Cutting the graph into {self.num_parts} parts", file=sys.stderr)
            self._by_type = _cut(target.graph, self.num_parts)
            if path is not None:
                _save(path, self._by_type)
        self.partition = self._by_type if target.heterogeneous else self._by_type[DEFAULT_NODE_TYPE]

    def __len__(self) -> int:
        return self.num_parts

    def __getitem__(self, index: int) -> Any:
        if self._items is None:
            self._items = ClusterLoader(self, num_threads=1, seed=0)
        return self._items([index + self.num_parts if -self.num_parts <= index < 0 else index])

    def __iter__(self) -> Iterator[Any]:
        return iter(ClusterLoader(self, seed=0))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_items": None}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.num_parts})"


def _cut(graph: GraphView, num_parts: int) -> dict[str, Partition]:
    with Snapshot(graph._source.pin()) as snapshot:
        # The nodes of all types are numbered together, one type after another.
        counts = {name: info.count for name, info in snapshot.schema.node_types.items()}
        firsts = dict(zip(counts, itertools.accumulate(counts.values(), initial=0), strict=False))
        order = _joint_order(snapshot, firsts)
        deleted = [snapshot.deleted_nodes(name) + first for name, first in firsts.items()]
    order = order[~np.isin(order, np.concatenate(deleted))]
    cuts = np.arange(num_parts + 1) * len(order) // num_parts
    for begin, end in itertools.pairwise(cuts):
        order[begin:end].sort()
    partitions = {}
    for name, first in firsts.items():
        places = np.flatnonzero((order >= first) & (order < first + counts[name]))
        arrays = order[places] - first, np.searchsorted(places, cuts)
        partitions[name] = Partition(*map(torch.from_numpy, arrays))
    return partitions


def _joint_order(graph: GraphView, firsts: dict[str, int]) -> Any:
    """`reorder_rabbit` orders each type apart, so several are first merged, in a copy."""
    if len(firsts) > 1:
        edges = [graph.edges(t) + np.c_[[firsts[t[0]], firsts[t[2]]]] for t in graph.edge_types]
        graph = Graph.from_edges(graph.num_nodes, *np.hstack([NO_IDS.reshape(2, 0), *edges]))
    order = graph.reorder_rabbit()
    return order.popitem()[1] if isinstance(order, dict) else order


def _save(path: pathlib.Path, partitions: dict[str, Partition]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    arrays = {name: (one.node_perm, one.partptr) for name, one in partitions.items()}
    # Ranks may save at once, and none may read half a file.
    torch.save(arrays, staged := path.with_suffix(f".{secrets.token_hex(8)}"))
    staged.replace(path)


def _load(path: pathlib.Path, graph: GraphView, num_parts: int) -> dict[str, Partition]:
    try:
        saved = torch.load(path, weights_only=True)
        found = {name: Partition(*arrays) for name, arrays in saved.items()}
        sizes = {name: (len(one.partptr) - 1, one.first_new) for name, one in found.items()}
    except Exception as error:
        raise InvalidArgumentError(f"{path} does not hold parts: delete it") from error
    types = graph.schema.node_types
    if not sizes or any(
        name not in types or parts != num_parts or nodes > types[name].count
        for name, (parts, nodes) in sizes.items()
    ):
        raise InvalidArgumentError(f"{path} holds the parts of another graph: delete it")
    return found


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
        self.cluster_data = cluster_data
        super().__init__(cluster_data.data, options)

    def __call__(self, index: ArrayLike) -> Any:
        """One batch, of these parts."""
        self._refresh()
        members = self._members([_arrays.integers(index, "parts")], 0, 0)
        return next(self._batches(0, 0, plan_of(members)))

    def collate_fn(self, index: ArrayLike) -> Any:
        """As in PyG, it makes a whole batch of these parts. A pass does not call it."""
        return self(index)

    def _count_sets(self) -> int:
        return len(self.cluster_data)

    def _members(self, batches: list[Ids], seed: int, epoch: int) -> Iterator[NodeSet]:
        count = len(self.cluster_data)
        deleted = {name: self._target.graph.deleted_nodes(name) for name in self._counts}
        # A type that was added after the graph was cut has only new nodes.
        uncut = Partition(torch.from_numpy(NO_IDS), torch.from_numpy(np.zeros(count + 1, np.int64)))
        for batch in batches:
            if (outside := batch[(batch < 0) | (batch >= count)]).size:
                raise OutOfRangeError(f"there is no part {outside[0]} among {count}")
            parts, members = dict.fromkeys(batch.tolist()), {}  # A sampler may repeat a part.
            for name, num_nodes in self._counts.items():
                partition = self.cluster_data._by_type.get(name, uncut)
                nodes = np.concatenate([NO_IDS, *(partition.nodes_of(p, num_nodes) for p in parts)])
                members[name] = nodes[find(deleted[name], nodes) < 0]
            yield members
