"""PinSAGE's neighbors are the nodes that walks visit most."""

import itertools
from collections import Counter

import numpy as np
import pytest
import torch
from support import as_bytes, chi_square_passes, graph_of, one_batch, random_graph, ring
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import NodeLoader
from torch_geometric.utils import to_torch_csr_tensor

import aethergraph as ag
from aethergraph.pytorch import LinkNeighborLoader, NeighborLoader, NeighborSampler

BUYS, BOUGHT = ("user", "buys", "item"), ("item", "rev_buys", "user")
LIKE = ("item", "like", "item")
NEVER_STOP = {"method": "pinsage", "stop_probability": 0, "seed": 1}


def visits_of(batch):
    pairs = map(tuple, batch.n_id[batch.edge_index].T.tolist())
    return dict(zip(pairs, batch.visits.tolist(), strict=True))


def walk_outcomes(edges, start, length, stop):
    """The chance of each multiset of visits by one walk, found by listing all walks."""
    outcomes = Counter()

    def go_on(node, visited, chance):
        steps = [(u, weight) for u, v, weight in edges if v == node and weight > 0]
        if len(visited) == length or not steps:
            outcomes[tuple(sorted(u for u in visited if u != start))] += chance
            return
        if visited:
            outcomes[tuple(sorted(u for u in visited if u != start))] += chance * stop
            chance *= 1 - stop
        for u, weight in steps:
            go_on(u, [*visited, u], chance * weight / sum(w for _, w in steps))

    go_on(start, [], 1)
    return outcomes


def test_distant_nodes_become_neighbors(host_edges):
    graph = host_edges(graph_of(5, "1>0 2>1 3>2 4>3"))
    batch = one_batch(graph, [5, 1], [0], num_walks=10, walk_length=2, **NEVER_STOP)
    assert visits_of(batch) == {(1, 0): 10, (2, 0): 10, (2, 1): 10, (3, 2): 10}
    assert (batch.num_sampled_nodes, batch.num_sampled_edges) == ([1, 2, 1], [2, 2])
    backwards = one_batch(graph, [5], [4], direction="out", num_walks=3, **NEVER_STOP)
    assert visits_of(backwards) == {(4, 3): 3, (4, 2): 3, (4, 1): 3}


@pytest.mark.parametrize("mode", [{}, {"weight_attr": "w"}, {"time_attr": "time"}])
def test_a_walk_has_the_exact_distribution(host_data, mode):
    ends = [[1, 2, 3, 0, 2, 1, 3, 4], [0, 0, 0, 1, 1, 2, 2, 3]]
    weights, times = [1.0, 2, 3, 1, 3, 1, 0, 1], [1, 2, 3, 4, 9, 5, 1, 9]
    data = Data(None, torch.tensor(ends), num_nodes=5)
    data.w, data.time = torch.tensor(weights), torch.tensor(times)
    options = {"method": "pinsage", "num_walks": 1, "stop_probability": 0.3, "seed": 1} | mode
    if "time_attr" in mode:
        options["input_time"] = [5] * 6000
        weights = [time <= 5 for time in times]
    batch = one_batch(host_data(data), [-1], [0] * 6000, **options)
    visited = [[] for _ in range(6000)]
    sources, owners = batch.n_id[batch.edge_index[0]].tolist(), batch.edge_index[1].tolist()
    for node, owner, visits in zip(sources, owners, batch.visits.tolist(), strict=True):
        visited[owner] += [node] * visits
    counts = Counter(tuple(sorted(nodes)) for nodes in visited)
    expected = walk_outcomes(list(zip(*ends, weights if mode else [1] * 8, strict=True)), 0, 3, 0.3)
    assert counts.keys() <= expected.keys()
    assert chi_square_passes([counts[outcome] for outcome in expected], list(expected.values()))


def test_the_fanout_keeps_the_most_visited_and_puts_them_first():
    graph, seeds = random_graph(200, 1000, 1), list(range(200))
    every, few = (one_batch(graph, [k], seeds, method="pinsage", seed=1) for k in (-1, 4))
    for owner in seeds:
        whole, top = (
            list(zip(b.n_id[b.edge_index[0, own]].tolist(), b.visits[own].tolist(), strict=True))
            for b in (every, few)
            for own in [b.edge_index[1] == owner]
        )
        assert top == sorted(whole, key=lambda edge: -edge[1])[:4]
    assert every.num_edges > 5 * few.num_edges


def test_ties_favor_no_node_and_the_walks_of_a_node_are_independent():
    star = graph_of(9, " ".join(f"{i}>0" for i in range(1, 9)))
    top = one_batch(star, [2], [0] * 3000, num_walks=4, **NEVER_STOP)
    assert chi_square_passes(top.n_id[top.edge_index[0]].bincount(), [0] + [1] * 8)
    many = one_batch(star, [8], [0], num_walks=100_000, **NEVER_STOP)
    assert many.visits.sum() == 100_000
    assert chi_square_passes(many.visits, [1] * 8)


def shop_data():
    """Users 0, 1 and 2 buy the items (0, 1), (1, 2) and (3)."""
    data = HeteroData({"user": {"num_nodes": 3}, "item": {"num_nodes": 4}})
    data[BUYS].edge_index = torch.tensor([[0, 0, 1, 1, 2], [0, 1, 1, 2, 3]])
    data[BOUGHT].edge_index = data[BUYS].edge_index.flip(0)
    return data


