"""Live graphs: in memory, on a directory, and through the daemon."""

import multiprocessing
import threading
import time

import numpy as np
import pytest
import torch
from support import agwal, as_bytes, global_edges, graph_of, one_batch, ring

import aethergraph as ag
from aethergraph.pytorch import FeatureStore, NeighborLoader


def test_inserts_and_deletes(live):
    epoch = live.current_epoch
    live.insert_edges([0, 0, 0, 3], [2, 1, 2, 1])
    live.insert_edge(0, 1)
    assert (live.num_edges, live.neighbors(0).tolist(), live.current_epoch) == (
        3,
        [1, 2],
        epoch + 2,
    )
    for _ in range(2):
        batch = one_batch(live, [-1], [1])
        assert (global_edges(batch), batch.e_id.tolist()) == ([(0, 1), (3, 1)], [-1, -1])
        assert batch.graph_epoch == epoch + 2
        live.compact()
    live.delete_edges([0, 4], [1, 4])
    assert (live.has_edge(0, 1), live.in_neighbors(1).tolist(), live.degree(0)) == (False, [3], 1)


def test_times_weights_and_attributes_follow_their_edges(live):
    live.add_attribute("edge_attr", np.float16, 2)
    live.insert_edges(
        [1, 1], [0, 0], timestamps=[9, 4], weights=[0.5, 2], edge_attr=[[1, 2], [3, 4]]
    )
    live.insert_edges([2], [0], timestamps=[6], weights=[3])
    live.update_features("edge_weight", [0], [7])
    for _ in range(2):
        batch = one_batch(live, [-1], [0])
        assert (batch.e_id.tolist(), batch.time.tolist()) == ([1, 2, 0], [4, 6, 9])
        assert batch.edge_weight.tolist() == [2, 3, 7]
        assert batch.edge_attr.tolist() == [[3, 4], [0, 0], [1, 2]]
        live.checkpoint()
    live.delete_edges([1], [0])
    live.checkpoint()
    live.insert_edges([1], [0], timestamps=[7], weights=[1])
    assert one_batch(live, [-1], [0]).e_id.tolist() == [2, 3]
    with pytest.raises(ValueError, match='"time"'):
        live.insert_edges([1], [0], weights=[1])


def test_a_transaction_is_one_epoch_in_call_order(live):
    epoch = live.current_epoch
    with live.transaction() as t:
        t.add_attribute("x", torch.bfloat16, (2,))
        first = t.add_nodes(2)
        t.insert_edges([first, 0], [0, 1])
        t.delete_edges([0], [1])
        t.update_features("x", [first], np.array([[1.5, 2]]))
        assert live.num_nodes == 5
    assert (first, t.epoch, live.num_edges) == (5, epoch + 1, 1)
    assert live.get_features("x", [5, 6]).tolist() == [[1.5, 2], [0, 0]]
    with pytest.raises(RuntimeError, match="ended"):
        t.add_nodes(1)


def test_a_failed_transaction_changes_nothing(live):
    def attempt(finish):
        with live.transaction() as t:
            t.insert_edges([t.add_nodes(1)], [0])
            finish(t)

    with pytest.raises(IndexError, match="destination 6"):
        attempt(lambda t: t.insert_edges([0], [6]))
    with pytest.raises(ZeroDivisionError):
        attempt(lambda t: 1 / 0)
    with pytest.raises(RuntimeError, match="another writer"):
        attempt(lambda t: live.add_nodes(1))
    assert (live.num_nodes, live.num_edges) == (6, 0)


def test_a_transaction_never_writes_into_another_writers_new_type(live):
    for add, name, other in (
        ("add_edge_type", ("node", "likes", "node"), ("node", "blocks", "node")),
        ("add_node_type", "user", "item"),
    ):
        t = live.transaction()
        getattr(t, add)(name)
        getattr(live, add)(other)
        with pytest.raises(RuntimeError, match="another writer"):
            t.commit()


def test_a_retried_transaction_gets_the_same_ids(live):
    for _ in range(2):
        with live.transaction(key="order-17") as t:
            assert (t.add_nodes(1), t.add_nodes(2)) == (5, 6)
    assert live.num_nodes == 8


