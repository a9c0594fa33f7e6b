"""The loader of RelBench's recommendation loop, for any graph, snapshot or connection."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch_geometric.data import HeteroData

from aethergraph import _arrays
from aethergraph._native import Kind
from aethergraph.errors import InvalidArgumentError
from aethergraph.feature_cache import FeatureCache
from aethergraph.graph import Graph
from aethergraph.pytorch._inputs import id_tensor
from aethergraph.pytorch.neighbor_loader import NeighborLoader
from aethergraph.pytorch.sampler import draw_seed
from aethergraph.view import GraphView

# These would change the rows of each of the three batches in its own way.
_REFUSED = "sampler", "batch_sampler", "partitions", "rank", "world_size"


class LinkNeighborLoader:
    """Yields three batches at a time: of sources, of a destination of each, and of random nodes.

    It takes the arguments of `relbench.modeling.loader.LinkNeighborLoader`. A pass draws all its
    seeds when it starts, so that three `NeighborLoader`s can make its batches ahead. As in
    RelBench, the `input_id` of a batch is its seed nodes.

    Args:
        data: A graph, or a `HeteroData`, which `Graph.from_pyg` copies once.
        src_nodes: A node type, and the source of each row of the task's table.
        dst_nodes: A node type, and a sparse CSR matrix with the destinations of each row.
        num_dst_nodes: The random nodes are below this.
        share_same_time: Makes each batch from rows of one time. It drops those that do not fill a
            batch, and always shuffles.
        seed: With the epoch number, it fixes every byte of a pass.
        options: More arguments of `NeighborLoader`, such as `device` and `feature_cache`.
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        src_nodes: tuple[str, torch.Tensor],
        dst_nodes: tuple[str, torch.Tensor],
        num_dst_nodes: int,
        src_time: torch.Tensor | None = None,
        share_same_time: bool = False,
        subgraph_type: object = "directional",
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        *,
        batch_size: int = 1,
        shuffle: bool | None = False,
        drop_last: bool = False,
        generator: torch.Generator | None = None,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        for name in _REFUSED:
            if options.get(name) is not None:
                raise InvalidArgumentError(f"RelBench's LinkNeighborLoader takes no {name}")
        if share_same_time and src_time is None:
            raise InvalidArgumentError("share_same_time needs src_time")
        self.data = data
        self._graph = data._twin() if isinstance(data, GraphView) else Graph.from_pyg(data)
        self.src_node_type, self.dst_node_type = (
            self._graph.schema.find(Kind.NODE, nodes[0]).name for nodes in (src_nodes, dst_nodes)
        )
        self._sources = torch.tensor(_arrays.integers(src_nodes[1], "src_nodes"), device="cpu")
        self._times = id_tensor(src_time, "src_time")
        if self._times is not None and len(self._times) != len(self._sources):
            raise InvalidArgumentError(
                f"src_time has {len(self._times)} rows, and src_nodes {len(self._sources)}"
            )
        self._offsets, self._destinations = _rows_of(dst_nodes[1], len(self._sources))
        self.num_dst_nodes = _arrays.count(num_dst_nodes, "num_dst_nodes", 1)
        self.batch_size = _arrays.count(batch_size, "batch_size", 1)
        self.share_same_time, self.shuffle, self.drop_last = share_same_time, shuffle, drop_last
        self.generator = generator
        self._seed, self._epoch = seed, 0
        self._options = options | {
            "num_neighbors": num_neighbors,
            "subgraph_type": subgraph_type,
            "temporal_strategy": temporal_strategy,
            "time_attr": time_attr,
            "disjoint": True,
            "feature_cache": FeatureCache._of(options.get("feature_cache")),
        }
        # This reports wrong arguments now, and not in the first pass.
        self._loader(self.src_node_type, self._sources, self._times, 0)

    def set_epoch(self, epoch: int) -> None:
        """Sets the number of the next pass, which matters only with a `seed`."""
        self._epoch = _arrays.count(epoch, "epoch")

    def __len__(self) -> int:
        if self._times is not None and self.share_same_time:
            return int((torch.unique(self._times, return_counts=True)[1] // self.batch_size).sum())
        whole, rest = divmod(len(self._sources), self.batch_size)
        return whole + bool(rest and not self.drop_last)

    def __iter__(self) -> Iterator[tuple[HeteroData, HeteroData, HeteroData]]:
        seed = draw_seed(self.generator) if self._seed is None else hash((self._seed, self._epoch))
        self._epoch += 1
        random = torch.Generator().manual_seed(seed)
        with torch.device("cpu"):
            rows = self._draw_rows(random)
            starts, ends = self._offsets[rows], self._offsets[rows + 1]
            picks = torch.randint(1 << 62, rows.shape, generator=random) % (ends - starts)
            negatives = torch.randint(self.num_dst_nodes, rows.shape, generator=random)
        times = None if self._times is None else self._times[rows]
        loaders = [
            self._loader(self.src_node_type, self._sources[rows], times, draw_seed(random)),
            *(
                self._loader(self.dst_node_type, nodes, times, draw_seed(random))
                for nodes in (self._destinations[starts + picks], negatives)
            ),
        ]
        return zip(loaders[0], loaders[1], loaders[2], strict=True)

    def _draw_rows(self, random: torch.Generator) -> torch.Tensor:
        """The rows of the task's table, in the order of a pass."""
        count, size = len(self._sources), self.batch_size
        shuffled = self.shuffle or self.share_same_time
        rows = torch.randperm(count, generator=random) if shuffled else torch.arange(count)
        if self._times is None or not self.share_same_time:
            return rows[: len(self) * size]
        times, order = self._times[rows].sort(stable=True)
        first, end = (torch.searchsorted(times, times, side=side) for side in ("left", "right"))
        fills_a_batch = torch.arange(count) - first < (end - first) // size * size
        batches = rows[order][fills_a_batch].view(-1, size)
        return batches[torch.randperm(len(batches), generator=random)].view(-1)

    def _loader(
        self, node_type: str, nodes: torch.Tensor, times: torch.Tensor | None, seed: int
    ) -> NeighborLoader:
        return NeighborLoader(
            self._graph,
            input_nodes=(node_type, nodes),
            input_time=times,
            input_id=nodes,
            batch_size=self.batch_size,
            seed=seed,
            **self._options,
        )


def _rows_of(matrix: Any, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The offsets and the columns of a CSR matrix that has entries in each of `count` rows."""
    if getattr(matrix, "layout", None) != torch.sparse_csr or matrix.shape[0] != count:
        raise InvalidArgumentError(f"dst_nodes needs a sparse CSR tensor of {count} rows")
    offsets = matrix.crow_indices().cpu().long()
    if len(empty := (offsets.diff() == 0).nonzero()):
        raise InvalidArgumentError(f"row {int(empty[0])} of dst_nodes has no destination")
    return offsets, matrix.col_indices().cpu().long()
