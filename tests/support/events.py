"""Datagrams built from docs/ingest.md alone, and a real stream to replay."""

import contextlib
import hmac
import socket
import struct

import numpy as np

import aethergraph as ag
from rigs.metrics import metric
from support import eventually

KEY = b"0123456789abcdef-test"
UCSOCIAL_EVENTS = 59_835


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def datagram(sequence, *runs, sender=7, key=None, version=1):
    body = b"".join(runs)
    size = 32 + len(body) + (16 if key else 4)
    data = b"AGEV" + struct.pack("<BBHQQq", version, bool(key), size, sender, sequence, 0) + body
    return data + (
        hmac.digest(key, data, "sha256")[:16] if key else struct.pack("<I", crc32c(data))
    )


def insert(src, dst, time):
    return struct.pack("<BBIIIBB4sBIq", 0, 0, 1, src, dst, 1, 4, b"time", 7, 1, time)


def update(values):
    """`values` has the one float of `x` for each node."""
    count = len(values)
    return struct.pack(
        f"<BBI{count}QBB1sBI{count}f", 2, 0, count, *values, 1, 1, b"x", 0, 1, *values.values()
    )


@contextlib.contextmanager
def socket_to(address):
    host, port = address.rsplit(":", 1)
    with socket.socket(
        socket.AF_INET6 if "[" in host else socket.AF_INET, socket.SOCK_DGRAM
    ) as udp:
        udp.connect((host.strip("[]"), int(port)))
        yield udp


def send(address, *datagrams):
    with socket_to(address) as udp:
        for data in datagrams:
            udp.send(data)


def nodes_only(path, count, dim=None):
    with ag.DynamicGraph.open(path) as graph:
        graph.add_nodes(count)
        if dim:
            graph.add_attribute("x", "float32", dim)
    return path


def await_events(daemon, count):
    eventually(lambda: metric(daemon, "ingest_events_total") >= count)
    assert metric(daemon, "ingest_events_total") == count


def ucsocial(public_data):
    """The sources, destinations and times; and the graph that importing them gives."""
    path = public_data / "konect-ucsocial/out.opsahl-ucsocial"
    events = np.loadtxt(path, np.int64, comments="%", usecols=(0, 1, 3)).T
    return events, ag.read_graph(path, columns="src,dst,-,time")


def timed_edges(graph):
    """Each edge and its time, in the order of their ids."""
    return np.vstack([graph.edges(), graph.get_features("time", graph.edge_ids())]).T.tolist()


def assert_same_graph(ours, theirs):
    assert (ours.num_nodes, ours.num_edges) == (theirs.num_nodes, UCSOCIAL_EVENTS)
    assert timed_edges(ours) == timed_edges(theirs)
    for node in range(0, ours.num_nodes, 19):
        assert ours.in_neighbors(node).tolist() == theirs.in_neighbors(node).tolist()
