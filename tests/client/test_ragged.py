"""Attributes of varying length: text, lists of numbers and lists of text."""

import json
import shutil
import struct
import threading

import grpc
import numpy as np
import pandas as pd
import pytest
import torch
from support import ROOT, eventually, one_batch, random_graph, ring, run
from torch_geometric.data import Data
from torch_geometric.nn import SAGEConv

import aethergraph as ag
from aethergraph.pytorch import FeatureStore, NeighborLoader, ShaDowKHopSampler, infer
from rigs.kafka import MockCluster
from rigs.metrics import dropped
from rigs.stubs import encode, write_request

COLUMNS = {
    "title": ["Heat", "", "Amélie 🎬", "a\0b", "12"],
    "genres": [["Crime", "Drama"], [], [""], ["é", "", "x"], ["Noir"]],
    "tokens": [[1, 2, 3], [], [-4], [2**62, 5], [6]],
}
EMPTY = {"title": "", "genres": [], "tokens": []}
NOTES = ["zero", "one", "", "three", "four"]
GOLDEN = ROOT / "tests/golden/ragged-v1"


def movies():
    return ring(5, x=np.eye(5, 2), **COLUMNS, y=range(5), edge_note=NOTES)


def read(graph, ids=range(5)):
    return {name: graph.get_features(name, ids) for name in COLUMNS}


def rows_at(ids, columns=COLUMNS):
    return {name: [rows[i] for i in ids] for name, rows in columns.items()}


def random_columns(count, seed=0):
    rng = np.random.default_rng(seed)
    tokens = [rng.integers(1000, size=size).tolist() for size in rng.integers(9, size=count)]
    genres = [[f"é{token}" for token in row] for row in tokens]
    return {"title": [*map(" ".join, genres)], "genres": genres, "tokens": tokens}


def test_lookups_give_text_and_lists(host):
    graph = host(movies())
    assert list(graph.schema.node_types["node"].attributes.items()) == [
        ("x", ag.Attribute("float64", (2,))),
        ("title", ag.Attribute("text", ())),
        ("genres", ag.Attribute("list[text]", ())),
        ("tokens", ag.Attribute("list[int64]", ())),
        ("y", ag.Attribute("int64", ())),
    ]
    for ids in range(5), [3, 3, 0], [1], []:
        assert read(graph, ids) == rows_at(ids)
    assert graph.get_features("edge_note", [4, 1]) == ["four", "one"]
    raw = graph.get_features("tokens", [3, 1, 0], raw=True)
    assert (raw.values.tolist(), raw.offsets.tolist()) == ([2**62, 5, 1, 2, 3], [0, 2, 2, 5])
    assert (raw.offsets.dtype, raw.num_rows, raw.dtype) == (np.int64, 3, "list[int64]")
    assert raw.values.ctypes.data == raw.offsets.ctypes.data + 32  # Both are views of the reply.
    assert graph.get_features("genres", [0], raw=True).values.tobytes() == b"Crime\xffDrama\xff"


@pytest.mark.parametrize(
    ("values", "store", "dtype", "rows"),
    [
        (np.array(["a", "bc"]), None, "text", ["a", "bc"]),
        (pd.Series(["a", "bc"]), None, "text", ["a", "bc"]),
        (pd.Series([["a"], ["b"]]), None, "list[text]", [["a"], ["b"]]),
        (pd.Series([[1], [2]]), None, "list[int64]", [[1], [2]]),
        (((), ("a",)), None, "list[text]", [[], ["a"]]),
        ([[], [0.5, 1]], None, "list[float64]", [[], [0.5, 1]]),
        ([[], [0.5, 1]], "bf16", "list[bfloat16]", [[], [0.5, 1]]),
        ([[True], []], None, "list[bool]", [[True], []]),
        ([[1], [2]], "list[int8]", "list[int8]", [[1], [2]]),
        (np.eye(2), list[int], "list[int64]", [[1, 0], [0, 1]]),
        ([[], []], list[str], "list[text]", [[], []]),
        ([torch.ones(2, requires_grad=True), torch.ones(0)], None, "list[float32]", [[1, 1], []]),
        (
            ag.Ragged(torch.tensor([7, 8]), torch.tensor([0, 0, 2])),
            None,
            "list[int64]",
            [[], [7, 8]],
        ),
        (ag.Ragged([104, 105], [0, 2, 2], "text"), None, "text", ["hi", ""]),
    ],
)
def test_the_forms_that_rows_may_come_in(values, store, dtype, rows):
    graph = ring(2)
    graph.set_features("a", values, store=store)
    assert graph.schema.node_types["node"].attributes["a"].dtype == dtype
    assert graph.get_features("a", [0, 1]) == rows
    assert graph.get_features("a", [1, 0], raw=True).take([1, 0]).tolist() == rows


