"""Input past the limits of docs/limits.md is refused, with little memory and little work.

The cases that are costly are in tests/slow/limits_checks.py.
"""

import contextlib
import ctypes
import functools
import gzip
import os
import re
import resource
import struct
from pathlib import Path

import numpy as np
import psutil
import pyarrow
import pytest
import torch
from support import failure, one_batch, ring

import aethergraph as ag
from aethergraph.pytorch import ClusterData, LinkNeighborLoader, NeighborLoader

MEMORY = 768 << 20
CPU_SECONDS = 30  # Honouring most of these would take far longer.


@contextlib.contextmanager
def capped(process):
    """Past the cap, allocating fails, and the error does not name the limit that is tested."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    mapped = int(re.search(r"VmData:\s*(\d+)", status)[1]) << 10
    before, start = process.rlimit(resource.RLIMIT_DATA), sum(process.cpu_times()[:2])
    process.rlimit(resource.RLIMIT_DATA, (mapped + MEMORY, before[1]))
    try:
        yield
    finally:
        process.rlimit(resource.RLIMIT_DATA, before)
    assert sum(process.cpu_times()[:2]) - start < CPU_SECONDS


@contextlib.contextmanager
def all_capped():
    own = psutil.Process()
    with contextlib.ExitStack() as stack:
        for process in own, *(one for one in own.children() if one.name() == "aethergraphd"):
            stack.enter_context(capped(process))
        yield


@contextlib.contextmanager
def refused(message):
    with all_capped(), pytest.raises(ag.Error, match=message):
        yield


def check_boundary(attempt, limit, message):
    """`attempt(n)` must work at the limit, and be refused just past it."""
    with all_capped():
        attempt(limit)
    with refused(message):
        attempt(limit + 1)


@pytest.fixture(autouse=True)
def small_pools(monkeypatch):
    monkeypatch.setenv("AETHERGRAPH_POOL_MB", "16")


def repeated(count, write, key=None):
    def transact(graph):
        with graph.transaction(key) as batch:
            for i in range(count):
                write(batch, i)

    return transact


def negatives(graph, amount):
    options = {"neg_sampling": {"mode": "binary", "amount": amount}}
    return next(iter(LinkNeighborLoader(graph, [1], torch.tensor([[0], [1]]), **options)))


CALLS = {
    "nodes": (lambda g: g.add_nodes(2**32), "4294967296"),
    "node types": (repeated(255, lambda t, i: t.add_node_type(f"t{i}")), "255 node types"),
    "edge types": (
        repeated(255, lambda t, i: t.add_edge_type(("node", f"r{i}", "node"))),
        "255 edge types",
    ),
    "attributes": (repeated(1024, lambda t, i: t.add_attribute(f"a{i}", "int8")), "1024 attrib"),
    "dimensions": (lambda g: g.add_attribute("a", "int8", (1,) * 9), "dimensions"),
    "a name": (lambda g: g.add_node_type("n" * 256), "255 bytes"),
    "a live row": (lambda g: g.add_attribute("a", "int8", 2**20 + 1), "1048576 bytes"),
    "a key": (repeated(1, lambda t, _: t.add_nodes(1), "k" * 129), "128 bytes"),
    "hops": (lambda g: one_batch(g, [1] * 129, [0]), "limit of 128"),
    "operations": (repeated(2**20 + 1, lambda t, _: t.add_nodes(0)), "1048576 operations"),
    "negatives": (lambda g: negatives(g, 2**31), "negatives"),
    "names of attributes": (lambda g: one_batch(g, [1], [0], attrs=["x"] * 1025), "1024 attrib"),
    "a reply": (lambda g: g.get_features("x", np.zeros(1 << 22, int)), "reply would take"),
    "threads": (lambda g: one_batch(g, [1], [0], num_threads=257), "256 threads"),
    "depth": (lambda g: one_batch(g, [1], [0], prefetch_factor=1025), "1 to 1024"),
    "steps of a walk": (lambda g: g.random_walks([0], 2**32), "at most 4294967295 steps"),
    "parts": (lambda g: ClusterData(g, 2**24 + 1), "limit of 16777216"),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call(host, name):
    graph = host(base := ring(3, x=np.ones((3, 1 << 20), np.int8)))
    graph = ag.DynamicGraph.from_graph(base) if graph is base else graph
    call, message = CALLS[name]
    with refused(message):
        call(graph)
    assert (graph.current_epoch, graph.add_nodes(1)) == (0, 3)


def pinsage(graph, **options):
    return one_batch(graph, [1], [0], method="pinsage", **options)


def add_by_id(graph, size):
    graph.ensure_nodes(ag.External(["a" * size]), node_type="named")


TO = ("node", "to", "node")
BOUNDARIES = {
    "a row of text": (lambda g, n: g.update_features("t", [0], ["a" * n]), 2**24, "of 16777216"),
    "an external id": (add_by_id, 2**16, "65536 bytes"),
    "visits": (lambda g, n: pinsage(g, num_walks=n, walk_length=1), 2**20, "at most 1048576"),
    "PinSAGE's metapath": (lambda g, n: pinsage(g, metapaths={TO: [TO] * n}), 128, "128 edge"),
    "a walk's metapath": (lambda g, n: g.random_walks([0], 9, metapath=[TO] * n), 128, "128 edge"),
    "watched names": (lambda g, n: g.changed_nodes(1, "node", attributes=["t"] * n), 1024, "1024"),
}


@pytest.mark.parametrize("served", [False, True])
def test_calls_at_their_limits(serve, served):
    base = ring(3, t=["", "", ""])
    base.set_features("time", np.arange(3), edge_type=TO)
    graph = ag.connect(serve(base).address) if served else ag.DynamicGraph.from_graph(base)
    graph.add_node_type("named")
    for call, limit, message in BOUNDARIES.values():
        check_boundary(functools.partial(call, graph), limit, message)
    assert len(graph.temporal_neighbors([0], [9], [1] * 63)) == 63
    with refused("128 hops"):
        graph.temporal_neighbors([0], [9], [1] * 129)
    with refused("reply would take"):
        graph.temporal_neighbors([0], [9], [2**16, 2**16])


def test_queue_pairs():
    with refused("from 1 to 64"):
        ag.RdmaFeatureClient("127.0.0.1:0", queue_pairs=65)


@contextlib.contextmanager
def thread_stacks(size):
    libc = ctypes.CDLL(None)
    usual, sized = ((ctypes.c_long * 8)() for _ in range(2))  # Each a pthread_attr_t.
    assert libc.pthread_getattr_default_np(usual) == libc.pthread_attr_init(sized) == 0
    assert libc.pthread_attr_setstacksize(sized, ctypes.c_size_t(size)) == 0
    assert libc.pthread_setattr_default_np(sized) == 0
    try:
        yield
    finally:
        libc.pthread_setattr_default_np(usual)


def test_a_loader_whose_second_thread_cannot_start():
    loader = NeighborLoader(ring(100), [1], batch_size=1, num_threads=2)
    assert sum(1 for _ in loader) == 100
    with thread_stacks(MEMORY * 2 // 3), refused("cannot start a thread"):
        next(iter(loader))
    assert sum(1 for _ in loader) == 100


def test_edges_of_a_batch(serve):
    graph = ag.connect(serve(ring(3), "--max-reply=1T", "--client-memory=1T").address)
    with refused("edges of a type"):
        one_batch(graph, [2**30 + 1], [0], replace=True)


def test_snapshots_of_all_clients(serve):
    graph = ag.connect(serve(ring(3), "--client-pins=5000", "--lease-seconds=3600").address, "tcp")
    held = [graph.snapshot() for _ in range(4096)]
    with refused(f"clients have pinned {len(held)}"):
        graph.snapshot()


def test_a_file_of_certificates(tmp_path):
    (path := tmp_path / "ca.crt").write_bytes(b"-" * (2**24 + 1))
    with refused("larger than 16777216"):
        ag.connect("127.0.0.1:0", tls_ca=path)


def test_a_request(serve):
    rows = np.zeros((257, 1 << 20), np.int8)
    graph = ag.connect(serve(ring(3, x=rows[:3])).address)
    with refused("send less at a time"):
        graph.update_features("x", np.zeros(257, int), rows)


def test_a_datagram(serve):
    daemon = serve(ring(3), "--udp=127.0.0.1:0")
    with ag.EventSender(daemon.addresses["udp"]) as sender, refused("datagram holds only"):
        sender.update_features("x", [0], np.zeros((1, 60 << 10), np.int8))


def test_attributes_of_an_edge_in_a_datagram(serve):
    daemon = serve(ring(3), "--udp=127.0.0.1:0")
    with ag.EventSender(daemon.addresses["udp"]) as sender, refused("255"):
        sender.insert_edges([0], [1], **{f"a{i}": [0] for i in range(256)})


def test_rows_that_a_file_leaves_out(tmp_path):
    names = b"".join(name.ljust(64, b"\0") for name in (b"a", b"to", b"a"))
    head = struct.pack("<8s3I44x64sQ", b"AETHHETG", 1, 1, 1, b"a", 2**32)
    (path := tmp_path / "rows.bin").write_bytes(head + names + bytes(32))
    with refused("may be left out"):
        ag.Graph.load(path)


FILES = {
    "line.txt.gz": (lambda: gzip.compress(b"1" * (1 << 20)) * 4096, "line is longer"),
    "id.txt": (lambda: b"a b\nb " + b"c" * (2**16 + 1), "65536 bytes"),
    "relations.csv": (
        lambda: b"src,dst,relation\n" + b"".join(b"0,1,r%d\n" % i for i in range(256)),
        "255 relations",
    ),
    "nodes.mtx": (
        lambda: b"%%MatrixMarket matrix coordinate pattern general\n" + b"4294967297 " * 2 + b"0",
        "429496729",
    ),
    "shards.metadata": (lambda: b"3 3 1048577\n", "0 to 1048576"),
    "levels.md": (lambda: b"3 3 33\n" + b"1\n" * 33, "32 levels"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file(tmp_path, name):
    contents, message = FILES[name]
    (path := tmp_path / name).write_bytes(contents())
    with refused(message):
        ag.convert(path, tmp_path / "graph")
    assert [*tmp_path.iterdir()] == [path]


def read_nodes(table, **keys):
    return ag.read_graph({"nodes": {"a": {"file": table} | keys}})


def test_types_and_attributes_of_a_description():
    def types(count):
        ag.read_graph({"nodes": {f"t{i}": {"count": 1} for i in range(count)}})

    def attributes(count):
        read_nodes(pyarrow.table({"c": [1]}), attributes={f"a{i}": "c" for i in range(count)})

    for attempt, limit, message in (types, 255, "255 node"), (attributes, 1024, "1024 attrib"):
        check_boundary(attempt, limit, message)
        # The description is refused before any of its tables is read.
        with refused(f"^nodes.*{message}"):
            attempt(20_000)


def test_columns_of_a_table(tmp_path):
    def read(count):
        names = [f"c{i}" for i in range(count)]
        (path := tmp_path / "wide.csv").write_text(",".join(names) + "\n" + ",".join("1" * count))
        assert read_nodes(path, attributes={"x": names}).get_features("x", [0]).sum() == count

    check_boundary(read, 2**16, "line 1: a table has at most 65536 columns")


@pytest.mark.filterwarnings("ignore:.*above the header")
def test_lines_above_a_header(tmp_path):
    def read(line):
        (path := tmp_path / "late.csv").write_text("Exported\n" * (line - 1) + "id,x\n1,2\n")
        read_nodes(path, id="id")

    check_boundary(read, 40, 'no column "id"')


def test_items_of_a_row_in_a_table(tmp_path):
    items = pyarrow.ListArray.from_arrays([0, 2**24 + 1], np.zeros(2**24 + 1, np.int8))
    with refused('row 1: "x": a list has at most 16777216 items'):
        read_nodes(pyarrow.table({"x": items}), attributes=["x"])
    (path := tmp_path / "split.csv").write_text("x\n" + "1|" * 2**23 + "1\n")
    with refused('line 2: "x": a cell to split has at most 16777216 bytes'):
        read_nodes(path, attributes={"x": {"split": "|", "dtype": "int8"}})


@pytest.mark.parametrize(
    "text", ["a = " + "[" * 17 + "]" * 17, "a = " + "[" * 9999, "a." * 50 + "a = 1"], ids=len
)
def test_a_nested_description(tmp_path, text):
    (path := tmp_path / "graph.toml").write_text(text)
    with refused("16 levels"):
        ag.read_graph(path)


def test_a_description_that_holds_itself():
    description = {}
    description["nodes"] = description
    with refused("16 levels"):
        ag.read_graph(description)


def test_a_long_value_in_a_description(tmp_path):
    """Finding the line of each key must not parse the value again for each of its own lines."""
    path = tmp_path / "graph.toml"
    for item, place in ('"x",\n', "line 10004, "), ('["x"],\n', ""):
        path.write_text("[nodes.a]\nnull = [\n" + item * 10_000 + "]\nwrong = 1\n")
        with refused(f"graph.toml, {place}nodes.a.wrong"):
            ag.read_graph(path)


@pytest.mark.parametrize(
    ("flag", "line", "limit", "message"),
    [
        ("--token-file", "write abc\n", 2**24, "larger than 16777216 bytes"),
        ("--config", "threads = 1\n", 2**20, "larger than 1 MiB"),
    ],
)
def test_a_file_of_settings(tmp_path, flag, line, limit, message):
    (path := tmp_path / "settings").write_text(line.ljust(limit, "#"))
    with ag.Daemon(tmp_path / "graph", f"{flag}={path}"):
        pass
    for size in limit + 1, 1 << 36:
        os.truncate(path, size)
        assert message in failure(tmp_path / "graph", "--listen=127.0.0.1:0", f"{flag}={path}")
