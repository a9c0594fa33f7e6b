"""Neighborhoods in which each hop looks back from the edge just crossed."""

import itertools
from collections import Counter

import numpy as np
import pytest
import torch
from support import chi_square_passes
from torch_geometric.data import Data

import aethergraph as ag


def latest(events, node, time, count):
    """The (neighbor, time, id) of the latest events into the node, padded."""
    before = [(t, i, u) for i, (u, v, t) in enumerate(events) if v == node and t < time]
    found = [(u, t, i) for t, i, u in sorted(before, reverse=True)]
    return (found + [(-1, 0, -1)] * count)[:count]


@pytest.mark.parametrize("name", ["time", "edge_seen"])
def test_each_hop_has_the_latest_edges_before_the_last(host_data, name):
    rng = np.random.default_rng(0)
    src, dst, times = torch.tensor(rng.integers([[30], [30], [40]], size=(3, 300)))
    if name != "time":  # Only `time` allows parallel edges.
        src, dst = torch.tensor(np.stack(divmod(rng.permutation(900)[:300], 30)))
    graph = host_data(Data(edge_index=torch.stack([src, dst]), num_nodes=30, **{name: times}))
    events = torch.stack([src, dst, times]).T.tolist()
    nodes, at = rng.integers([[30], [45]], size=(2, 20))
    hops = graph.temporal_neighbors(nodes, at, [4, 3, 2], time_attr=name)
    assert [hop.e_id.shape for hop in hops] == [(20, 4), (20, 4, 3), (20, 4, 3, 2)]
    frontier = list(zip(nodes, at, strict=True))
    for hop, count in zip(hops, [4, 3, 2], strict=True):
        expected = [edge for node, time in frontier for edge in latest(events, node, time, count)]
        assert list(zip(*(table.ravel().tolist() for table in hop), strict=True)) == expected
        frontier = [edge[:2] for edge in expected]


@pytest.mark.parametrize("strategy", ["last", "uniform"])
def test_a_checkpoint_changes_no_table(strategy):
    # The rows are of all lengths, and the second hop has many blocks of them.
    rng = np.random.default_rng(0)
    src, dst = (300 * rng.random((2, 8000)) ** 3).astype(int)
    times = rng.integers(-500, 500, 8000)
    live = ag.DynamicGraph.from_graph(
        ag.Graph.from_edges(300, src[:6000], dst[:6000], timestamps=times[:6000])
    )
    at = [-(2**63), 2**63 - 1, *rng.integers(-500, 600, 298).tolist()]

    def tables():
        hops = live.temporal_neighbors(range(300), at, [12, 5], strategy, seed=1)
        return np.concatenate([table.ravel() for hop in hops for table in hop])

    first = tables()
    live.insert_edges(src[6000:], dst[6000:], timestamps=times[6000:])
    live.delete_edges_by_id(range(0, 8000, 7))
    changed = tables()
    assert not np.array_equal(changed, first)
    live.compact()
    assert np.array_equal(tables(), changed)


def test_new_times_replace_the_old():
    graph = ag.Graph.from_edges(3, [1, 2], [0, 0], timestamps=[1, 2])
    assert graph.temporal_neighbors([0], [9], [1])[0].n_id.tolist() == [[2]]
    graph.set_timestamps([4, 3])
    assert graph.temporal_neighbors([0], [9], [1])[0].n_id.tolist() == [[1]]


def test_a_uniform_draw_has_every_pair_alike_with_the_latest_first(host):
    graph = host(ag.Graph.from_edges(2, [1] * 6, [0] * 6, timestamps=range(6)))
    (hop,) = graph.temporal_neighbors([0] * 6000, [4] * 6000, [2], "uniform", seed=1)
    counts = Counter(map(tuple, hop.time.tolist()))
    pairs = list(itertools.combinations([3, 2, 1, 0], 2))
    assert counts.keys() == set(pairs)
    assert chi_square_passes([counts[pair] for pair in pairs], [1] * 6)
    (again,) = graph.temporal_neighbors([0] * 6000, [4] * 6000, [2], "uniform", seed=1)
    assert np.array_equal(again.e_id, hop.e_id)


def test_types_take_turns_and_edges_keep_their_ids(shop):
    shop.delete_edges_by_id([0], edge_type="rates")
    shop.checkpoint(purge=True)
    items, users = shop.temporal_neighbors(
        ag.External(["ann"]), [9], [2, 1], metapath=["rev_rates", "rates"]
    )
    assert (items.time.tolist(), items.e_id.tolist()) == ([[3, 0]], [[2, -1]])
    assert (users.time.tolist(), users.e_id.tolist()) == ([[[2], [0]]], [[[1], [-1]]])
    assert shop.external_ids(users.n_id[0, 0], "user").tolist() == ["bob"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"times": [1, 2]}, "2 times for 1 nodes"),
        ({"num_neighbors": [-1]}, "need a count"),
        ({"nodes": [-1]}, "-1"),
        ({"strategy": "first"}, "'first'"),
        ({"time_attr": "when"}, '"when"'),
        ({"num_neighbors": [10**6] * 3}, "limit"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, cause):
    graph = ag.Graph.from_edges(2, [1], [0], timestamps=[1])
    with pytest.raises(ag.Error, match=cause):
        graph.temporal_neighbors(**{"nodes": [0], "times": [5], "num_neighbors": [2]} | arguments)
