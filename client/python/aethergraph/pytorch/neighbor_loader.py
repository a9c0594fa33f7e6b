"""PyG's NeighborLoader, on AetherGraph's sampler."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch_geometric.loader
from torch_geometric.sampler import BaseSampler, NodeSamplerInput

from aethergraph._arrays import ArrayLike, Ids
from aethergraph._native import Kind
from aethergraph.errors import InvalidArgumentError, OutOfRangeError
from aethergraph.external import External
from aethergraph.pytorch._arguments import options_for_rebuilding, refuse_to_lose_visits
from aethergraph.pytorch._inputs import id_tensor, remaining_nodes, seeds_of, split_type
from aethergraph.pytorch._stand_ins import takes_all_inputs
from aethergraph.pytorch._target import Target
from aethergraph.pytorch._tasks import NodeTask
from aethergraph.pytorch.loader import Loader


class NeighborLoader(Loader, torch_geometric.loader.NeighborLoader):  # type: ignore[misc]
    """Yields batches of seed nodes and their sampled neighborhoods, as `Data` or `HeteroData`.

    It takes the arguments of `torch_geometric.loader.NeighborLoader`, and those of `Loader`.

    Args:
        data: Any graph, snapshot or connection; a pair of PyG's feature store and graph store; or
            a `Data`, `HeteroData` or `TemporalData`, which is copied, and again by `iter()` if it
            has changed.
        input_nodes: Ids, a mask or an `External`, alone or after a node type. By default, the
            nodes that the graph has when a pass starts, without the deleted ones.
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
            raise InvalidArgumentError(
                "input_time needs time_attr: 'input_time' is set while 'time_attr' is not set"
            )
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
            **options_for_rebuilding(self, options),
        )

    @property
    def node_sampler(self) -> BaseSampler:
        return self._sampler()

    def _make_task(self, target: Target) -> NodeTask:
        refuse_to_lose_visits(target.config.method, self.transform_sampler_output)
        name = target.schema.find(Kind.NODE, self._node_type).name
        graph = target.graph
        nodes, input_id = seeds_of(
            graph._own(self._nodes, name), self.input_id, graph.schema.types[name].count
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

    def _select_inputs(self) -> Ids | None:
        """Deleted nodes stay among the default inputs, so that a position is a node's number."""
        if self._nodes is not None:
            return None
        if self._schedule.is_custom and not takes_all_inputs(self._schedule):
            return None
        return remaining_nodes(self._target.graph, self._task.node_type, len(self.dataset))

    def _positions_of(self, ids: External) -> Ids:
        task = self._task
        nodes, inputs = self._target.graph._own(ids, task.node_type), task.nodes.numpy()
        if self._nodes is None:
            positions = np.where(nodes < len(inputs), nodes, -1)
        else:
            # In reverse, so that a node that is repeated gets its first position.
            among = np.flatnonzero(np.isin(inputs, nodes))[::-1]
            found = dict(zip(inputs[among].tolist(), among.tolist(), strict=True))
            positions = np.array([found.get(node, -1) for node in nodes.tolist()], np.int64)
        if (absent := np.flatnonzero(positions < 0)).size:
            one = ids[absent[0] : absent[0] + 1]
            raise OutOfRangeError(f"{one} is not among this loader's input_nodes")
        return positions


class HeteroNeighborLoader(NeighborLoader):
    """A `NeighborLoader` that yields `HeteroData` for every graph."""

    _always_typed = True
