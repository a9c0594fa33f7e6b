"""Writing, and reading under writes."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import psutil
import torch
import torch_geometric.loader
from torch_geometric.data import Data

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

from .harness import Run, Work, report, report_times, run_program, seconds, status_bytes
from .setups import (
    BATCHES,
    loader_of,
    on_one_core,
    random,
    random_edges,
    served_copy,
    whole_pass,
)


def in_memory(run: Run) -> ag.DynamicGraph:
    return ag.DynamicGraph.from_graph(ag.Graph.load(run.workload.path), index="in")


@contextlib.contextmanager
def writing(run: Run, graph: ag.LiveGraph) -> Iterator[None]:
    """100,000 edges a second, in batches of 1,000, from the other core."""
    stop = threading.Event()

    def write() -> None:
        os.sched_setaffinity(0, run.cores[:1])
        start = time.perf_counter()
        for batch in range(1, 60_000):
            graph.insert_edges(*random_edges(graph, 1000))
            if stop.wait(max(0, start + batch / 100 - time.perf_counter())):
                break

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()


def inserts(run: Run) -> None:
    lines = run_program(run, "inserts", str(run.workload.path), str(run.rounds)).splitlines()
    ours, theirs, reading, read = np.loadtxt(lines, ndmin=2).T
    rates = f"{1 / np.median(ours):.1f} M a second against {1 / np.median(theirs):.1f} M"
    reads = f"{np.median(read / reading) / 1e6:.0f} M neighbors read a second"
    report(
        "Random inserts, against a btree_set a vertex",
        list(theirs / ours),
        ">= 5",
        f"{rates}; {reads}",
    )


def durable(run: Run) -> None:
    on_one_core(run)
    local = in_memory(run)
    batches = 50

    def into(graph: ag.LiveGraph) -> Work:
        rounds = iter(
            random_edges(local, (run.rounds + 1) * batches * 10_000).reshape(-1, batches, 2, 10_000)
        )

        def work() -> list[int]:
            for edges in next(rounds):
                graph.insert_edges(*edges)
            return [graph.num_edges]

        return work

    with served_copy(run) as (daemon, _):
        run.compare(
            "Durable inserts by gRPC, against memory",
            into(ag.connect(daemon.address)),
            into(local),
            ">= 0.4",
            batches,
        )


def delta(run: Run) -> None:
    """The same graph on both sides: a random tenth of its edges is moved into the delta."""
    on_one_core(run)
    offsets, src = run.workload.array("offsets"), run.workload.array("neighbors")
    moved = np.flatnonzero(random.random(src.size, np.float32) < 0.1)
    moved_dst = np.searchsorted(offsets, moved, "right") - 1
    kept_offsets = offsets - np.searchsorted(moved, offsets)
    # Rows of the base are out-edges, so the loaders walk those.
    live = ag.DynamicGraph.from_graph(
        ag.Graph.from_csr(kept_offsets, np.delete(src, moved)), index="out"
    )
    for part in np.array_split(random.permutation(moved.size), 100):
        live.insert_edges(moved_dst[part], src[moved[part]])
    ours, baseline = (
        whole_pass(loader_of(run, graph, BATCHES, attrs=[], direction="out"))
        for graph in (live, ag.Graph.load(run.workload.path))
    )
    run.compare("Sampling with 10% in the delta, against static", ours, baseline, ">= 0.7", BATCHES)


def updated(run: Run) -> None:
    on_one_core(run)
    live = in_memory(run)
    for ids in np.array_split(random.permutation(live.num_nodes)[::10], 100):
        live.update_features("x", ids, -live.get_features("x", ids))
    ours, baseline = (
        whole_pass(loader_of(run, graph, BATCHES))
        for graph in (live, ag.Graph.load(run.workload.path))
    )
    run.compare("Batches with 10% of x rewritten, against static", ours, baseline, "", BATCHES)


def under_writes(run: Run) -> None:
    on_one_core(run)
    graph = in_memory(run)
    graph.insert_edges(*random_edges(graph, 1_000_000))
    quiet = whole_pass(loader_of(run, graph, BATCHES, attrs=[]))

    def busy() -> tuple[float, ...]:
        with writing(run, graph):
            return tuple(quiet())

    run.compare("Sampling under writes, against no writer", busy, quiet, ">= 0.8", BATCHES)


def freshness(run: Run) -> None:
    on_one_core(run)
    graph, data = in_memory(run), run.workload.data

    def ours() -> list[int]:
        src, dst = random_edges(graph, 1000)
        graph.insert_edges(src, dst)
        return [next(iter(NeighborLoader(graph, [15, 10], dst[:128], batch_size=128))).batch_size]

    def theirs() -> list[int]:
        edges = torch.from_numpy(random_edges(graph, 1000))
        grown = Data(x=data.x, edge_index=torch.cat([data.edge_index, edges], dim=1))
        return [
            next(
                iter(
                    torch_geometric.loader.NeighborLoader(
                        grown, [15, 10], edges[1, :128], batch_size=128
                    )
                )
            ).batch_size
        ]

    few = Run(run.workload, min(run.rounds, 3), run.cores)  # PyG takes many seconds a round.
    few.compare("Insert 1,000 edges and get a batch, against PyG", ours, theirs, ">= 1000")


def latency(run: Run) -> None:
    on_one_core(run)
    with served_copy(run) as (daemon, _):
        graph = ag.connect(daemon.address)
        sampler = ag.NeighborSampler(graph, ag.SamplingConfig([15, 10], attrs=["x"]))
        seeds = run.workload.seeds(2000).numpy().reshape(-1, 1)

        def p99s() -> np.ndarray:
            # The empty call asks for the degrees of no nodes.
            times = [
                [
                    seconds(partial(sampler.sample_neighbors, seed)),
                    seconds(partial(graph.degrees, seed[:0], "in")),
                ]
                for seed in seeds
            ]
            return np.asarray(np.percentile(times, 99, axis=0))

        with writing(run, ag.connect(daemon.address)):
            times = [p99s() for _ in range(run.rounds + 1)][1:]
    report_times("One seed under writes, p99 against an empty call's", times, "<= 3")


def churn(run: Run) -> None:
    """1x is inserting and deleting a twentieth as many edges as the graph has."""
    with served_copy(run) as (daemon, path):
        graph = ag.connect(daemon.address)
        batches = max(1, graph.num_edges // 20 // 50_000)

        def sizes_after(times: int) -> np.ndarray:
            for _ in range(times * batches):
                edges = random_edges(graph, 50_000)
                graph.insert_edges(*edges)
                graph.delete_edges(*edges)
            graph.compact()  # Also waits for one that is under way.
            graph.insert_edges(*random_edges(graph, 50_000))
            files = sum(file.stat().st_size for file in path.iterdir())
            return np.array([status_bytes(daemon.process.pid, "RssAnon"), files])

        once = sizes_after(1)
        tenfold = sizes_after(9)
    for title, before, after in zip(
        ("Anonymous memory", "Directory size"), once, tenfold, strict=True
    ):
        report(
            f"{title} after 10x the churn, against 1x",
            [after / before],
            "<= 1.2",
            f"{after / 2**20:.0f} MiB against {before / 2**20:.0f} MiB",
        )


def checkpoints(run: Run, index: str) -> None:
    """What a checkpoint writes after the smallest changes."""
    with served_copy(run, index=index) as (daemon, path):
        graph, process = ag.connect(daemon.address), psutil.Process(daemon.process.pid)
        graph.checkpoint()
        size = sum(file.stat().st_size for file in path.iterdir())
        row = np.zeros_like(graph.get_features("x", [0]))
        changes: dict[str, Callable[[], object]] = {
            "no change": lambda: None,
            "one edge": lambda: graph.insert_edges(*random_edges(graph, 1)),
            "one row": lambda: graph.update_features("x", [0], row),
            "one node": lambda: graph.add_nodes(1),
        }
        for name, change in changes.items():
            change()
            written, cpu = process.io_counters().write_bytes, sum(process.cpu_times()[:2])
            graph.checkpoint()
            written = process.io_counters().write_bytes - written
            report(
                f"Bytes that a checkpoint writes after {name}, against the graph's",
                [written / size],
                "<= 0" if name == "no change" else "<= 0.02",
                f"{written / 2**20:.0f} MiB of {size / 2**20:.0f} MiB, "
                f"in {sum(process.cpu_times()[:2]) - cpu:.1f} CPU s",
            )
