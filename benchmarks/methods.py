"""HGT sampling, PinSAGE's neighborhoods, and the kinds of negatives."""

from typing import Any

import numpy as np
import torch
import torch_geometric.loader
from torch_geometric.typing import WITH_TORCH_SPARSE

import aethergraph as ag
from aethergraph.pytorch import HGTLoader, LinkNeighborLoader, NeighborLoader

from .harness import Run, Work, duration, report_times, seconds
from .setups import BATCH_SIZE, BATCHES, even_and_odd, on_one_core, random, whole_pass

HGT_SAMPLES, HGT_BATCH_SIZE = [512] * 4, 128
WALKS, WALK_LENGTH, NEIGHBORS = 50, 3, 10


def report_rounds(run: Run, title: str, ours: Work, baseline: Work) -> None:
    """As `Run.compare`, for sides whose batches differ by design. It prints their sizes."""
    print(f"{title}: {ours()} nodes and edges, against {baseline()}")
    times = [(seconds(ours) / BATCHES, seconds(baseline) / BATCHES) for _ in range(run.rounds)]
    report_times(title, times, "")


def hgt(run: Run) -> None:
    """Even and odd nodes are two types. PyG's loader runs only if torch-sparse is installed."""
    on_one_core(run)
    data = even_and_odd(run)
    count = data["even"].num_nodes
    arguments = HGT_SAMPLES, ("even", torch.randperm(count)[: BATCHES * HGT_BATCH_SIZE]), True
    ours = whole_pass(HGTLoader(ag.Graph.from_pyg(data), *arguments, batch_size=HGT_BATCH_SIZE))
    if not WITH_TORCH_SPARSE:
        best = min(seconds(ours) for _ in range(run.rounds + 1))
        print(f"HGT takes {duration(best / BATCHES)}. PyG's is skipped: it needs torch-sparse")
        return
    theirs = torch_geometric.loader.HGTLoader(data, *arguments, batch_size=HGT_BATCH_SIZE)
    report_rounds(run, "HGT, against PyG", ours, whole_pass(theirs))


def most_visited(graph: ag.Graph, seeds: np.ndarray) -> int:
    """One hop from our walks, counted by NumPy. Returns the number of edges."""
    visited = graph.random_walks(seeds.repeat(WALKS), WALK_LENGTH)[:, 1:].reshape(len(seeds), -1)
    keys = np.arange(len(seeds))[:, None] << 32 | visited
    pairs, visits = np.unique(
        keys[(visited >= 0) & (visited != seeds[:, None])], return_counts=True
    )
    pairs = pairs[np.lexsort((-visits, pairs >> 32))]
    ranks = np.arange(len(pairs)) - np.searchsorted(pairs >> 32, pairs >> 32)
    return len(np.unique(pairs[ranks < NEIGHBORS] & 0xFFFFFFFF, return_inverse=True)[1])


def pinsage(run: Run) -> None:
    on_one_core(run)
    graph = ag.Graph.from_csr(run.workload.array("offsets"), run.workload.array("neighbors"))
    seeds = run.workload.seeds(BATCHES * BATCH_SIZE).numpy()
    walks: dict[str, Any] = {"num_walks": WALKS, "walk_length": WALK_LENGTH, "stop_probability": 0}
    loader = NeighborLoader(
        graph, [NEIGHBORS], seeds, batch_size=BATCH_SIZE, direction="out", method="pinsage", **walks
    )
    run.compare(
        "PinSAGE, against our walks counted by NumPy",
        lambda: whole_pass(loader)()[1:],
        lambda: [sum(most_visited(graph, part) for part in np.split(seeds, BATCHES))],
        "",
        BATCHES,
    )


def negatives(run: Run) -> None:
    """The links are random events of a stream, each with one negative."""
    on_one_core(run)
    count = len(run.workload.array("offsets")) - 1
    edges = run.workload.edge_index.numpy()
    times = random.permutation(edges.shape[1])
    graph = ag.Graph.from_edges(count, edges[0], edges[1], timestamps=times)
    size = BATCH_SIZE // 4
    chosen = random.integers(len(times), size=BATCHES * size)
    options: dict[str, Any] = {
        "time_attr": "time",
        "time_inclusive": False,
        "batch_size": size,
        "attrs": [],
    }

    def pass_with(pool: str) -> Work:
        links = edges[:, chosen], None, times[chosen]
        return whole_pass(LinkNeighborLoader(graph, [10, 10], *links, negatives=pool, **options))

    for pool in ("appeared", "historical"):
        report_rounds(run, f"Negatives, {pool} against any", pass_with(pool), pass_with("any"))
