"""The jobs of release.py, written with only what the first release has.

As a program, it reads a job's name from each line, and prints the seconds that a round takes.
"""

import itertools
import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch

import aethergraph as ag
from aethergraph.pytorch import LinkNeighborLoader, NeighborLoader
from rigs.kafka import MockCluster
from rigs.metrics import metric
from rigs.stubs import write_request

from .harness import Run, seconds
from .ingest import await_events, send_without_loss
from .setups import (
    BATCH_SIZE,
    FANOUT,
    NO_CHECKPOINTS,
    on_one_core,
    random,
    random_edges,
    scratch,
    served_copy,
    whole_pass,
)
from .workload import Workload

Round: TypeAlias = Callable[[], object]


def reference(run: Run, stack: ExitStack, where: str) -> Any:
    """The reference graph: "embedded", "live" in this process, or served by "shm" or "tcp"."""
    if where in ("shm", "tcp"):
        daemon, _ = stack.enter_context(served_copy(run, NO_CHECKPOINTS))
        return ag.connect(daemon.address, "shm" if where == "shm" else "tcp")
    graph = ag.Graph.load(run.workload.path)
    return graph if where == "embedded" else ag.DynamicGraph.from_graph(graph, index="in")


def loading(
    run: Run, stack: ExitStack, where: str = "embedded", batches: int = 6, **options: Any
) -> Round:
    options.setdefault("num_neighbors", FANOUT)
    seeds = run.workload.seeds(batches * options.setdefault("batch_size", BATCH_SIZE))
    return whole_pass(NeighborLoader(reference(run, stack, where), input_nodes=seeds, **options))


def by_attribute(run: Run, _: ExitStack, **options: Any) -> Round:
    """Sampling by time or by weight, on a random graph of 10 million edges."""
    ends, times = random.integers(200_000, size=(2, 10**7)), random.integers(10**6, size=10**7)
    graph = ag.Graph.from_edges(200_000, ends[0], ends[1], weights=times + 1, timestamps=times)
    if "time_attr" in options:
        options["input_time"] = [900_000] * 4096
    return whole_pass(
        NeighborLoader(graph, FANOUT, range(4096), batch_size=BATCH_SIZE, attrs=[], **options)
    )


def links(run: Run, stack: ExitStack) -> Round:
    graph = reference(run, stack, "embedded")
    pairs = torch.from_numpy(random_edges(graph, 2048))
    return whole_pass(
        LinkNeighborLoader(graph, FANOUT, pairs, batch_size=512, neg_sampling="binary", attrs=[])
    )


def many_types(run: Run, stack: ExitStack, served: bool = False) -> Round:
    """Small batches of 50 node types and 250 edge types."""
    edges = {
        (f"n{i % 50}", f"r{i}", f"n{i // 5}"): random.integers(1000, size=(2, 5000))
        for i in range(250)
    }
    graph: Any = ag.HeteroGraph.from_edge_arrays({f"n{i}": 1000 for i in range(50)}, edges)
    if served:
        graph.save(path := stack.enter_context(scratch(run)))
        graph = ag.connect(stack.enter_context(ag.Daemon(path, "--log-level=warning")).address)
    sampler = ag.HeteroNeighborSampler(graph, ag.SamplingConfig([5, 5]))
    return lambda: [sampler.sample_neighbors("n0", [seed]) for seed in range(50)]


def one_seed(run: Run, stack: ExitStack, where: str) -> Round:
    loader = NeighborLoader(reference(run, stack, where), [15, 10])
    return lambda: sum(loader([seed]).num_nodes for seed in range(300))


def degree(run: Run, stack: ExitStack, where: str) -> Round:
    graph = reference(run, stack, where)
    return lambda: [graph.degree(node, "in") for node in range(1000 if where == "shm" else 20_000)]


def inserts(run: Run, stack: ExitStack, where: str, size: int, count: int) -> Round:
    graph = reference(run, stack, where)
    return lambda: [
        graph.insert_edges(*part)
        for part in np.split(random_edges(graph, size * count), count, axis=1)
    ]


def updates(run: Run, stack: ExitStack, where: str, dtype: str) -> Round:
    graph = reference(run, stack, where)
    ids, rows = random.integers(graph.num_nodes, size=1000), np.ones((1000, 100), dtype)
    return lambda: [graph.update_features("x", ids, rows) for _ in range(50)]


def datagrams(run: Run, stack: ExitStack) -> Round:
    daemon, _ = stack.enter_context(served_copy(run, "--udp=127.0.0.1:0", NO_CHECKPOINTS))
    graph, sender = ag.connect(daemon.address), ag.EventSender(daemon.addresses["udp"])
    return lambda: send_without_loss(daemon, sender, random_edges(graph, 300_000))


