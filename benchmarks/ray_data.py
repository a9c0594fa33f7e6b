"""Batches a second through Ray Data, and where the time goes."""

import logging
import statistics
import sys
from collections.abc import Callable
from typing import Any

import torch

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from rigs import loopback

from .harness import Run, Work, seconds
from .setups import BATCH_SIZE, FANOUT, whole_pass

BATCHES = 24
ROUNDS = 3


def through_ray(run: Run, cached: bool = False) -> None:
    if not loopback.inside():
        if reason := loopback.unavailable():
            print(f"Ray Data: skipped, {reason}")
        else:
            loopback.run(sys.executable, *sys.orig_argv[1:], check=True)
        return
    import ray  # It takes seconds, which the other benchmarks are spared.

    from aethergraph.ray import _rows, collate_to_pyg, create_sampling_dataset

    run = Run(run.workload, min(run.rounds, ROUNDS), run.cores)
    run.pin(2)
    torch.set_num_threads(1)
    ray.init(num_cpus=2, include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    ray.data.DataContext.get_current().enable_progress_bars = False
    path, seeds = run.workload.path, run.workload.seeds(BATCHES * BATCH_SIZE)

    def plain(threads: int) -> NeighborLoader:
        graph = ag.Graph.load(path)
        return NeighborLoader(graph, FANOUT, seeds, batch_size=BATCH_SIZE, num_threads=threads)

    def on_ray(workers: int, fanout: list[int] = FANOUT, **options: Any) -> Work:
        dataset = create_sampling_dataset(
            path, fanout, seeds, batch_size=BATCH_SIZE, parallelism=workers, **options
        )
        return lambda: whole_pass(map(collate_to_pyg, dataset.iter_rows()))()

    def milliseconds(work: Callable[[], object]) -> float:
        return 1e3 * statistics.median(seconds(work) for _ in range(run.rounds))

    if cached:
        _compare_with_a_cache(run)
        ray.shutdown()
        return

    for workers in (1, 2):
        title = f"Ray Data with {workers} of its workers, against as many threads, on two cores"
        run.compare(title, on_ray(workers), whole_pass(plain(workers)), "", BATCHES)

    batch = next(iter(plain(1)))
    table = _rows.to_row(batch, 0, 0)
    (row,) = ray.data.from_arrow(table).iter_rows()
    warm = whole_pass(plain(1))
    warm()
    parts = {
        "making the row": milliseconds(lambda: _rows.to_row(batch, 0, 0)),
        "copying it into the object store": milliseconds(lambda: ray.put(table)),
        "copying it out in collate_to_pyg": milliseconds(lambda: collate_to_pyg(row)),
        "collate_to_pyg with copy=False": milliseconds(lambda: collate_to_pyg(row, copy=False)),
        "a task's fresh mappings and pool": (
            milliseconds(lambda: whole_pass(plain(1))()) - milliseconds(warm)
        )
        / BATCHES,
        "Ray, with empty batches": milliseconds(on_ray(1, [0], attrs=[])) / BATCHES,
    }
    print(f"Of a batch of {table.nbytes >> 20} MiB, each timed alone:")
    for name, time in parts.items():
        print(f"  {name}: {time:.1f} ms")
    ray.shutdown()


def _compare_with_a_cache(run: Run) -> None:
    """Each reading has a fixed cost, so this times a whole epoch as well as a short pass."""
    from aethergraph.ray import collate_to_pyg, create_sampling_dataset

    cache, path = ag.FeatureCache(), run.workload.path
    options: dict[str, Any] = {"num_neighbors": FANOUT, "batch_size": BATCH_SIZE, "num_threads": 1}
    for seeds in run.workload.tensor("seeds"), run.workload.seeds(BATCHES * BATCH_SIZE):
        plain = NeighborLoader(ag.Graph.load(path), input_nodes=seeds, **options)
        dataset = create_sampling_dataset(
            path, input_nodes=seeds, **options, parallelism=1, feature_cache=cache
        )

        def ours(dataset: Any = dataset) -> Any:
            return whole_pass(map(collate_to_pyg, dataset.iter_rows()))()

        title = f"Ray Data with all rows cached, against one thread, in passes of {len(plain)}"
        run.compare(title, ours, whole_pass(plain), ">= 0.6", len(plain))
