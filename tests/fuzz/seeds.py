"""Valid inputs for each fuzzer to start from, most of them made by the product itself."""

import json
import shutil
import socket
import struct
import subprocess
from pathlib import Path

import numpy as np
from support import agwal

import aethergraph as ag
from rigs.certificates import Authority
from rigs.stubs import encode

from . import import_seeds

ROOT = Path(__file__).parents[2]
GOLDEN = ROOT / "tests/golden"
BUYS, LIKES = ("user", "buys", "item"), ("user", "likes", "user")


def joined(choice, *parts):
    return bytes([choice]) + b"\f\f".join(parts)


def write_everything(graph):
    graph.insert_edges([0, 1], [1, 0], [7, 8], [1.0, 2.0], edge_type=BUYS)
    graph.insert_edges([0, 2, 2], [1, 1, 0], edge_type=LIKES)
    graph.delete_edges([0], [0], edge_type=BUYS)
    graph.update_features("x", [0, 2], np.ones((2, 3), np.float32), node_type="user")
    graph.update_features("q", [1], np.ones((1, 2), np.float32), node_type="user")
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
            batch.add_attribute("q", "q8", 2, node_type="user")
            batch.add_attribute("y", "int8", node_type="item")
            batch.replace_attribute("bio", ["é", "", "abc"], node_type="user")
            batch.add_attribute("tags", "list[text]", node_type="user")
            batch.add_attribute("seen", "list[int16]", node_type="user")
            batch.insert_edges([0, 1, 1], [1, 2, 0], edge_type=LIKES)
            batch.delete_edges([2], [0], edge_type=BUYS)
        graph.compact()


def write_what_datagrams_cannot(batch):
    batch.update_features("bio", [1], ["été"], node_type="user")
    batch.update_features("seen", [0, 1], [[1, 2], []], node_type="user")
    batch.add_node_type("tag", ids="text")
    batch.add_edge_type(("item", "has", "tag"), timed=True)
    batch.add_attribute("z", "bfloat16", (2, 2), node_type="tag")
    batch.add_edge_type(liked := ("user", "liked", "user"))
    batch.delete_edges([0, 1, 1, 2], [1, 2, 0, 0], edge_type=LIKES)
    batch.rename_attribute("z", "w", node_type="tag")
    batch.drop_attribute("y", node_type="item")
    batch.replace_attribute("tags", [["a", "b"]], pad=True, node_type="user")
    batch.add_edge_type(near := ("user", "near", "user"))
    batch.set_reverse(near, liked)
    batch.insert_edges([0], [1], edge_type=near)


def make_log(scratch, name, write):
    """Writes to a copy of the fixture, and returns the log and its one frame."""
    shutil.copytree(scratch / "fixture", path := scratch / name)
    with ag.DynamicGraph.open(path) as graph, graph.transaction("other") as batch:
        write(batch)
    log = max(map(Path.read_bytes, path.glob("aeth-log-*")), key=len)
    (size,) = struct.unpack_from("<Q", log, 24)
    return log, log[40 : 40 + size]


def directories(scratch):
    """Each file of a graph with a tag and a log, and some files of released versions."""
    shutil.copytree(GOLDEN, stored := scratch / "stored")
    shutil.copytree(scratch / "logged", stored / "new")
    with ag.DynamicGraph.open(stored / "new") as graph:
        graph.compact()
        graph.tag("t")
        graph.update_features("x", [2], np.ones((1, 3), np.float32), node_type="user")
        graph.checkpoint()
        graph.update_features("bio", [0, 1], ["x", "y"], node_type="user")
        graph.insert_edges([2], [0], edge_type=LIKES)
    patterns = "new/*", "*/MANIFEST", "live-v[45]/*log*", "shard-v6/*", "ragged-v1/*log*"
    paths = sorted({path for pattern in patterns for path in stored.glob(pattern)})
    seeds = []
    for number, path in enumerate(paths):
        contents = path.read_bytes()
        if path.suffix == ".bin":
            contents = contents[:28] + bytes(4) + contents[32:]  # It then has no checksum.
        uses = range(6) if path.match("new/MANIFEST") else [number % 6]
        seeds += [joined(use, bytes(path.relative_to(stored)) + b"\n" + contents) for use in uses]
    return seeds


def settings(scratch):
    certificate, key = Authority(scratch).sign("daemon")
    mounts = b"1 2 0:3 / /c rw - %s c\\040g rw,memory,cpu\n"
    limits = b"1000\n", b"150 100\n", b"2000\n", b"-1\n", b"100\n"
    return [
        joined(0, b"\xef\xbb\xbf# Tokens\r\nread abc\nWRITE: d=e\nfghijklmnopqrstuvwxyz==\n"),
        joined(0, b"sasl.username = ann\rsasl.password=a=b\r"),
        joined(1, certificate.read_bytes() + key.read_bytes()),
        joined(2, (GOLDEN / "replication-v1/role").read_bytes()),
        joined(3, mounts % b"cgroup2", b"0::/a\n", *limits),
        joined(3, mounts % b"cgroup", b"4:memory,cpu:/a\n", *limits),
        *(joined(4, flag) for flag in (b"1/4", b"a:1,b:2/topic", b"rates = 1.5d", b"r=1h30m")),
    ]


