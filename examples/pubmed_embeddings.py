"""Two trainers learn one table of embeddings, which a daemon holds, for nodes without features.

    ./dev exec python examples/pubmed_embeddings.py DIRECTORY

DIRECTORY holds edges.csv (src,dst) and nodes.csv (node,label,split), each with a header. Every node
outside the test split is trained on. A node's class scores are its neighbors' rows, averaged over
two hops. The reference is one trainer with `torch.nn.Embedding` and PyG's loader.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch_geometric.loader
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data
from torch_geometric.nn import SimpleConv

import aethergraph as ag
from aethergraph.pytorch import Embedding, NeighborLoader

EPOCHS, FANOUT, BATCH_SIZE, LEARNING_RATE, TRAINERS = 3, [10, 10], 512, 1.0, 2
average = SimpleConv("mean", combine_root="self_loop")


def read(directory: Path) -> Data:
    edges = np.loadtxt(directory / "edges.csv", int, delimiter=",", skiprows=1)
    ids, labels, splits = np.loadtxt(directory / "nodes.csv", str, delimiter=",", skiprows=1).T
    order = ids.astype(int).argsort()
    return Data(
        edge_index=torch.from_numpy(edges.T.copy()),
        y=torch.from_numpy(labels[order].astype(int)),
        train_mask=torch.from_numpy(splits[order] != "test"),
        num_nodes=len(ids),
    )


def scores(rows: torch.Tensor, edge_index: torch.Tensor) -> Any:
    return average(average(rows, edge_index), edge_index)


def train(loader: Iterable[Any], table: torch.nn.Module, step: Callable[[], object]) -> None:
    for _ in range(EPOCHS):
        for batch in loader:
            guesses = scores(table(batch.n_id), batch.edge_index)[: batch.batch_size]
            loss = cross_entropy(guesses, batch.y[: batch.batch_size], reduction="sum")
            table.zero_grad()
            torch.autograd.backward(loss)
            step()


def trainer(address: str, rank: int, data: Data) -> None:
    """It shares nothing with the others but the daemon, so it could run on another host."""
    graph = ag.connect(address)
    table = Embedding(graph, "embedding", lr=LEARNING_RATE, dim=int(data.y.max()) + 1, std=0)
    loader = NeighborLoader(
        graph,
        FANOUT,
        data.train_mask,
        batch_size=BATCH_SIZE,
        shuffle=True,
        attrs=["y"],
        rank=rank,
        world_size=TRAINERS,
    )
    train(loader, table, table.step)


def in_the_graph(data: Data) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as path:
        ag.Graph.from_pyg(data).save(path)
        with ag.Daemon(path) as daemon, ThreadPoolExecutor(TRAINERS) as threads:
            list(threads.map(lambda rank: trainer(daemon.address, rank, data), range(TRAINERS)))
            rows = ag.connect(daemon.address).get_features("embedding", range(data.num_nodes))
    return torch.from_numpy(rows)


def in_torch(data: Data) -> torch.Tensor:
    table = torch.nn.Embedding(data.num_nodes, int(data.y.max()) + 1, sparse=True)
    torch.nn.init.zeros_(table.weight)
    loader = torch_geometric.loader.NeighborLoader(
        data, FANOUT, data.train_mask, batch_size=BATCH_SIZE, shuffle=True
    )
    train(loader, table, torch.optim.SGD(table.parameters(), LEARNING_RATE).step)
    return table.weight.detach()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("directory", type=Path)
    data = read(parser.parse_args().directory)
    torch.manual_seed(0)
    for name, learn in ("two trainers and a daemon", in_the_graph), ("torch and PyG", in_torch):
        hits = scores(learn(data), data.edge_index).argmax(1) == data.y
        print(f"{name}: test accuracy {hits[~data.train_mask].float().mean():.3f}")


if __name__ == "__main__":
    main()
