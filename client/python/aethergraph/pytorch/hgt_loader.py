"""PyG's HGTLoader (Hu et al., WWW 2020), on AetherGraph's sampler."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import torch_geometric.loader

from aethergraph import _arrays
from aethergraph._arrays import ArrayLike
from aethergraph.config import Fanouts
from aethergraph.pytorch._arguments import options_for_rebuilding
from aethergraph.pytorch.neighbor_loader import NeighborLoader

# As in PyG, a node shares its budget among at most this many of its edges of each type.
_BUDGET_EDGES = 50


class HGTLoader(NeighborLoader, torch_geometric.loader.HGTLoader):  # type: ignore[misc]
    """Yields batches of seeds, a fixed number of nodes of each type, and all edges among them.

    Each hop favors the nodes that are tied most closely to those drawn so far. It takes the
    arguments of `torch_geometric.loader.HGTLoader`, and those of `Loader`.

    Args:
        data, input_nodes: As for `NeighborLoader`.
        num_samples: How many nodes of each type to draw at each hop; -1 takes all that have a
            budget. It may be a dict by node type.
    """

    def __init__(
        self,
        data: Any,
        num_samples: Fanouts,
        input_nodes: ArrayLike | str | tuple[str, ArrayLike | None] | None,
        is_sorted: bool = False,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        filter_per_worker: bool | None = None,
        **options: Any,
    ) -> None:
        del is_sorted, filter_per_worker
        lists = num_samples.values() if isinstance(num_samples, Mapping) else [num_samples]
        hops = max((len(_arrays.integers(counts, "num_samples")) for counts in lists), default=0)
        options = options_for_rebuilding(self, options)
        super().__init__(
            data,
            [_BUDGET_EDGES] * hops,
            input_nodes,
            subgraph_type="induced",
            transform=transform,
            transform_sampler_output=transform_sampler_output,
            method="hgt",
            num_samples=num_samples,
            **options,
        )
        # Lightning rebuilds a loader from these, so they must be this class's own arguments.
        self.num_samples = num_samples
        options_for_rebuilding(self, options)