def kafka(run: Run, stack: ExitStack, encoding: str, size: int, count: int) -> Round:
    """Each round produces `count` inserts of `size` edges, and waits until they are applied."""
    cluster = stack.enter_context(MockCluster())
    flags = f"--kafka={cluster.create('edges')}", "--kafka-option=fetch.wait.max.ms=10"
    daemon, _ = stack.enter_context(served_copy(run, *flags, NO_CHECKPOINTS))
    edges = random_edges(ag.connect(daemon.address), size * count).reshape(count, 2, size).tolist()
    events = [{"src": src, "dst": dst} for src, dst in edges]
    if encoding == "json":
        produce = partial(cluster.produce_lines, "edges", list(map(json.dumps, events)))
    else:
        inserts, step = [{"insert_edges": event} for event in events], count // 30
        parts = [inserts[start : start + step] for start in range(0, count, step)]
        produce = partial(cluster.produce, "edges", [write_request(*part) for part in parts])

    def one_round() -> None:
        before = int(metric(daemon, "ingest_events_total"))
        produce()
        await_events(daemon, before + size * count)

    return one_round


def importing(run: Run, stack: ExitStack) -> Round:
    text = stack.enter_context(scratch(run)) / "edges.txt"
    np.savetxt(text, random.integers(10**6, size=(10**6, 3)), "%d")
    return lambda: ag.read_graph(text, columns="src,dst,weight")


def converting(run: Run, stack: ExitStack) -> Round:
    """From the reference graph's edge list to a saved graph."""
    text, output = run.workload.text(shuffled=True), stack.enter_context(scratch(run)) / "graph"
    return lambda: ag.convert(text, output)


def delta(run: Run, stack: ExitStack) -> Round:
    """Sampling after five million inserts."""
    graph = reference(run, stack, "live")
    graph.insert_edges(*random_edges(graph, 5 * 10**6))
    seeds = run.workload.seeds(6 * BATCH_SIZE)
    return whole_pass(NeighborLoader(graph, FANOUT, seeds, batch_size=BATCH_SIZE, attrs=[]))


def reordering(run: Run, _: ExitStack) -> Round:
    graph = ag.Graph.from_edges(50_000, *random.integers(50_000, size=(2, 10**6)))
    return lambda: graph.permute(graph.reorder_rabbit())


def from_disk(run: Run, stack: ExitStack) -> Round:
    path = stack.enter_context(scratch(run)) / "x.feat"
    ag.save_features(path, random.random((10**6, 128), np.float32))
    store = ag.FeatureStore.load(path, storage="io_uring", cache_bytes=0)
    return lambda: store.get_batch(random.integers(10**6, size=20_000))


JOBS: dict[str, Callable[[Run, ExitStack], Round]] = {
    "sampling": partial(loading, attrs=[]),
    "embedded": partial(loading, batches=3),
    "shm": partial(loading, where="shm", batches=3),
    "tcp": partial(loading, where="tcp", batches=1),
    "small": partial(loading, batches=100, batch_size=128, num_neighbors=[15, 10]),
    "disjoint": partial(loading, attrs=[], disjoint=True),
    "temporal": partial(by_attribute, time_attr="time"),
    "weighted": partial(by_attribute, weighted=True),
    "links": links,
    "types": many_types,
    "types-shm": partial(many_types, served=True),
    "predict": partial(one_seed, where="embedded"),
    "predict-shm": partial(one_seed, where="shm"),
    "degree": partial(degree, where="embedded"),
    "degree-shm": partial(degree, where="shm"),
    "inserts": partial(inserts, where="live", size=10_000, count=20),
    "inserts-single": partial(inserts, where="live", size=1, count=5000),
    "durable": partial(inserts, where="shm", size=10_000, count=20),
    "updates": partial(updates, where="live", dtype="float32"),
    "updates-converted": partial(updates, where="live", dtype="float64"),
    "updates-durable": partial(updates, where="shm", dtype="float32"),
    "udp": datagrams,
    "kafka": partial(kafka, encoding="protobuf", size=10_000, count=30),
    "kafka-single": partial(kafka, encoding="protobuf", size=1, count=60_000),
    "kafka-json": partial(kafka, encoding="json", size=1, count=60_000),
    "import": importing,
    "convert": converting,
    "delta": delta,
    "reorder": reordering,
    "disk": from_disk,
}


def main() -> None:
    run = Run(Workload(float(sys.argv[1])), 0, sorted(os.sched_getaffinity(0)))
    on_one_core(run)
    for name, lines in itertools.groupby(map(str.strip, sys.stdin)):
        with ExitStack() as stack:
            one_round = JOBS[name](run, stack)
            for _ in lines:
                print(seconds(one_round), flush=True)
            del one_round


if __name__ == "__main__":
    main()
