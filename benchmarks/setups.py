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

import aethergraph as ag

from .harness import Run, Work

BATCH_SIZE = 1024
FANOUT = [15, 10, 5]
BATCHES = 12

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
