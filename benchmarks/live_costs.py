"""Whether what a live graph costs follows the change, and not the size of the graph."""

import shutil
import threading
import time
from functools import partial
from typing import Any

import numpy as np
import psutil

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

from .harness import Run, Work, report, report_times, seconds, status_bytes
from .setups import (
    BATCH_SIZE,
    FANOUT,
    on_one_core,
    random,
    random_edges,
    scratch,
    served_copy,
    whole_pass,
)

BATCHES = 4
LATEST = 10**9


def patched_rows(run: Run) -> None:
    """Batches that need a derived index. New edges join nodes in proportion to their degrees."""
    on_one_core(run)
    ends = run.workload.array("neighbors")
    base = ag.Graph.from_csr(run.workload.array("offsets"), ends)
    base.set_features("weight", 1 - random.random(ends.size, np.float32), "edge")
    base.set_features("born", random.integers(LATEST, size=base.num_nodes))
    seeds = run.workload.seeds(BATCHES * BATCH_SIZE)
    modes: dict[str, dict[str, Any]] = {
        "Weighted": {"weight_attr": "weight"},
        "Node-time": {
            "time_attr": "born",
            "input_time": random.integers(LATEST // 2, LATEST, len(seeds)),
        },
    }
    for name, options in modes.items():
        clean, live = (ag.DynamicGraph.from_graph(base, index="out") for _ in range(2))
        baseline, ours = (
            whole_pass(
                NeighborLoader(
                    graph,
                    FANOUT,
                    seeds,
                    batch_size=BATCH_SIZE,
                    attrs=[],
                    direction="out",
                    **options,
                )
            )
            for graph in (clean, live)
        )
        src, dst = random.choice(ends, (2, ends.size // 1000))
        live.insert_edges(src, dst, weight=1 - random.random(src.size, np.float32))
        run.compare(f"{name} with 0.1% new edges, against none", ours, baseline, "<= 2", BATCHES)
        live.update_features("weight", [0], [0.5], edge_type="to")
        live.update_features("born", ends[:1], [0])
        run.compare(f"{name} after one overwrite too", ours, baseline, "<= 2", BATCHES)
        live.checkpoint()
        report_times(
            f"{name}, the first pass after a checkpoint against the next",
            [(seconds(ours), seconds(ours))],
            "<= 2",
        )


def hub(run: Run) -> None:
    """One node with 10 million timed, weighted edges, against a clean one and a small one."""
    on_one_core(run)

    def star(degree: int) -> ag.DynamicGraph:
        graph = ag.Graph.from_edges(degree + 1, np.arange(degree) + 1, np.zeros(degree, np.int64))
        graph.set_features("time", np.arange(degree) * 2, "edge")
        graph.set_features("weight", 1 - random.random(degree, np.float32), "edge")
        return ag.DynamicGraph.from_graph(graph, index="in")

    def repeat(call: Any) -> Work:
        return lambda: [len([call() for _ in range(100)])]

    degree = int(10**7 * run.workload.scale)
    clean, live = star(degree), star(degree)
    config = ag.SamplingConfig([15], attrs=[], weight_attr="weight")
    baseline, ours = (
        repeat(partial(ag.NeighborSampler(graph, config).sample_neighbors, [0]))
        for graph in (clean, live)
    )
    for count in (100, 10_000):
        src, times = random.integers(degree, size=count), random.integers(2 * degree, size=count)
        live.insert_edges(src, [0] * count, time=times, weight=np.ones(count))
        live.delete_edges_by_id(random.integers(degree, size=count))
        title = f"A weighted draw from a hub after {count} inserts and deletes, against none"
        run.compare(title, ours, baseline, "<= 3", 100)

    def first_draws(graph: ag.DynamicGraph, written: ag.DynamicGraph) -> float:
        """The time of a draw from `graph`, just after an insert and a delete in `written`."""
        draw = partial(ag.NeighborSampler(graph, config).sample_neighbors, [0])
        times = []
        for _ in range(100):
            written.insert_edges([1], [0], time=[random.integers(2 * degree)], weight=[1.0])
            written.delete_edges_by_id([random.integers(degree)])
            times.append(seconds(draw))
        return float(np.mean(times))

    report_times(
        "The same just after an insert and a delete",
        [(first_draws(live, live), first_draws(clean, live)) for _ in range(run.rounds)],
        "<= 3",
    )
    live.update_features("weight", [1], [0.5], edge_type="to")
    run.compare("A draw after one of its weights is overwritten too", ours, baseline, "<= 3", 100)

    def deleting(graph: ag.DynamicGraph) -> Work:
        ids = iter(random.permutation(graph.num_edges)[:10_000, None])
        return repeat(lambda: graph.delete_edges_by_id(next(ids)))

    title = "A delete by id from that hub, against one of 10,000 edges"
    run.compare(title, deleting(clean), deleting(star(10_000)), "<= 3", 100)


def write_at_full_speed(run: Run, *flags: str) -> tuple[int, float, str]:
    """Inserts and deletes as fast as it can, through three checkpoints.

    Returns the daemon's peak memory, the bytes that it wrote for each one logged, and the rate.
    """
    with served_copy(run, *flags) as (daemon, _):
        graph, process = ag.connect(daemon.address), psutil.Process(daemon.process.pid)
        peak, logged, start = 0, 0, time.perf_counter()
        done = threading.Event()

        def watch() -> None:
            nonlocal peak
            while not done.wait(0.01):
                peak = max(peak, status_bytes(process.pid, "RssAnon"))

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            while graph.metrics().total("checkpoint_completed_total") < 3:
                edges = random_edges(graph, 50_000)
                graph.insert_edges(*edges)
                graph.delete_edges(*edges)
                logged += 2 * edges.nbytes
        finally:
            done.set()
            watcher.join()
        rate = f"{logged / 16e6 / (time.perf_counter() - start):.1f} M edges a second"
        return peak, process.io_counters().write_bytes / logged, rate


def full_speed(run: Run) -> None:
    _, written, rate = write_at_full_speed(run)
    report("Bytes written for each byte logged", [written], "<= 6.4", rate)
    limit = 1 << 30
    peak, written, rate = write_at_full_speed(run, f"--memory={limit}")
    detail = f"{rate}; {written:.1f} bytes written for each byte logged"
    report("Peak memory, against --memory=1G", [peak / limit], "<= 1", detail)


def two_indexes(run: Run) -> None:
    run.pin(2)
    batches = 50

    def into(graph: ag.LiveGraph) -> Work:
        def work() -> list[int]:
            for _ in range(batches):
                graph.insert_edges(*random_edges(graph, 10_000))
            return [graph.num_edges]

        return work

    with scratch(run) as folder:
        for name in ("both", "in"):
            shutil.copytree(run.workload.path, folder / name)
        with (
            ag.DynamicGraph.open(folder / "both", index="both", auto_checkpoint=False) as both,
            ag.DynamicGraph.open(folder / "in", index="in", auto_checkpoint=False) as one,
        ):
            title = "Durable inserts with both indexes, against one"
            run.compare(title, into(both), into(one), ">= 0.8", batches)