def utf8(data, dtype="text"):
    return ag.Ragged(np.frombuffer(data, np.uint8), [0, 0, len(data)], dtype)


@pytest.mark.parametrize(
    ("values", "store", "message"),
    [
        (["a", None], None, 'row 1 needs text, not "None"'),
        ([["a"], "b"], None, "row 1 needs a list"),
        ([["a"], [1]], None, "row 1 needs text"),
        ([[1], [2, "b"]], None, "numbers or bools"),
        ([[[1]], [[1], [2]]], None, "flat lists"),
        (["a", "\ud800"], None, "row 1 is not valid Unicode"),
        (["a"], None, "has 1 rows"),
        (["a", "b"], "f32", "text cannot be stored as float32"),
        ([[1], []], "q8", "cannot be stored as q8"),
        ([[300], []], "int8", "300 cannot be stored as int8"),
        ([1, 2], "text", "int64 cannot be stored as text"),
        (utf8(b"\xc3"), None, "row 1 is not valid UTF-8"),
        (utf8(b"\xed\xa0\x80"), None, "row 1 is not valid UTF-8"),
        (utf8(b"\xf4\x90\x80\x80"), None, "row 1 is not valid UTF-8"),
        (utf8(b"a\xffb", "list[text]"), None, "0xFF after each item"),
        (ag.Ragged([1, 2], [0, 1, 3]), None, "must run from 0 to 2"),
        (ag.Ragged([1, 2], [0, -1, 2]), None, "must ascend"),
        (ag.Ragged([1, 2], []), None, "one more offset than rows"),
    ],
)
def test_bad_rows_are_refused(values, store, message):
    for graph in ring(2), ag.DynamicGraph(2):
        with pytest.raises(ag.InvalidArgumentError, match=message):
            graph.set_features("a", values, store=store)
        assert not graph.schema.holders("a")


def test_the_limits_of_a_row_and_of_a_reply(serve):
    graph = ring(2, title=["a" * (16 << 20), ""])
    with pytest.raises(ag.LimitError, match="row 1 takes 16777217 bytes"):
        graph.set_features("title", ["", "a" * ((16 << 20) + 1)])
    served = ag.connect(serve(graph, "--max-reply=20M").address)
    assert len(served.get_features("title", [0, 1, 1])[0]) == 16 << 20
    with pytest.raises(ag.LimitError, match="reply would take"):
        served.get_features("title", [0, 0])
    served.replace_attribute("title", ["b", "c" * (5 << 20)])  # This travels in pieces.
    assert served.get_features("title", [1, 0]) == ["c" * (5 << 20), "b"]


@pytest.mark.parametrize("cache", [None, "all"])
def test_batches_have_them_when_they_are_named(host, cache):
    graph, columns = random_graph(), random_columns(2000)
    notes = [*map(str, range(20_000))]
    for name, rows in (columns | {"edge_note": notes}).items():
        graph.set_features(name, rows)
    graph, seeds = host(graph), list(range(200))
    assert not {*one_batch(graph, [5], seeds, feature_cache=cache).keys()} & {*columns, "edge_note"}
    options = {"attrs": ["x", *columns, "edge_note"], "seed": 1, "feature_cache": cache}
    batch, raw = (one_batch(graph, [5, 5], seeds, raw=raw, **options) for raw in (False, True))
    assert {name: batch[name] for name in columns} == rows_at(batch.n_id, columns)
    assert batch.edge_note == [notes[i] for i in batch.e_id]
    assert {name: raw[name].tolist() for name in columns} == rows_at(batch.n_id, columns)
    assert raw.to("meta").tokens.values.is_meta
    sample = ag.NeighborSampler(graph, ag.SamplingConfig([3], attrs=["title"])).sample_neighbors(
        [1]
    )
    assert sample.attrs == {"title": [columns["title"][i] for i in sample.n_id]}


