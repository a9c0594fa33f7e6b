"""What a client does without calls that a daemon lacks. tests/versions has real releases."""

import collections
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from support import as_bytes, random_graph

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader


class WithoutRead(grpc.GenericRpcHandler):
    """Passes calls on to a daemon, but lacks `Read`, as the first release does."""

    def __init__(self, channel):
        self._channel = channel
        self.calls = collections.Counter()

    def service(self, call):
        self.calls[name := call.method.rpartition("/")[2]] += 1
        passed_on = self._channel.unary_stream(call.method)
        if name == "Read":
            return None
        return grpc.unary_stream_rpc_method_handler(lambda request, _: passed_on(request))


@pytest.fixture
def older(serve):
    graph = random_graph(100, 1000, 2)
    server = grpc.server(ThreadPoolExecutor(2))
    with grpc.insecure_channel(serve(graph).address) as channel:
        server.add_generic_rpc_handlers([handler := WithoutRead(channel)])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        yield graph, ag.connect(f"127.0.0.1:{port}", "tcp"), handler.calls
        server.stop(None).wait()


def test_a_daemon_without_narrow_ids_is_asked_for_them_once(older, cpu_as_device):
    graph, connection, calls = older
    options = {"num_neighbors": [3], "batch_size": 20, "seed": 1, "num_threads": 1}
    batches = as_bytes(NeighborLoader(connection, device="cpu", **options))
    assert batches == as_bytes(NeighborLoader(graph, **options))
    assert (calls["Read"], calls["Sample"]) == (1, 5)
    with pytest.raises(ag.StateError, match="older than this client"):
        list(NeighborLoader(connection, device="cpu", method="labor", **options))
