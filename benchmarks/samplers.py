"""Walks, temporal neighborhoods, LABOR and blocks, beside what users would do without them."""

import numpy as np
import pyg_lib
import torch

import aethergraph as ag

from .harness import Run, duration, report_times, seconds
from .setups import BATCHES, loader_of, on_one_core, random, whole_pass

WALKS, STEPS = 100_000, 20
EVENTS, EVENT_FANOUT = 600, [10, 10]


def walks(run: Run) -> None:
    on_one_core(run)
    offsets, neighbors = run.workload.array("offsets"), run.workload.array("neighbors")
    graph = ag.Graph.from_csr(offsets, neighbors)
    rows, columns = (torch.tensor(array.astype(np.int64)) for array in (offsets, neighbors))
    starts = torch.randint(graph.num_nodes, (WALKS,))
    run.compare(
        "Uniform walks of 20 steps, against pyg-lib",
        lambda: [graph.random_walks(starts, STEPS).size],
        lambda: [pyg_lib.sampler.random_walk(rows, columns, starts, STEPS).numel()],
        ">= 15",
        1,
    )


def hop_by_hop(sampler: ag.NeighborSampler, nodes: np.ndarray, times: np.ndarray) -> int:
    """One call of the sampler a hop, padded by NumPy. Returns the number of edges."""
    edges = 0
    for fanout in EVENT_FANOUT:
        asked = np.flatnonzero(nodes >= 0)
        batch = sampler.sample_neighbors_temporal(nodes[asked], times[asked])
        sources, owners = batch.edge_index
        last = np.cumsum(np.bincount(owners, minlength=len(asked)))[owners] - 1
        places = asked[owners] * fanout + last - np.arange(len(owners))
        nodes, times, ids = np.full((3, len(nodes) * fanout), -1)
        nodes[places], times[places] = batch.n_id[sources], batch.attrs["time"]
        ids[places] = batch.e_id
        edges += int((ids >= 0).sum())
    return edges


def temporal_neighbors(run: Run) -> None:
    """Edge ids are in the order of time, as in a stream of events."""
    on_one_core(run)
    offsets, src = run.workload.array("offsets"), run.workload.array("neighbors")
    dst = np.repeat(np.arange(len(offsets) - 1, dtype=np.uint32), np.diff(offsets).astype(int))
    order = random.permutation(src.size)
    graph = ag.Graph.from_edges(
        len(offsets) - 1, src[order], dst[order], timestamps=range(src.size)
    )
    config = ag.SamplingConfig(
        EVENT_FANOUT[:1],
        attrs=["time"],
        time_attr="time",
        temporal_strategy="last",
        time_inclusive=False,
    )
    times = random.integers(src.size // 2, src.size, (50, EVENTS))
    batches = list(zip(dst[order[times]].astype(np.int64), times, strict=True))

    def compare(title: str, view: ag.GraphView, target: str) -> None:
        sampler = ag.NeighborSampler(view, config)

        def at_once(nodes: np.ndarray, times: np.ndarray) -> int:
            hops = view.temporal_neighbors(nodes, times, EVENT_FANOUT)
            return sum(int((hop.e_id >= 0).sum()) for hop in hops)

        run.compare(
            f"{title}, against a call a hop",
            lambda: [sum(at_once(*batch) for batch in batches)],
            lambda: [sum(hop_by_hop(sampler, *batch) for batch in batches)],
            target,
            len(batches),
        )

    graph.temporal_neighbors([0], [0], [1], "uniform")  # This builds only the index of in-edges.
    first = seconds(lambda: graph.temporal_neighbors([0], [0], [1]))
    print(f"The first call copies the times in {duration(first)}")
    compare("temporal_neighbors", graph, ">= 5")
    live = ag.DynamicGraph.from_graph(graph, index="in")
    live.insert_edges([0], [1], timestamps=[src.size])
    compare("The same after a write", live, "")


def blocks(run: Run) -> None:
    on_one_core(run)
    graph = ag.Graph.load(run.workload.path)
    for title, attrs in (("with x", None), ("without x", [])):
        ours, plain = (
            whole_pass(loader_of(run, graph, BATCHES, attrs=attrs, blocks=wanted))
            for wanted in (True, False)
        )
        run.compare(f"Blocks {title}, against none", ours, plain, ">= 0.9", BATCHES)


def labor(run: Run) -> None:
    on_one_core(run)
    graph = ag.Graph.load(run.workload.path)
    for title, attrs, target in (("without x", [], ">= 0.5"), ("with x", None, "")):
        ours, uniform = (
            whole_pass(loader_of(run, graph, BATCHES, attrs=attrs, method=method))
            for method in ("labor", "uniform")
        )
        (nodes, edges), (all_nodes, all_edges) = ours(), uniform()
        print(
            f"LABOR has {nodes / all_nodes:.2f} of the nodes, {edges / all_edges:.2f} of the edges"
        )
        times = [(seconds(ours) / BATCHES, seconds(uniform) / BATCHES) for _ in range(run.rounds)]
        report_times(f"LABOR {title}, against uniform", times, target)
