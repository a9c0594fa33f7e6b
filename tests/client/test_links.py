"""Negatives, and keeping a link's own edge out of its batch."""

import numpy as np
import pytest
import torch
from support import chi_square_passes, global_edges, graph_of, ring
from torch_geometric import EdgeIndex
from torch_geometric.data import Data, HeteroData

import aethergraph as ag
from aethergraph.pytorch import LinkNeighborLoader


def link_batch(graph, fanout, links, **options):
    count = len(links[1][0] if isinstance(links[0], tuple) else links[0])
    (batch,) = LinkNeighborLoader(graph, fanout, links, batch_size=count, seed=1, **options)
    return batch


def negatives_of(batch):
    return batch.n_id[batch.edge_label_index[:, batch.edge_label == 0]]


@pytest.mark.parametrize(
    "mode", [{}, {"disjoint": True}, {"subgraph_type": "induced"}, {"replace": True}]
)
def test_label_leak(host_edges, mode):
    graph = host_edges(graph_of(3, "0>1 1>0 2>1"))
    batch = link_batch(graph, [3, 3], [[0], [1]], exclude_targets=True, **mode)
    assert set(global_edges(batch)) == {(2, 1)}
    assert (0, 1) in global_edges(link_batch(graph, [-1, -1], [[0], [1]], **mode))


def test_label_leak_through_a_reverse_type(host_data):
    pair = {"edge_index": torch.tensor([[0], [0]])}
    data = HeteroData(
        {
            "user": {"num_nodes": 1},
            "item": {"num_nodes": 1},
            ("user", "buys", "item"): pair,
            ("item", "rev_buys", "user"): pair,
            ("user", "views", "item"): pair,
        }
    )
    links = (("user", "buys", "item"), [[0], [0]])
    batch = link_batch(host_data(data), [2, 2], links, exclude_targets=True)
    assert [store.num_edges for store in batch.edge_stores] == [0, 0, 1]


def test_the_rest_are_drawn_fairly_and_in_full(host_edges):
    graph = host_edges(graph_of(6, "1>0 2>0 3>0 4>0 5>0"))
    batch = link_batch(graph, [2], [[1] * 5000, [0] * 5000], exclude_targets=True, disjoint=True)
    assert batch.num_edges == 10_000
    assert chi_square_passes(batch.n_id[batch.edge_index[0]].bincount(), [0, 0, 1, 1, 1, 1])


@pytest.mark.parametrize("strict", [False, True])
def test_binary_negatives_are_uniform(host_edges, strict):
    batch = link_batch(
        host_edges(ring(5)),
        [0],
        [[0], [2]],
        neg_sampling=("binary", 20_000),
        strict_negatives=strict,
    )
    src, dst = negatives_of(batch)
    allowed = np.ones((5, 5))
    if strict:
        allowed -= np.eye(5) + np.roll(np.eye(5), 1, axis=1)
        allowed[0, 2] = 0
    assert chi_square_passes((src * 5 + dst).bincount(minlength=25), allowed.ravel())


def test_strict_triplets_belong_to_their_source(host_edges):
    graph = host_edges(graph_of(4, "0>1 0>2 1>2 1>3"))
    negatives = {"mode": "triplet", "amount": 50}
    batch = link_batch(graph, [0], [[0, 1], [1, 2]], neg_sampling=negatives, strict_negatives=True)
    assert batch.n_id[batch.dst_neg_index].tolist() == [[3] * 50, [0] * 50]


def test_weighted_negatives(host):
    weights = torch.tensor([1.0, 0, 3, 6])
    negatives = {
        "mode": "binary",
        "amount": 9000,
        "src_weight": weights.flip(0),
        "dst_weight": weights,
    }
    src, dst = negatives_of(link_batch(host(ring(4)), [0], [[0], [1]], neg_sampling=negatives))
    assert chi_square_passes((src * 4 + dst).bincount(), weights.flip(0).outer(weights).ravel())


@pytest.mark.parametrize("negatives", ["binary", "triplet"])
def test_false_negatives(host_edges, negatives):
    pairs = [(u, v) for u in range(30) for v in range(30) if u != v]
    graph = host_edges(ag.Graph.from_edges(30, *zip(*pairs, strict=True)))
    with pytest.raises(ValueError, match="no negative is possible"):
        link_batch(graph, [1], [[0], [1]], neg_sampling=negatives, strict_negatives=True)


def test_the_one_negative_of_a_nearly_complete_graph_is_found(host_edges):
    pairs = [(u, v) for u in range(30) for v in range(30) if u != v and (u, v) != (7, 9)]
    graph = host_edges(ag.Graph.from_edges(30, *zip(*pairs, strict=True)))
    batch = link_batch(graph, [1], [[0], [1]], neg_sampling_ratio=3, strict_negatives=True)
    assert negatives_of(batch).tolist() == [[7] * 3, [9] * 3]


