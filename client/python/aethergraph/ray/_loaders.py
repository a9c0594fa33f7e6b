"""Makes a dataset's loader, with its seeds and partitions fixed before it goes to the workers.

If each worker asked a changing graph for them, they would disagree on the seeds or their order.
"""

from __future__ import annotations

from typing import Any

from aethergraph import _arrays
from aethergraph._native import Kind
from aethergraph.errors import InvalidArgumentError
from aethergraph.pytorch._inputs import (
    link_type,
    remaining_nodes,
    seeds_of,
    split_edge_type,
    split_type,
)
from aethergraph.pytorch._negatives import is_fixed
from aethergraph.pytorch._tasks import LinkTask
from aethergraph.pytorch.link_loader import LinkNeighborLoader
from aethergraph.pytorch.loader import Loader
from aethergraph.pytorch.neighbor_loader import NeighborLoader
from aethergraph.view import GraphView

_FOR_LINKS = {
    "edge_label",
    "edge_label_index",
    "edge_label_time",
    "exclude_targets",
    "neg_sampling",
    "neg_sampling_ratio",
    "negatives",
    "strict_negatives",
}


def portable_loader(
    graph: GraphView, num_neighbors: Any, input_nodes: Any, options: dict[str, Any]
) -> Loader:
    """A loader of links if any of the options is for links, and otherwise one of nodes."""
    if not (for_links := _FOR_LINKS & options.keys()):
        return _node_loader(graph, num_neighbors, input_nodes, **options)
    if input_nodes is not None:
        raise InvalidArgumentError(
            f"a dataset's seeds are nodes or links, so it cannot take input_nodes and "
            f"{min(for_links)}: give links as edge_label_index"
        )
    return _link_loader(graph, num_neighbors, **options)


def _node_loader(
    graph: GraphView, num_neighbors: Any, input_nodes: Any, **options: Any
) -> NeighborLoader:
    node_type, given = split_type(input_nodes)
    nodes = graph._own(given, node_type)
    count = graph.schema.find(Kind.NODE, node_type).count
    nodes, options["input_id"] = seeds_of(nodes, options.get("input_id"), count)
    options["partitions"] = _partitions(graph, node_type, options.get("partitions"))
    input_nodes = nodes if node_type is None else (node_type, nodes)
    loader = NeighborLoader(graph, num_neighbors, input_nodes, **options)
    if given is None:
        loader._selected = remaining_nodes(graph, node_type, count)
    return loader


def _link_loader(graph: GraphView, num_neighbors: Any, **options: Any) -> LinkNeighborLoader:
    edge_type, _ = split_edge_type(options.get("edge_label_index"))
    source_type, _, _ = link_type(graph.schema, edge_type)
    options["partitions"] = _partitions(graph, source_type, options.get("partitions"))
    loader = LinkNeighborLoader(graph, num_neighbors, **options)
    # The task has the graph's own ids, in the place of external ones or of "all the edges".
    task = loader._task
    assert isinstance(task, LinkTask)
    loader._links = task.inputs.row, task.inputs.col
    loader.edge_label_index = edge_type, loader._links
    if is_fixed(loader.negatives):
        loader.negatives = task._fixed
    return loader


def _partitions(graph: GraphView, node_type: str | None, given: Any) -> Any:
    if given is True:
        return graph.rabbit_partitions()
    if isinstance(given, str):
        nodes = range(graph.schema.find(Kind.NODE, node_type).count)
        return _arrays.to_numpy(graph._rows(given, nodes, node_type, None, zeros=True))
    return given