def test_ids_stay_when_a_checkpoint_drops_the_rows_of_deleted_edges(live):
    live.insert_edges([0, 1, 2, 3], [4] * 4, [10, 11, 12, 13], [1, 2, 3, 4])
    for src, left in ((0, [1, 2, 3, 4]), (2, [1, 3, 4, 5])):
        live.delete_edges([src], [4])
        live.checkpoint()
        live.insert_edges([4], [4], [10 + left[-1]], [1 + left[-1]])
        batch = one_batch(live, [-1], [4], weighted=True)
        assert batch.e_id.tolist() == live.edge_ids().tolist() == left
        assert batch.time.tolist() == (9 + batch.edge_weight).tolist() == [10 + i for i in left]
    live.update_features("edge_weight", [2, 3, 5], [7, 8, 9])
    assert live.get_features("edge_weight", [1, 3, 5]).tolist() == [2, 8, 9]
    stored = FeatureStore(live).get_tensor(("node", "to", "node"), "time", None)
    assert stored.tolist() == [11, 13, 14, 15]
    with pytest.raises(IndexError, match="edge 2 has been deleted"):
        live.get_features("time", [2])


def test_a_sliding_window_of_timed_edges_takes_bounded_room(tmp_path):
    graph, sizes = ag.DynamicGraph.open(tmp_path / "live"), []
    graph.add_nodes(100)
    for step in range(10):
        graph.insert_edges(range(100), [step] * 100, timestamps=[step] * 100)
        graph.delete_edges(range(100), [(step - 2) % 100] * 100)
        graph.checkpoint()
        sizes.append(sum(file.stat().st_size for file in (tmp_path / "live").iterdir()))
    assert sizes[-1] < 1.01 * sizes[2]

    moved = graph.permute(range(99, -1, -1))
    moved.set_features(
        "edge_label", np.arange(moved.schema.edge_types["node", "to", "node"].id_bound)
    )
    moved.save(tmp_path / "moved")
    batch = one_batch(ag.Graph.load(tmp_path / "moved"), [-1], [90])
    assert batch.e_id.tolist() == batch.edge_label.tolist() == list(range(900, 1000))


def test_errors_after_a_drop_speak_of_public_ids(tmp_path):
    with ag.DynamicGraph.open(tmp_path) as live:
        live.add_nodes(4)
        live.add_attribute("edge_w", "float32")
        live.insert_edges([0, 1, 2, 3], [0] * 4, edge_w=[1, 1, 1, -1])
        live.delete_edges([0, 1], [0, 0])
        live.checkpoint()
    graph = ag.Graph.load(tmp_path)
    with pytest.raises(ValueError, match="edge 3 has the weight -1"):
        NeighborLoader(graph, [1], weight_attr="edge_w")
    with pytest.raises(ValueError, match="dimensions"):
        graph.set_features("edge_z", np.float32(1))

    (ids,) = tmp_path.glob("*public-ids*")
    ids.write_bytes(ids.read_bytes()[:-1] + b"\x01")
    with pytest.raises(ag.CorruptDataError, match="checksum"):
        ag.Graph.load(tmp_path, validation="offsets_only")
    with pytest.raises(ag.CorruptDataError, match="out of range"):
        ag.Graph.load(tmp_path, validation="header_only").edge_ids()


def test_a_loader_outlives_the_snapshot_or_connection_that_it_was_made_from(live):
    with live, live.snapshot() as snapshot:
        loaders = [NeighborLoader(graph, [1], batch_size=9) for graph in (live, snapshot)]
    assert [next(iter(loader)).batch_size for loader in loaders] == [5, 5]


def test_bad_weights_are_refused(live):
    live.insert_edges([0, 0], [1, 2], weights=[1, 1])
    with pytest.raises(ValueError, match="edge 1 has the weight nan"):
        live.update_features("edge_weight", [1], [np.nan])
    with pytest.raises(ValueError, match="edge 0 has the weight -1"):
        live.insert_edges([3], [1], edge_weight=[-1])


def test_bad_writes_name_their_cause(live):
    live.add_attribute("y", "int8")
    live.insert_edge(0, 1)
    for cause, write in {
        "2 sources but 1": lambda: live.insert_edges([0, 1], [1]),
        "300 cannot be stored": lambda: live.update_features("y", [0], [300]),
        r"shape \(1\)": lambda: live.update_features("y", [0], [1, 2]),
        "add_attribute": lambda: live.update_features("x", [0], [1]),
        "exists already": lambda: live.add_attribute("y", "float32"),
        "without times": lambda: live.insert_edges([0], [1], timestamps=[1]),
        "one int64": lambda: live.add_attribute("time", "int32", edge_type="to"),
        "too many": lambda: live.add_nodes(2**32),
        "no node type 'user'": lambda: live.add_nodes(1, node_type="user"),
    }.items():
        with pytest.raises(ValueError, match=cause):
            write()


