"""`Embedding` learns as torch's does, and loses no trainer's step."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import ring

import aethergraph as ag
from aethergraph.pytorch import Embedding


def test_it_learns_as_torchs_embedding_with_sgd(host_edges):
    graph = host_edges(ring(9))
    ours = Embedding(graph, "embedding", lr=0.05, dim=4, seed=1)
    start = Embedding(ring(9), dim=4, seed=np.int64(1))(range(9)).detach()
    theirs = torch.nn.Embedding.from_pretrained(start.clone(), freeze=False, sparse=True)
    optimizer = torch.optim.SGD(theirs.parameters(), lr=0.05)
    for pairs in torch.randint(8, (5, 2, 6), generator=torch.Generator().manual_seed(0)):
        optimizer.zero_grad()
        for table in ours, theirs:
            table(pairs).prod(0).sum().backward()
            table(pairs[0]).tanh_().sum().backward()
            table(pairs[1])  # A lookup that no loss uses changes nothing.
        ours.step()
        optimizer.step()
    rows = torch.from_numpy(graph.get_features("embedding", range(9)))
    torch.testing.assert_close(rows, theirs.weight.detach())
    assert (rows != start).any(1).tolist() == [True] * 8 + [False]


def test_no_trainers_step_is_lost(host_edges):
    graph = host_edges(ring(3))

    def train(seed):
        own = pickle.loads(pickle.dumps(graph)) if isinstance(graph, ag.Connection) else graph
        table = Embedding(own, lr=1, dim=2, std=0, seed=seed)
        for _ in range(15):
            table([0, 2, 2]).sum().backward()
            table.step()

    with ThreadPoolExecutor(4) as trainers:
        list(trainers.map(train, range(4)))
    assert graph.get_features("embedding", range(3))[:, 0].tolist() == [-60, 0, -120]


def test_a_trainer_that_comes_second_keeps_the_firsts_rows(live, monkeypatch):
    def let_another_go_first(_):
        live.replace_attribute("embedding", torch.ones(5, 2))
        return 0

    monkeypatch.setattr("aethergraph.pytorch.embedding.draw_seed", let_another_go_first)
    assert Embedding(live, dim=2)(range(5)).eq(1).all()
    assert list(live.schema.types["node"].attributes) == ["embedding"]


def test_nodes_that_come_and_go(shop):
    table = Embedding(shop, lr=1, dim=1, std=0, node_type="user")
    shop.ensure_nodes(ag.External(["cy"]), node_type="user")
    table(ag.External(["ann", "bob", "cy"])).sum().backward()
    shop.delete_nodes(ag.External(["bob"]), node_type="user")
    table.step()
    assert table([0, 1, 2]).flatten().tolist() == [-1, 0, -1]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("make", [lambda graph: graph, ag.DynamicGraph.from_graph])
def test_rows_keep_their_stored_type(dtype, make):
    graph = make(ring(2, embedding=torch.ones(2, 3, dtype=dtype)))
    table = Embedding(graph, lr=0.25)
    table([1]).sum().backward()
    table.step()
    assert table([0, 1])[:, 0].tolist() == [1, 0.75]
    assert f"torch.{graph.schema.types['node'].attributes['embedding'].dtype}" == str(dtype)


def test_steps_that_write_nothing():
    graph = ag.DynamicGraph(2)
    table = Embedding(graph, dim=2)
    epoch = graph.current_epoch
    table([0]).sum().backward()
    table.zero_grad()
    table.step()
    (table([0]) * torch.inf).sum().backward()
    with pytest.raises(ag.InvalidArgumentError, match="infinite or NaN"):
        table.step()
    table.step()
    frozen = Embedding(graph.snapshot())
    frozen([0]).sum().backward()
    with pytest.raises(ag.StateError, match="a snapshot does not change"):
        frozen.step()
    assert graph.current_epoch == epoch


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"name": "absent"}, "give dim to add it"),
        ({"name": "x", "dim": 3}, r"shape \(2,\), but dim is 3"),
        ({"name": "y"}, "must be floats, but 'y' is int64"),
        ({"name": "edge_weight"}, "an attribute of edges"),
        ({"name": "x", "lr": -1}, "lr must be finite and 0 or more"),
        ({"dim": 0}, "dim must be at least 1"),
    ],
)
def test_bad_input(arguments, cause):
    graph = ring(2, x=np.ones((2, 2)), y=[0, 1], edge_weight=np.ones(2))
    with pytest.raises(ag.InvalidArgumentError, match=cause):
        Embedding(graph, **arguments)
