"""GraphSAINT's batches, and the weights that make up for their bias."""

import numpy as np
import pytest
import torch
import torch_geometric.loader
from support import as_bytes, chi_square_passes, global_edges, graph_of, ring
from support.pyg import random_data

import aethergraph as ag
from aethergraph.pytorch import GraphSAINTRandomWalkSampler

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


def test_several_types_are_refused():
    with pytest.raises(ValueError, match="one node and one edge type"):
        GraphSAINTRandomWalkSampler(random_data(0, True), 1, 1)
