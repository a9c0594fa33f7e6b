"""How time and memory grow when a job is ten times its usual size.

Each job is a generator, which sets up for a multiple of its usual size and yields the work to time.
"""

import contextlib
import multiprocessing
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import psutil
import torch
from torch_geometric.nn import GraphSAGE

import aethergraph as ag
from aethergraph.pytorch import (
    ClusterData,
    Embedding,
    GraphSAINTRandomWalkSampler,
    HGTLoader,
    LinkNeighborLoader,
    NeighborLoader,
    ShaDowKHopSampler,
    infer,
)

from . import business, relational, replication, tables
from .harness import Run, duration, report, seconds, status_bytes
from .setups import (
    BATCH_SIZE,
    FANOUT,
    NO_CHECKPOINTS,
    random,
    scratch,
    served,
    served_copy,
    whole_pass,
)
from .workload import Workload

Job: TypeAlias = Iterator[Callable[[], object]]


def stream(edges: int) -> ag.Graph:
    """Ten edges a node, whose times count from 0."""
    src, dst = random.integers(edges // 10, size=(2, edges))
    return ag.Graph.from_edges(edges // 10, src, dst, timestamps=range(edges))


def in_memory(workload: Workload) -> ag.Graph:
    """The first touches of a mapped graph would cost both sizes the same."""
    return ag.Graph.load(workload.path, storage="memory")


def external_ids(run: Run, times: int) -> Job:
    """Adds 4 million text ids, makes a checkpoint, and looks them all up."""
    firsts = range(0, int(4e6 * run.workload.scale) * times, business.BATCH)

    def work() -> None:
        for first in firsts:
            graph.ensure_nodes(ag.External(business.names(first, business.BATCH)))
        graph.checkpoint()
        for first in firsts:
            graph.degrees(ag.External(business.names(first, business.BATCH)))

    with business.new_daemon(run, NO_CHECKPOINTS) as (daemon, _, _):
        graph = ag.connect(daemon.address, timeout=600)
        yield work


def expiry(run: Run, times: int) -> Job:
    """Expires a million of 4 million edges."""
    graph = ag.DynamicGraph.from_graph(stream(4 * (count := int(1e6 * run.workload.scale) * times)))
    yield partial(graph.delete_edges_before, count)


def erasure(run: Run, times: int) -> Job:
    """Deletes 10,000 of 400,000 nodes, and purges them from the files."""
    with scratch(run) as path:
        stream(int(4e6 * run.workload.scale) * times).save(path)
        with ag.DynamicGraph.open(path) as graph:
            nodes = random.permutation(graph.num_nodes)[: graph.num_nodes // 40]

            def work() -> None:
                graph.delete_nodes(nodes)
                graph.checkpoint(purge=True)

            yield work


def text(run: Run, times: int) -> Job:
    """Rewrites a million titles, makes a checkpoint, and reads them in random order."""
    count = int(1e6 * run.workload.scale) * times
    offsets = np.concatenate([[0], np.cumsum(random.integers(8, 73, count))])
    titles = ag.Ragged(random.integers(97, 123, offsets[-1], np.uint8), offsets, "text")
    (base := ag.Graph.from_edges(count, [], [])).set_features("title", titles)
    graph, order = ag.DynamicGraph.from_graph(base), random.permutation(count)

    def work() -> None:
        for ids in np.array_split(order, count // 1000 + 1):
            graph.update_features("title", ids, base.get_features("title", ids[::-1], raw=True))
        graph.checkpoint()
        graph.get_features("title", order, raw=True)

    yield work


def from_tables(run: Run, times: int) -> Job:
    """Converts three CSV tables of 5 million rows, under a budget of 1 GiB."""
    description = tables.make_tables(run.workload.scale * times / 10) / "graph.toml"
    with scratch(run) as folder:
        yield partial(ag.convert, description, folder / "graph", memory="1G")


def from_sqlite(run: Run, times: int) -> Job:
    """Converts a database of a million sales, and a tenth as many customers."""
    customers = int(1e5 * run.workload.scale) * times
    with scratch(run) as folder:
        with contextlib.closing(sqlite3.connect(folder / "shop.sqlite")) as database, database:
            database.execute("CREATE TABLE customer (id INTEGER PRIMARY KEY, name TEXT)")
            database.execute("CREATE TABLE sale (buyer REFERENCES customer, total REAL)")
            names = enumerate(business.names(0, customers))
            database.executemany("INSERT INTO customer VALUES (?, ?)", names)
            buyers = enumerate(map(int, random.integers(customers, size=10 * customers)))
            database.executemany("INSERT INTO sale (total, buyer) VALUES (?, ?)", buyers)
        yield partial(ag.convert, folder / "shop.sqlite", folder / "graph", memory="1G")


def tags(run: Run, times: int) -> Job:
    """Inserts 100,000 edges beside 4 million, tags them, and lists the changed nodes."""
    with scratch(run) as path:
        stream(edges := int(4e6 * run.workload.scale) * times).save(path)
        with ag.DynamicGraph.open(path) as graph:
            src, dst = random.integers(graph.num_nodes, size=(2, edges // 40))

            def work() -> None:
                epoch = graph.current_epoch
                graph.insert_edges(src, dst, np.full(len(src), edges))
                graph.tag("run")
                graph.changed_nodes(epoch)

            yield work


def replacing(run: Run, times: int) -> Job:
    """Durably replaces 500,000 rows of 100 floats with q8 rows, and reads them in random order."""
    count = int(5e5 * run.workload.scale) * times
    rows, order = random.random((count, 100), np.float32), random.permutation(count)
    with scratch(run) as path, ag.DynamicGraph.open(path) as graph:
        graph.add_nodes(count)
        graph.add_attribute("x", "q8", (100,))

        def work() -> None:
            graph.replace_attribute("x", rows, store="q8")
            graph.get_features("x", order)

        yield work


def catching_up(run: Run, times: int) -> Job:
    """A follower applies a million inserts that it missed."""
    with scratch(run) as path, served_copy(run, NO_CHECKPOINTS) as (primary, _):
        flags = f"--follow={primary.address}", "--index=in", replication.QUIET, NO_CHECKPOINTS
        with ag.Daemon(path, *flags) as follower:
            graph, copy = ag.connect(primary.address), ag.connect(follower.address)
            (process := psutil.Process(follower.process.pid)).suspend()
            for _ in range(times):
                replication.insert(graph)

            def work() -> None:
                process.resume()
                while copy.current_epoch < graph.current_epoch:
                    time.sleep(0.005)

            yield work


def batches(run: Run, graph: ag.GraphView, size: int, /, **options: Any) -> Callable[[], object]:
    """A pass of 8 batches, one at a time. The indexes are built before it."""
    options.setdefault("num_neighbors", FANOUT)
    options |= {"num_threads": 1, "prefetch_factor": 1}
    loader = NeighborLoader(
        graph, input_nodes=run.workload.seeds(8 * size), batch_size=size, **options
    )
    loader([0])
    return whole_pass(loader)


def by_method(run: Run, times: int, **options: Any) -> Job:
    """Batches of 1,024 seeds, without attributes."""
    yield batches(run, in_memory(run.workload), BATCH_SIZE * times, attrs=[], **options)


def from_daemons(run: Run, times: int, shards: int, **options: Any) -> Job:
    """Batches of 1,024 seeds with `x`, by TCP."""
    with contextlib.ExitStack() as stack:
        flags = [[f"--shard={i}/{shards}"] for i in range(shards)] if shards > 1 else [[]]
        daemons = [
            stack.enter_context(served(run.workload.path, "--storage=memory", *one))
            for one in flags
        ]
        graph = ag.connect([daemon.address for daemon in daemons], "tcp")
        yield batches(run, graph, BATCH_SIZE * times, **options)


def frames(run: Run, times: int) -> Job:
    """Batches of 512 customers with their frames."""
    graph, size = ag.Graph.from_pyg(relational.shop(run.workload.scale)), 512 * times
    seeds = torch.randint(graph.schema.types["customer"].count, (8 * size,))
    options: dict[str, Any] = {"time_attr": "time", "batch_size": size}
    options["input_time"] = torch.full_like(seeds, relational.LATEST)
    loader = NeighborLoader(graph, relational.FANOUT, ("customer", seeds), **options)
    loader([0])
    yield relational.whole_pass(loader)


def hgt(run: Run, times: int) -> Job:
    """Batches of 128 seeds, with 512 nodes at each of 4 hops."""
    data = in_memory(run.workload)
    seeds = "node", run.workload.seeds(8 * 128 * times)
    yield whole_pass(HGTLoader(data, [512 * times] * 4, seeds, batch_size=128 * times, attrs=[]))


def walks(run: Run, times: int) -> Job:
    """100,000 walks of 20 steps."""
    graph = in_memory(run.workload)
    graph.random_walks([0], 1)
    yield partial(graph.random_walks, random.integers(graph.num_nodes, size=10**5 * times), 20)


def temporal_neighbors(run: Run, times: int) -> Job:
    """50 calls for 600 seeds."""
    graph = stream(edges := int(2e7 * run.workload.scale))
    graph.temporal_neighbors([0], [0], [1])
    calls = random.integers(graph.num_nodes, size=(50, 600 * times))
    now = np.full(600 * times, edges)
    yield lambda: sum(len(graph.temporal_neighbors(nodes, now, [10, 10])) for nodes in calls)


def negatives(run: Run, times: int) -> Job:
    """Batches of 256 timed links, with historical negatives."""
    graph, size = stream(edges := int(2e7 * run.workload.scale)), 256 * times
    links = random.integers(graph.num_nodes, size=(2, 32 * size)), None, np.full(32 * size, edges)
    options: dict[str, Any] = {"time_attr": "time", "negatives": "historical", "batch_size": size}
    loader = LinkNeighborLoader(graph, [10, 10], *links, **options)
    loader([0])
    yield whole_pass(loader)


def shadow(run: Run, times: int) -> Job:
    """Batches of 256 subgraphs, of two hops with 10 neighbors."""
    graph, size = in_memory(run.workload), 256 * times
    seeds = run.workload.seeds(8 * size)
    yield whole_pass(ShaDowKHopSampler(graph, 2, 10, seeds, batch_size=size, attrs=[]))


def saint(run: Run, times: int) -> Job:
    """Batches of 3,000 walks of 2 steps."""
    graph = in_memory(run.workload)
    graph.random_walks([0], 1)
    yield whole_pass(GraphSAINTRandomWalkSampler(graph, 3000 * times, 2, 8, attrs=[]))


def embedding(run: Run, times: int) -> Job:
    """8 steps that each train 20,000 of 400,000 vectors of 64 floats."""
    graph = ag.DynamicGraph(count := int(4e5 * run.workload.scale) * times)
    table, steps = Embedding(graph, "vector", 0.1, dim=64), torch.randint(count, (8, count // 20))

    def work() -> None:
        for ids in steps:
            table(ids).sum().backward()
            table.step()

    yield work


def inference(run: Run, times: int) -> Job:
    """Three layers of GraphSAGE for 49,000 nodes."""
    graph = in_memory(Workload(run.workload.scale * times / 50))
    yield partial(infer, graph, GraphSAGE(100, 128, 3, 47).eval(), progress=False)


def clusters(run: Run, times: int) -> Job:
    """Cuts 245,000 nodes into parts of 160."""
    graph = in_memory(Workload(run.workload.scale * times / 10))
    yield partial(ClusterData, graph, graph.num_nodes // 160, log=False)


JOBS: dict[str, Callable[[Run, int], Job]] = {
    "External ids": external_ids,
    "Expiry": expiry,
    "Erasure": erasure,
    "Text": text,
    "Tables": from_tables,
    "SQLite": from_sqlite,
    "Tags": tags,
    "Replacing with q8": replacing,
    "A follower": catching_up,
    "Four shards": partial(from_daemons, shards=4),
    "A feature cache": partial(from_daemons, shards=1, feature_cache="all"),
    "Frames": frames,
    "Blocks": partial(by_method, blocks=True),
    "LABOR": partial(by_method, method="labor"),
    "PinSAGE": partial(by_method, method="pinsage", num_neighbors=[10]),
    "HGT": hgt,
    "Walks": walks,
    "Temporal neighbors": temporal_neighbors,
    "Negatives": negatives,
    "ShaDow": shadow,
    "GraphSAINT": saint,
    "Embedding": embedding,
    "Inference": inference,
    "Clusters": clusters,
}


def _measure(run: Run, name: str, times: int) -> tuple[float, int]:
    """The seconds, and how far the peaks of this process and its daemons rise in all."""
    with contextlib.contextmanager(JOBS[name])(run, times) as work:
        pids = [one.pid for one in (psutil.Process(), *psutil.Process().children())]
        for pid in pids:
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # This resets the peak.
        before = sum(status_bytes(pid, "VmHWM") for pid in pids)
        return seconds(work), sum(status_bytes(pid, "VmHWM") for pid in pids) - before


def growth(run: Run) -> None:
    """Each size runs once, in a process of its own."""
    server = multiprocessing.get_context("forkserver")
    server.set_forkserver_preload([__name__])
    with ProcessPoolExecutor(1, server, max_tasks_per_child=1) as processes:
        for name in JOBS:
            sizes = [processes.submit(_measure, run, name, times).result() for times in (10, 1)]
            detail = " against ".join(f"{duration(t)} and {rise >> 20} MiB" for t, rise in sizes)
            report(f"{name} at ten times the size", [sizes[0][0] / sizes[1][0]], "<= 15", detail)