@pytest.mark.parametrize("raw", [False, True])
def test_other_ways_to_a_batch(device, raw):
    options = {"attrs": list(COLUMNS), "raw": raw, "device": device}
    for batch in (
        one_batch(movies(), [1], [3, 0], **options),
        one_batch(movies(), [1], [3, 0], transform_sampler_output=reverse_nodes, **options),
        *ShaDowKHopSampler(movies(), 2, 2, batch_size=5, **options),
    ):
        batch.to("cpu")
        found = {name: batch[name].tolist() if raw else batch[name] for name in COLUMNS}
        assert found == rows_at(batch.n_id)


def reverse_nodes(output):
    output.node = output.node.flip(0)
    return output


def test_from_pyg_takes_them():
    edges = torch.tensor([[0, 1, 2], [1, 2, 3]])
    data = Data(edge_index=edges, num_nodes=5, **COLUMNS, edge_note=NOTES[:3], odd=[None] * 5)
    with pytest.warns(UserWarning, match=r"left out.*: odd$"):
        graph = ag.Graph.from_pyg(data)
    names = [*COLUMNS, "edge_note"]
    (ours,) = NeighborLoader(graph, [-1, -1], [3], attrs=names)
    assert {name: ours[name] for name in COLUMNS} == rows_at([3, 2, 1])
    assert ours.edge_note == [NOTES[2], NOTES[1]]
    features = FeatureStore(graph)
    assert features.get_all_tensor_attrs() == []
    assert features[None, "title", [2]] == ["Amélie 🎬"]


def test_reordering_moves_them():
    order = [3, 0, 4, 2, 1]
    permuted = movies().permute(order)
    assert read(permuted) == rows_at(order)
    assert permuted.get_features("edge_note", range(5)) == NOTES


def test_what_needs_numbers_refuses_them(tmp_path):
    graph = ag.DynamicGraph.from_graph(movies())
    for call, message in (
        (lambda: one_batch(graph, [1], [0], weight_attr="edge_note"), "one number a row, not text"),
        (lambda: one_batch(graph, [1], [0], time_attr="tokens"), r"not list\[int64\]"),
        (lambda: graph.random_walks([0], 1, weight_attr="edge_note"), "not text"),
        (lambda: one_batch(graph, [1], [0], partitions="tokens"), "rows of one size"),
        (lambda: infer(graph, [SAGEConv(2, 2)], attribute="tokens"), "a layer takes numbers"),
        (lambda: graph.update_features("tokens", [0], [[1]], op="add"), "can only be set"),
        (lambda: graph.update_features("y", [0], ["1"]), "text cannot be stored as int64"),
        (lambda: graph.update_features("title", [0], [1]), "int64 cannot be stored as text"),
        (lambda: graph.update_features("tokens", [0, 1], [1, 2]), "without a list for each row"),
        (lambda: graph.update_features("title", [0, 1], ["a"]), "needs 2 rows, not 1"),
        (lambda: graph.add_attribute("title", "int8"), "exists already, as text"),
        (lambda: graph.add_attribute("new", "text", 3), "have no shape"),
        (lambda: graph.insert_edges([0], [2], timestamps=["noon"]), "text cannot be stored"),
        (lambda: ring(2, a=["a", "b"]).save(tmp_path / "g.bin"), "cannot hold the attribute"),
        (lambda: ag.save_features(tmp_path / "f", ["a"], "f32"), "numbers"),
    ):
        with pytest.raises(ag.InvalidArgumentError, match=message):
            call()
    assert graph.current_epoch == 0


@pytest.mark.parametrize(
    "row", [pd.DataFrame({"a": [1]}), [torch.ones((), requires_grad=True)], [{"a": 1}]]
)
def test_from_pyg_leaves_out_lists_of_other_things(row):
    data = Data(edge_index=torch.tensor([[0], [1]]), num_nodes=3, other=[row] * 3)
    with pytest.warns(UserWarning, match="cannot hold them: other"):
        ag.Graph.from_pyg(data)


