"""Writes and leases as the daemon keeps them."""

import json
import signal
import subprocess
import sys
import threading
import time

import grpc
import numpy as np
import pytest
from support import eventually, random_graph, resources, ring, run

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from rigs.metrics import metric
from rigs.stubs import write_request


def test_a_stock_client_streams_writes(serve, tmp_path):
    address = serve(tmp_path / "new").address
    operations = {"add_nodes": {"count": 3}}, {"insert_edges": {"src": [2], "dst": [1]}}, {}
    requests = " ".join(json.dumps({"operations": [one]}) for one in operations)
    result = run(
        "grpcurl", "-plaintext", "-d", requests, address, "aethergraph.v1.GraphService/WriteStream"
    )
    assert json.loads("[" + result.stdout.replace("}\n{", "},{") + "]") == [
        {"epoch": "1", "first_nodes": ["0"]},
        {"epoch": "2"},
    ]
    assert "an operation is empty" in result.stderr
    assert ag.connect(address).has_edge(2, 1)


def test_a_stream_of_writes_does_not_end_well_at_a_malformed_one(serve):
    address, good = serve(ring(3)).address, write_request({"add_nodes": {"count": 1}})
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        write = channel.stream_stream("/aethergraph.v1.GraphService/WriteStream")
        assert len(list(write(iter([good, good]), 10))) == 2
        with pytest.raises(grpc.RpcError, match="not a WriteRequest"):
            list(write(iter([good, good[:-1], good]), 10))
    assert ag.connect(address).num_nodes == 6


def test_all_the_snapshots_that_a_daemon_allows_stay_alive_on_a_few_threads(serve):
    daemon = serve(ring(3), "--lease-seconds=2")
    graphs = [ag.connect(daemon.address, "tcp") for _ in range(4)]
    _, threads, _ = resources()
    snapshots = [graph.snapshot() for graph in graphs for _ in range(1024)]
    assert resources()[1] < threads + 32
    time.sleep(5)
    assert metric(daemon, "store_leases") == 4096
    assert all(snapshot.degree(0) == 1 for snapshot in snapshots[::64])
    del snapshots
    assert metric(daemon, "store_leases") == 0


def test_read_only(serve, tmp_path):
    ring(3).save(path := tmp_path / "graph")
    ring(3).save(bare := tmp_path / "graph.bin")
    ag.connect(serve(path).address).insert_edge(0, 2)
    assert "--read-only" in run("aethergraphd", path, "--listen=127.0.0.1:0").stderr
    for daemon, edges in ((serve(path, "--read-only"), 4), (serve(bare), 3)):
        graph = ag.connect(daemon.address)
        with pytest.raises(RuntimeError, match="read-only"):
            graph.insert_edge(1, 0)
        assert graph.snapshot().num_edges == edges


@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_key_applies_once_across_a_kill(serve, tmp_path, checkpoint):
    for _ in range(2):
        daemon = serve(tmp_path / "new")
        graph = ag.connect(daemon.address)
        with graph.transaction(key="once") as t:
            t.add_nodes(3)
        assert (t.epoch, graph.num_nodes) == (1, 3)
        if checkpoint:
            graph.checkpoint()
        daemon.process.kill()
        daemon.process.wait()


def test_kills_under_load_lose_and_repeat_nothing(serve, tmp_path):
    """The writer never learns of the kills: its client sends each write again."""
    flags = ["--checkpoint-size=20K", "--log-level=error"]
    daemon = serve(tmp_path / "new", *flags)
    graph = ag.connect(daemon.address)
    graph.add_nodes(20)
    done, written = threading.Event(), []

    def write():
        while not done.is_set() and len(written) < 100_000:
            graph.insert_edges(range(20), [0] * 20, timestamps=[len(written)] * 20)
            written.append(True)

    graph.insert_edges([], [], timestamps=[])
    writer = threading.Thread(target=write)
    writer.start()
    try:
        for pause in np.random.default_rng(0).uniform(0.1, 0.4, 6):
            time.sleep(pause)
            daemon.process.kill()
            daemon.process.wait()
            daemon = serve(tmp_path / "new", f"--listen={daemon.address}", "--metrics=off", *flags)
        assert writer.is_alive()
    finally:
        done.set()
        writer.join()
    times = graph.get_features("time", range(graph.num_edges))
    assert times.tolist() == np.repeat(range(len(written)), 20).tolist()
    assert not (tmp_path / "new/aeth-log-0").exists()  # Checkpoints started by themselves.


def test_a_lease_lasts_while_its_client_does(serve):
    daemon = serve(ring(3), "--lease-seconds=1")
    script = f"""
import sys, aethergraph as ag
snapshot = ag.connect({daemon.address!r}).snapshot()
for _ in range(3):
    print(snapshot.num_edges, flush=True)
    sys.stdin.readline()
"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as client:
        assert client.stdout.readline() == "3\n"
        ag.connect(daemon.address).insert_edge(0, 2)
        time.sleep(2)
        print(file=client.stdin, flush=True)
        assert client.stdout.readline() == "3\n"
        client.send_signal(signal.SIGSTOP)
        try:
            eventually(lambda: metric(daemon, "store_leases") == 0)
        finally:
            client.send_signal(signal.SIGCONT)
        assert "lease has expired" in client.communicate("\n")[1]


def test_abandoned_snapshots_are_released(serve):
    daemon = serve(ring(30), "--lease-seconds=600")
    graph = ag.connect(daemon.address)
    for _ in range(200):
        next(iter(NeighborLoader(graph.snapshot(), [1])))
    assert metric(daemon, "store_leases") == 0


def test_a_checkpoint_carries_small_changes_and_compact_merges_them(serve, tmp_path):
    random_graph(20_000).save(path := tmp_path / "graph")
    graph = ag.connect(serve(path).address)
    graph.add_nodes(1)
    graph.checkpoint()
    assert [file.name for file in path.glob("*log*")] == ["aeth-2-changes.log"]
    assert ag.Graph.load(path).num_nodes == 20_001
    graph.compact()
    assert not list(path.glob("*log*"))
    assert ag.Graph.load(path).num_nodes == 20_001
