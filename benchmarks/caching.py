"""What a feature cache gains over TCP: with all rows, under writes, and with a fifth of them."""

from collections.abc import Callable
from typing import Any

import numpy as np

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

from .harness import Run, report_times, seconds
from .setups import (
    BATCH_SIZE,
    BATCHES,
    FANOUT,
    NO_CHECKPOINTS,
    loader_of,
    on_one_core,
    random,
    served,
    served_copy,
    whole_pass,
)


def filled_cache(run: Run, graph: ag.GraphView, size: int | str = "all") -> ag.FeatureCache:
    """A cache as the first epoch, over all the workload's seeds, leaves it."""
    loader = NeighborLoader(
        graph, FANOUT, run.workload.tensor("seeds"), batch_size=BATCH_SIZE, feature_cache=size
    )
    whole_pass(loader)()
    print(f"The first epoch of {len(loader)} batches hit {loader.stats.cache_hit_rate:.1%}")
    assert loader.feature_cache is not None
    return loader.feature_cache


def all_rows(run: Run) -> None:
    on_one_core(run)
    embedded = whole_pass(loader_of(run, ag.Graph.load(run.workload.path), BATCHES))
    with served(run.workload.path) as daemon:
        graph = ag.connect(daemon.address, "tcp")
        cached = whole_pass(loader_of(run, graph, BATCHES, feature_cache=filled_cache(run, graph)))
        title = "By TCP with all rows cached, against"
        run.compare(f"{title} embedded with no cache", cached, embedded, ">= 0.6", BATCHES)
        plain = whole_pass(loader_of(run, graph, BATCHES))
        run.compare(f"{title} TCP with no cache", cached, plain, "", BATCHES)


def changing_rows(run: Run) -> None:
    """Each batch is asked for after its write, so none is made ahead, and writes are not timed.

    Checkpoints are held off, since they are work of the writes that would share the one core.
    """
    on_one_core(run)
    with served_copy(run, NO_CHECKPOINTS) as (daemon, _):
        graph = ag.connect(daemon.address, "tcp")
        loader = loader_of(run, graph, BATCHES, feature_cache=filled_cache(run, graph))
        rows = graph.get_features("x", range(graph.num_nodes // 100))
        batches = np.arange(BATCHES * BATCH_SIZE).reshape(BATCHES, -1)

        def write() -> None:
            graph.update_features("x", random.integers(graph.num_nodes, size=len(rows)), rows)

        def one_round(before_each: Callable[[], None]) -> float:
            total = 0.0
            for positions in batches:
                before_each()
                total += seconds(lambda: loader(positions))  # noqa: B023
            return total / BATCHES

        # Rows are fetched when they are next used, so each side needs time to reach its own pace.
        times = []
        for _ in range(run.rounds):
            changing = [one_round(write) for _ in range(2)][-1]
            times.append((changing, [one_round(lambda: None) for _ in range(4)][-1]))
        title = "By TCP with all rows cached, and 1% of them changing for each batch, against none"
        report_times(title, times, ">= 0.7", f"; a write takes {1e3 * seconds(write):.0f} ms")


def a_fifth(run: Run) -> None:
    on_one_core(run)
    degrees = np.diff(run.workload.array("offsets"))
    by_degree = np.zeros(len(degrees), bool)
    by_degree[np.argsort(-degrees)[: len(degrees) // 5]] = True
    with served(run.workload.path) as daemon:
        graph = ag.connect(daemon.address, "tcp")
        size = graph.get_features("x", [0]).nbytes * (graph.num_nodes // 5)
        cache = filled_cache(run, graph, size)
        seeds = run.workload.tensor("seeds")
        options: dict[str, Any] = {
            "batch_size": BATCH_SIZE,
            "shuffle": True,
            "feature_cache": cache,
        }
        second = NeighborLoader(graph, FANOUT, seeds, **options)
        hits = [by_degree[batch.n_id].mean() for batch in second]
        rate = second.stats.cache_hit_rate
        print(
            f"With a fifth of the rows cached, the second epoch hits {rate:.2%}, where choosing by "
            f"degree gives {np.mean(hits):.2%}; target >= 50%: {'met' if rate >= 0.5 else 'MISSED'}"
        )
        third = NeighborLoader(graph, FANOUT, seeds, **options)
        whole_pass(third)()
        print(f"The third epoch hits {third.stats.cache_hit_rate:.2%}")
        cached = whole_pass(loader_of(run, graph, BATCHES, feature_cache=cache))
        plain = whole_pass(loader_of(run, graph, BATCHES))
        run.compare("By TCP with a fifth cached, against no cache", cached, plain, "", BATCHES)
