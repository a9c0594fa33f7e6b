"""Small graphs and probes for the Python tests."""

import contextlib
import itertools
import os
import struct
import subprocess
import sys
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

ROOT = Path(__file__).resolve().parents[2]


def graph_of(num_nodes, edges, **attributes):
    """`edges` is such as "0>1 2>1"."""
    pairs = np.array([edge.split(">") for edge in edges.split()], dtype=int).reshape(-1, 2)
    graph = ag.Graph.from_edges(num_nodes, *pairs.T)
    for name, values in attributes.items():
        graph.set_features(name, values)
    return graph


def ring(count, **attributes):
    return graph_of(count, " ".join(f"{i}>{(i + 1) % count}" for i in range(count)), **attributes)


def random_graph(nodes=2000, edges=20_000, dim=64):
    rng = np.random.default_rng(0)
    graph = ag.Graph.from_edges(nodes, *rng.integers(nodes, size=(2, edges)))
    graph.set_features("x", rng.standard_normal((nodes, dim), dtype=np.float32))
    graph.set_features("y", np.arange(nodes))
    return graph


def one_batch(graph, fanout, seeds, **options):
    (batch,) = NeighborLoader(graph, fanout, seeds, batch_size=len(seeds), **options)
    return batch


def global_edges(batch):
    return sorted(map(tuple, batch.n_id[batch.edge_index].T.tolist()))


def as_bytes(batches):
    return [
        {
            (store._key, name): np.asarray(value).tobytes()
            for store in batch.stores
            for name, value in store.items()
        }
        for batch in batches
    ]


def eventually(condition, seconds=20, ignoring=()):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(ignoring):
            if condition():
                return
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


@contextlib.contextmanager
def meanwhile(step):
    """Calls `step` with 1, 2, ... on another thread for as long as the block runs."""
    stop = threading.Event()

    def repeat():
        for number in itertools.count(1):
            step(number)
            if stop.is_set():
                return

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        future.result()


def resources(pid=None):
    """MiB of memory, threads and descriptors."""
    process = psutil.Process(pid or os.getpid())
    return np.array([process.memory_info().rss >> 20, process.num_threads(), process.num_fds()])


def run(*command, timeout=300, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options
    )


def failure(*arguments):
    """What a daemon that refuses to start says."""
    result = run("aethergraphd", *arguments)
    assert (result.returncode > 0, result.stdout) == (True, "")
    return result.stderr


def run_python(*arguments):
    result = run(sys.executable, *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def chi_square_passes(counts, shares):
    """At p = 0.001, by Wilson and Hilferty's bound. What has no share must never occur."""
    counts, shares = np.asarray(counts, float), np.asarray(shares, float)
    expected = (counts.sum() * shares / shares.sum())[shares > 0]
    statistic = ((counts[shares > 0] - expected) ** 2 / expected).sum()
    spread = 2 / (9 * (len(expected) - 1))
    bound = (len(expected) - 1) * (1 - spread + 3.09 * spread**0.5) ** 3
    return statistic < bound and not counts[shares == 0].any()


def agwal(*edges):
    records = [struct.pack("<QIII", epoch, *edge, 0) for epoch, edge in enumerate(edges, 1)]
    return b"AGWAL\0\0\0\1\0\0\0\0\0\0\0" + b"".join(
        r + struct.pack("<I", zlib.crc32(r)) for r in records
    )