def test_a_transaction_keeps_copies_and_names_an_earlier_mistake(live):
    ids, rows = np.array([1]), np.array([7])
    with live.transaction() as t:
        t.add_attribute("y", "int64")
        t.update_features("y", ids, rows)
        ids[0] = rows[0] = 2
    assert live.get_features("y", [1, 2]).tolist() == [7, 0]
    t = live.transaction()
    t.add_attribute("y", "int64", 3)
    with pytest.raises(ValueError, match="exists already"):
        t.update_features("y", [0], [[1, 2, 3]])


def test_new_types(live):
    triple = ("user", "rates", "node")
    live.add_node_type("user")
    live.add_edge_type(triple, timed=True, weighted=True)
    live.add_nodes(9, node_type="user")
    live.insert_edges([8], [4], [1], [0.5], edge_type=triple)
    live.checkpoint()
    assert live.schema.edge_types[triple].count == 1
    assert list(live.schema.edge_types[triple].attributes) == ["time", "edge_weight"]


def test_a_snapshot_stays_and_a_loader_on_the_graph_moves_on(live):
    live.add_attribute("y", "int64")
    live.insert_edges([1, 2, 3], [0, 0, 0])
    newest = NeighborLoader(live, [2], batch_size=99)
    with live.snapshot() as snapshot:
        before = as_bytes(NeighborLoader(snapshot, [2], seed=1))
        live.delete_edges([1, 2], [0, 0])
        live.update_features("y", [0], [7])
        live.checkpoint()
        live.add_nodes(1)
        assert as_bytes(NeighborLoader(snapshot, [2], seed=1)) == before
        assert (snapshot.num_edges, snapshot.epoch) == (3, live.current_epoch - 3)
    (batch,) = newest
    assert (global_edges(batch), batch.y[0], batch.batch_size) == ([(3, 0)], 7, 6)
    with pytest.raises(RuntimeError, match="closed"):
        snapshot.degree(0)


