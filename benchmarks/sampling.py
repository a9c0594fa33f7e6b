"""Batches a second, against pyg-lib and PyG."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import pyg_lib
import torch
import torch_geometric.loader

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

from .harness import Run, Work
from .setups import BATCH_SIZE, BATCHES, FANOUT, loader_of, on_one_core, served, whole_pass


def sampling_only(run: Run) -> None:
    on_one_core(run)
    seeds = run.workload.seeds(BATCHES * BATCH_SIZE)
    offsets, neighbors = run.workload.tensor("offsets"), run.workload.tensor("neighbors")

    def baseline() -> tuple[int, int]:
        nodes = edges = 0
        for batch in torch.split(seeds, BATCH_SIZE):
            row, _, node, *_ = pyg_lib.sampler.neighbor_sample(
                offsets, neighbors, batch, FANOUT, csc=True
            )
            nodes += len(node)
            edges += len(row)
        return nodes, edges

    ours = NeighborLoader(
        ag.Graph.load(run.workload.path), FANOUT, seeds, batch_size=BATCH_SIZE, attrs=[]
    )
    run.compare("Sampling only, against pyg-lib", whole_pass(ours), baseline, ">= 30", BATCHES)


def against_pyg(
    run: Run,
    title: str,
    graph: ag.GraphView,
    target: str,
    fanout: list[int] = FANOUT,
    batch_size: int = BATCH_SIZE,
    batches: int = BATCHES,
) -> None:
    seeds = run.workload.seeds(batches * batch_size)
    ours = NeighborLoader(graph, fanout, seeds, batch_size=batch_size)
    theirs = torch_geometric.loader.NeighborLoader(
        run.workload.data, fanout, seeds, batch_size=batch_size, is_sorted=True
    )
    run.compare(f"{title}, against PyG", whole_pass(ours), whole_pass(theirs), target, batches)


def embedded(run: Run) -> None:
    on_one_core(run)
    against_pyg(run, "Batches with x, embedded", ag.Graph.load(run.workload.path), ">= 15")


def small_batches(run: Run) -> None:
    on_one_core(run)
    graph = ag.Graph.load(run.workload.path)
    against_pyg(run, "Batch 128, fanout [15, 10], with x", graph, ">= 3", [15, 10], 128, 200)


def through_daemon(run: Run, transport: Literal["shm", "tcp"], target: str) -> None:
    on_one_core(run)
    with served(run.workload.path) as daemon:
        against_pyg(
            run, f"Batches with x, {transport}", ag.connect(daemon.address, transport), target
        )


def shared_memory(run: Run) -> None:
    through_daemon(run, "shm", ">= 4")


def shared_memory_overhead(run: Run) -> None:
    on_one_core(run)
    own = whole_pass(loader_of(run, ag.Graph.load(run.workload.path), BATCHES))
    with served(run.workload.path) as daemon:
        shared = whole_pass(loader_of(run, ag.connect(daemon.address, "shm"), BATCHES))
        run.compare("Batches with x, shm against embedded", shared, own, "<= 1.2", BATCHES)


def tcp(run: Run) -> None:
    through_daemon(run, "tcp", ">= 1")


def metrics(run: Run) -> None:
    """Many short rounds, since the difference is less than a machine's drift."""
    run = replace(run, rounds=10 * run.rounds)
    on_one_core(run)
    graph = ag.Graph.load(run.workload.path)
    for size, fanout, batches in (BATCH_SIZE, FANOUT, 4), (128, [15, 10], 100):
        seeds = run.workload.seeds(batches * size)
        work = whole_pass(NeighborLoader(graph, fanout, seeds, batch_size=size))

        def counting(enabled: bool, work: Work = work) -> Any:
            ag.enable_metrics(enabled)
            return work()

        on, off = partial(counting, True), partial(counting, False)
        run.compare(f"Metrics on against off, batch {size}", on, off, ">= 0.98", batches)


def two_threads(run: Run) -> None:
    if len(run.cores) < 2:
        print("Two threads: skipped, there is one core")
        return
    on_one_core(run)
    graph = ag.Graph.load(run.workload.path)
    batches = 2 * BATCHES
    seeds = run.workload.seeds(batches * BATCH_SIZE)

    def on(threads: int, attrs: list[str]) -> Work:
        work = whole_pass(
            NeighborLoader(
                graph, FANOUT, seeds, batch_size=BATCH_SIZE, num_threads=threads, attrs=attrs
            )
        )

        def pinned() -> Any:
            run.pin(threads)
            return work()

        return pinned

    for title, attrs in (("with x", ["x"]), ("sampling only", [])):
        run.compare(
            f"Two threads against one, {title}", on(2, attrs), on(1, attrs), ">= 1.6", batches
        )
