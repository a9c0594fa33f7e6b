"""Valid inputs for each fuzzer to start from, most of them made by the product itself."""

import gzip
import io
import json
import shutil
import socket
import struct
from pathlib import Path

import numpy as np
import pyarrow
from support import agwal

import aethergraph as ag
from rigs.stubs import encode, write_request

GOLDEN = Path(__file__).parents[1] / "golden"
BUYS, LIKES = ("user", "buys", "item"), ("user", "likes", "user")
TEXTS = {
    "e.txt": "# A comment\n0 1\n1 2\n2 0\n",
    "e.csv": '\ufeffsrc;dst;weight;time\r\n"a b";c;0,5;2020-01-02T03:04:05.5+01:00\r\n',
    "e.tsv": "10\t900000000000\t0.5\t7\tlikes\n3.0\t4\t2\t8\tbuys\n",
    "f.txt": ",# A line with no fields\n1,3\n",
    "e.adj": '0: 1 2\n1,"[2, 0]"\n3\n',
    "e.mtx": "%%MatrixMarket matrix coordinate real symmetric\n% c\n3 3 2\n2 1 0.5\n3 3 1\n",
}


def write_everything(graph):
    graph.insert_edges([0, 1], [1, 0], [7, 8], [1.0, 2.0], edge_type=BUYS)
    graph.insert_edges([0, 2, 2], [1, 1, 0], edge_type=LIKES)
    graph.delete_edges([0], [0], edge_type=BUYS)
    graph.update_features("x", [0, 2], np.ones((2, 3), np.float32), node_type="user")
    graph.add_nodes(2, node_type="item")
    graph.insert_edges(ag.External("di"), ag.External(71), [9], [1.0], edge_type=BUYS)
    graph.update_features("x", ag.External("bo"), np.ones((1, 3), np.float32), op="add")
    graph.delete_edges_by_id([1], edge_type=BUYS)
    graph.delete_edges_before(6, edge_type=BUYS)
    graph.delete_nodes(ag.External("di"), node_type="user")


def make_fixture(path):
    """Ids of both kinds, times, weights, attributes, deleted edges and a receipt."""
    (source := path.with_suffix(".csv")).write_text(
        "ann,70,1,5,buys\nbo,900000000000,2,6,buys\ncy,70,3,4,buys\n"
    )
    ag.convert(source, path, columns="src:user,dst:item,weight,time,relation")
    with ag.DynamicGraph.open(path) as graph:
        with graph.transaction("key") as batch:
            batch.add_edge_type(LIKES)
            batch.add_attribute("x", "float32", 3, node_type="user")
            batch.add_attribute("y", "int8", node_type="item")
            batch.replace_attribute("bio", ["é", "", "abc"], node_type="user")
            batch.add_attribute("tags", "list[text]", node_type="user")
            batch.add_attribute("seen", "list[int16]", node_type="user")
            batch.insert_edges([0, 1, 1], [1, 2, 0], edge_type=LIKES)
            batch.delete_edges([2], [0], edge_type=BUYS)
        graph.checkpoint()


def logs(scratch):
    shutil.copytree(scratch / "fixture", path := scratch / "logged")
    with ag.DynamicGraph.open(path) as graph, graph.transaction("other") as batch:
        write_everything(batch)
        batch.add_node_type("tag")
        batch.add_edge_type(("item", "has", "tag"), timed=True)
        batch.add_attribute("z", "bfloat16", (2, 2), node_type="tag")
    log = next(path.glob("aeth-log-*")).read_bytes()
    (size,) = struct.unpack_from("<Q", log, 24)
    return [
        log,
        log[40 : 40 + size],
        agwal((0, 1), (2, 1)),
        *map(Path.read_bytes, GOLDEN.glob("*/aeth-log-*")),
    ]