def test_threads_write_at_once(live):
    ids = []
    threads = [
        threading.Thread(target=lambda: ids.extend(live.add_nodes(1) for _ in range(25)))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(ids) == list(range(5, 105))


def test_a_write_above_4_mb(live):
    x = np.random.default_rng(0).random((2708, 1433), dtype=np.float32)
    live.add_attribute("x", "f32", 1433)
    live.update_features("x", live.add_nodes(2708) + np.arange(2708), x)
    np.testing.assert_array_equal(live.get_features("x", range(5, 2713)), x)


def test_a_directory_has_one_writer_and_any_number_of_readers(tmp_path):
    ring(3, y=[1, 2, 3]).save(tmp_path)
    with ag.DynamicGraph.open(tmp_path) as graph:
        graph.insert_edge(0, 2)
        with pytest.raises(RuntimeError, match="already open"):
            ag.DynamicGraph.open(tmp_path)
        reader = ag.Graph.load(tmp_path)
        graph.insert_edge(1, 0)
        reader.set_features("z", [4, 5, 6])
        assert (reader.num_edges, reader.neighbors(0).tolist()) == (4, [1, 2])
    with pytest.raises(RuntimeError, match="closed"):
        graph.insert_edge(2, 1)
    reopened = ag.DynamicGraph.open(tmp_path)
    assert (reopened.num_edges, reopened.current_epoch) == (5, 2)


def test_a_reader_may_index_the_log_in_both_directions(tmp_path):
    graph = ag.DynamicGraph.open(tmp_path, index="in")
    graph.insert_edge(graph.add_nodes(2), 1)
    with pytest.raises(RuntimeError, match='index="both"'):
        ag.Graph.load(tmp_path).neighbors(0)
    assert ag.Graph.load(tmp_path, index="both").neighbors(0).tolist() == [1]


def test_setting_an_attribute_of_a_static_graph_makes_a_new_epoch(tmp_path):
    graph = ag.Graph.from_edges(2, [0], [1], weights=[1], timestamps=[5])
    seen = []
    for value in 1, 2:
        graph.set_features("y", [value, value])
        batch = one_batch(graph, [1], [1])
        seen.append((batch.graph_epoch, batch.y[0].item()))
    assert seen == [(0, 1), (1, 2)]  # Nobody had seen epoch 0 when y was first set.

    graph.save(tmp_path)
    loaded = ag.Graph.load(tmp_path)
    loaded.set_features("y", [3, 3])
    assert (graph.schema.epoch, loaded.schema.epoch) == (1, 2)


def test_a_chosen_key_outlasts_ordinary_writes_and_goes_with_a_copy(serve, tmp_path):
    def write(graph):
        with graph.transaction(key="k") as t:
            t.insert_edges([0], [1], timestamps=[5])
        return graph.num_edges

    memory = ag.DynamicGraph(2)
    assert write(memory) == 1
    memory.save(tmp_path / "copy")
    for copy in ag.DynamicGraph.from_graph(memory), ag.DynamicGraph.from_graph(memory.to_graph()):
        assert write(copy) == 1

    # A client gives each ordinary write a random key. Those are made here, to need no sync each.
    keys = np.random.default_rng(0).integers(2**64, size=(70_000, 2), dtype=np.uint64).tolist()
    for key in keys:
        memory.transaction(key="{:016x}-{:016x}".format(*key)).commit()
    memory.save(tmp_path / "later")
    for path in "copy", "later":
        assert write(ag.connect(serve(tmp_path / path).address)) == 1
    assert write(memory) == 1


def test_a_live_copy_of_a_snapshot_is_refused_with_what_to_do(live):
    with live.snapshot() as snapshot, pytest.raises(ag.InvalidArgumentError, match="backup"):
        ag.DynamicGraph.from_graph(snapshot)


def test_keys_survive_loading_and_saving(tmp_path):
    for _ in range(2):
        with ag.DynamicGraph.open(tmp_path) as graph, graph.transaction(key="once") as t:
            t.add_nodes(1)
        ag.Graph.load(tmp_path).save(tmp_path)
    assert graph.num_nodes == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_closing_unlocks_the_directory_while_a_forked_child_lives(tmp_path):
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[60])
    with ag.DynamicGraph.open(tmp_path):
        child.start()
    try:
        assert ag.DynamicGraph.open(tmp_path).add_nodes(1) == 0
    finally:
        child.kill()
        child.join()


def test_a_symmetric_base_may_lose_its_symmetry(tmp_path):
    graph = ag.DynamicGraph.from_graph(ag.Graph.from_csr([0, 1, 2], [1, 0], symmetric=True))
    graph.delete_edges([0], [1])
    graph.save(tmp_path)
    for view in (graph, ag.Graph.load(tmp_path)):
        assert (view.degrees().tolist(), view.degrees(direction="in").tolist()) == ([0, 1], [1, 0])


def test_deleting_a_pair_removes_every_copy():
    graph = ag.DynamicGraph.from_graph(graph_of(3, "0>1 0>2 0>1"))
    graph.delete_edges([0], [1])
    assert (graph.num_edges, one_batch(graph, [-1], [0], direction="out").e_id.tolist()) == (1, [1])


def test_an_agwal_log_is_replayed_once_and_left_alone(tmp_path):
    (path := tmp_path / "edges.wal").write_bytes(log := agwal((0, 1), (0, 1), (2, 1), (3, 3))[:-5])
    with ag.DynamicGraph.open_with_wal(path, 4) as graph:
        assert (graph.in_neighbors(1).tolist(), graph.num_edges, graph.current_epoch) == (
            [0, 2],
            2,
            3,
        )
        graph.insert_edge(1, 3)
    assert ag.DynamicGraph.open_with_wal(path, 4).num_edges == 3
    assert path.read_bytes() == log
    assert ag.DynamicGraph.open_with_wal(tmp_path / "new.wal", 7).num_nodes == 7


@pytest.mark.parametrize(
    ("damaged", "nodes", "cause"),
    [(16, 4, "later release"), (40, 4, "offset 40"), (8, 4, "version 9"), (99, 2, "vertex 2")],
)
def test_a_bad_agwal_log_is_refused(tmp_path, damaged, nodes, cause):
    log = agwal((0, 1), (2, 1), (3, 3))
    (path := tmp_path / "edges.wal").write_bytes(log[:damaged] + b"\x09" + log[damaged + 1 :])
    with pytest.raises(ValueError, match=cause):
        ag.DynamicGraph.open_with_wal(path, nodes)
    assert list(tmp_path.iterdir()) == [path]
