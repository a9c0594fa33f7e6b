"""LABOR draws uniformly for each node, and the same neighbors for nodes that share them."""

import itertools
from collections import Counter

import numpy as np
import pytest
from support import as_bytes, chi_square_passes, global_edges, graph_of, one_batch, random_graph

import aethergraph as ag
from aethergraph.pytorch import LinkNeighborLoader, NeighborLoader


def complete(sources, destinations):
    """Edges from each of the last nodes to each of the first."""
    src, dst = np.indices((sources, destinations)).reshape(2, -1)
    return ag.Graph.from_edges(sources + destinations, src + destinations, dst)


def draws(graph, fanout, count):
    sampler = ag.NeighborSampler(graph, ag.SamplingConfig([fanout], seed=1, method="labor"))
    return [sampler.sample_neighbors([0]).n_id[1:] for _ in range(count)]


def test_every_pair_is_as_likely():
    counts = Counter(tuple(drawn.tolist()) for drawn in draws(complete(5, 1), 2, 5000))
    pairs = itertools.combinations(range(1, 6), 2)
    assert chi_square_passes([counts[pair] for pair in pairs], [1] * 10)


@pytest.mark.parametrize(("degree", "fanout"), [(15, 1), (16, 15), (17, 3), (100, 5), (400, 150)])
def test_every_neighbor_is_as_likely(degree, fanout):
    drawn = draws(complete(degree, 1), fanout, 1000)
    assert {len(nodes) for nodes in drawn} == {fanout}
    assert chi_square_passes(np.bincount(np.concatenate(drawn))[1:], [1] * degree)


def test_a_node_takes_the_first_of_its_neighbors_in_one_common_order(host_edges):
    # Node 0 has every source as its neighbor, so its growing draws reveal the order.
    rng = np.random.default_rng(0)
    rows = [range(9, 49), *(rng.choice(range(9, 49), 5 * i, replace=False) for i in range(1, 9))]
    edges = " ".join(f"{src}>{dst}" for dst, row in enumerate(rows) for src in row)
    graph, order = host_edges(graph_of(49, edges)), []
    for fanout in range(1, 41):
        drawn = one_batch(graph, [fanout], [0], method="labor", seed=3).n_id[1:].tolist()
        (new,) = set(drawn) - set(order)
        order.append(new)
    expected = [
        (src, dst) for dst, row in enumerate(rows) for src in sorted(row, key=order.index)[:7]
    ]
    batch = one_batch(graph, [7], list(range(9)), method="labor", seed=3)
    assert global_edges(batch) == sorted(expected)


def test_as_many_edges_come_from_fewer_nodes():
    uniform, labor = (
        one_batch(complete(200, 700), [4], list(range(700)), method=method)
        for method in ("uniform", "labor")
    )
    assert uniform.num_edges == labor.num_edges == 2800
    assert (labor.num_nodes, uniform.num_nodes > 890) == (704, True)


@pytest.mark.parametrize("modes", [{}, {"time_attr": "y", "input_time": [1500] * 2000}])
def test_a_checkpoint_changes_no_draw(modes):
    live, rng = ag.DynamicGraph.from_graph(random_graph()), np.random.default_rng(1)
    live.insert_edges(*rng.integers(2000, size=(2, 1500)))
    live.delete_edges(*live.edges()[:, ::40])

    def batches():
        return as_bytes(
            NeighborLoader(live, [3, 2], batch_size=500, method="labor", seed=1, **modes)
        )

    before = batches()
    live.compact()
    assert batches() == before


def test_excluded_links_are_replaced():
    links = [[1, 2], [0, 0]]
    options = {"method": "labor", "exclude_targets": True, "batch_size": 2}
    for seed in range(5):
        (batch,) = LinkNeighborLoader(complete(4, 1), [2], links, seed=seed, **options)
        assert global_edges(batch) == [(3, 0), (4, 0)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"method": "labor", "replace": True}, "without replacement"), ({"method": "x"}, "'labor'")],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        NeighborLoader(complete(2, 1), [1], **options)


def test_any_of_a_neighbors_parallel_edges_may_be_drawn():
    graph = ag.Graph.from_edges(2, [1] * 9, [0] * 9)
    sampler = ag.NeighborSampler(graph, ag.SamplingConfig([2], seed=1, method="labor"))
    counts = np.bincount([edge for _ in range(900) for edge in sampler.sample_neighbors([0]).e_id])
    assert len(counts) == 9
    assert counts.min() > 140


def test_parallel_edges_share_their_neighbors_key():
    graph = ag.Graph.from_edges(3, [1] * 9 + [2], [0] * 10)
    with_2 = sum(2 in nodes for nodes in draws(graph, 2, 1000))
    assert chi_square_passes([with_2, 1000 - with_2], [1, 1])
