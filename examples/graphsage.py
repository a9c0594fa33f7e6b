"""Two-layer GraphSAGE for node classification, with PyG's layers on a block of edges each."""

import time
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import cross_entropy, dropout
from torch_geometric.data import Data
from torch_geometric.nn import SAGEConv
from tqdm import tqdm

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader  # Was: from torch_geometric.loader


@dataclass(frozen=True)
class Result:
    accuracy: float
    batches_per_second: float

    def __str__(self) -> str:
        return f"test accuracy {self.accuracy:.3f}, {self.batches_per_second:.0f} batches a second"


class GraphSAGE(torch.nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList([SAGEConv(features, 64), SAGEConv(64, classes)])

    def forward(self, batch: Data) -> torch.Tensor:
        """The seeds' scores. Each layer computes only the rows that the next one needs."""
        x: torch.Tensor = batch.x.float()
        for number, (layer, block) in enumerate(zip(self.layers, batch.blocks, strict=True)):
            if number > 0:
                x = dropout(x.relu(), 0.5, self.training)
            x = layer((x, x[: block.shape[0]]), block)
        return x


def train(
    graph: ag.GraphView,
    epochs: int,
    seed: int = 0,
    aligned: bool = False,
    feature_source: str | None = None,
) -> Result:
    """The graph has the node attributes x, y, train_mask and test_mask."""
    torch.manual_seed(seed)
    nodes = np.arange(graph.num_nodes)
    train_loader, test_loader = (
        NeighborLoader(
            graph,
            num_neighbors=[10, 10],
            input_nodes=graph.get_features(mask, nodes),
            batch_size=64,
            shuffle=True,
            attrs=["x", "y"],
            blocks=True,
            partitions=aligned,
            feature_source=feature_source,
        )
        for mask in ("train_mask", "test_mask")
    )
    classes = int(graph.get_features("y", nodes).max()) + 1
    model = GraphSAGE(graph.get_features("x", [0]).size, classes)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)

    start = time.perf_counter()
    batches = epochs * len(train_loader)
    # With disable=None, tqdm draws only on a terminal.
    with tqdm(total=batches, desc="training", unit="batch", disable=None) as progress:
        for _ in range(epochs):
            for batch in train_loader:
                loss = cross_entropy(model(batch), batch.y[: batch.batch_size].long().view(-1))
                optimizer.zero_grad()
                torch.autograd.backward(loss)
                optimizer.step()
                progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)
                progress.update()
    rate = batches / (time.perf_counter() - start)

    model.eval()
    hits = []
    with torch.no_grad():
        for batch in test_loader:
            hits.append(model(batch).argmax(dim=1) == batch.y.view(-1)[: batch.batch_size])
    return Result(torch.cat(hits).float().mean().item(), rate)
