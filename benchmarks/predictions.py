"""What a small query costs through the daemon."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch_geometric.data import HeteroData

import aethergraph as ag

from .harness import Run, Work, report_times, seconds
from .setups import on_one_core, random, scratch, served

CONFIG = ag.SamplingConfig([15, 10], attrs=["x"])
CALLS = 1000

# Keeps the daemon's threads busy until its input is closed.
TRAINER = """
import select, sys
import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
loader = NeighborLoader(ag.connect(sys.argv[1]), [15, 10, 5], batch_size=1024, shuffle=True,
                        num_workers=4)
while True:
    for batch in loader:
        print(flush=True)
        if select.select([sys.stdin], [], [], 0)[0]:
            sys.exit()
"""


def each(call: Callable[[np.ndarray], object], inputs: np.ndarray) -> Work:
    def work() -> list[int]:
        for one in inputs:
            call(one)
        return [len(inputs)]

    return work


def one_seed(run: Run) -> None:
    on_one_core(run)
    seeds = run.workload.seeds(CALLS).numpy().reshape(-1, 1)
    with served(run.workload.path) as daemon:
        remote = ag.connect(daemon.address)
        ours, embedded = (
            each(ag.NeighborSampler(graph, CONFIG).sample_neighbors, seeds)
            for graph in (remote, ag.Graph.load(run.workload.path))
        )
        run.compare("One seed through the daemon, against embedded", ours, embedded, "<= 5", CALLS)
        run.compare("degree(v), against that", each(remote.degrees, seeds), embedded, "<= 5", CALLS)


def beside_a_trainer(run: Run) -> None:
    run.pin(2)
    seeds = run.workload.seeds(CALLS).numpy().reshape(-1, 1)
    with served(run.workload.path) as daemon:
        sample = ag.NeighborSampler(ag.connect(daemon.address), CONFIG).sample_neighbors

        def p99() -> float:
            return float(np.percentile([seconds(partial(sample, seed)) for seed in seeds], 99))

        alone = [p99() for _ in range(run.rounds + 1)][1:]
        command = [sys.executable, "-c", TRAINER, daemon.address]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as trainer:
            assert trainer.stdout is not None
            for _ in range(10):
                trainer.stdout.readline()
            beside = [p99() for _ in range(run.rounds)]
            trainer.communicate()
    report_times("One seed's p99 beside a trainer, against alone", np.c_[beside, alone], "<= 3")


def many_types(run: Run) -> None:
    """50 node types of 10,000 nodes, and 250 edge types of 50,000 edges."""
    on_one_core(run)
    data = HeteroData({f"n{i}": {"x": torch.rand(10_000, 16)} for i in range(50)})
    for i in range(250):
        ends = f"n{random.integers(50)}", f"e{i}", f"n{i % 50}"
        data[ends].edge_index = torch.randint(10_000, (2, 50_000))
    seeds = random.integers(10_000, size=(CALLS // 10, 8))
    config = ag.SamplingConfig([3, 2], attrs=["x"])
    with scratch(run) as folder:
        ag.Graph.from_pyg(data).save(folder / "graph")
        with served(folder / "graph") as daemon:
            ours, embedded = (
                each(partial(ag.HeteroNeighborSampler(graph, config).sample_neighbors, "n0"), seeds)
                for graph in (ag.connect(daemon.address), ag.Graph.load(folder / "graph"))
            )
            title = "8 seeds of 300 types through the daemon, against embedded"
            run.compare(title, ours, embedded, "<= 2", len(seeds))
