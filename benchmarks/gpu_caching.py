"""What a feature cache on a GPU gains: for an epoch of GraphSAGE, and for the loader alone."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch_geometric.loader
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data
from torch_geometric.typing import WITH_PYG_LIB, WITH_TORCH_SPARSE

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

from . import make_graph
from .harness import report_times, seconds
from .setups import BATCH_SIZE, FANOUT
from .training import CLASSES, Sage

# An epoch is cut to this many batches, so that they all fit on a GPU of 16 GB at once.
BATCHES = 48
ROUNDS = 3


def reading(batches: Iterable[Any], device: str) -> float:
    """The seconds until every batch is on the device."""

    def work() -> None:
        for batch in batches:
            x = batch.to(device, non_blocking=True).x
        x[0, 0].item()

    return seconds(work)


def epoch(loader: NeighborLoader, device: str) -> None:
    resident = list(loader)
    model = Sage(resident[0].x.shape[1], hidden=256).to(device)
    optimizer = torch.optim.Adam(model.parameters())

    def train(batches: Iterable[Any]) -> float:
        def work() -> None:
            for batch in batches:
                optimizer.zero_grad()
                loss = cross_entropy(model(batch), batch.n_id[: batch.batch_size] % CLASSES)
                torch.autograd.backward(loss)
                optimizer.step()
            loss.item()

        return seconds(work) / len(resident)

    times = [(train(loader), train(resident)) for _ in range(ROUNDS + 1)][1:]
    title = "GraphSAGE of width 256 with all rows cached, against batches that are on the GPU"
    report_times(title, times, ">= 0.9")


def compare(directory: Path, device: str = "cuda") -> None:
    """`directory` has the arrays of make_graph.py."""
    offsets, neighbors, x, seeds = (
        np.load(directory / f"{name}.npy") for name in ("offsets", "neighbors", "x", "seeds")
    )
    graph = ag.Graph.from_csr(offsets, neighbors, symmetric=True)
    graph.set_features("x", x)
    options: dict[str, Any] = {"num_neighbors": FANOUT, "batch_size": BATCH_SIZE}
    cache = ag.FeatureCache()
    whole = NeighborLoader(graph, input_nodes=seeds, **options, device=device, feature_cache=cache)
    reading(whole, device)
    options["input_nodes"] = torch.from_numpy(np.resize(seeds, BATCHES * BATCH_SIZE))
    cached = NeighborLoader(graph, **options, device=device, feature_cache=cache)
    epoch(cached, device)

    others = {"no cache": (NeighborLoader(graph, **options, device=device), ROUNDS)}
    if WITH_PYG_LIB or WITH_TORCH_SPARSE:
        destinations = np.repeat(np.arange(len(x)), np.diff(offsets))
        data = Data(torch.from_numpy(x), torch.from_numpy(np.stack([neighbors, destinations])))
        workers = {"num_workers": 8, "persistent_workers": True, "pin_memory": device != "cpu"}
        others["PyG"] = (
            torch_geometric.loader.NeighborLoader(data, is_sorted=True, **options, **workers),
            1,
        )
    else:
        print("PyG's loader is skipped: it needs pyg-lib or torch-sparse")
    for name, (other, rounds) in others.items():
        times = [(reading(cached, device), reading(other, device)) for _ in range(rounds + 1)][1:]
        ours, theirs = BATCHES / np.median(times, axis=0)
        note = f"; {ours:.0f} batches a second against {theirs:.0f}"
        title = f"Batches to the GPU with all rows cached, against {name}"
        report_times(title, np.divide(times, BATCHES), "", note)


def main(directory: Path | None = None) -> None:
    """Without a `directory`, as in the GPU's bundle, it makes the workload anew."""
    if not torch.cuda.is_available():
        print("The benchmarks of a cache on a GPU are skipped: there is none")
    elif directory is not None:
        compare(directory)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            make_graph.main(Path(scratch), 1.0)
            compare(Path(scratch))


if __name__ == "__main__":
    main()
