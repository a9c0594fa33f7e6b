"""What a user waits for: an epoch of GraphSAGE, and a prediction for one node."""

import time
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np
import torch
import torch_geometric.loader
from torch.nn.functional import cross_entropy
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import to_torch_csr_tensor

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

from .harness import Run, report_times
from .setups import BATCH_SIZE, FANOUT, on_one_core

CLASSES = 47  # As ogbn-products has. The labels are arbitrary: only the time matters.
HIDDEN = 64


class Sage(torch.nn.Module):
    """Each layer computes only the nodes that the next one reads.

    If `sparse`, it aggregates by a sparse product, which spares it a message for each edge.
    """

    def __init__(self, features: int, sparse: bool = False, hidden: int = HIDDEN) -> None:
        super().__init__()
        self.sparse = sparse
        widths = [features, hidden, hidden, CLASSES]
        self.layers = torch.nn.ModuleList(map(SAGEConv, widths, widths[1:]))

    def forward(self, batch: Any) -> Any:
        x = batch.x
        for hops, layer in zip(range(len(FANOUT), 0, -1), self.layers, strict=True):
            nodes, edges = sum(batch.num_sampled_nodes[:hops]), sum(batch.num_sampled_edges[:hops])
            index = batch.edge_index[:, :edges]
            if self.sparse:  # Both loaders give edges by destination.
                index = to_torch_csr_tensor(index.flip(0), size=(nodes, len(x)), is_coalesced=True)
            x = layer((x, x[:nodes]), index)
            x = x.relu() if hops > 1 else x
        return x


def loaders(run: Run, **options: Any) -> list[Any]:
    """Ours and PyG's, over all the workload's seeds."""
    options |= {"num_neighbors": FANOUT, "input_nodes": run.workload.tensor("seeds")}
    return [
        NeighborLoader(ag.Graph.load(run.workload.path), **options),
        torch_geometric.loader.NeighborLoader(run.workload.data, is_sorted=True, **options),
    ]


def timed(batches: Iterable[Any], use: Callable[[Any], object]) -> tuple[float, float]:
    """The seconds in all, and of those, waiting for data."""
    start, busy = time.perf_counter(), 0.0
    for batch in batches:
        arrived = time.perf_counter()
        use(batch)
        busy += time.perf_counter() - arrived
    total = time.perf_counter() - start
    return total, total - busy


def compare(title: str, times: list[list[tuple[float, float]]], per: int = 1) -> None:
    """`times` has what `timed` gave, by round and side."""
    totals, waits = np.moveaxis(np.array(times), -1, 0)
    ours, theirs = np.median(waits / totals, axis=0)
    note = f", of which {ours:.0%} and {theirs:.0%} waiting for data"
    report_times(f"{title}, against PyG", totals / per, "", note)


def epoch(run: Run, sparse: bool = False) -> None:
    """One core trains, and the other loads. A single round, which takes minutes."""
    run.pin(2)
    torch.set_num_threads(1)
    sides = loaders(run, batch_size=BATCH_SIZE, shuffle=True, num_workers=1)
    model = Sage(run.workload.data.num_features, sparse)
    optimizer = torch.optim.Adam(model.parameters())

    def step(batch: Any) -> None:
        optimizer.zero_grad()
        labels = batch.n_id[: batch.batch_size] % CLASSES
        torch.autograd.backward(cross_entropy(model(batch), labels))
        optimizer.step()

    for loader in sides:
        timed(islice(loader, 3), step)
    title = f"An epoch of GraphSAGE{', sparse' * sparse}"
    compare(title, [[timed(loader, step) for loader in sides]])


@torch.inference_mode()
def prediction(run: Run) -> None:
    """Each seed is asked for alone, as a server would, so nothing is made ahead."""
    on_one_core(run)
    sides, model, calls = loaders(run), Sage(run.workload.data.num_features).eval(), 500
    rounds = np.arange((run.rounds + 1) * calls).reshape(-1, calls, 1) % len(sides[0].dataset)
    times = [[timed(map(loader, seeds.tolist()), model) for loader in sides] for seeds in rounds]
    compare("A prediction for one seed", times[1:], calls)
