"""Memory, threads, forks and signals."""

import gc
import os
import pickle
import signal
import threading
import time
from pathlib import Path

import pytest
import torch
from support import as_bytes, random_graph, resources, ring, run_python

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from rigs.metrics import metric


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_kept_batches_are_writable_and_outlive_the_pool_and_the_daemon(
    serve, monkeypatch, transport
):
    graph = random_graph()
    expected = as_bytes(NeighborLoader(graph, [5, 5], batch_size=20, seed=1))
    monkeypatch.setenv("AETHERGRAPH_POOL_MB", "1")
    daemon = serve(graph, "--pool-size=2M")
    kept = list(
        NeighborLoader(ag.connect(daemon.address, transport), [5, 5], batch_size=20, seed=1)
    )
    daemon.stop()
    gc.collect()
    kept[0].x.add_(1)
    assert as_bytes(kept[1:]) == expected[1:]


def test_keeping_y_does_not_keep_x(host):
    loader = NeighborLoader(host(random_graph(dim=2048)), [10, 10], batch_size=10)
    for _ in loader:
        pass
    before = resources()[0]
    labels = [batch.y for batch in loader]  # Each x takes about 7 MB.
    assert len(labels) == 200
    assert resources()[0] - before < 100


def test_abandoned_iterators(host):
    loader = NeighborLoader(host(random_graph()), [10, 10], batch_size=20, num_threads=2)

    def abandon(epochs):
        for _ in range(epochs):
            next(iter(loader))
        return resources()

    before = abandon(100)
    assert (abandon(1000) - before <= [20, 4, 0]).all()


def test_abandoned_iterators_leak_nothing_in_the_daemon(serve):
    daemon = serve(random_graph(), "--pool-size=16M")
    loader = NeighborLoader(ag.connect(daemon.address), [10, 10], batch_size=20, num_threads=2)
    for _ in range(500):
        next(iter(loader))
    # Lost loans would have filled the region, and sent the later arrays by TCP.
    sent = {
        name: metric(daemon, "transport_sent_bytes_total", transport=name)
        for name in ("tcp", "shm")
    }
    assert sent["tcp"] < sent["shm"] / 100


def test_workers_after_a_call_in_the_parent_give_each_seed_once(host):
    graph = host(ring(50))
    assert graph.degree(0) == 1
    loader = NeighborLoader(
        graph, [1], batch_size=4, num_workers=2, persistent_workers=True, prefetch_factor=3
    )
    assert torch.cat([batch.input_id for batch in loader]).tolist() == list(range(50))


def in_forked_child(work):
    """What `work` returns or raises there."""
    read, write = os.pipe()
    if (pid := os.fork()) == 0:
        signal.alarm(20)
        try:
            os.write(write, repr(work()).encode())
        except Exception as error:
            os.write(write, str(error).encode())
        finally:
            os._exit(0)
    os.close(write)
    assert os.waitpid(pid, 0)[1] == 0
    with os.fdopen(read) as output:
        return output.read()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_works_or_says_what_to_do(host):
    graph = host(random_graph())
    loader = NeighborLoader(graph, [5], batch_size=100, seed=1)
    passes = [iter(loader)]
    kept = next(passes[0])
    expected = as_bytes([kept])
    outcome = in_forked_child(lambda: len(list(loader)))
    assert outcome == "20" if isinstance(graph, ag.Graph) else "spawn" in outcome
    assert "iter(loader)" in in_forked_child(lambda: next(passes[0]))
    assert in_forked_child(passes.clear) == "None"
    assert len(list(passes[0])) == 19
    assert as_bytes([kept]) == expected


def test_a_connection_pickles_as_its_address(serve):
    copy = pickle.loads(pickle.dumps(ag.connect(serve(ring(3)).address, "tcp")))
    assert (copy.num_nodes, copy.transport) == (3, "tcp")


def test_exit_in_mid_pass(serve):
    script = f"""
import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
graphs = ag.connect({serve(random_graph()).address!r}), ag.Graph.from_edges(99, [0], [1])
passes = [iter(NeighborLoader(graph, [9, 9])) for graph in graphs]
print([next(batches).batch_size for batches in passes])
"""
    assert run_python("-c", script) == "[1, 1]\n"


@pytest.mark.parametrize("waiting_for", ["a batch", "a call"])
def test_a_wait_releases_the_gil_and_answers_ctrl_c(serve, waiting_for):
    daemon = serve(ring(5))
    graph = ag.connect(daemon.address)
    loader = NeighborLoader(graph, [1])
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitpid(daemon.process.pid, os.WUNTRACED)
    # The timer needs the GIL to fire.
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    start = time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            list(loader) if waiting_for == "a batch" else graph.degree(0)
    finally:
        signal.signal(signal.SIGINT, previous)
        daemon.process.send_signal(signal.SIGCONT)
    assert time.monotonic() - start < 30  # The call's own deadline is 60 seconds.
    assert len(list(loader)) == 5


def test_exit_while_other_threads_sample():
    script = """
import threading, time, aethergraph as ag
sampler = ag.NeighborSampler(ag.Graph.from_edges(1, [0], [0]), ag.SamplingConfig([9999], True))
def work():
    while True:
        sampler.sample_neighbors([0])
for _ in range(4):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.05)
"""
    for _ in range(5):
        run_python("-c", script)


def test_closing_a_graph_unmaps_its_files(tmp_path):
    ring(10_000).save(path := tmp_path / "graph")
    with ag.Graph.load(path, storage="mmap") as graph:
        assert str(path) in Path("/proc/self/maps").read_text()
    assert str(path) not in Path("/proc/self/maps").read_text()
    assert repr(graph) == "Graph(closed)"
    with pytest.raises(ag.StateError, match="has been closed"):
        graph.save(tmp_path / "copy")
