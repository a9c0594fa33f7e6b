"""Attributes that are dropped, renamed, replaced and added to, while they are read."""

import sys
import threading

import grpc
import numpy as np
import pytest
from support import one_batch, run

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from rigs.stubs import encode


def test_drop_rename_and_replace(live):
    live.replace_attribute("a", np.arange(5))
    live.replace_attribute("b", np.ones((5, 2), np.float16))
    loader = NeighborLoader(live, [1], batch_size=5)
    with live.snapshot() as before:
        live.drop_attribute("a")
        live.rename_attribute("b", "a")
        live.update_features("a", [1], [[2, 3]])
        for _ in range(2):
            (batch,) = loader
            assert ("b" in batch, batch.a[:2].tolist()) == (False, [[1, 1], [2, 3]])
            assert before.get_features("a", [4]).tolist() == [4]
            live.checkpoint()
    for cause, call in {
        "4 rows.*5 ids": lambda: live.replace_attribute("a", np.ones(4)),
        'no attribute "b"': lambda: live.drop_attribute("b"),
        "exists already": lambda: live.rename_attribute("a", "a"),
    }.items():
        with pytest.raises(ag.InvalidArgumentError, match=cause):
            call()
    live.replace_attribute("a", [7], pad=True)
    assert live.get_features("a", [0, 4]).tolist() == [7, 0]


def test_a_replacement_may_come_from_a_file_that_then_changes(live, tmp_path):
    rows = np.arange(10, dtype=np.float32).reshape(5, 2)
    np.save(tmp_path / "x.npy", rows)
    ag.save_features(tmp_path / "x.bin", rows + 1)
    for name, added in ("x.npy", 0), ("x.bin", 1):
        live.replace_attribute("x", str(tmp_path / name))
        (tmp_path / name).write_bytes(b"no array")
        assert live.get_features("x", range(5)).tolist() == (rows + added).tolist()
    for name in "x.npy", "absent":
        with pytest.raises(ag.Error, match=name):
            live.replace_attribute("x", tmp_path / name)


def test_readers_see_no_mix_while_a_table_over_the_message_limit_is_replaced(serve, tmp_path):
    daemon = serve(tmp_path / "graph")
    graph, nodes, seen = ag.connect(daemon.address), 560_000, set()
    graph.add_nodes(nodes)
    graph.add_attribute("x", "float32", 128)
    rows = np.ones((nodes, 128), np.float32)
    assert rows.nbytes > 256 << 20
    writer = threading.Thread(target=graph.replace_attribute, args=["x", rows])
    writer.start()
    while writer.is_alive():
        seen.add(tuple(np.unique(graph.get_features("x", range(0, nodes, 999)))))
    assert seen <= {(0,), (1,)}
    daemon.process.kill()
    assert ag.Graph.load(tmp_path / "graph").get_features("x", [0, nodes - 1]).all()


@pytest.mark.parametrize("pieces", [[], [b"1234"], [b"12345", b"6"], [b"123456"]])
def test_pieces_that_do_not_match_the_rows_change_nothing(serve, pieces):
    daemon = serve(ag.Graph.from_edges(5, [], []))
    rows = {"name": "x", "dtype": "DTYPE_UINT8", "shape": [5]}
    first = encode("WritePiece", request={"operations": [{"replace_attribute": {"rows": rows}}]})
    with grpc.insecure_channel(daemon.address, [("grpc.enable_http_proxy", 0)]) as channel:
        call = channel.stream_unary("/aethergraph.v1.GraphService/WriteInPieces")
        with pytest.raises(grpc.RpcError, match="do not match"):
            call(iter([first, *(encode("WritePiece", data=data) for data in pieces)]), 10)
    assert ag.connect(daemon.address).current_epoch == 0


def test_additions_count_each_row_and_refuse_an_overflow(live):
    live.add_attribute("n", "int8", 2)
    live.update_features("n", [1, 1, 2], [[1, 2], [3, 4], [100, 0]], op="add")
    with pytest.raises(ag.InvalidArgumentError, match="int8"):
        live.update_features("n", [1, 2], [[1, 1], [100, 0]], op="add")
    assert live.get_features("n", [1, 2]).tolist() == [[4, 6], [100, 0]]


def test_two_processes_add_to_one_row(serve):
    graph = ag.Graph.from_edges(1, [], [])
    graph.set_features("n", [0])
    address = serve(graph).address
    script = f"""import aethergraph as ag
graph = ag.connect({address!r})
for _ in range(300): graph.update_features("n", [0], [1], op="add")"""
    threads = [threading.Thread(target=run, args=[sys.executable, "-c", script]) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert ag.connect(address).get_features("n", [0]).tolist() == [600]


def test_edges_without_attributes_gain_some(live):
    live.insert_edges([3, 1], [0, 0])
    live.checkpoint()
    live.insert_edges([2], [0])
    with pytest.raises(ag.InvalidArgumentError, match="commit add_attribute first"):
        live.replace_attribute("edge_attr", [1, 2, 3])
    live.add_attribute("edge_attr", "int64")
    live.update_features("edge_attr", live.edge_ids(), live.edges()[0] * 10)
    for _ in range(2):
        batch = one_batch(live, [-1], [0])
        assert (batch.e_id.tolist(), batch.edge_attr.tolist()) == ([0, 1, 2], [10, 20, 30])
        live.checkpoint()


def test_a_reverse_type_follows_a_replacement_or_refuses_it(shop):
    shop.replace_attribute("stars", np.int8([1, 2, 3]), edge_type="rates")
    for edge_type in "rates", "rev_rates":
        with pytest.raises(ag.InvalidArgumentError, match="reverse"):
            shop.replace_attribute("stars", [1.0, 2.0, 3.0], edge_type=edge_type)
    shop.insert_edges([1], [0], [4], stars=[5], edge_type="rates")
    assert shop.get_features("stars", [0, 3], edge_type="rev_rates").tolist() == [0, 5]


def test_a_transaction_may_replace_rows_for_the_nodes_that_it_creates(shop):
    with shop.transaction() as t:
        t.ensure_nodes(ag.External("cy"), node_type="user")
        t.replace_attribute("x", [0.5, 1.5, 2.5])
        t.update_features("x", ag.External("cy"), [0.25], op="add")
    assert shop.get_features("x", [2]).tolist() == [2.75]