def test_datagrams_refuse_them(serve):
    daemon = serve(movies(), "--udp=127.0.0.1:0")
    with (
        ag.EventSender(daemon.addresses["udp"]) as sender,
        pytest.raises(ag.InvalidArgumentError, match="a datagram cannot carry text"),
    ):
        sender.update_features("title", [0], ["new"])


def test_a_datagram_of_numbers_does_not_set_lists(serve):
    daemon = serve(movies(), "--udp=127.0.0.1:0")
    with ag.EventSender(daemon.addresses["udp"]) as sender:
        sender.update_features("tokens", [0], [[7, 8]])
    eventually(lambda: dropped(daemon) == {"invalid": 1})
    assert read(ag.connect(daemon.address)) == COLUMNS


def test_events_from_kafka_write_them(serve, capfd):
    refused = {
        "int64 cannot be stored as text": {"id": 0, "title": 5},
        "text cannot be stored as int64": {"id": 0, "y": "five"},
        "expected text, not null": {"id": 0, "genres": ["a", None]},
        "needs 1 rows, not 2": {"id": 0, "title": ["a", "b"]},
        "without a list for each row": {"id": [0, 1], "tokens": [1, 2]},
        "too large to read exactly": {"id": [0, 1], "tokens": [[1e17], []]},
        "can only be set": {"op": "add", "id": 0, "tokens": [1]},
    }
    events = [
        {"id": 0, "title": "007", "genres": ["1", "2"], "tokens": ["3", 4], "y": "007"},
        {"id": [1, 2], "title": ["é\n", ""], "genres": [[], ["a", "b"]], "tokens": [[5], []]},
        {"id": [3, 4], "genres": [["8"], ["9"]], "tokens": [[6, 7], [8, 9]]},
        [{"id": 3, "title": "three"}, {"id": 4, "title": "four"}, {"id": 4, "genres": []}],
        *refused.values(),
        [{"src": 0, "dst": 2, "edge_note": "a"}, {"src": 0, "dst": 3, "edge_note": "bc"}],
    ]
    note = {"name": "edge_note", "texts": ["last"]}
    last = write_request({"insert_edges": {"src": [0], "dst": [4], "attributes": [note]}})
    with MockCluster() as kafka:
        source = kafka.create("events")
        kafka.produce("events", [*(json.dumps(event).encode() for event in events), last])
        daemon = serve(movies(), f"--kafka={source}")
        graph = ag.connect(daemon.address)
        eventually(lambda: graph.num_edges == 8)
        assert read(graph) == {
            "title": ["007", "é\n", "", "three", "four"],
            "genres": [["1", "2"], [], ["a", "b"], ["8"], []],
            "tokens": [[3, 4], [5], [], [6, 7], [8, 9]],
        }
        assert graph.get_features("y", [0]).tolist() == [7]
        assert graph.get_features("edge_note", [5, 6, 7]) == ["a", "bc", "last"]
        daemon.stop()
    log = capfd.readouterr().err
    assert [error for error in refused if error not in log] == []


def declare(graph):
    for name, dtype in ("title", str), ("genres", "list[text]"), ("tokens", "list[int64]"):
        graph.add_attribute(name, dtype)


def test_live_writes_and_snapshots(live):
    declare(live)
    blank = live.snapshot()
    with live.transaction() as writes:
        for name, rows in COLUMNS.items():
            writes.update_features(name, [0, *range(5)], [rows[2], *rows])
    first = live.snapshot()
    assert live.add_nodes(1) == 5
    live.update_features("tokens", [0, 1], np.array([[7, 8], [9, 10]], np.int8))
    live.update_features("genres", [1], ["One", "list"])
    live.update_features("genres", [0], [[]])
    live.update_features("title", [], [])
    expected = {name: [*rows, EMPTY[name]] for name, rows in COLUMNS.items()}
    expected["tokens"][:2], expected["genres"][:2] = [[7, 8], [9, 10]], [[], ["One", "list"]]
    for _ in range(2):
        assert read(blank) == {name: [row] * 5 for name, row in EMPTY.items()}
        assert read(first) == COLUMNS
        assert read(live, range(6)) == expected
        live.compact()
    with live.transaction() as writes:
        writes.replace_attribute("tokens", ["now", "text"], pad=True)
        writes.update_features("tokens", [4], ["too"])
        writes.drop_attribute("title")
        writes.rename_attribute("tokens", "title")
    assert live.get_features("title", range(6)) == ["now", "text", "", "", "too", ""]
    assert read(first) == COLUMNS


