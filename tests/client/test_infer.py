"""`infer` gives what the model gives on the whole graph at once."""

import numpy as np
import pytest
import torch
from support import random_graph
from support.pyg import CITES, WRITES, WRITTEN, random_data
from torch_geometric import nn

import aethergraph as ag
from aethergraph.pytorch import infer

SMALL = {"edges_per_batch": 40, "progress": False}


def stored(graph, count, name="embedding", **options):
    return torch.from_numpy(graph.get_features(name, range(count), **options))


def assert_close(rows, expected):
    torch.testing.assert_close(rows, expected.detach(), atol=1e-5, rtol=1e-4)


@pytest.fixture
def data():
    """It has loops, and edges that are repeated."""
    data = random_data(0, heterogeneous=False)
    more = torch.cat([torch.tensor([[3, 3, 8], [3, 3, 8]]), data.edge_index[:, :3]], dim=1)
    data.edge_index = torch.cat([data.edge_index, more], dim=1)
    data.edge_attr = torch.cat([data.edge_attr, torch.ones(6, 2)])
    data.edge_weight = torch.cat([data.edge_weight, torch.full((6,), 0.5)])
    del data.edge_seen
    return data


def test_the_result_becomes_an_attribute_wherever_the_graph_is(host_data):
    data, model = random_data(0, heterogeneous=False), nn.GraphSAGE(3, 8, 3, 2, dropout=0.5)
    graph = host_data(data)
    rows = infer(graph, model, **SMALL)
    assert model.training
    assert model.convs[0].training
    assert_close(rows, model.eval()(data.x, data.edge_index))
    assert stored(graph, 40).equal(rows)
    assert infer(graph, model, out=None, **SMALL).equal(rows)


@pytest.mark.parametrize(
    ("make", "edge_attribute"),
    [
        (lambda: nn.GraphSAGE(3, 8, 2, 4, jk="last", norm="batch_norm", aggr="max"), None),
        (lambda: nn.GraphSAGE(3, 8, 2, act_first=True, norm="batch_norm"), "edge_attr"),
        (lambda: nn.GCN(3, 8, 2, cached=True), None),
        (lambda: nn.GCN(3, 8, 2, improved=True), "edge_weight"),
        (lambda: nn.GCN(3, 8, 2, add_self_loops=False, bias=False), None),
        (lambda: nn.GCN(3, 8, 2, normalize=False), "edge_weight"),
        (lambda: nn.GAT(3, 8, 2, heads=2, edge_dim=2), "edge_attr"),
        (lambda: nn.GAT(3, 8, 2, v2=True), None),
        (lambda: nn.GIN(3, 8, 2), None),
        (lambda: nn.EdgeCNN(3, 8, 2), None),
    ],
)
def test_pygs_models(data, make, edge_attribute):
    model = make()
    model(data.x, data.edge_index)  # It gives batch normalization statistics of its own.
    rows = infer(ag.Graph.from_pyg(data), model, edge_attribute=edge_attribute, **SMALL)
    values = {edge_attribute: data[edge_attribute]} if edge_attribute else {}
    assert_close(rows, model.eval()(data.x, data.edge_index, **values))


def test_a_list_of_layers_and_functions_of_rows(data):
    first, last = torch.nn.Linear(3, 4), torch.nn.Linear(4, 1)
    a, b, c = nn.GraphConv(4, 4), nn.TransformerConv(4, 4), nn.SAGEConv(4, 4)
    layers = [first, a, torch.relu, b, torch.nn.Dropout(), lambda x, e: c(x, e).tanh(), last]
    edges = data.edge_index
    expected = last(c(b(a(first(data.x), edges).relu(), edges), edges).tanh())
    assert_close(infer(ag.Graph.from_pyg(data), layers, **SMALL), expected)


def test_one_layer_with_edge_features(data):
    layer = nn.GINEConv(torch.nn.Sequential(torch.nn.Linear(3, 3)), edge_dim=2)
    rows = infer(ag.Graph.from_pyg(data), layer, edge_attribute="edge_attr", **SMALL)
    assert_close(rows, layer(data.x, data.edge_index, data.edge_attr))


def test_rows_keep_the_type_and_shape_that_the_model_gives(data):
    graph, model = ag.Graph.from_pyg(data), nn.GraphSAGE(3, 4, 2).bfloat16()
    rows = infer(graph, model, **SMALL)
    assert graph.schema.types["node"].attributes["embedding"].dtype == "bfloat16"
    infer(graph, [lambda x: x.argmax(1)], "embedding", "label", **SMALL)
    assert stored(graph, 40, "label").equal(rows.argmax(1))


def test_every_type(host_data):
    data = random_data(1, heterogeneous=True)
    a, b = (
        nn.HeteroConv({triple: nn.SAGEConv(3, 3) for triple in (WRITES, WRITTEN, CITES)})
        for _ in range(2)
    )
    hidden = {name: x.relu() for name, x in a(data.x_dict, data.edge_index_dict).items()}
    expected, graph = b(hidden, data.edge_index_dict), host_data(data)
    rows = infer(graph, [a, torch.relu, b], out="one", node_type="author", **SMALL)
    assert_close(rows, expected["author"])
    assert [info.name for info in graph.schema.holders("one")] == ["author"]
    assert infer(graph, [a, torch.relu, b], **SMALL).keys() == expected.keys()
    for name, x in expected.items():
        assert_close(stored(graph, len(x), node_type=name), x)