@pytest.mark.parametrize("negatives", ["binary", "triplet"])
def test_future_negatives(host_data, negatives):
    data = Data(edge_index=torch.tensor([[0], [1]]), time=torch.tensor([0, 0, 9]), num_nodes=3)
    batch = link_batch(
        host_data(data),
        [1],
        [[0], [1]],
        edge_label_time=[5],
        time_attr="time",
        neg_sampling=(negatives, 500),
    )
    assert batch.n_id.unique().tolist() == [0, 1]


@pytest.mark.parametrize("weights", [None, torch.ones(100_000)])
def test_negatives_of_an_early_link_are_drawn_fairly_from_the_few_early_nodes(host, weights):
    graph = host(graph_of(100_000, "0>1", time=np.arange(100_000)[::-1]))
    options = {"time_attr": "time", "time_inclusive": False, "edge_label_time": [3, 0, 50_000]}
    negatives = {"mode": "triplet", "amount": 2000, "dst_weight": weights}
    batch = link_batch(graph, [1], [[0] * 3, [1] * 3], neg_sampling=negatives, **options)
    early, first, late = batch.time[batch.dst_neg_index]
    assert (early.max() <= 3, first.max(), 40_000 < late.max() <= 50_000) == (True, 0, True)
    assert weights is not None or chi_square_passes(early.bincount(), [1] * 4)


def test_weighted_negatives_are_found_however_rare_and_never_have_weight_0(host):
    edges = " ".join(f"0>{node}" for node in range(1, 17))
    graph = host(graph_of(1_000_000, edges, time=np.arange(1_000_000)))
    weights = torch.ones(1_000_000).index_fill(0, torch.tensor([*range(9), 18]), 0)

    def drawn(latest, **options):
        negatives = {"mode": "triplet", "amount": 300, "dst_weight": weights}
        options |= {"time_attr": "time", "edge_label_time": [latest], "neg_sampling": negatives}
        batch = link_batch(graph, [0], [[0], [1]], **options)
        return set(batch.n_id[batch.dst_neg_index].ravel().tolist())

    assert drawn(10) <= {9, 10}
    assert drawn(19, strict_negatives=True) <= {17, 19}
    with pytest.raises(ValueError, match="weight 0"):
        drawn(8)


def test_links_of_a_relation_that_the_graph_lacks(host):
    counts, likes = {"user": 2, "item": 3}, ("user", "likes", "item")
    graph = host(ag.HeteroGraph.from_edge_arrays(counts, {("user", "buys", "item"): ([0], [2])}))
    batch = link_batch(graph, [1], (likes, [[1], [2]]), neg_sampling_ratio=1)
    src, dst = batch[likes].edge_label_index
    assert (batch["user"].n_id[src[0]], batch["item"].n_id[dst[0]]) == (1, 2)
    assert (batch[likes].edge_label.tolist(), batch["buys"].num_edges) == ([1, 0], 1)
    assert "link_src" not in batch["user"]
    with pytest.raises(ValueError, match="that the graph has"):
        link_batch(graph, [1], (likes, [[1], [2]]), exclude_targets=True)


def test_labels_may_be_an_attribute_of_the_edges():
    data = Data(edge_index=EdgeIndex([[0, 1], [1, 2]]), y=torch.tensor([7, 8]), num_nodes=3)
    batch = link_batch(data, [1], [[1], [2]], edge_label=[8])
    assert batch.y.tolist() == data.y[batch.e_id].tolist() == [7, 8]


def test_default_links_follow_a_live_graph():
    graph = ag.DynamicGraph.from_graph(graph_of(3, "0>1"))
    loader = LinkNeighborLoader(graph, [0], batch_size=9)
    graph.delete_edges([0], [1])
    graph.insert_edges([2], [0])
    (batch,) = loader
    assert batch.n_id[batch.edge_label_index].tolist() == [[2], [0]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"edge_label_index": [[0], [7]]}, "destination 7"),
        ({"edge_label_index": [[0], [1], [2]]}, "shape"),
        ({"edge_label": [1.0]}, "edge_label has 1 rows for 3"),
        ({"edge_label": [1] * 3, "neg_sampling": "triplet"}, "no edge_label"),
        ({"edge_label_time": [1] * 3}, "time_attr"),
        ({"strict_negatives": True}, "needs neg_sampling"),
        ({"neg_sampling": {"mode": "binary", "dst_weight": torch.ones(2)}}, "2 weights for 3"),
        ({"neg_sampling": {"mode": "binary", "dst_weight": torch.zeros(3)}}, "positive weight"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        LinkNeighborLoader(ring(3), [1], **arguments)


def test_too_many_negatives_are_refused(host):
    with pytest.raises(ag.LimitError):
        link_batch(host(ring(3)), [1], [[0], [1]], neg_sampling_ratio=1e15)
