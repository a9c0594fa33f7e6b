"""One greedy client leaves room for the rest."""

import contextlib
import itertools
import queue
import socket
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import psutil
import pytest
from support import eventually, one_batch, random_graph, ring, run

import aethergraph as ag
from rigs.metrics import metric
from rigs.stubs import encode

SERVICE = "/aethergraph.v1.GraphService"
# Its own connection, which reads nothing ahead of the program.
OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.http2.bdp_probe", 0)]


def test_seeds(serve):
    graph = ag.connect(serve(ring(9), "--max-seeds=4").address)
    assert one_batch(graph, [1], [0, 1, 2, 3]).batch_size == 4
    with pytest.raises(ag.LimitError, match="5 seeds, over the limit of 4"):
        one_batch(graph, [1], [0, 1, 2, 3, 4])


@pytest.fixture(scope="module")
def slow_to_index(tmp_path_factory):
    graph = random_graph(1000, 10_000_000, dim=1)
    graph.set_features("edge_seen", np.random.default_rng(0).permutation(graph.num_edges))
    graph.save(path := tmp_path_factory.mktemp("large") / "graph", index="in")
    return path


@pytest.mark.parametrize(
    "read",
    [
        lambda graph: one_batch(graph, [1], [0], time_attr="y").batch_size,
        lambda graph: len(graph.random_walks([0], 1, weight_attr="edge_seen")),
        lambda graph: len(graph.temporal_neighbors([0], [9], [1], time_attr="edge_seen")),
    ],
    ids=["sampling", "walks", "temporal_neighbors"],
)
def test_calls_that_wait_for_an_index(serve, slow_to_index, read):
    address = serve(slow_to_index, "--threads=1", "--queue=0", "--read-only").address
    clients = [ag.connect(address) for _ in range(4)]

    def call(client):
        try:
            return read(client)
        except ag.LimitError as error:
            return str(error)

    with ThreadPoolExecutor(len(clients)) as pool:
        results = list(pool.map(call, clients))
    assert 1 in results
    assert any("wait for an index" in str(result) for result in results)


def test_pins(serve):
    address = serve(ring(3), "--client-pins=2").address
    greedy = ag.connect(address)
    held = [greedy.snapshot(), greedy.snapshot()]
    with pytest.raises(ag.LimitError, match="--client-pins"):
        greedy.snapshot()
    assert ag.connect(address).snapshot().num_nodes == 3
    held.pop().close()
    assert greedy.snapshot().num_nodes == 3


def test_connections(serve):
    address = serve(ring(3), "--max-connections=2").address
    held = [ag.connect(address), ag.connect(address)]
    with pytest.raises(ConnectionError, match="all the connections that it allows"):
        ag.connect(address, "tcp")
    assert held.pop().num_nodes == 3
    eventually(lambda: ag.connect(address).num_nodes == 3, ignoring=ConnectionError)


def test_open_calls(serve):
    address = serve(ring(3), "--client-calls=2").address
    requests = queue.Queue()
    with grpc.insecure_channel(address, OPTIONS) as channel:
        schema = channel.unary_unary(f"{SERVICE}/GetSchema")
        write = channel.stream_stream(f"{SERVICE}/WriteStream")
        streams = [write(itertools.chain([b""], iter(requests.get, None))) for _ in range(2)]
        for stream in streams:
            next(stream)
        with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
            schema(b"", timeout=0.5)
        assert ag.connect(address).num_nodes == 3
        requests.put(None)
        assert schema(b"", timeout=10)
        requests.put(None)


def test_replies_that_a_client_leaves_unread(serve):
    daemon = serve(random_graph(dim=1024), "--client-memory=50M")
    request = encode("GetFeaturesRequest", name="x", ids=[0] * 10_000)  # 40 MB.
    with grpc.insecure_channel(daemon.address, OPTIONS) as channel:
        get = channel.unary_stream(f"{SERVICE}/GetFeatures")
        unread = [get(request, timeout=60) for _ in range(2)]
        for reply in unread:
            next(reply)
        with pytest.raises(grpc.RpcError, match="--client-memory"):
            next(get(request, timeout=60))
        assert len(ag.connect(daemon.address, "tcp").get_features("x", [0] * 10_000)) == 10_000
        assert sum(len(piece) for reply in unread for piece in reply) > 75e6
        eventually(lambda: metric(daemon, "rpc_calls_total", method="GetFeatures") == 4)
        assert next(get(request, timeout=60))


def test_connections_leave_the_store_its_descriptors(tmp_path):
    command = (
        "prlimit",
        "--nofile=200:400",
        "aethergraphd",
        tmp_path / "graph",
        "--listen=127.0.0.1:0",
    )
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as daemon,
        contextlib.ExitStack() as held,
    ):
        held.callback(daemon.kill)
        address = daemon.stdout.readline().split()[1].removeprefix("grpc=")
        graph = ag.connect(address)
        for _ in range(450):
            held.enter_context(socket.create_connection(address.split(":")))
        graph.checkpoint()
        assert graph.add_nodes(1) == 0
        assert psutil.Process(daemon.pid).rlimit(psutil.RLIMIT_NOFILE) == (400, 400)


def test_idle_calls_of_reflection_leave_threads_for_the_rest(serve):
    address = serve(
        ring(3),
    ).address
    requests = queue.Queue()
    with grpc.insecure_channel(address, OPTIONS) as channel:
        ask = channel.stream_stream("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo")
        outcomes, calls = Counter(), []
        for _ in range(40):
            calls.append(ask(itertools.chain([b"\x3a\x00"], iter(requests.get, None)), timeout=60))
            try:
                outcomes["answered"] += bool(next(calls[-1]))
            except grpc.RpcError as error:
                outcomes[error.code().name] += 1
        for _ in calls:
            requests.put(None)
    assert outcomes == {"answered": 32, "CANCELLED": 8}
    eventually(lambda: run("grpcurl", "-plaintext", address, "list").returncode == 0)
