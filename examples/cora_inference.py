"""Trains GraphSAGE on Cora, and has a daemon keep the class scores of every node.

    ./dev exec python examples/cora_inference.py DIRECTORY

DIRECTORY is as for cora.py. The reference is the same model under PyG's own `inference`.
"""

import argparse
import tempfile
from pathlib import Path

import cora
import torch
import torch_geometric.loader
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader, infer


def column(graph: ag.GraphView, name: str) -> torch.Tensor:
    return torch.from_numpy(graph.get_features(name, range(graph.num_nodes)))


def train(graph: ag.GraphView) -> GraphSAGE:
    classes = int(column(graph, "y").max()) + 1
    model = GraphSAGE(graph.get_features("x", [0]).size, 64, 2, classes, dropout=0.5)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    seeds = column(graph, "train_mask")
    loader = NeighborLoader(graph, [10, 10], seeds, batch_size=64, shuffle=True)
    for _ in range(10):
        for batch in loader:
            scores = model(batch.x, batch.edge_index)[: batch.batch_size]
            optimizer.zero_grad()
            torch.autograd.backward(cross_entropy(scores, batch.y[: batch.batch_size]))
            optimizer.step()
    return model.eval()


def compare(graph: ag.GraphView) -> None:
    model = train(graph)
    infer(graph, model, attribute="x", out="scores")
    ours = column(graph, "scores")  # Any client of the daemon can now read them.

    data = Data(column(graph, "x"), torch.from_numpy(graph.edges()))
    theirs = model.inference(torch_geometric.loader.NeighborLoader(data, [-1], batch_size=1024))

    labels, tested = column(graph, "y"), column(graph, "test_mask")
    for name, scores in ("infer", ours), ("PyG's inference", theirs):
        print(f"{name}: test accuracy {(scores.argmax(1) == labels)[tested].float().mean():.3f}")
    print(f"largest difference of a score: {(ours - theirs).abs().max():.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    with tempfile.TemporaryDirectory() as path:
        cora.read(arguments.directory).save(path)
        with ag.Daemon(path) as daemon:
            compare(ag.connect(daemon.address))


if __name__ == "__main__":
    main()
