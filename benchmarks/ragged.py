"""What text and lists cost to gather and to write."""

import numpy as np
import pyarrow

import aethergraph as ag

from .harness import Run, Work
from .setups import on_one_core

_IDS, _CALLS, _WRITTEN = 100_000, 20, 1000


def text(run: Run) -> None:
    """Each node of the workload has a title of 8 to 72 bytes."""
    on_one_core(run)
    count, rng = ag.Graph.load(run.workload.path).num_nodes, np.random.default_rng(0)
    offsets = np.concatenate([[0], np.cumsum(rng.integers(8, 73, count))])
    letters = rng.integers(ord("a"), ord("z") + 1, offsets[-1], np.uint8)
    graph = ag.Graph.from_edges(count, [], [])
    graph.set_features("title", ag.Ragged(letters, offsets, "text"))
    graph.set_features("fixed", np.ones((count, 40), np.uint8))
    buffers = map(pyarrow.py_buffer, (offsets, letters))
    arrow = pyarrow.LargeStringArray.from_buffers(count, *buffers)
    calls = rng.integers(count, size=(_CALLS, _IDS))

    def gathers(source: ag.GraphView) -> Work:
        return lambda: [
            sum(len(source.get_features("title", ids, raw=True).values) for ids in calls)
        ]

    run.compare(
        "Gathering raw text, against Arrow's take",
        gathers(graph),
        lambda: [sum(arrow.take(ids).buffers()[2].size for ids in calls)],
        ">= 1",
        _CALLS,
    )
    run.compare(
        "Gathering a list of str, against Arrow's take and to_pylist",
        lambda: [sum(len(graph.get_features("title", ids)) for ids in calls[:4])],
        lambda: [sum(len(arrow.take(ids).to_pylist()) for ids in calls[:4])],
        ">= 1",
        4,
    )

    live = ag.DynamicGraph.from_graph(graph)

    def writes(name: str) -> Work:
        rows = graph.get_features(name, range(_WRITTEN), raw=True)

        def work() -> list[float]:
            for ids in calls[0].reshape(-1, _WRITTEN):
                live.update_features(name, ids, rows)
            return [_IDS]

        return work

    title = "Writing 1,000 rows of text, against rows of 40 bytes"
    run.compare(title, writes("title"), writes("fixed"), "", _IDS // _WRITTEN)
    title = "Gathering raw text after those writes, against before"
    run.compare(title, gathers(live), gathers(graph), "", _CALLS)
