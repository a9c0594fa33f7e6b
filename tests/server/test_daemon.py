"""aethergraphd as operators and stock clients see it."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import psutil
import pytest
from support import eventually, failure, one_batch, random_graph, resources, ring
from support.loopback import run_on_loopback

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from rigs.metrics import metric

SERVICE = "aethergraph.v1.GraphService"


def test_health_and_malformed_requests(serve):
    with grpc.insecure_channel(serve(ring(5)).address, [("grpc.enable_http_proxy", 0)]) as channel:
        # No message at all, fanouts for two edge types, and an unknown direction.
        for request in (b"\xff\xff", b"\x22\x03\x0a\x01\x01" * 2, b"\x28\x07"):
            with pytest.raises(grpc.RpcError):
                list(channel.unary_stream(f"/{SERVICE}/Sample")(request, timeout=10))
        for service in (b"", SERVICE.encode()):
            check = channel.unary_unary("/grpc.health.v1.Health/Check")
            assert (
                check(b"\x0a" + bytes([len(service)]) + service, timeout=10) == b"\x08\x01"
            )  # SERVING


def test_metrics(serve):
    daemon = serve(random_graph())
    graph = ag.connect(daemon.address)
    assert graph.transport == "shm"
    batch = one_batch(graph, [10, 10], [1, 2])
    with pytest.raises(IndexError):
        graph.neighbors(-1)
    assert metric(daemon, "sampler_batches_total") == 1
    assert metric(daemon, "sampler_nodes_total") == batch.num_nodes
    assert metric(daemon, "sampler_edges_total") == batch.num_edges
    assert metric(daemon, "transport_sent_bytes_total", transport="shm") >= batch.x.nbytes
    assert metric(daemon, "rpc_calls_total", code="OUT_OF_RANGE", method="GetNeighbors") == 1
    assert metric(daemon, "rpc_duration_seconds_count", method="Sample") == 1


def test_a_killed_clients_memory_is_given_back(serve):
    daemon = serve(random_graph(dim=1024))
    script = (
        f"import aethergraph as ag, sys; graph = ag.connect({daemon.address!r}); "
        "rows = graph.get_features('x', [0] * 50_000); print(flush=True); sys.stdin.read()"
    )

    def shared_kib():
        maps = psutil.Process(daemon.process.pid).memory_maps()
        return sum(one.rss for one in maps if "memfd:aethergraph" in one.path) >> 10

    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as client:
        client.stdout.readline()
        assert shared_kib() >= 200_000
        client.kill()
    eventually(lambda: shared_kib() == 0)
    eventually(lambda: metric(daemon, "transport_shm_sessions") == 0)
    assert "memfd:aethergraph" not in Path(f"/proc/{daemon.process.pid}/maps").read_text()


def test_auto_falls_back_to_tcp_when_shared_memory_is_refused(serve):
    address = serve(ring(3)).address
    connections = [ag.connect(address) for _ in range(257)]
    assert [connections[i].transport for i in (0, 255, 256)] == ["shm", "shm", "tcp"]
    assert connections[256].num_nodes == 3
    with pytest.raises(ConnectionError, match=r"no shared memory.* 256 .*limit") as refusal:
        ag.connect(address, "shm")
    assert "namespace" not in str(refusal.value)


def test_past_the_reply_budget_nothing_is_allocated(serve):
    daemon = serve(random_graph(dim=1024), "--max-reply=64M")
    graph = ag.connect(daemon.address)
    before = resources(daemon.process.pid)[0]
    with pytest.raises(ag.LimitError, match="409600000 bytes, over the limit of 67108864"):
        graph.get_features("x", [0] * 100_000)
    assert resources(daemon.process.pid)[0] < before + 20
    assert graph.get_features("x", [0]).shape == (1, 1024)


def test_a_full_queue_refuses_and_the_daemon_goes_on(serve):
    graph = ag.connect(serve(random_graph(), "--threads=1", "--queue=0").address)
    sampler = ag.NeighborSampler(graph, ag.SamplingConfig([2000, 500], replace=True))
    with ThreadPoolExecutor(8) as pool:
        errors = [
            call.exception()
            for call in [pool.submit(sampler.sample_neighbors, range(500)) for _ in range(64)]
        ]
    assert None in errors
    assert {str(error) for error in errors if error} == {
        "the daemon is busy: its queue of 0 calls is full"
    }
    assert graph.degree(0) > 0


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_stopping_in_mid_epoch_is_an_error_not_a_hang(serve, stop, transport):
    daemon = serve(random_graph())
    batches = iter(NeighborLoader(ag.connect(daemon.address, transport), [10, 10], [0] * 10**6))
    next(batches)
    threading.Timer(0.1, daemon.process.send_signal, [stop]).start()
    with pytest.raises(ConnectionError, match=daemon.address):
        sum(1 for _ in batches)
    assert daemon.process.wait(20) == (0 if stop == signal.SIGTERM else -stop)


def test_a_frozen_daemon_is_an_error_at_the_deadline(serve):
    daemon = serve(ring(3))
    graph = ag.connect(daemon.address, timeout=1)
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitpid(daemon.process.pid, os.WUNTRACED)
    with pytest.raises(TimeoutError, match="within 1s"):
        graph.neighbors(0)
    daemon.process.send_signal(signal.SIGCONT)


def test_a_connection_to_a_host_that_went_silent_is_given_up(tmp_path):
    ring(3).save(path := tmp_path / "graph")
    script = """
import subprocess, sys, pytest, aethergraph as ag
with ag.Daemon(sys.argv[1]) as daemon:
    graph = ag.connect(daemon.address, "tcp", timeout=45)
    subprocess.run("ip link set lo down".split(), check=True)
    with pytest.raises(ConnectionError):
        graph.neighbors(0)
    subprocess.run("ip link set lo up".split(), check=True)
    assert graph.num_nodes == 3
"""
    run_on_loopback(sys.executable, "-c", script, path)


def test_start_up_errors_name_their_cause(serve, tmp_path):
    ring(3).save(path := tmp_path / "graph.bin")
    free = "127.0.0.1:0"
    assert "--insecure" in failure(path, "--listen", "0.0.0.0:0")
    assert "--insecure" in failure(path, "--listen", free, "--metrics", "[::]:0")
    assert "HOST:PORT" in failure(path, "--listen", "50051")
    assert "--threads" in failure(path, "--threads", "0")
    taken = serve(path).addresses
    assert "--listen" in failure(path, "--listen", taken["grpc"], "--metrics", "off")
    assert "--metrics" in failure(path, "--listen", free, "--metrics", taken["metrics"])
    (tmp_path / "short.bin").write_bytes(path.read_bytes()[:-1])
    assert "short.bin: truncated" in failure(tmp_path / "short.bin", "--listen", free)
