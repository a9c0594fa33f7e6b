"""Probes tell a daemon that takes writes from one that only serves reads."""

import contextlib
from http.client import HTTPConnection

import grpc
import numpy as np
import psutil
import pytest
from support import ring

import aethergraph as ag
from rigs.metrics import metric

READS, WRITES = b"aethergraph.v1.GraphService", b"aethergraph.v1.Writes"
SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"


def get(daemon, path):
    with contextlib.closing(HTTPConnection(daemon.addresses["metrics"], timeout=10)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def channel_to(daemon):
    return grpc.insecure_channel(daemon.address, [("grpc.enable_http_proxy", 0)])


def health_request(service):
    return b"\x0a" + bytes([len(service)]) + service


def check_health(daemon, writable):
    with channel_to(daemon) as channel:
        check = channel.unary_unary("/grpc.health.v1.Health/Check")
        states = [check(health_request(name), timeout=10) for name in (b"", READS, WRITES)]
    assert states == [SERVING, SERVING, SERVING if writable else NOT_SERVING]
    assert get(daemon, "/writez")[0] == (200 if writable else 401)
    status, page = get(daemon, "/readyz")
    assert (status, get(daemon, "/livez")[0]) == (200, 200)
    assert f"aethergraph_store_writable {writable:d}\n" in page
    assert metric(daemon, "store_writable") == writable


def test_a_log_that_cannot_grow_stops_writes_until_a_restart(serve, tmp_path):
    ring(1000).save(path := tmp_path / "graph")
    daemon = serve(path)
    graph = ag.connect(daemon.address)
    with pytest.raises(IndexError):  # A bad write is only the client's problem.
        graph.insert_edges([0], [-1])
    check_health(daemon, writable=True)

    psutil.Process(daemon.process.pid).rlimit(psutil.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    with channel_to(daemon) as channel:
        watch = channel.unary_stream("/grpc.health.v1.Health/Watch")
        states = watch(health_request(WRITES), timeout=60)
        assert next(states) == SERVING
        with pytest.raises(ag.Error, match="writes have stopped"):
            graph.insert_edges(*np.random.default_rng(0).integers(1000, size=(2, 10**6)))
        assert next(states) == NOT_SERVING
    check_health(daemon, writable=False)
    assert graph.neighbors(0).tolist() == [1]
    assert daemon.stop() == 0
    check_health(serve(path), writable=True)


@pytest.mark.parametrize(("name", "flags"), [("graph", ["--read-only"]), ("graph.bin", [])])
def test_a_read_only_daemon_never_serves_writes(serve, tmp_path, name, flags):
    ring(3).save(tmp_path / name)
    check_health(serve(tmp_path / name, *flags), writable=False)