def test_edges_and_their_reverses(shop):
    shop.add_attribute("review", "text", edge_type="rates")
    shop.insert_edges([1, 0], [0, 0], [8, 9], review=["good", "bad"], edge_type="rates")
    shop.update_features("review", [1], ["late"], edge_type="rates")
    shop.delete_edges_by_id([0, 2], edge_type="rates")
    for _ in range(2):
        assert shop.get_features("review", [1, 3, 4], edge_type="rates") == ["late", "good", "bad"]
        assert shop.get_features("review", [3, 4], edge_type="rev_rates") == ["good", "bad"]
        shop.checkpoint(purge=True)
    shop.replace_attribute("review", list("abcde"), edge_type="rates")
    assert shop.get_features("review", [1, 3, 4], edge_type="rates") == list("bde")


def test_they_are_recovered_tagged_and_backed_up(tmp_path):
    columns, rng = random_columns(3000), np.random.default_rng(1)
    ring(3000, **columns).save(path := tmp_path / "graph")
    tagged = {}
    for step, finish in enumerate(["close", "checkpoint", "compact", "close"]):
        with ag.DynamicGraph.open(path) as graph:
            assert read(graph, range(3000)) == columns
            ids = rng.integers(3000, size=20)
            for name, rows in random_columns(20, step + 1).items():
                graph.update_features(name, ids, rows)
                for node, row in zip(ids, rows, strict=True):
                    columns[name][node] = row
            graph.tag(str(step))
            tagged[str(step)] = rows_at(range(3000), columns)
            graph.backup(tmp_path / f"backup-{step}")
            getattr(graph, finish)()
    for tag, expected in tagged.items():
        for copy in ag.Graph.load(path, tag=tag), ag.Graph.load(tmp_path / f"backup-{tag}"):
            assert read(copy, range(3000)) == expected


@pytest.mark.parametrize("merged", [False, True])
def test_a_purge_leaves_no_byte_of_them(tmp_path, merged):
    def on_disk():
        return b"SECRET" in b"|".join(file.read_bytes() for file in path.iterdir())

    ring(100).save(path := tmp_path / "graph")
    with ag.DynamicGraph.open(path) as graph:
        declare(graph)
        graph.add_attribute("edge_note", "text")
        graph.update_features("title", [1, 2], ["SECRET name", "kept"])
        graph.update_features("genres", [1], [["SECRET"]])
        graph.update_features("edge_note", [1, 50, 60], ["SECRET to", "SECRET alone", "kept"])
        if merged:
            graph.compact()
        graph.delete_nodes([1])
        graph.delete_edges([50], [51])
        assert on_disk()
        graph.checkpoint(purge=True)
        assert not on_disk()
        graph.replace_attribute("again", ["", "SECRET"], pad=True)
        graph.checkpoint(purge=True)
        assert not on_disk()
    static = ag.Graph.load(path)
    assert static.get_features("title", [2]) == static.get_features("edge_note", [60]) == ["kept"]
    static.set_features("title", ["SECRET" if node == 1 else "a" for node in range(100)])
    static.set_features("edge_note", ["SECRET" if edge == 50 else "b" for edge in range(100)])
    static.save(path)
    assert not on_disk()


def test_readers_see_whole_rows_and_old_ones_are_freed():
    graph, torn, done = ag.DynamicGraph(50), [], threading.Event()
    graph.add_attribute("title", "text")
    empty = graph.schema.bytes

    def keep_reading():
        while not done.is_set():
            if len({*graph.get_features("title", range(50))}) != 1:
                torn.append(True)

    (reader := threading.Thread(target=keep_reading)).start()
    for epoch in range(300):
        graph.update_features("title", range(50), [f"{epoch:03}" * (1000 + epoch)] * 50)
    done.set()
    reader.join()
    graph.update_features("title", [0], [""])
    graph.update_features("title", [1], [""])
    assert not torn
    assert 48 * 3900 < graph.schema.bytes - empty < 1 << 20  # In all, 50 MB have been written.


