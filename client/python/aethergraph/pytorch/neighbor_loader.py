"""PyG's NeighborLoader, on AetherGraph's sampler."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from torch_geometric.sampler import BaseSampler, NodeSamplerInput

from aethergraph import _arrays
from aethergraph._arrays import ArrayLike
from aethergraph._native import Kind
from aethergraph.errors import InvalidArgumentError
from aethergraph.pytorch._target import Target
from aethergraph.pytorch._tasks import NodeTask, id_tensor
from aethergraph.pytorch.loader import Loader


class NeighborLoader(Loader):
    """Yields batches of seed nodes and their sampled neighborhoods, as `Data` or `HeteroData`.

    It takes the arguments of `torch_geometric.loader.NeighborLoader`, and those of `Loader`.

    Args:
        data: Any graph, snapshot or connection; a pair of PyG's feature store and graph store; or
            a `Data` or `HeteroData`, which is copied, and again by `iter()` if it has changed.
    """

    _always_typed = False

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        input_nodes: ArrayLike | str | tuple[str, ArrayLike | None] | None = None,
        input_time: ArrayLike | None = None,
        replace: bool = False,
        subgraph_type: object = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: BaseSampler | None = None,
        directed: bool = True,
        *,
        input_id: ArrayLike | None = None,
        **options: Any,
    ) -> None:
        del is_sorted, filter_per_worker
        if input_time is not None and time_attr is None:
            raise InvalidArgumentError("input_time needs time_attr")
        self.input_nodes = input_nodes
        self.input_time = input_time
        self.input_id = input_id
        self._node_type, self._nodes = split_type(input_nodes)
        modes = {
            "num_neighbors": num_neighbors,
            "replace": replace,
            "subgraph_type": subgraph_type,
            "disjoint": disjoint,
            "temporal_strategy": temporal_strategy,
            "time_attr": time_attr,
            "weight_attr": weight_attr,
            "directed": directed,
        }
        super().__init__(
            data,
            modes,
            self._always_typed or self._node_type is not None,
            neighbor_sampler=neighbor_sampler,
            transform=transform,
            transform_sampler_output=transform_sampler_output,
            **options,
        )

    def _make_task(self, target: Target) -> NodeTask:
        name = target.schema.find(Kind.NODE, self._node_type).name
        nodes, input_id = seeds_of(
            self._nodes, self.input_id, target.graph.schema.types[name].count
        )
        inputs = NodeSamplerInput(
            id_tensor(input_id, "input_id"),
            id_tensor(nodes, "input_nodes"),
            id_tensor(self.input_time, "input_time"),
            name if target.heterogeneous else None,
        )
        return NodeTask(target, inputs)

    def _inputs_have_changed(self) -> bool:
        """All nodes are seeds, and each has a time if it needs one."""
        if self._nodes is not None or self.input_time is not None or self.input_id is not None:
            return False
        return self._target.graph.schema.types[self._task.node_type].count != len(self.dataset)


class HeteroNeighborLoader(NeighborLoader):
    """A `NeighborLoader` that yields `HeteroData` for every graph."""

    _always_typed = True


def split_type(input_nodes: Any) -> tuple[str | None, Any]:
    if isinstance(input_nodes, str):
        return input_nodes, None
    if isinstance(input_nodes, list | tuple) and len(input_nodes) == 2:
        name, nodes = input_nodes
        if isinstance(name, str):
            return name, nodes
    return None, input_nodes


def seeds_of(nodes: ArrayLike, input_id: ArrayLike, count: int) -> tuple[ArrayLike, ArrayLike]:
    """The ids and the `input_id` for ids, a mask or None, where there are `count` nodes."""
    if nodes is None:
        return range(count), input_id
    if (mask := _as_mask(nodes)) is None:
        return nodes, input_id
    if mask.shape != (count,):
        raise InvalidArgumentError(f"input_nodes is a mask of shape {mask.shape} for {count} nodes")
    ids = np.flatnonzero(mask)
    return ids, ids if input_id is None else input_id


def _as_mask(nodes: ArrayLike) -> np.ndarray | None:
    if isinstance(nodes, list | tuple | range) and not (
        nodes and isinstance(nodes[0], bool | np.bool_)
    ):
        return None
    mask, dtype = _arrays.typed(nodes)
    return mask if dtype == "bool" else None
