"""Each mode of sampling on a variant of the reference graph, loader against loader, without x."""

from typing import Any

import torch
import torch_geometric.loader
from torch_geometric.data import Data

import aethergraph as ag
import aethergraph.pytorch

from .harness import Run
from .setups import BATCH_SIZE, FANOUT, even_and_odd, on_one_core, whole_pass

BATCHES = 6
LATEST = 10**9


def compare(
    run: Run, title: str, graph: ag.Graph, data: Any, loader: str = "NeighborLoader", **options: Any
) -> None:
    on_one_core(run)
    options = {"num_neighbors": FANOUT, "batch_size": BATCH_SIZE, "is_sorted": True} | options
    attrs = [name for name in ("time", "weight") if name in data]  # PyG slices these too.
    ours = getattr(aethergraph.pytorch, loader)(graph, attrs=attrs, **options)
    theirs = getattr(torch_geometric.loader, loader)(data, **options)
    run.compare(f"{title}, against PyG", whole_pass(ours), whole_pass(theirs), ">= 5", BATCHES)


def seeds(run: Run) -> torch.Tensor:
    return run.workload.seeds(BATCHES * BATCH_SIZE)


def plain(run: Run) -> tuple[ag.Graph, Data]:
    graph = ag.Graph.load(run.workload.path)
    return graph, Data(edge_index=run.workload.edge_index, num_nodes=graph.num_nodes)


def with_attribute(
    run: Run, name: str, values: torch.Tensor, shuffled: bool
) -> tuple[ag.Graph, Data]:
    """PyG gets the edges sorted. If ours are `shuffled`, that scatters our tables by edge id."""
    graph, data = plain(run)
    order = torch.randperm(len(values)) if shuffled else slice(None)
    graph = ag.Graph.from_edges(graph.num_nodes, *(ends[order] for ends in data.edge_index))
    graph.set_features(name, values[order], "edge")
    data[name] = values
    return graph, data


def heterogeneous(run: Run) -> None:
    """Even and odd nodes are two types. Each has two edge types, so each fanout is halved."""
    data = even_and_odd(run)
    count = data["even"].num_nodes
    nodes = ("even", torch.randperm(count)[: BATCHES * BATCH_SIZE])
    graph = ag.Graph.from_pyg(data)
    compare(run, "Heterogeneous", graph, data, num_neighbors=[8, 5, 3], input_nodes=nodes)


def temporal(run: Run, shuffled: bool = False) -> None:
    """Times are spread evenly over each row, and the seeds' over the later half."""
    offsets, dst = run.workload.tensor("offsets"), run.workload.edge_index[1]
    times = (
        torch.arange(len(dst)).sub_(offsets[dst]).mul_(LATEST).floor_divide_(offsets.diff()[dst])
    )
    graph, data = with_attribute(run, "time", times, shuffled)
    input_time = torch.randint(LATEST // 2, LATEST, (BATCHES * BATCH_SIZE,))
    for strategy in ("uniform", "last"):
        options: dict[str, Any] = {
            "time_attr": "time",
            "temporal_strategy": strategy,
            "input_time": input_time,
        }
        compare(
            run,
            f"Temporal, {strategy}{', shuffled' * shuffled}",
            graph,
            data,
            input_nodes=seeds(run),
            **options,
        )


def weighted(run: Run) -> None:
    weights = 1 - torch.rand(run.workload.edge_index.size(1))
    graph, data = with_attribute(run, "weight", weights, shuffled=True)
    compare(run, "Weighted", graph, data, input_nodes=seeds(run), weight_attr="weight")


def disjoint(run: Run) -> None:
    compare(run, "Disjoint", *plain(run), input_nodes=seeds(run), disjoint=True)


def links(run: Run) -> None:
    """With one negative for each link, a batch has as many ends as the others have seeds."""
    graph, data = plain(run)
    size = BATCH_SIZE // 4
    chosen = data.edge_index[:, torch.randint(data.num_edges, (BATCHES * size,))]
    options = {"edge_label_index": chosen, "neg_sampling": "binary", "batch_size": size}
    compare(run, "Links", graph, data, "LinkNeighborLoader", **options)
