"""Learns node2vec embeddings (Grover and Leskovec, KDD 2016) from walks that a daemon takes.

    ./dev exec python examples/cora_node2vec.py DIRECTORY [--p P] [--q Q]

DIRECTORY is as for cora.py, but the features are not used. A linear classifier then guesses each
paper's class from its embedding. The reference is the same model on the walks of PyG's `Node2Vec`,
with p = q = 1, since others need torch-cluster.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cora
import torch
from torch import Tensor
from torch_geometric.nn import Node2Vec

import aethergraph as ag

EPOCHS, WIDTH, STEPS, WINDOW, BATCH_SIZE = 10, 32, 19, 8, 128


def windows(graph: ag.GraphView, p: float, q: float, starts: Tensor) -> Tensor:
    """Every run of WINDOW nodes on a walk from each start."""
    walks = graph.random_walks(starts, STEPS, p, q, seed=int(torch.randint(1 << 62, ())))
    runs = torch.from_numpy(walks).unfold(1, WINDOW, 1).flatten(0, 1)
    return runs[runs[:, -1] >= 0]  # A walk has -1 after a dead end.


def train(model: Node2Vec, sample: Callable[[Tensor], Tensor]) -> Tensor:
    """Draws the nodes of a window together, and pushes random ones apart."""
    torch.nn.init.normal_(model.embedding.weight, std=0.1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(EPOCHS):
        for starts in torch.randperm(model.num_nodes).tensor_split(model.num_nodes // BATCH_SIZE):
            optimizer.zero_grad()
            model.loss(sample(starts), model.neg_sample(starts)).backward()
            optimizer.step()
    return torch.nn.functional.normalize(model().detach())


def accuracy(graph: ag.GraphView, rows: Tensor) -> float:
    """Of a least-squares classifier, fitted to the papers outside the test split."""
    labels, tested = (
        torch.from_numpy(graph.get_features(name, range(len(rows)))) for name in ("y", "test_mask")
    )
    targets = torch.nn.functional.one_hot(labels).float()
    weights = torch.linalg.lstsq(rows[~tested], targets[~tested]).solution
    return float(((rows @ weights).argmax(1) == labels)[tested].float().mean())


def compare(graph: ag.GraphView, p: float, q: float) -> None:
    edges = torch.from_numpy(graph.edges())
    model = Node2Vec(edges, WIDTH, STEPS + 1, WINDOW, num_nodes=graph.num_nodes)
    for name, sample in {
        f"random_walks, p={p:g}, q={q:g}": partial(windows, graph, p, q),
        "PyG's walks, p=1, q=1": model.pos_sample,
    }.items():
        print(f"{name}: test accuracy {accuracy(graph, train(model, sample)):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("directory", type=Path)
    parser.add_argument("--p", type=float, default=1, help="a step back weighs 1 / P")
    parser.add_argument("--q", type=float, default=1, help="a step away weighs 1 / Q")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    with tempfile.TemporaryDirectory() as path:
        cora.read(arguments.directory).save(path)
        with ag.Daemon(path) as daemon:
            compare(ag.connect(daemon.address), arguments.p, arguments.q)


if __name__ == "__main__":
    main()
