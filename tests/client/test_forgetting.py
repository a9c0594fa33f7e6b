"""Expiry, deleted nodes, and the purge that removes their bytes."""

import struct

import numpy as np
import pytest
from support import one_batch

import aethergraph as ag
from aethergraph import External
from aethergraph.pytorch import LinkNeighborLoader, NeighborLoader

ADDRESS, SECRET, TIME = "ann@example.org", 0x5EC2E75EC2E7, 0x7153_7153_7153
TRACES = [ADDRESS.encode(), struct.pack("<q", SECRET), struct.pack("<q", TIME)]


def test_expiry_keeps_a_later_copy_of_a_pair(live):
    live.insert_edges([0, 0], [1, 1], timestamps=[1, 9])
    live.delete_edges_before(5)
    for _ in range(2):
        assert one_batch(live, [-1], [1]).time.tolist() == [9]
        with pytest.raises(ag.OutOfRangeError, match="edge 0 has been deleted"):
            live.get_features("time", [0])
        live.checkpoint()
    live.delete_edges_before(9)
    assert live.num_edges == 1


def test_deleting_by_id_takes_one_copy(live):
    live.insert_edges([0] * 20, [1] * 20, timestamps=[7] * 20)
    for deleted in [3, 3], [4], [3]:
        live.delete_edges_by_id(deleted)
        with pytest.raises(ag.OutOfRangeError, match="has been deleted"):
            live.get_features("time", deleted)
        live.checkpoint()
    assert live.edge_ids().tolist() == [0, 1, 2, *range(5, 20)]
    with pytest.raises(ag.OutOfRangeError, match="edge 20"):
        live.delete_edges_by_id([20])


def test_a_deleted_node_is_no_seed_neighbor_or_negative(live):
    live.add_attribute("y", "int64")
    live.insert_edges([0, 1, 2, 2], [1, 2, 3, 2])
    loader = NeighborLoader(live, [-1], batch_size=9)
    live.delete_nodes([2])
    for _ in range(2):
        assert (live.edges().tolist(), live.deleted_nodes().tolist()) == ([[0], [1]], [2])
        assert [batch.n_id.tolist() for batch in loader] == [[0, 1, 3, 4]]
        (links,) = LinkNeighborLoader(live, [1], neg_sampling_ratio=200.0)
        assert set(links.n_id.tolist()) == {0, 1, 3, 4}
        for call in lambda: live.get_features("y", [2]), lambda: live.insert_edge(0, 2):
            with pytest.raises(ag.OutOfRangeError, match=r"node 2 .*deleted"):
                call()
        live.checkpoint()
    assert live.add_nodes(1) == 5


def traces_in(path):
    data = b"|".join(file.read_bytes() for file in path.iterdir())
    return [trace in data for trace in TRACES]


@pytest.fixture(params=["embedded", "daemon"])
def stored(request, serve, tmp_path):
    """A graph in `tmp_path / "graph"`, with 100 users, one of whom has secrets."""
    path = tmp_path / "graph"
    embedded = request.param == "embedded"
    graph = ag.DynamicGraph.open(path) if embedded else ag.connect(serve(path).address)
    users = External([f"user-{number}" for number in range(100)])
    graph.insert_edges(users, users, timestamps=range(100))
    graph.add_attribute("x", "int64")
    return graph


def add_secrets(graph):
    graph.update_features("x", External(ADDRESS), [SECRET])
    graph.insert_edges(External("user-1"), External(ADDRESS), timestamps=[TIME])


@pytest.mark.parametrize("checkpoints", [0, 1, 2])
def test_a_purge_leaves_no_byte_of_an_erased_user(stored, tmp_path, checkpoints):
    stored.tag("before")
    add_secrets(stored)
    if checkpoints > 0:
        stored.checkpoint()
    assert traces_in(tmp_path / "graph") == [True] * 3
    stored.delete_nodes(External(ADDRESS))
    if checkpoints > 1:
        stored.checkpoint()
    epoch = stored.tag("after")
    stored.snapshot().backup(tmp_path / "of-snapshot")
    stored.insert_edges([0], [1], [5])
    stored.checkpoint(purge=True)
    stored.backup(tmp_path / "whole")
    for name in "graph", "whole", "of-snapshot":
        assert traces_in(tmp_path / name) == [False] * 3, name
    after = ag.Graph.load(tmp_path / "whole", validation="full", tag="after")
    assert (after.schema.epoch, after.num_edges, stored.num_edges) == (epoch, 100, 101)


def drop_and_reuse_the_name(graph):
    graph.drop_attribute("x")
    graph.checkpoint()
    graph.add_attribute("x", "int64")


@pytest.mark.parametrize(
    ("delete", "held"),
    [
        (lambda graph: graph.delete_nodes(External(ADDRESS)), "deleted nodes"),
        (lambda graph: graph.delete_edges_by_id([100]), "deleted edges"),
        (lambda graph: graph.drop_attribute("x"), 'attribute "x"'),
        (drop_and_reuse_the_name, 'attribute "x"'),
    ],
)
def test_a_purge_names_the_tags_that_hold_what_was_deleted(stored, tmp_path, delete, held):
    add_secrets(stored)
    stored.tag("run-17")
    delete(stored)
    stored.tag("run-18")
    with pytest.raises(ag.StateError, match=f"run-17.*{held}") as caught:
        stored.checkpoint(purge=True)
    assert "run-18" not in str(caught.value)
    assert stored.snapshot("run-17").get_features("x", External(ADDRESS)).tolist() == [SECRET]
    stored.drop_tag("run-17")
    stored.checkpoint(purge=True)
    assert not all(traces_in(tmp_path / "graph"))


def test_copies_keep_nodes_deleted(tmp_path):
    live = ag.DynamicGraph(4)
    live.insert_edges([0, 1], [1, 3])
    live.delete_nodes([0])
    live.permute(np.arange(4)[::-1]).save(tmp_path / "moved")
    assert ag.Graph.load(tmp_path / "moved").deleted_nodes().tolist() == [3]
    with pytest.raises(ag.InvalidArgumentError, match="deleted nodes"):
        live.save(tmp_path / "bare.bin")
    static = live.to_graph()
    static.set_features("y", [5, 6, 7, 8])
    assert one_batch(static, [0], [0, 1]).y.tolist() == [0, 6]


def test_an_edge_that_shares_its_id_is_not_deleted_by_it():
    base = ag.Graph.from_csr([0, 1, 2], [1, 0], symmetric=True)
    base.set_features("edge_y", [1, 1])
    live = ag.DynamicGraph.from_graph(base)
    live.insert_edges([0], [0])
    with pytest.raises(ag.InvalidArgumentError, match="symmetric"):
        live.delete_edges_by_id([0])
    live.delete_edges_by_id([2])
    assert live.num_edges == 2
