"""Rabbit Order: how good its partitions are, what they gain, and what they cost."""

import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

import networkx
import numpy as np

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

from .harness import ROOT, Run, Work, report_times, seconds
from .setups import BATCH_SIZE, FANOUT, on_one_core, whole_pass
from .workload import Workload

PUBLIC_DATA = Path(os.environ.get("AETHERGRAPH_DATA", ROOT.parent / "shared/data"))


def modularity(run: Run) -> None:
    """As NetworkX computes it."""
    del run
    if not PUBLIC_DATA.is_dir():
        print("Modularity: skipped, the public graphs are absent")
        return
    for name, target in (("cora", 0.77), ("pubmed", 0.71)):
        edges = np.loadtxt(PUBLIC_DATA / name / "edges.csv", int, delimiter=",", skiprows=1)
        partitions = ag.Graph.from_edges(edges.max() + 1, *edges.T).rabbit_partitions()
        groups = networkx.utils.groups(dict(enumerate(partitions))).values()
        value = networkx.community.modularity(networkx.Graph(edges.tolist()), groups)
        verdict = "met" if value >= target else "MISSED"
        print(f"Modularity on {name}: {value:.3f}; target >= {target}: {verdict}")


def aligned(run: Run) -> None:
    graph = ag.Graph.load(run.workload.path)
    order, partitions = graph.reorder_rabbit_with_partitions()
    moved = graph.permute(order, keep_ids=False)
    on_one_core(run)
    seeds = run.workload.array("seeds")
    new_seeds = np.argsort(order)[seeds]
    batches = ag.partition_aligned_batches(partitions[order], new_seeds, BATCH_SIZE, True, seed=0)
    step = max(1, len(batches) // 24)  # Batches from all over the pass.
    together = np.concatenate(batches[:-1][::step])
    count = len(together) // BATCH_SIZE

    def on(target: ag.Graph, nodes: np.ndarray) -> Work:
        return whole_pass(
            NeighborLoader(target, FANOUT, nodes[: len(together)], batch_size=BATCH_SIZE)
        )

    shuffled = on(graph, seeds)
    run.compare("Reordering alone", on(moved, new_seeds), shuffled, "", count)
    ours = on(moved, together)
    sizes = f"{ours()[0] / count:.0f} nodes a batch against {shuffled()[0] / count:.0f}"
    # They do as many seeds, and the point is that one has fewer nodes.
    run.compare(
        f"With aligned seeds, {sizes}", lambda: ours()[:0], lambda: shuffled()[:0], ">= 2", count
    )


def demo_accuracy(run: Run, *flags: str) -> str:
    """The mean and the range over a few seeds."""

    def accuracy(seed: int) -> float:
        command = [sys.executable, str(ROOT / "examples/demo.py"), f"--seed={seed}", *flags]
        output = subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True)
        return float(re.findall(r"test accuracy (\S+),", output)[0])

    values = [accuracy(seed) for seed in range(min(run.rounds, 3))]
    return f"{statistics.mean(values):.3f} ({min(values):.3f} to {max(values):.3f})"


def aligned_accuracy(run: Run) -> None:
    """On the demo's graph, whose partitions are its classes: the worst case."""
    for title, flags in (("shuffled", []), ("aligned", ["--aligned"])):
        print(f"Accuracy from {title} batches: {demo_accuracy(run, *flags)}")


def reorder_time(run: Run) -> None:
    run.pin()
    large, small = (
        ag.Graph.load(one.path) for one in (run.workload, Workload(run.workload.scale / 10))
    )
    times = [
        (seconds(large.reorder_rabbit), seconds(small.reorder_rabbit))
        for _ in range(min(run.rounds, 3))
    ]
    report_times("Time to reorder, against a tenth of the scale", times, "<= 15")
