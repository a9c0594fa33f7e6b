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
from rigs.certificates import Authority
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


@pytest.fixture
def tokens(tmp_path):
    (path := tmp_path / "tokens").write_text("ours\ntheirs\n")
    return f"--token-file={path}"


def own_connection(address):
    return grpc.insecure_channel(address, [*OPTIONS, ("grpc.use_local_subchannel_pool", 1)])


OURS = [("authorization", "Bearer ours")]


@pytest.mark.parametrize("known_by", ["token", "certificate"])
def test_more_connections_give_a_client_no_more_pins(serve, tokens, tmp_path, known_by):
    flags, ours, theirs = [tokens], {"token": "ours"}, {"token": "theirs"}
    if known_by == "certificate":
        authority = Authority(tmp_path)
        ours, theirs = (
            dict(
                zip(["tls_cert", "tls_key"], authority.sign(name), strict=True),
                tls_ca=authority.path,
            )
            for name in ("ours", "theirs")
        )
        flags = [f"--tls-cert={ours['tls_cert']}", f"--tls-key={ours['tls_key']}"]
        flags.append(f"--tls-client-ca={authority.path}")
    address = serve(ring(3), "--client-pins=2", *flags).address
    held = [ag.connect(address, **ours).snapshot() for _ in range(2)]
    with pytest.raises(ag.LimitError, match=r"pinned 2 snapshots.*--client-pins"):
        ag.connect(address, **ours).snapshot()
    assert ag.connect(address, **theirs).snapshot().num_nodes == 3
    held.pop().close()
    assert ag.connect(address, **ours).snapshot().num_nodes == 3


def test_more_connections_give_a_token_no_more_calls(serve, tokens):
    address = serve(ring(3), tokens, "--client-calls=2", "--queue=1").address
    requests = queue.Queue()
    with own_connection(address) as first, own_connection(address) as second:
        write = first.stream_stream(f"{SERVICE}/WriteStream")
        streams = []
        for _ in range(2):
            streams.append(write(itertools.chain([b""], iter(requests.get, None)), 60, OURS))
            next(streams[-1])
        # One of these waits, and the other finds the queue full.
        calls = [second.unary_unary(f"{SERVICE}/GetSchema").future(b"", 60, OURS) for _ in range(2)]
        eventually(lambda: any(call.done() for call in calls))
        waiting, refused = sorted(calls, key=lambda call: call.done())
        assert refused.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert "--client-calls" in refused.details()
        for path in f"{SERVICE}/RenewAll", "/aethergraph.v1.ReplicationService/GetRole":
            second.unary_unary(path)(b"", 10, OURS)
        assert ag.connect(address, token="theirs").num_nodes == 3
        assert not waiting.done()
        requests.put(None)
        assert waiting.result()
        requests.put(None)


def test_more_connections_give_a_token_no_more_unread_replies(serve, tokens):
    address = serve(random_graph(dim=1024), tokens, "--client-memory=30M").address
    request = encode("GetFeaturesRequest", name="x", ids=[0] * 10_000)  # 40 MB.
    with own_connection(address) as first, own_connection(address) as second:
        unread = first.unary_stream(f"{SERVICE}/GetFeatures")(request, 60, OURS)
        next(unread)
        with pytest.raises(grpc.RpcError, match="--client-memory"):
            next(second.unary_stream(f"{SERVICE}/GetFeatures")(request, 60, OURS))
        other = ag.connect(address, "tcp", token="theirs")
        assert len(other.get_features("x", [0] * 10_000)) == 10_000


def test_by_default_a_shared_token_has_room_for_several_greedy_connections(serve, tokens):
    address = serve(ring(3), tokens, "--lease-seconds=3600").address

    def pin_until_refused(channel):
        for count in itertools.count():
            try:
                channel.unary_unary(f"{SERVICE}/Pin")(b"", 10, OURS)
            except grpc.RpcError as error:
                return count, error.details().split()[4]

    with contextlib.ExitStack() as stack:
        channels = [stack.enter_context(own_connection(address)) for _ in range(4)]
        outcomes = [pin_until_refused(channel) for channel in channels]
    assert outcomes == [(1024, "1024"), (1024, "1024"), (1024, "3072"), (0, "3072")]
    assert ag.connect(address, token="theirs").snapshot().num_nodes == 3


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
