"""RelBench's entity loop without a model, on a made-up shop whose tables are TensorFrames."""

from typing import Any

import torch
import torch_frame
import torch_geometric.loader
from torch_frame.data import MultiEmbeddingTensor
from torch_geometric.data import HeteroData

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

from .harness import Run, Work
from .setups import on_one_core, scratch, served

BATCH_SIZE, FANOUT, BATCHES = 512, [128, 64], 32
LATEST = 10**9


def frame(rows: int, numbers: int, categories: int) -> torch_frame.TensorFrame:
    """Each table also has a column of text, embedded as 300 floats as RelBench's GloVe does."""
    features: dict[Any, Any] = {
        torch_frame.numerical: torch.rand(rows, numbers),
        torch_frame.categorical: torch.randint(100, (rows, categories)),
        torch_frame.embedding: MultiEmbeddingTensor(
            rows, 1, torch.rand(rows, 300), torch.tensor([0, 300])
        ),
    }
    names = {
        kind: [f"{kind}_{i}" for i in range(feature.size(1))] for kind, feature in features.items()
    }
    return torch_frame.TensorFrame(features, names)


def shop(scale: float) -> HeteroData:
    """Customers review products. As in RelBench, rows are in time order, and keys are edges."""
    torch.manual_seed(0)
    customers, products, reviews = (int(count * scale) for count in (100_000, 50_000, 2_000_000))
    data = HeteroData()
    data["customer"].tf = frame(customers, 4, 4)
    data["product"].tf = frame(products, 4, 4)
    data["review"].tf = frame(reviews, 2, 2)
    data["review"].time = torch.randint(LATEST, (reviews,)).sort().values
    for table, count in ("customer", customers), ("product", products):
        # A few rows have many reviews, and most have few.
        keys = torch.randperm(count)[
            (torch.rand(reviews).square() * count).long().clamp(max=count - 1)
        ]
        edges = torch.stack([torch.arange(reviews), keys])
        data["review", f"f2p_{table}", table].edge_index = edges
        data[table, f"rev_f2p_{table}", "review"].edge_index = edges.flip(0)[
            :, keys.argsort(stable=True)
        ]
    return data


def whole_pass(loader: Any) -> Work:
    def work() -> tuple[int, int]:
        rows = edges = 0
        for batch in loader:
            rows += sum(map(len, batch.tf_dict.values()))
            edges += sum(index.shape[1] for index in batch.edge_index_dict.values())
        return rows, edges

    return work


def against_pyg(run: Run) -> None:
    on_one_core(run)
    data, seeds = shop(run.workload.scale), BATCHES * BATCH_SIZE
    options: dict[str, Any] = {
        "num_neighbors": FANOUT,
        "batch_size": BATCH_SIZE,
        "time_attr": "time",
        "input_nodes": ("customer", torch.randint(data["customer"].num_nodes, (seeds,))),
        "input_time": torch.randint(LATEST // 2, LATEST, (seeds,)),
    }
    theirs = whole_pass(torch_geometric.loader.NeighborLoader(data, **options))
    print(f"A batch has {theirs()[0] / BATCHES:.0f} rows")
    with scratch(run) as path:
        graph = ag.Graph.from_pyg(data)
        graph.save(path, index="in")
        ours = whole_pass(NeighborLoader(graph, **options))
        run.compare("Frames, embedded, against PyG", ours, theirs, ">= 5", BATCHES)
        del ours, graph
        with served(path) as daemon:
            ours = whole_pass(NeighborLoader(ag.connect(daemon.address, "shm"), **options))
            run.compare("Frames by shared memory, against PyG", ours, theirs, ">= 4", BATCHES)
