"""GraphSAINT's batches, and the weights that make up for their bias."""

import numpy as np
import pytest
import torch
import torch_geometric.loader
from support import as_bytes, chi_square_passes, global_edges, graph_of, ring
from support.pyg import random_data
from torch_geometric.data import Data

import aethergraph as ag
from aethergraph.pytorch import GraphSAINTRandomWalkSampler
from aethergraph.pytorch._saint_norms import Norms

# A walk of one step from 0, 1, 2 or 3 visits {0, 3}, {1, 3}, {2, 3} or {3}.
STAR = "0>3 1>3 2>3"


def test_a_batch_has_all_the_edges_among_its_nodes(host_data, device):
    data, options = random_data(0, False), {"num_steps": 5, "seed": 1, "device": device}
    loader = GraphSAINTRandomWalkSampler(host_data(data), 4, 2, **options)
    assert isinstance(loader, torch_geometric.loader.GraphSAINTSampler)
    batches = [batch.cpu() for batch in loader]
    assert len(loader) == len({tuple(batch.n_id.tolist()) for batch in batches}) == 5
    for batch in batches:
        inside = torch.isin(data.edge_index, batch.n_id).all(0)
        assert global_edges(batch) == sorted(map(tuple, data.edge_index[:, inside].T.tolist()))
        assert batch.x.equal(data.x[batch.n_id])
        assert batch.num_nodes <= 12
    loader.set_epoch(0)
    assert as_bytes(batch.cpu() for batch in loader) == as_bytes(batches)


def test_walks_start_anywhere_but_at_deleted_nodes():
    live = ag.DynamicGraph.from_graph(graph_of(5, STAR))
    live.delete_nodes([4])
    firsts = [int(batch.n_id[0]) for batch in GraphSAINTRandomWalkSampler(live, 1, 1, 600, seed=1)]
    assert chi_square_passes(np.bincount(firsts, minlength=5), [1, 1, 1, 1, 0])


def test_the_weights_are_the_inverse_chances(host_edges):
    options = {"sample_coverage": 400, "seed": 1, "log": False}
    loader = GraphSAINTRandomWalkSampler(host_edges(graph_of(4, STAR)), 1, 1, 20, **options)
    batches = [batch for batch in loader if batch.num_edges]
    assert batches
    for batch in batches:
        # The leaf is in a quarter of the batches and the hub in all, and there are four nodes.
        assert batch.node_norm.tolist() == [pytest.approx(1, rel=0.2), 0.25]
        assert batch.edge_norm.tolist() == [1]


def test_an_edge_weighs_more_if_its_source_often_comes_without_it():
    loader = GraphSAINTRandomWalkSampler(ring(5), 1, 1, 3, sample_coverage=400, seed=1, log=False)
    assert [batch.edge_norm.item() for batch in loader] == [pytest.approx(2, rel=0.15)] * 3


def test_ranks_share_the_steps():
    whole, *parts = (
        as_bytes(GraphSAINTRandomWalkSampler(ring(99), 2, 1, 4, seed=0, **share))
        for share in ({}, {"rank": 0, "world_size": 2}, {"rank": 1, "world_size": 2})
    )
    assert parts == [whole[::2], whole[1::2]]


def test_without_a_seed_the_walks_of_ranks_follow_torchs():
    def walks(seed, rank):
        torch.manual_seed(seed)
        return as_bytes(GraphSAINTRandomWalkSampler(ring(99), 2, 1, 4, rank=rank, world_size=2))

    assert walks(1, 0) == walks(1, 0)
    assert walks(1, 0) not in (walks(2, 0), walks(1, 1))


def test_the_weights_are_pygs_for_the_same_counts(monkeypatch):
    """It has loops, parallel edges, and nodes and edges that are never counted."""
    edges, counted = torch.randint(30, (2, 150), generator=torch.Generator().manual_seed(0)), []
    count = Norms.count
    monkeypatch.setattr(
        Norms, "count", lambda *given: (counted.append(given[1]["node"]), count(*given))
    )
    graph = ag.Graph.from_edges(30, *edges)
    loader = GraphSAINTRandomWalkSampler(graph, 3, 2, 20, sample_coverage=1, seed=1, log=False)
    drawn = torch.tensor(np.array([np.isin(range(30), nodes) for nodes in counted]))
    assert drawn[:-1].sum() < 30 <= drawn.sum()
    node_counts, edge_counts = drawn.sum(0), drawn[:, edges].all(1).sum(0)
    edge_norm = (node_counts[edges[0]] / edge_counts).clamp(max=1e4).nan_to_num(0.1)
    node_norm = len(drawn) / node_counts.clamp(min=0.1) / 30
    assert (edge_norm.min(), edge_norm.max()) == (pytest.approx(0.1), 1e4)
    for batch in loader:
        torch.testing.assert_close(batch.node_norm, node_norm[batch.n_id])
        torch.testing.assert_close(batch.edge_norm, edge_norm[batch.e_id])


def test_what_is_added_later_gets_the_mean_weight(live):
    live.insert_edges(range(5), [1, 2, 3, 4, 0])
    loader = GraphSAINTRandomWalkSampler(live, 1, 1, 40, sample_coverage=200, seed=1, log=False)
    live.add_nodes(1)
    live.insert_edges([0], [5])
    batch = next(batch for batch in loader if batch.n_id.tolist() == [0, 5])
    # On the ring, a node was in two of five batches, and an edge in one.
    assert batch.node_norm[1] == pytest.approx(0.5)
    assert batch.edge_norm.tolist() == [pytest.approx(2, rel=0.1)]


def test_so_does_an_edge_that_is_added_to_a_data():
    data = Data(edge_index=torch.tensor([range(5), [1, 2, 3, 4, 0]]), num_nodes=5)
    loader = GraphSAINTRandomWalkSampler(data, 1, 1, 40, sample_coverage=200, seed=1, log=False)
    data.edge_index = torch.cat([data.edge_index, torch.tensor([[0], [2]])], dim=1)
    batch = next(batch for batch in loader if batch.n_id.tolist() == [0, 2])
    assert batch.edge_norm.tolist() == [pytest.approx(2, rel=0.1)]


def test_every_host_gives_the_same_bytes(host):
    options = {"sample_coverage": 3, "seed": 1, "log": False}
    for typed in False, True:
        graph = ag.Graph.from_pyg(random_data(0, typed))
        ours, embedded = (
            as_bytes(GraphSAINTRandomWalkSampler(one, 4, 2, 3, **options))
            for one in (host(graph), graph)
        )
        assert ours == embedded