def test_a_type_that_no_edge_ends_at_gets_no_rows():
    data = random_data(1, heterogeneous=True)
    del data[WRITTEN]
    graph, layer = ag.Graph.from_pyg(data), nn.HeteroConv({WRITES: nn.SAGEConv(3, 3)})
    assert list(infer(graph, layer, **SMALL)) == ["paper"]
    with pytest.raises(ag.InvalidArgumentError, match="no rows for any node of type 'author'"):
        infer(graph, layer, node_type="author", **SMALL)


@pytest.mark.parametrize("authors", [0, 2])
def test_a_type_without_nodes_still_gives_the_next_layer_its_width(host, authors):
    data = random_data(1, heterogeneous=True)
    data = data.subgraph({"author": torch.arange(0)})
    a, b = (
        nn.HeteroConv({triple: nn.SAGEConv(width, 4) for triple in (WRITES, WRITTEN, CITES)})
        for width in (3, 4)
    )
    expected = b(a(data.x_dict, data.edge_index_dict), data.edge_index_dict)
    graph = host(static := ag.Graph.from_pyg(data))
    if authors:
        graph = ag.DynamicGraph.from_graph(graph) if graph is static else graph
        graph.add_nodes(authors, node_type="author")
        graph.delete_nodes(range(authors), node_type="author")
    rows = infer(graph, [a, b], **SMALL)
    assert_close(rows["paper"], expected["paper"])
    assert rows["author"].equal(torch.zeros(authors, 4))


def test_every_host_gives_the_same_bytes(data, host):
    model = nn.GCN(3, 8, 2)
    embedded = infer(ag.Graph.from_pyg(data), model, out=None, **SMALL)
    graph = host(ag.Graph.from_pyg(data))
    rows = infer(graph, model, **SMALL)
    assert rows.equal(embedded)
    rows.zero_()  # The graph has rows of its own.
    assert stored(graph, 40).equal(embedded)


def test_a_result_that_cannot_be_stored_is_not_lost(data, serve):
    graph = ag.connect(serve(ag.Graph.from_pyg(data), "--read-only").address)
    layer = nn.SAGEConv(3, 3)
    with pytest.raises(ag.StateError, match="read-only") as refusal:
        infer(graph, layer, **SMALL)
    assert_close(refusal.value.rows, layer(data.x, data.edge_index))


def test_writes_meanwhile_do_not_show(live):
    live.replace_attribute("x", torch.tensor([[1.0], [2], [4], [8], [16]]))
    live.insert_edges([0, 1, 2, 3, 4], [1, 3, 3, 0, 0])
    live.delete_nodes([2, 4])

    def add_neighbors(x, edge_index):
        if live.num_nodes == 5:
            live.add_nodes(1)
            live.insert_edges([5, 3], [0, 1])
            live.update_features("x", [0], [[100.0]])
            live.delete_nodes([3])
        return x.index_add(0, edge_index[1], x[edge_index[0]])

    rows = infer(live, [add_neighbors] * 2, edges_per_batch=100, progress=False)
    assert rows.flatten().tolist() == [19, 12, 0, 13, 0]
    assert live.get_features("embedding", [0, 1, 5]).flatten().tolist() == [19, 12, 0]
    assert live.deleted_nodes().tolist() == [2, 3, 4]


def test_batches_are_bounded_and_leave_no_files(tmp_path):
    graph, sizes = random_graph(dim=2), []

    def record(x, edge_index):
        sizes.append(edge_index.shape[1])
        return x

    infer(graph, [record], edges_per_batch=1000, directory=tmp_path)
    assert max(sizes[2:]) <= 1000 + graph.degrees(direction="in").max()
    assert sum(sizes[2:]) == graph.num_edges  # The first two calls only try the layer.
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.SGConv(3, 3, K=2),
        lambda: nn.Sequential("x, e", [(nn.GCNConv(3, 3), "x, e -> x")]),
        lambda: nn.GraphSAGE(3, 8, 2, norm="graph_norm"),
        lambda: [lambda x: torch.nn.functional.dropout(x)],
    ],
)
def test_a_layer_that_batches_would_get_wrong_is_refused(data, make):
    graph = ag.Graph.from_pyg(data)
    with pytest.raises(ag.InvalidArgumentError, match="layer 1 depends on more than"):
        infer(graph, make(), **SMALL)
    assert not graph.schema.holders("embedding")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"layers": []}, "layers is empty"),
        ({"layers": [3]}, "must be callable"),
        ({"layers": nn.GraphSAGE(3, 3, 2, jk="cat")}, "jk='cat'"),
        ({"layers": [lambda x, edges: (x, edges)]}, "must return a tensor, not a tuple"),
        ({"layers": [lambda x, _: x.sum()]}, "a row for each node"),
        ({"layers": nn.GCN(3, 3, 2, flow="target_to_source")}, "layer 1 has flow="),
        ({"layers": nn.SGConv(3, 3, cached=True)}, "layer 1 has cached=True"),
        ({"graph": ag.Graph.from_pyg(random_data(0, True))}, "a layer must take dicts"),
        ({"attribute": "edge_attr"}, "no node has the attribute 'edge_attr'"),
        ({"edge_attribute": "x"}, "no edge has the attribute 'x'"),
        ({"edges_per_batch": 0}, "edges_per_batch must be at least 1"),
        ({"graph": ag.DynamicGraph(1).snapshot()}, "pass out=None"),
        ({"graph": np.zeros(1)}, "needs a graph"),
    ],
)
def test_bad_input(data, arguments, cause):
    usual = {"graph": ag.Graph.from_pyg(data), "layers": [nn.SAGEConv(3, 3)], **SMALL}
    with pytest.raises(ag.InvalidArgumentError, match=cause):
        infer(**usual | arguments)
