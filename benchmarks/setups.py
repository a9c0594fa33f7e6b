"""What several benchmarks do with the reference graph."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch_geometric.data import HeteroData

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

from .harness import Run, Work

BATCH_SIZE = 1024
FANOUT = [15, 10, 5]
BATCHES = 12
# A checkpoint would fall into one side's round.
NO_CHECKPOINTS = "--checkpoint-size=100G"

random = np.random.default_rng(1)


def whole_pass(loader: Iterable[Any]) -> Work:
    """From `iter()` to the end, so that prefetching hides nothing."""

    def work() -> tuple[int, int]:
        nodes = edges = 0
        for batch in loader:
            nodes += sum(len(store.n_id) for store in batch.node_stores)
            edges += sum(store.edge_index.shape[1] for store in batch.edge_stores)
        return nodes, edges

    return work


def loader_of(run: Run, graph: ag.GraphView, batches: int, **options: Any) -> NeighborLoader:
    """Our loader with the reference batch size and fanout, for a pass of so many batches."""
    seeds = run.workload.seeds(batches * BATCH_SIZE)
    return NeighborLoader(graph, FANOUT, seeds, batch_size=BATCH_SIZE, **options)


def even_and_odd(run: Run) -> HeteroData:
    """The reference graph's edges, with "even" and "odd" nodes as two types."""
    edges, names = run.workload.edge_index, ("even", "odd")
    count = len(run.workload.array("offsets")) // 2
    data = HeteroData({name: {"num_nodes": count} for name in names})
    kinds = (2 * (edges[0] & 1) + (edges[1] & 1)).to(torch.uint8)
    for kind in range(4):
        data[names[kind >> 1], "to", names[kind & 1]].edge_index = edges[:, kinds == kind] >> 1
    return data


def on_one_core(run: Run) -> None:
    run.pin()
    torch.set_num_threads(1)


def random_edges(graph: ag.GraphView, count: int) -> np.ndarray:
    return random.integers(graph.num_nodes, size=(2, count))


@contextmanager
def scratch(run: Run) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=run.workload.path.parent) as directory:
        yield Path(directory)


def served(path: Path, *flags: str) -> ag.Daemon:
    return ag.Daemon(path, "--read-only", "--log-level=warning", *flags)


@contextmanager
def served_copy(run: Run, *flags: str, index: str = "in") -> Iterator[tuple[ag.Daemon, Path]]:
    """A daemon may write the copy: the files are links, and it never changes one in place."""
    with scratch(run) as copy:
        shutil.copytree(run.workload.path, copy, copy_function=os.link, dirs_exist_ok=True)
        with ag.Daemon(copy, f"--index={index}", "--log-level=warning", *flags) as daemon:
            yield daemon, copy