def test_a_walk_between_two_node_types_goes_back_and_forth(host_data):
    options = {"num_walks": 4000, "walk_length": 2} | NEVER_STOP
    (batch,) = NeighborLoader(host_data(shop_data()), [5], ("item", [0]), **options)
    assert batch["user"].n_id[batch[BUYS].edge_index[0]].tolist() == [0, 1]
    assert batch[BOUGHT].visits.tolist() == []
    # Every walk first visits user 0, and one in four then goes by item 1 to user 1.
    assert chi_square_passes(batch[BUYS].visits - torch.tensor([4000, 0]), [3, 1])


def test_a_metapath_gives_items_the_items_that_their_buyers_bought(host):
    data = shop_data()
    data[LIKE].edge_index = torch.empty(2, 0, dtype=torch.int64)
    options = {"metapaths": {"like": ["buys", "rev_buys"]}, "walk_length": 1} | NEVER_STOP
    fanouts = {LIKE: [5], BUYS: [0], BOUGHT: [0]}
    graph = host(ag.Graph.from_pyg(data))
    (batch,) = NeighborLoader(graph, fanouts, "item", batch_size=4, **options)
    pairs = batch["item"].n_id[batch[LIKE].edge_index].T.tolist()
    assert (sorted(pairs), batch["user"].num_nodes) == ([[0, 1], [1, 0], [1, 2], [2, 1]], 0)


def test_walks_never_cross_an_excluded_link_in_either_direction():
    options = {"exclude_targets": True, "walk_length": 5} | NEVER_STOP
    (batch,) = LinkNeighborLoader(shop_data(), [5], (BUYS, [[1], [1]]), **options)
    assert batch["user"].n_id[batch[BUYS].edge_index[0]].tolist() == [0]
    assert batch["item"].n_id[batch[BOUGHT].edge_index[0]].tolist() == [2]


def test_edges_have_visits_in_place_of_ids_and_attributes(host):
    data = Data(torch.arange(4.0), torch.tensor([[1, 2], [0, 1]]), torch.tensor([7.0, 8]))
    batch = one_batch(host(ag.Graph.from_pyg(data)), [3], [0], blocks=True, **NEVER_STOP)
    assert ("e_id" in batch, "edge_attr" in batch, batch.x.tolist()) == (False, False, [0, 1, 2])
    assert batch.blocks[0].to_dense().tolist() == [[0, 1, 1]]
    config = ag.SamplingConfig([3], method="pinsage", stop_probability=0)
    arrays = ag.NeighborSampler(host(ring(3)), config).sample_neighbors([0])
    assert (arrays.extra["visits"].tolist(), arrays.e_id.tolist()) == ([50, 50], [-1, -1])


def test_pygs_own_loader_gets_the_edges_and_none_of_the_graphs_attributes_for_them():
    data = Data(torch.arange(3.0), torch.tensor([[1, 2], [0, 1]]), torch.tensor([7.0, 8]))
    (batch,) = NodeLoader(data, NeighborSampler(data, [3], **NEVER_STOP), torch.tensor([0]))
    assert (batch.edge_index.tolist(), batch.edge_attr) == ([[1, 2], [0, 0]], None)


def test_visits_follow_the_order_of_a_sparse_matrix():
    edges = torch.tensor(list(itertools.permutations(range(6), 2))).T
    plain, sparse = (
        one_batch(Data(torch.zeros(6), **held), [3], [0, 1], **NEVER_STOP)
        for held in ({"edge_index": edges}, {"adj_t": to_torch_csr_tensor(edges)})
    )
    sparse.edge_index = sparse.adj_t.to_sparse_coo().indices().flip(0)
    assert visits_of(sparse) == visits_of(plain)


def test_timed_links_are_still_checked_for_seeing_themselves():
    graph = ag.Graph.from_edges(2, [0], [1], timestamps=[1])
    with pytest.warns(UserWarning, match="sees itself"):
        LinkNeighborLoader(graph, [1], [[0], [1]], None, [1], time_attr="time", **NEVER_STOP)


@pytest.mark.parametrize("modes", [{}, {"time_attr": "y", "input_time": [1500] * 2000}])
def test_the_same_bytes_everywhere_and_after_a_checkpoint(host, modes):
    hosted = host(base := random_graph(dim=1))
    local = ag.DynamicGraph.from_graph(base)
    hosted = ag.DynamicGraph.from_graph(base) if hosted is base else hosted
    for live in (local, hosted):
        live.insert_edges(*np.random.default_rng(1).integers(2000, size=(2, 1500)))
        live.delete_edges(*base.edges()[:, ::40])

    def batches(graph, **options):
        options |= {"method": "pinsage", "num_walks": 10, "batch_size": 500} | modes
        return as_bytes(NeighborLoader(graph, [3, 2], **options))

    before = batches(local, seed=1, num_threads=1)
    assert batches(hosted, seed=1, num_threads=4) == before != batches(local, seed=2)
    hosted.compact()
    assert batches(hosted, seed=1) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"replace": True}, "neither replacement"),
        ({"subgraph_type": "induced"}, "directional subgraph"),
        ({"num_walks": 0}, "num_walks must be at least 1"),
        ({"num_walks": 2048, "walk_length": 1024}, "at most 1048576"),
        ({"num_walks": 1 << 40}, "at most 1048576"),
        ({"stop_probability": float("nan")}, "from 0 to 1"),
        ({"transform_sampler_output": lambda output: output}, "has no visits"),
        ({"metapaths": ["buys"]}, "dict of lists"),
        ({"metapaths": {"buys": ["rev_buys"]}}, 'cannot follow .*rev_buys.* from .*"item"'),
        ({"metapaths": {"buys": ["buys", "rev_buys"]}}, 'must end at .*"user"'),
        ({"method": "uniform", "walk_length": 2}, "walk_length needs method='pinsage'"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises((ValueError, ag.LimitError), match=cause):
        NeighborLoader(shop_data(), [1], "item", **{"method": "pinsage"} | options)
