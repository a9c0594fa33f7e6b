"""Graphs with named types: building, reading, storing and writing them."""

import json

import numpy as np
import pytest
import torch
from support import run
from support.pyg import random_data
from torch_geometric.data import Data, HeteroData

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

BUYS = ("user", "buys", "item")
FOLLOWS = ("user", "follows", "user")


def shop():
    graph = ag.HeteroGraph.from_edge_arrays(
        {"user": 2, "item": 3}, {BUYS: ([1, 0, 0], [2, 2, 1]), FOLLOWS: ([0], [1])}
    )
    graph.set_features("x", [10, 11], node_type="user")
    graph.set_features("x", [20, 21, 22], node_type="item")
    graph.set_features("price", [7, 8, 9], edge_type=BUYS)
    return graph


def test_reads_name_their_type(host):
    graph = host(shop())
    assert graph.metadata() == (["user", "item"], [BUYS, FOLLOWS])
    assert (graph.num_nodes, graph.num_edges) == (5, 4)
    assert graph.neighbors(0, BUYS).tolist() == [1, 2]
    assert graph.in_neighbors(1, "follows").tolist() == [0]
    assert graph.degrees(direction="in", edge_type=("user", "item")).tolist() == [0, 1, 2]
    assert (graph.has_edge(1, 2, BUYS), graph.has_edge(1, 1, BUYS)) == (True, False)
    assert graph.edges(BUYS).tolist() == [[1, 0, 0], [2, 2, 1]]
    assert graph.get_features("x", [1], node_type="item").tolist() == [21]
    assert graph.get_features("price", [2]).tolist() == [9]
    for call, cause in {
        lambda: graph.neighbors(0): "name the edge type.*buys.*follows",
        lambda: graph.get_features("x", [0]): "'user', 'item'",
        lambda: graph.neighbors(2, BUYS): "node 2",
        lambda: NeighborLoader(graph, [1], [0]): "name the node type",
    }.items():
        with pytest.raises(ValueError, match=cause):
            call()


@pytest.mark.parametrize(
    ("edges", "cause"),
    [
        ({BUYS: ([0], [3])}, "buys.*destination 3"),
        ({("user", "reads", "book"): ([0], [0])}, "'book'"),
        ([(*BUYS, [0], [0])] * 2, "exists already"),
        ([("user", [0], [0])], "three names"),
    ],
)
def test_bad_edges_name_their_cause(edges, cause):
    with pytest.raises(ValueError, match=cause):
        ag.HeteroGraph.from_edge_arrays({"user": 2, "item": 3}, edges)


def test_a_bare_file_holds_types_and_weights(host, tmp_path):
    graph = ag.HeteroGraph.from_edge_arrays({"user": 2, "item": 3}, [(*BUYS, [1, 0], [0, 2])])
    graph.set_features("edge_weight", np.float32([0.5, 2]))
    graph.save(path := tmp_path / "shop.bin")
    assert path.read_bytes()[:8] == b"AETHHETG"
    assert isinstance(ag.Graph.load(path), ag.HeteroGraph)
    (batch,) = NeighborLoader(host(path), [1], ("item", [0]), weighted=True)
    assert (batch["user"].n_id.tolist(), batch[BUYS].edge_weight.tolist()) == ([1], [0.5])
    with pytest.raises(ValueError, match='"x"'):
        shop().save(path)


def test_a_live_graph_is_filled_type_by_type(serve, tmp_path):
    graph = ag.connect(serve(tmp_path / "new").address)
    with graph.transaction() as writes:
        for name, count in {"user": 2, "item": 3}.items():
            writes.add_node_type(name)
            writes.add_nodes(count, node_type=name)
        writes.add_edge_type(BUYS, timed=True)
        writes.add_attribute("x", "f32", 2, node_type="item")
        writes.insert_edges([0, 1], [2, 2], [5, 3], edge_type=BUYS)
    assert graph.metadata() == (["user", "item"], [BUYS])
    loader = NeighborLoader(graph, {BUYS: [5]}, ("item", [2]), [4], time_attr="time")
    graph.update_features("x", [2], [[1, 2]], node_type="item")
    graph.add_edge_type(("item", "like", "item"))
    graph.insert_edges([0], [2], edge_type="like")
    (batch,) = loader
    assert batch.metadata() == (["user", "item"], [BUYS])
    assert (batch["user"].n_id.tolist(), batch["item"].x.tolist()) == ([1], [[1, 2]])
    with pytest.raises(ValueError, match="name the edge type"):
        graph.insert_edges([0], [0])
    graph.checkpoint()
    assert ag.Graph.load(tmp_path / "new").edge_types == [BUYS, ("item", "like", "item")]


def test_a_homogeneous_loader_keeps_to_its_type():
    graph = ag.DynamicGraph(3)
    graph.add_edge_type(("node", "to", "node"), weighted=True)
    graph.insert_edges([1], [0], weights=[2])
    loader = NeighborLoader(graph, [5], [0])
    graph.add_edge_type(("node", "also", "node"))
    graph.insert_edges([2], [0], edge_type="also")
    (batch,) = loader
    assert (type(batch), batch.n_id.tolist()) == (Data, [0, 1])
    assert graph.in_neighbors(0).tolist() == [1]
    (batch,) = NeighborLoader(graph, [5], [0])
    assert (type(batch), batch["node"].n_id.tolist()) == (HeteroData, [0, 1, 2])


def test_what_a_graph_cannot_hold_follows_its_type():
    data = random_data(0, True)
    data.name, data["paper"].title = "mine", [f"paper {i}" for i in range(30)]
    data["cites"].edge_seen = data["cites"].edge_seen.float().requires_grad_()
    (batch,) = NeighborLoader(data, [3], ("paper", [4]), weight_attr="edge_seen")
    assert batch.name == "mine"
    assert batch["paper"].title == [f"paper {i}" for i in batch["paper"].n_id]
    assert batch["cites"].edge_seen.requires_grad
    data["paper"].x = torch.zeros(29, 2)
    data["paper"].num_nodes = 30
    with pytest.raises(ValueError, match="'x' has 29 rows, but 'paper' has 30"):
        NeighborLoader(data, [3], "paper")


def test_a_type_without_a_reverse_stays_directional():
    with pytest.warns(UserWarning, match="buys.*stays directional"):
        (batch,) = NeighborLoader(shop(), [5, 5], ("item", [2]), subgraph_type="bidirectional")
    assert (batch[BUYS].num_edges, batch[FOLLOWS].num_edges) == (2, 2)


def test_stats_cover_every_type(tmp_path):
    shop().save(tmp_path / "shop")
    stats = json.loads(run("aethergraph", "stats", tmp_path / "shop", "--json").stdout)
    assert (stats["num_nodes"], stats["num_edges"], stats["isolated_nodes"]) == (5, 4, 1)
    assert stats["out_degree"]["max"] == 3
