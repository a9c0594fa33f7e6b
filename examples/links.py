"""Link prediction, trained from our loader and from PyG's: only the loader's class differs."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch_geometric.loader
from torch import Tensor, nn
from torch_geometric.sampler import NegativeSampling
from torch_geometric.utils import scatter

import aethergraph.pytorch

LOADERS = {
    "AetherGraph": aethergraph.pytorch.LinkNeighborLoader,
    "PyG": torch_geometric.loader.LinkNeighborLoader,
}


@dataclass(frozen=True)
class Batch:
    n_id: Tensor
    edge_index: Tensor
    edge_kind: Tensor
    links: Tensor
    labels: Tensor


@dataclass(frozen=True)
class Task:
    data: Any
    num_kinds: int
    train: dict[str, Any]  # The loaders' arguments.
    test: dict[str, Any]
    transform: Callable[[Any], Batch]
    epochs: int


class Model(nn.Module):
    """A node is its own embedding and the mean of its neighbors', each seen through its edge."""

    def __init__(self, num_nodes: int, num_kinds: int, width: int = 32) -> None:
        super().__init__()
        self.nodes = nn.Embedding(num_nodes, width)
        self.kinds = nn.Embedding(num_kinds, width)
        self.ends = nn.Linear(2 * width, 2 * width)
        nn.init.normal_(self.nodes.weight, std=0.1)

    def forward(self, batch: Batch) -> Tensor:
        own = self.nodes(batch.n_id)
        src, dst = batch.edge_index
        messages = own.index_select(0, src) * self.kinds(batch.edge_kind)
        heard = scatter(messages, dst, dim_size=len(own), reduce="mean")
        first, second = torch.cat([own, heard], dim=1)[batch.links]
        return torch.linalg.vecdot(self.ends(first), second).view(-1)  # type: ignore[no-any-return]


def like(links: Tensor, num_nodes: int) -> NegativeSampling:
    """Negatives whose ends are as popular as those of `links`, so that popularity tells nothing."""
    src, dst = (torch.bincount(ends, minlength=num_nodes).float() for ends in links)
    return NegativeSampling("binary", 1, src, dst)


def area_under_curve(task: Task, loader: Any, seed: int) -> float:
    torch.manual_seed(seed)
    model = Model(task.data.num_nodes, task.num_kinds)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    train = loader(task.data, batch_size=512, shuffle=True, transform=task.transform, **task.train)
    for _ in range(task.epochs):
        for batch in train:
            loss = nn.functional.binary_cross_entropy_with_logits(model(batch), batch.labels)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()

    test = list(loader(task.data, batch_size=512, transform=task.transform, **task.test))
    with torch.no_grad():
        scores = torch.cat([model(batch) for batch in test])
    real = torch.cat([batch.labels for batch in test]) > 0
    beaten = torch.searchsorted(scores[~real].sort().values, scores[real])
    return beaten.float().mean().item() / int((~real).sum())


def compare(task: Task, seeds: int) -> None:
    for name, loader in LOADERS.items():
        start = time.perf_counter()
        areas = [area_under_curve(task, loader, seed) for seed in range(seeds)]
        print(
            f"{name}: AUC {statistics.mean(areas):.3f} ({min(areas):.3f} to {max(areas):.3f}), "
            f"{(time.perf_counter() - start) / seeds:.1f} s a run"
        )