def test_damaged_offsets_and_text_are_errors(tmp_path):
    ring(5, title=COLUMNS["title"]).save(path := tmp_path / "graph")
    (file,) = path.glob("*attribute0.col")
    data = bytearray(file.read_bytes().replace(b"Heat", b"He\xc3t"))
    struct.pack_into("<q", data, 512 + 8 * 3, 1 << 40)
    file.write_bytes(data)
    with pytest.raises(ag.CorruptDataError, match="checksum"):
        ag.Graph.load(path)
    graph = ag.Graph.load(path, validation="header_only")
    assert graph.get_features("title", [4]) == ["12"]
    for node, message in (0, "not valid UTF-8"), (2, "offsets of row 2"), (3, "offsets of row 3"):
        with pytest.raises(ag.CorruptDataError, match=message):
            graph.get_features("title", [node])


def test_a_stock_client_writes_them_and_an_older_one_passes_them_by(serve):
    daemon = serve(movies())
    graph, service = ag.connect(daemon.address), "/aethergraph.v1.GraphService/"

    def update(**rows):
        request = write_request({"update_features": {"ids": [0], "rows": rows}})
        channel.unary_unary(service + "Write")(request, 10)

    with grpc.insecure_channel(daemon.address, [("grpc.enable_http_proxy", 0)]) as channel:
        update(name="title", texts=["Ran"])
        update(name="tokens", dtype=23, shape=[1, 2], data=struct.pack("<4q", 0, 2, 8, 9))
        assert read(graph, [0]) == {
            "title": ["Ran"],
            "genres": [["Crime", "Drama"]],
            "tokens": [[8, 9]],
        }
        for shape, data in ([1, 2], bytes(8)), ([], b""), ([1], bytes(16)), ([1, 2**63], bytes(16)):
            with pytest.raises(grpc.RpcError, match="tokens"):
                update(name="tokens", dtype=23, shape=shape, data=data)
        schema = channel.unary_unary(service + "GetSchema")(b"", 10)
    # The list that every release reads has only the dense attributes, side by side.
    dense = [{"name": "x", "dtype": 3, "row_shape": [2]}, {"name": "y", "dtype": 7}]
    assert encode("Type", name="node", count=5, attributes=dense) in schema


def test_show_and_info(tmp_path):
    movies().save(path := tmp_path / "graph")
    report = json.loads(run("aethergraph", "show", path, 3, "--json", "--max-values=2").stdout)
    shown = {"x": [0, 0], "title": "a\0b", "genres": ["é", ""], "tokens": [str(2**62), 5], "y": 3}
    assert (report["attributes"], report["values_left_out"]) == (shown, {"genres": 1})
    assert report["edge_types"][0]["edges"][0]["attributes"] == {"edge_note": "three"}
    assert r"title: 'a\x00b'" in run("aethergraph", "show", path, 3).stdout
    assert "genres: list[text] [5]" in run("aethergraph", "info", path).stdout


def write_golden(path):
    movies().save(path)
    with ag.DynamicGraph.open(path) as graph, graph.transaction() as writes:
        writes.update_features("genres", [1], [["New"]])
        writes.add_attribute("edge_scores", "list[float32]")
        writes.insert_edges([0], [2], edge_note=["five"], edge_scores=[[0.5, 2]])


def test_the_stored_form_stays_the_same(tmp_path):
    graph = ag.Graph.load(shutil.copytree(GOLDEN, tmp_path / "golden"))
    assert read(graph, [0, 2, 3, 4]) == rows_at([0, 2, 3, 4])
    assert graph.get_features("genres", [1]) == [["New"]]
    assert graph.get_features("edge_note", range(6)) == [*NOTES, "five"]
    assert graph.get_features("edge_scores", [4, 5]) == [[], [0.5, 2]]
    write_golden(tmp_path / "new")
    for file in GOLDEN.glob("*.col"):
        assert (tmp_path / "new" / file.name).read_bytes() == file.read_bytes()
