"""Times, weights and types, on inputs that can be checked by eye, and their distributions."""

import itertools

import numpy as np
import pytest
import torch
from support import chi_square_passes, global_edges, one_batch
from torch_geometric.data import Data, HeteroData

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

WRITES = ("author", "writes", "paper")
CITES = ("paper", "cites", "paper")


def star(count, **attributes):
    """Node i + 1 points at node 0 by edge i."""
    edge_index = torch.stack([torch.arange(count) + 1, torch.zeros(count, dtype=torch.int64)])
    columns = {name: torch.as_tensor(values) for name, values in attributes.items()}
    return Data(edge_index=edge_index, num_nodes=count + 1, **columns)


def drawn(graph, fanout, trees=20_000, time=None, **options):
    """For each of many trees from node 0, the edges that it drew."""
    times = None if time is None else [time] * trees
    batch = one_batch(graph, [fanout], [0] * trees, input_time=times, seed=1, **options)
    return (batch.n_id[batch.edge_index[0]] - 1).view(trees, -1)


def library():
    return HeteroData(
        {
            "author": {"x": torch.ones(2, 3)},
            "paper": {"x": torch.ones(3, 4)},
            "venue": {"x": torch.ones(2, 5)},
            WRITES: {"edge_index": torch.tensor([[0, 1], [2, 2]])},
            CITES: {"edge_index": torch.empty(2, 0).long(), "edge_attr": torch.empty(0, 6)},
        }
    )


def test_seeds_on_the_wrong_side(host_data):
    graph = host_data(library())
    with pytest.warns(UserWarning, match="no edge type ends at 'author'") as caught:
        batches = list(NeighborLoader(graph, [2, 2], "author"))
    assert (len(caught), [batch.num_edges for batch in batches]) == (1, [0, 0])