def write_version_1(sender):
    sender.insert_edges([0], [1], [7], [1.0], edge_type=BUYS)
    sender.ensure_nodes(5, node_type="user")


def datagrams():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        received = []
        for write in write_everything, write_version_1:
            with ag.EventSender(f"127.0.0.1:{udp.getsockname()[1]}") as sender:
                write(sender)
            received.append(udp.recv(2000))
    assert [data[4] for data in received] == [2, 1]
    # Without what differs from run to run.
    return [data[:8] + bytes(24) + data[32:-4] for data in received]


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
    edge = {"type": "buys", "src": 0, "dst": 1, "time": 5, "weight": 1}
    run = [edge, edge | {"weight": 0.5}, {"schema": {}, "payload": edge}, edge | {"src": 2}]
    external_run = [edge | {"src": name, "dst": 70} for name in ("ann", "di", "di")]
    registry = bytes(5)
    return [
        *(joined(0, json.dumps(one).encode()) for one in [*each, each]),
        joined(0, *(json.dumps(one).encode() for one in run)),
        joined(1, *(registry + json.dumps(one).encode() for one in external_run)),
        joined(0, write := encode("WriteRequest", operations=operations())),
        joined(0, registry + b"\2\4" + write),
    ]


def operations():
    def rows(name, dtype, values):
        return {"name": name, "dtype": dtype, "shape": values.shape, "data": values.tobytes()}

    timed = [rows("time", 7, np.array([3])), rows("edge_weight", 0, np.ones(1, "f4"))]
    one_tag = {"shape": [1, 2], "data": struct.pack("<2q", 0, 2) + b"a\xff"}
    packed = {"packed_text": b"bodi", "packed_ends": [2, 4]}
    return [
        {"update_features": {"external_ids": packed, "rows": rows("q", 0, np.ones((2, 2), "f4"))}},
        {"insert_edges": {"src": [0], "dst": [1], "attributes": timed}},
        {"delete_edges": {"edge_type": 1, "src": [0], "dst": [1]}},
        {"add_nodes": {"count": 2, "expected_first": 4}},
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
    ]


def writes():
    """All the operations at once, the first ones alone, and rows that come in pieces."""
    each = operations()
    replace = {"replace_attribute": {"rows": {"name": "x", "dtype": 6, "shape": [3]}}}
    pieces = [{"request": {"operations": [replace]}}, {"data": bytes(5)}, {"data": bytes(7)}]
    return [
        *(
            joined(0, encode("WritePiece", request={"operations": some}))
            for some in [each, *([one] for one in each[:7])]
        ),
        joined(0, *(encode("WritePiece", **piece) for piece in pieces)),
    ]


def queries():
    walks = {"edge_types": [1], "starts": [0, 1], "length": 3, "p": 1, "q": 1}
    weighted = {"edge_types": [0], "length": 1, "weight_attribute": "edge_weight"}
    temporal = {"edge_types": [0], "nodes": [0, 1], "times": [9, 6], "fanouts": [2]}
    lookups = [
        {"neighbors": {"node": 1}},
        {"degrees": {"nodes": [0, 1]}},
        {"has_edges": {"src": [0], "dst": [1]}},
        {"features": {"name": "x", "ids": [0, 1], "overwritten_only": True}},
        {"external_ids": {"nodes": [0]}},
        {"nodes": {"texts": ["bo"]}},
        {"nodes": {"external": {"packed_text": b"bo", "packed_ends": [2]}}},
        {"partitions": {"threads": 1}},
        {"deleted_nodes": {}},
        {"changed_nodes": {"since_epoch": 1, "attributes": {"names": ["x"]}}},
        {"random_walks": walks},
        {"random_walks": walks | {"p": 0.5, "q": 2}},
        {"random_walks": walks | weighted},
        {"temporal_neighbors": temporal | {"attribute": "time"}},
        {"temporal_neighbors": temporal | {"attribute": "time", "latest": True}},
        {"rows": {"parts": [{"attributes": ["q", "tags"], "ids": [2, 0]}]}},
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
        {"method": 1, "blocks": True, "narrow_ids": True},
        {
            "method": 2,
            "fanouts": [{"hops": [0]}, {"hops": [2]}],
            "walks": {"count": 3, "length": 2, "metapaths": [{}, {"edge_types": [1, 1]}]},
        },
        {"method": 3, "subgraph": 2, "node_counts": [{"hops": [1, 2]}, {"hops": [1, -1]}]},
        {"links": {"destinations": [1, 0], "negatives": 1, "pool": 4}},
        *(
            {
                "links": {"destinations": [1, 0], "negatives": 2, "pool": pool},
                "time": {"attribute": "time"},
                "times": [9, 6],
            }
            for pool in (2, 3)
        ),
    ]
    sample = {"seeds": [0, 1], "fanouts": [{"hops": [2, -1]}]}
    reads = [*lookups, *({"sample": sample | mode} for mode in modes)]
    return [joined(store, encode("ReadRequest", **read)) for read in reads for store in (1, 2)]