def bundle(choice, files):
    return bytes([choice]) + b"\f\f".join(
        name.encode() + b"\n" + (text if isinstance(text, bytes) else text.encode())
        for name, text in files.items()
    )


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def npz(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def texts():
    edges = {"e.txt": TEXTS["e.txt"]}
    return [
        *(bundle(4 * (name == "e.tsv"), {name: text}) for name, text in TEXTS.items()),
        bundle(2, {"e.gz": gzip.compress(b"0,1\n1,0\n", mtime=0)}),
        bundle(0, {"e.zst": pyarrow.compress(b"0,1\n1,0\n", "zstd", asbytes=True)}),
        bundle(0, edges | {"x": "id,a,b\n0,1,2\n1,3,4\n2,5,6\n", "y": "cat\ndog\ncat\n"}),
        bundle(0, edges | {"x": npy(np.eye(3, dtype="f2")), "y": "0 1\n1 0\n2 1\n"}),
        bundle(0, edges | {"xy": "2 0 1 cat\n0 1 0 dog\n", "x": "nid,a,b\n0,x,2\n1,7,4\n"}),
        bundle(0, {"e.csv": ":START_ID(A),:END_ID(B),weight:float,:TYPE\n#a,b,1,r\n"}),
        bundle(4 + 16 + 32 + 64 + 128, {"e.dat": '1::"2"::0.5::1.25e3::#r\n2::1::1::-7::s\n'}),
    ]


def shards():
    ogb = {
        "edge": "0,1\n1,2\n",
        "num-node-list": "3\n",
        "num-edge-list": "2\n",
        "node-feat": "1\n2\n3\n",
    }
    binary = npz(
        edge_index=[[0], [1]], num_nodes_list=[2], num_edges_list=[1], node_label=[[0.0], [1.0]]
    )
    return [
        bundle(0, {"g/raw/data.npz": binary, "g/split/time/train.csv": "1\n"}),
        bundle(0, {"g/part-0.csv": "a,b\n0,1\n", "g/k=1/part-1.csv": "a,b\n", "g/_SUCCESS": ""}),
        bundle(0, {"g.metadata": "3 3 2\n", "g.0": "0 1\n0 2\n", "g.1": "2 1\n"}),
        bundle(1, {"g.md": "3 3 2\n1\n2\n", "0/0": "0 1 2\n", "0/1": "2 1\n"}),
        bundle(0, {f"g/raw/{name}.csv": text for name, text in ogb.items()}),
    ]


def datagrams():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        with ag.EventSender(f"127.0.0.1:{udp.getsockname()[1]}") as sender:
            write_everything(sender)
            sender.ensure_nodes(5, node_type="user")
        data = udp.recv(2000)
    return [data[:8] + bytes(24) + data[32:-4]]  # Without what differs from run to run.


def events():
    each = [
        {"type": list(BUYS), "src": [0, 1], "dst": [1, "0"], "time": [5, 6.0], "weight": [1, 0.5]},
        {"op": "delete", "type": "likes", "src": 0, "dst": 1, "note": None},
        {"type": "user", "id": 1, "x": [0.5, 2, 3]},
        {
            "type": "user",
            "id": [0, 2],
            "bio": ["7", "é"],
            "tags": [["a"], []],
            "seen": [[1, 2], []],
        },
        {"op": "add_nodes", "type": "item", "count": 3},
        {"op": "ensure_nodes", "type": "user", "count": 9},
        {"type": "buys", "ids": "external", "src": "di", "dst": 70, "time": 1, "weight": 1},
        {"op": "add", "ids": "external", "create": False, "id": ["bo"], "x": [1, 2, 3]},
        {"op": "delete_nodes", "type": "user", "id": [1]},
        {"op": "delete_edges_by_id", "type": "buys", "id": 1},
        {"op": "delete_edges_before", "type": "buys", "time": 6},
    ]
    return [json.dumps(one).encode() for one in [*each, each]]


def requests():
    def rows(name, dtype, values):
        return {"name": name, "dtype": dtype, "shape": values.shape, "data": values.tobytes()}

    timed = [rows("time", 7, np.array([3])), rows("edge_weight", 0, np.ones(1, "f4"))]
    one_tag = {"shape": [1, 2], "data": struct.pack("<2q", 0, 2) + b"a\xff"}
    write = write_request(
        {"insert_edges": {"src": [0], "dst": [1], "attributes": timed}},
        {"delete_edges": {"edge_type": 1, "src": [0], "dst": [1]}},
        {"add_nodes": {"count": 2, "expected_first": 3}},
        {"update_features": {"ids": [1], "rows": rows("x", 0, np.ones((1, 3), "f4"))}},
        {"update_features": {"ids": [0], "rows": {"name": "bio", "texts": ["é"]}}},
        {"update_features": {"ids": [0], "rows": {"name": "tags", "dtype": 15} | one_tag}},
        {"add_node_type": {"name": "tag"}},
        {"add_edge_type": {"src": 1, "relation": "has", "dst": 2}},
        {"add_attribute": {"attribute": {"name": "z", "row_shape": [2]}}},
        {"add_id_map": {"node_type": 2, "kind": 1}},
        {"add_external_nodes": {"node_type": 2, "ids": {"numbers": [5]}}},
        {"add_edge_type": {"src": 1, "relation": "rev_buys", "dst": 0}},
        {"set_reverse": {"reverse": 3}},
        {"delete_nodes": {"external_ids": {"texts": ["bo"]}}},
        {"delete_edges_by_id": {"ids": [0]}},
        {"delete_edges_before": {"time": 4}},
        {"rename_attribute": {"name": "z", "new_name": "w"}},
        {"drop_attribute": {"name": "w"}},
        {"replace_attribute": {"rows": rows("x", 7, np.arange(2)), "pad": True}},
    )
    lookups = [
        encode("GetNeighborsRequest", node=1),
        encode("GetDegreesRequest", nodes=[0, 1]),
        encode("HasEdgesRequest", src=[0], dst=[1]),
        encode("GetFeaturesRequest", name="x", ids=[0, 1]),
        encode("GetExternalIdsRequest", nodes=[0]),
        encode("GetNodesRequest", texts=[b"bo"]),
    ]
    links = {"destinations": [1, 0], "negatives": 1, "strict": True, "exclude_targets": True}
    modes = [
        {"replace": True, "direction": 1, "attributes": {"names": ["x", "bio"]}},
        {"subgraph": 2, "seed_type": 1},
        {
            "time": {"attribute": "time", "latest": True, "window": 3},
            "times": [5, 6],
            "seed_type": 1,
        },
        {"weight_attribute": "edge_weight", "disjoint": True, "seed_type": 1},
        {"links": links | {"source_candidates": [1], "barred_destinations": b"\1", "amount": 2}},
        {"links": links, "time": {"attribute": "time"}, "times": [5, 6], "seed_type": 1},
        {
            "links": {"destinations": [1, 0], "negatives": 2, "amount": 1},
            "weight_attribute": "edge_weight",
            "subgraph": 1,
        },
    ]
    samples = [
        encode("SampleRequest", seeds=[0, 1], fanouts=[{"hops": [2, -1]}], **m) for m in modes
    ]
    return [bytes([kind]) + one for kind, one in enumerate([write, *lookups, *samples])]


def replies():
    arrays = [{"name": "n_id", "dtype": 7, "shape": [2]}, {"name": "x", "shape": [2, 2]}]
    nodes = [{"name": "a", "count": 2, "attributes": [{"name": "x", "row_shape": [2]}]}]
    nodes[0]["ragged_attributes"] = {0: {"name": "bio", "dtype": 14, "row_shape": [0]}}
    return [
        encode("Reply", header={"arrays": arrays, "epoch": 1}, chunk=bytes(32)),
        encode(
            "RdmaTable",
            attribute=nodes[0]["attributes"][0],
            rows=2,
            segment_rows=256,
            regions=[{"rows": 2}],
        ),
        encode("GetSchemaResponse", node_types=nodes, edge_types=[{"name": "b", "id_bound": 3}]),
    ]


def make_seeds(scratch):
    """By the name of the parser. It leaves the graph that they refer to in scratch/fixture."""
    make_fixture(scratch / "fixture")
    ag.Graph.from_edges(4, [0, 1, 1], [1, 3, 2], weights=[1, 2, 3]).save(scratch / "one.bin")
    typed = {BUYS: ([0, 1], [1, 0]), LIKES: ([0], [1])}
    ag.HeteroGraph.from_edge_arrays({"user": 2, "item": 2}, typed).save(scratch / "typed.bin")
    arrays = [np.eye(2), np.eye(3, dtype=">f4").T[:2], np.asfortranarray(np.ones((2, 3), bool))]
    return {
        "graph": [(scratch / name).read_bytes() for name in ("one.bin", "typed.bin")],
        "features": [
            *map(Path.read_bytes, sorted(scratch.glob("fixture/*.col"))),
            *map(npy, arrays),
        ],
        "manifest": [
            path.read_bytes()[:-4]
            for path in [scratch / "fixture/MANIFEST", *sorted(GOLDEN.glob("*/MANIFEST"))]
        ],
        "log": logs(scratch),
        "text": texts(),
        "shards": shards(),
        "datagram": datagrams(),
        "kafka": [*events(), requests()[0][1:]],
        "request": requests(),
        "reply": replies(),
    }