def test_empty_types_keep_their_keys(host_data):
    (batch,) = NeighborLoader(host_data(library()), [2], ("paper", [2]))
    assert batch.metadata() == library().metadata()
    assert (batch["venue"].x.shape, batch["venue"].n_id.shape) == ((0, 5), (0,))
    assert (batch[CITES].edge_index.shape, batch[CITES].edge_attr.shape) == ((2, 0), (0, 6))
    assert batch[WRITES].edge_index.tolist() == [[0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("fanouts", "cause"),
    [
        ({WRITES: [2, 2], CITES: [2]}, "writes.*2 hops.*cites.*1"),
        ({WRITES: [2]}, "nothing for.*cites"),
        ({WRITES: [2], CITES: [2], "reads": [2]}, "no edge type 'reads'"),
    ],
)
def test_bad_fanouts(host, fanouts, cause):
    with pytest.raises(ValueError, match=cause):
        NeighborLoader(host(ag.Graph.from_pyg(library())), fanouts, "paper")


def test_time_leak(host_data):
    edges = Data(edge_index=torch.tensor([[0, 2, 3], [1, 0, 0]]), time=torch.tensor([2, 3, 4]))
    edges.num_nodes = 4
    batch = one_batch(host_data(edges), [5, 5], [1, 1], input_time=[1, 3], time_attr="time")
    assert global_edges(batch) == [(0, 1), (2, 0)]
    assert batch.batch[batch.edge_index].tolist() == [[1, 1], [1, 1]]


def test_time_ties_and_windows(host_data):
    graph = host_data(star(4, time=[5, 6, 4, 5]))

    def times(fanout=-1, at=5, **options):
        batch = one_batch(graph, [fanout], [0], input_time=[at], time_attr="time", **options)
        return sorted(batch.time.tolist())

    assert times() == [4, 5, 5]
    assert times(time_inclusive=False) == [4]
    assert times(time_window=0) == [5, 5]
    assert times(at=6, time_window=1, time_inclusive=False) == [5, 5]
    assert times(2, temporal_strategy="last") == [5, 5]
    assert times(at=2**63 - 1, time_window=2**63 - 1) == [4, 5, 5, 6]
    assert times(at=-(2**63), time_inclusive=False, time_window=7) == []


@pytest.mark.parametrize("attribute", ["time", "edge_seen", "born"])
def test_temporal_draws_are_uniform_in_their_window(host_data, attribute):
    times = np.random.default_rng(0).permutation(200)
    graph = host_data(star(200, **{attribute: [0, *times] if attribute == "born" else times}))
    for replace in (False, True):
        edges = drawn(graph, 3, 5000, 150, time_attr=attribute, time_window=99, replace=replace)
        assert chi_square_passes(
            edges.ravel().bincount(minlength=200), (times > 50) & (times <= 150)
        )
        assert (edges[:, 0] == edges[:, 1]).any() == replace


def test_zero_weight(host_data):
    graph = host_data(star(3, edge_weight=[0.0, 1, 3]))
    assert chi_square_passes(drawn(graph, 1, weighted=True).ravel().bincount(), [0, 1, 3])
    for fanout in (3, -1):
        assert global_edges(one_batch(graph, [fanout], [0], weighted=True)) == [(2, 0), (3, 0)]


@pytest.mark.parametrize("weights", [[1.0, 2, 3, 4], [1e-3, 1e-3, 2e-3, 50], [3, 0, 1, 1, 7]])
def test_weighted_draws_follow_successive_sampling(host_data, weights):
    graph, share = (
        host_data(star(len(weights), edge_cost=weights)),
        np.divide(weights, sum(weights)),
    )
    pairs = list(itertools.combinations(range(len(weights)), 2))
    edges = drawn(graph, 2, weight_attr="edge_cost").sort().values
    counts = [(edges == torch.tensor(pair)).all(1).sum() for pair in pairs]
    odds = [share[a] * share[b] * (1 / (1 - share[a]) + 1 / (1 - share[b])) for a, b in pairs]
    assert sum(counts) == len(edges)
    assert chi_square_passes(counts, odds)
    edges = drawn(graph, 5, weight_attr="edge_cost", replace=True)
    assert chi_square_passes(edges.ravel().bincount(minlength=len(weights)), weights)


def test_weights_apply_within_the_time_limit(host_data):
    graph = host_data(star(4, time=[3, 1, 9, 2], edge_weight=[1.0, 2, 50, 3]))
    edges = drawn(graph, 1, time=5, time_attr="time", weighted=True)
    assert chi_square_passes(edges.ravel().bincount(), [1, 2, 0, 3])


@pytest.mark.parametrize("bad", [-1.0, float("nan"), float("inf")])
def test_bad_weights_are_refused(host, bad):
    with pytest.raises(ValueError, match="edge 1 has the weight"):
        ag.Graph.from_edges(3, [1, 2], [0, 0], weights=[1, bad])
    with pytest.raises(ValueError, match="edge 1 has the weight"):
        ag.DynamicGraph(3).insert_edges([1, 2], [0, 0], weights=[1, bad])
    graph = host(ag.Graph.from_pyg(star(2, edge_cost=[1, bad])))
    with pytest.raises(ValueError, match="edge 1 has the weight"):
        NeighborLoader(graph, [1], weight_attr="edge_cost")


def test_updated_weights_and_times_are_seen_at_once():
    graph = ag.DynamicGraph.from_graph(
        ag.Graph.from_pyg(star(2, edge_weight=[1.0, 0], born=[0, 1, 9]))
    )
    by_weight = NeighborLoader(graph, [2], [0], weighted=True)
    by_time = NeighborLoader(graph, [2], [0], [5], time_attr="born")
    assert [global_edges(batch) for batch in (*by_weight, *by_time)] == [[(1, 0)]] * 2
    graph.update_features("edge_weight", [0, 1], [0, 1])
    graph.update_features("born", [1, 2], [9, 1])
    assert [global_edges(batch) for batch in (*by_weight, *by_time)] == [[(2, 0)]] * 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"time_attr": "time"}, "give input_time"),
        ({"time_attr": "time", "input_time": [1]}, "1 times for 3 seeds"),
        ({"time_attr": "edge_weight", "input_time": [1] * 3}, "int64"),
        ({"time_attr": "when"}, '"when"'),
        ({"input_time": [1] * 3}, "needs time_attr"),
        ({"time_window": 3}, "needs time_attr"),
        ({"temporal_strategy": "first"}, "'first'"),
        ({"weight_attr": "born"}, "of edges"),
        ({"subgraph_type": "whole"}, "'whole'"),
        ({"sampler": [0], "shuffle": True}, "sampler or shuffle"),
        ({"batch_sampler": [[0]], "batch_size": 2}, "batch_sampler or batch_size"),
        ({"input_nodes": "user"}, "no node type 'user'"),
    ],
)
def test_bad_modes_name_their_cause(arguments, cause):
    data = star(2, time=[1, 2], edge_weight=[1.0, 2], born=[0, 1, 2])
    with pytest.raises(ValueError, match=cause):
        NeighborLoader(data, [1], **arguments)


def test_samplers_without_torch(host):
    graph = host(ag.Graph.from_edges(3, [1, 2], [0, 0], timestamps=[4, 8]))
    sampler = ag.NeighborSampler(graph, ag.SamplingConfig([5]))
    temporal = sampler.sample_neighbors_temporal([0, 0], [5, 9])
    assert (temporal.n_id.tolist(), temporal.batch.tolist()) == ([0, 0, 1, 1, 2], [0, 1, 0, 1, 1])
    assert sampler.sample_neighbors_disjoint([0, 1]).n_id.tolist() == [0, 1, 1, 2]

    typed = host(ag.Graph.from_pyg(library()))
    config = ag.SamplingConfig({"writes": [5], "cites": [5]}, attrs=["x"])
    batch = ag.HeteroNeighborSampler(typed, config).sample_neighbors("paper", [2])
    assert (batch.seeds.tolist(), batch.n_id["author"].tolist()) == ([2], [0, 1])
    assert batch.attrs["author"]["x"].shape == (2, 3)
    with pytest.raises(ValueError, match="HeteroNeighborSampler"):
        ag.NeighborSampler(typed)
