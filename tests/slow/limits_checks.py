"""The limits of docs/limits.md that are costly to reach.

Each case runs in a process of its own, under caps that its daemons inherit. The caps are generous:
they catch a cost that explodes, and are no targets of speed.
"""

import os
import queue
import random
import resource
import subprocess
import sys
import time
from pathlib import Path

import grpc
import numpy as np
import pyarrow
import pytest

import aethergraph as ag
from rigs import etcd as etcd_rig
from rigs.stubs import encode

MEMORY = 5 << 30
CPU_SECONDS = 120
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def small_directory():
    ag.Graph.from_edges(3, [0, 1], [1, 2]).save("graph")
    return "graph"


def read_nodes(table, **keys):
    return ag.read_graph({"nodes": {"a": {"file": table} | keys}})


@case
def tags_of_a_directory():
    with ag.DynamicGraph.open(small_directory()) as graph:
        for i in range(1024):
            graph.add_nodes(1)
            graph.tag(f"t{i}")
        with pytest.raises(ag.LimitError, match="1024 tags"):
            graph.tag("more")
    with ag.DynamicGraph.open("graph") as graph:
        assert [graph.snapshot(tag).num_nodes for tag in ("t0", "t1023")] == [4, 1027]


@case
def followers():
    """Each is only the call that a follower makes, which takes far less than a daemon."""
    with ag.Daemon(small_directory()) as daemon:
        channels, calls, ends = [], [], queue.Queue()

        def requests():
            yield b""
            ends.get()

        def follow():
            channel = grpc.insecure_channel(daemon.address, [("grpc.use_local_subchannel_pool", 1)])
            channels.append(channel)
            call = channel.stream_stream("/aethergraph.v1.ReplicationService/Follow")(requests())
            calls.append(call)
            return next(call)

        assert all(follow() for _ in range(256))
        with pytest.raises(grpc.RpcError, match="at most 256 followers"):
            follow()
        assert ag.connect(daemon.address).add_nodes(1) == 3
        for call in calls:
            call.cancel()
            ends.put(None)


@case
def shards():
    graph = ag.Graph.from_edges(2000, [0], [1])
    graph.set_features("x", np.ones((2000, 4), np.float32))
    graph.save("graph")
    with ag.Daemon("graph", "--read-only", "--shard=1023/1024"):
        pass
    with pytest.raises(ag.UnavailableError):
        ag.Daemon("graph", "--read-only", "--shard=1023/1025")


@case
def a_replacement():
    """Only the first piece is sent, which has the shape."""
    rows = {"name": "x", "dtype": 4, "shape": [2**19 + 1, 2**20]}
    piece = encode("WritePiece", request={"operations": [{"replace_attribute": {"rows": rows}}]})
    with ag.Daemon(small_directory()) as daemon, grpc.insecure_channel(daemon.address) as channel:
        write = channel.stream_unary("/aethergraph.v1.GraphService/WriteInPieces")
        with pytest.raises(grpc.RpcError, match=f"at most {2**39} bytes"):
            write(iter([piece]))


@case
def a_key_in_etcd():
    """A member waits for a key that it can read. This one once overflowed its stack."""
    with etcd_rig.Etcd(Path("etcd")) as etcd:

        def put(depth):
            command = ["etcdctl", "--endpoints", etcd.address, "put", "aethergraph/shop/in-sync"]
            text = "later {" * depth + "}" * depth
            subprocess.run(command, input=text, text=True, check=True, capture_output=True)

        put(150_000)
        flags = "--listen=127.0.0.1:0", f"--cluster={etcd.address}/shop"
        command = ["aethergraphd", small_directory(), *flags]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as member:
            try:
                assert any("are not a cluster's" in line for line in member.stderr)
                time.sleep(0.5)
                assert member.poll() is None
            finally:
                member.kill()


@case
def items_of_an_arrow_list():
    items = pyarrow.ListArray.from_arrays([0, 2**24], np.ones(2**24, np.int8))
    graph = read_nodes(pyarrow.table({"x": items}), attributes=["x"])
    assert sum(graph.get_features("x", [0])[0]) == 2**24


@case
def a_cell_to_split():
    Path("t.csv").write_text("x\n" + "1|" * (2**23 - 1) + "11\n")
    graph = read_nodes("t.csv", attributes={"x": {"split": "|", "dtype": "int8"}})
    assert sum(graph.get_features("x", [0])[0]) == 2**23 + 10


@case
def a_toml_file():
    path = Path("graph.toml")
    path.write_text("[nodes.a]\ncount = 7\n".ljust(2**24, "#"))
    assert ag.read_graph(path).num_nodes == 7
    for size in 2**24 + 1, 2**36:
        os.truncate(path, size)
        with pytest.raises(ag.LimitError, match="at most 16777216 characters"):
            ag.read_graph(path)


@case
def damaged_toml_files():
    """libFuzzer cannot reach the part of a description's reading that is in Python."""
    Path("t.csv").write_text("id,a\n1,2\n")
    valid = (
        "dedupe = true\n[nodes.'a b']\nfile = \"t.csv\"\nid = '''\nid'''\n"
        "attributes.x = { columns = [\n  'a', # ]\n  2,\n], missing = -1 }\n"
        "[[edges]]\nfile = ['t.csv']\ntype = ['a b', 'r', 'a b']\nsrc = 'id'\ndst = 1\n"
        "[edges.attributes]\ny = 'a'\n"
    )
    pieces = [*valid.splitlines(keepends=True), *"[]{}'\"\n.=,#\0", "1979-05-27", "9" * 400, "nan"]
    rng, path, accepted = random.Random(0), Path("graph.toml"), 0
    for number in range(2000):
        text = valid
        for _ in range(number and rng.randint(1, 2)):
            start = rng.randrange(len(text))
            text = text[:start] + rng.choice(pieces) + text[start + rng.choice([0, 1, 3, 8]) :]
        path.write_text(text)
        try:
            ag.read_graph(path)
            accepted += 1
        except ag.Error:
            assert number > 0
    assert accepted > 20


@case
def frames():
    import torch
    from torch_frame import TensorFrame, stype

    def frame(name):
        return TensorFrame({stype.numerical: torch.ones(1, 1)}, {stype.numerical: [name]})

    def with_types(count):
        graph = ag.HeteroGraph.from_edge_arrays({f"t{i}": 1 for i in range(count)}, {})
        graph.set_features("tf", frame("a"), node_type="t0")

    with_types(254)
    with pytest.raises(ag.LimitError, match="255 node types"):
        with_types(255)

    graph = ag.Graph.from_edges(1, [0], [0])
    graph.set_features("tf", frame(name := "n" * (2**28 - 1000)))
    assert graph.get_features("tf", [0]).col_names_dict[stype.numerical] == [name]
    with pytest.raises(ag.LimitError, match="256 MiB as JSON"):
        graph.set_features("tf", frame("n" * 2**28))


@pytest.mark.parametrize("name", CASES)
def test_under_caps(tmp_path, name):
    if name == "a_key_in_etcd" and (reason := etcd_rig.unavailable()):
        pytest.skip(reason)
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "AETHERGRAPH_POOL_MB": "64"}
    subprocess.run([sys.executable, __file__, name], cwd=tmp_path, env=env, check=True, timeout=300)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    # A daemon has two threads for each follower, and the cap counts the whole of their stacks.
    resource.setrlimit(resource.RLIMIT_STACK, (2 << 20, 2 << 20))
    CASES[sys.argv[1]]()