def replies():
    arrays = [{"name": "n_id", "dtype": 7, "shape": [2]}, {"name": "x", "shape": [2, 2]}]
    packed = [{"name": "t", "dtype": 14, "shape": [1, 2]}, {"dtype": 13, "shape": [1, 2]}]
    nodes = [{"name": "a", "count": 2, "attributes": [{"name": "x", "row_shape": [2]}]}]
    nodes[0]["ragged_attributes"] = {0: {"name": "bio", "dtype": 14, "row_shape": [0]}}
    return [
        encode("Reply", header={"arrays": arrays, "epoch": 1}, chunk=bytes(32)),
        encode("Reply", header={"arrays": packed}, chunk=struct.pack("<2q2s10x", 0, 2, b"ab")),
        encode(
            "RdmaTable",
            attribute=nodes[0]["attributes"][0],
            rows=2,
            segment_rows=256,
            regions=[{"rows": 2}],
        ),
        encode("GetSchemaResponse", node_types=nodes, edge_types=[{"name": "b", "id_bound": 3}]),
    ]


def follow_response(text):
    command = ["protoc", "--encode=aethergraph.v1.FollowResponse", "proto/replication.proto"]
    return subprocess.check_output(command, input=text.encode(), cwd=ROOT)


def peers(frame):
    """The fixture is at epoch 1, and `frame` makes its epoch 2."""

    def piece(data):
        escaped = "".join(f"\\{byte:03o}" for byte in data)
        return f'frames {{ first_epoch: 2 last_epoch: 2 size: {len(frame)} data: "{escaped}" }}'

    def reply(rows):
        arrays = [{"name": "x", "shape": [rows, 2]}, {"name": "t", "dtype": 14, "shape": [rows, 1]}]
        chunk = bytes(8 * rows) + struct.pack(f"<{rows + 1}q", 0, *[1] * rows) + b"a"
        return encode("Reply", header={"arrays": arrays}, chunk=chunk[:5]), encode(
            "Reply", chunk=chunk[5:]
        )

    marks = 'marks { tags { key: "t" value: 2 } purged_below: 2 }'
    conversations = [
        [f"committed_epoch: 2 {marks} {piece(frame)}"],
        [
            f"committed_epoch: 1 more: true {piece(frame[:9])}",
            piece(frame[9:]),
            "committed_epoch: 2",
        ],
    ]
    greeting = follow_response("term: 1")
    copy = [encode("FilePiece", name="MANIFEST", data=b"AETHMANI")]
    return [
        *(joined(0, greeting, *map(follow_response, texts)) for texts in conversations),
        joined(2, follow_response("lineage { identity: 1 epoch: 5 runs { key: 1 value: 3 } }")),
        joined(0, greeting, follow_response("too_far_behind: true"), *copy),
        joined(1, *(one for both in zip(reply(2), reply(1), strict=True) for one in both)),
    ]


def make_seeds(scratch):
    """By the name of the parser. It leaves the graphs that they refer to in `scratch`."""
    make_fixture(scratch / "fixture")
    log, frame = make_log(scratch, "logged", write_everything)
    _, types_frame = make_log(scratch, "retyped", write_what_datagrams_cannot)
    ag.Graph.from_edges(4, [0, 1, 1], [1, 3, 2], weights=[1, 2, 3]).save(scratch / "one.bin")
    typed = {BUYS: ([0, 1], [1, 0]), LIKES: ([0], [1])}
    ag.HeteroGraph.from_edge_arrays({"user": 2, "item": 2}, typed).save(scratch / "typed.bin")
    arrays = [np.eye(2), np.eye(3, dtype=">f4").T[:2], np.asfortranarray(np.ones((2, 3), bool))]
    return {
        "graph": [(scratch / name).read_bytes() for name in ("one.bin", "typed.bin")],
        "features": [
            *map(Path.read_bytes, sorted(scratch.glob("fixture/*.col"))),
            *map(import_seeds.npy, arrays),
        ],
        "directory": directories(scratch),
        "log": [
            *(log, frame, types_frame, agwal((0, 1), (2, 1))),
            *map(Path.read_bytes, sorted(GOLDEN.glob("*/aeth-log-*"))),
        ],
        "settings": settings(scratch),
        "text": import_seeds.texts(),
        "shards": import_seeds.shards(),
        "tables": import_seeds.tables(),
        "sqlite": import_seeds.databases(scratch),
        "arrow": import_seeds.streams(),
        "datagram": datagrams(),
        "kafka": events(),
        "request": writes() + queries(),
        "reply": replies(),
        # With an expiry, a mutation that adds billions of nodes would time out.
        "peer": peers(types_frame),
    }
