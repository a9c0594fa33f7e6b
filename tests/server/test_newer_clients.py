"""A daemon refuses what it would understand only in part. tests/versions has real releases."""

import grpc
import pytest
from support import ring

import aethergraph as ag
from rigs.stubs import encode

FIELD_99 = b"\x98\x06\x01"  # The varint 1, in field 99.
SERVICE = "/aethergraph.v1.GraphService/"
STREAMING = [
    "Backup",
    "ConnectRdma",
    "GetDegrees",
    "GetExternalIds",
    "GetFeatures",
    "GetNeighbors",
    "GetNodes",
    "GetPartitions",
    "HasEdges",
    "Read",
    "Sample",
    "WriteInPieces",
]
UNARY = [
    "AddTag",
    "Checkpoint",
    "DropTag",
    "GetMetrics",
    "GetRdmaTables",
    "GetSchema",
    "GetSharedMemory",
    "GetTags",
    "GetVersion",
    "Pin",
    "Release",
    "Renew",
    "RenewAll",
    "Write",
]


def nested(number, message):
    return bytes([number << 3 | 2, len(message)]) + message


@pytest.fixture
def daemon(serve):
    return serve(ring(3))


@pytest.fixture
def channel(daemon):
    with grpc.insecure_channel(daemon.address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


def test_every_call_refuses_an_unknown_field(channel):
    for method in STREAMING + UNARY:
        with pytest.raises(grpc.RpcError, match="field 99") as caught:
            list(channel.unary_stream(SERVICE + method)(FIELD_99, 10))
        assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT, method


def test_a_delete_with_a_condition_that_the_daemon_lacks_is_not_carried_out(daemon, channel):
    delete = encode("DeleteEdges", src=[0], dst=[1])
    conditional = nested(1, nested(2, delete + FIELD_99))
    with pytest.raises(grpc.RpcError, match=r"DeleteEdges has field 99.*older than the client"):
        channel.unary_unary(SERVICE + "Write")(conditional, 10)
    with pytest.raises(grpc.RpcError, match="DeleteEdges has field 99"):
        list(channel.stream_stream(SERVICE + "WriteStream")(iter([conditional]), 10))
    graph = ag.connect(daemon.address)
    assert graph.has_edge(0, 1)
    channel.unary_unary(SERVICE + "Write")(nested(1, nested(2, delete)), 10)
    assert not graph.has_edge(0, 1)


def test_read_answers_as_each_querys_own_call_does(channel):
    def call(method, request):
        return list(channel.unary_stream(SERVICE + method)(request, 10))

    sample = {"seeds": [1], "fanouts": [{"hops": [2]}]}
    own = call("Sample", encode("SampleRequest", **sample))
    assert call("Read", encode("ReadRequest", sample=sample)) == own != []
    with pytest.raises(grpc.RpcError, match="holds no query"):
        call("Read", b"")
    with pytest.raises(grpc.RpcError, match="TimeOptions has field 99"):
        call("Read", nested(1, nested(11, FIELD_99)))
    with pytest.raises(grpc.RpcError, match="unknown subgraph 9"):
        call("Sample", encode("SampleRequest", subgraph=9))
