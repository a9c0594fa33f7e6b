"""Cluster-GCN, ShaDow and GraphSAINT on graphs with types, against subgraphs that PyG cuts."""

import collections
import itertools
import pickle

import numpy as np
import pytest
import torch
from support import as_bytes, chi_square_passes
from support.pyg import CITES, WRITES, WRITTEN, random_data, rows
from torch_geometric.data import Batch, HeteroData
from torch_geometric.utils import k_hop_subgraph

import aethergraph as ag
from aethergraph.pytorch import (
    ClusterData,
    ClusterLoader,
    GraphSAINTRandomWalkSampler,
    ShaDowKHopSampler,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def data():
    data = random_data(0, heterogeneous=True)
    data["paper"].y = torch.arange(30) * 10
    return data


def typed_graph(counts, edges):
    data = HeteroData({name: {"num_nodes": count} for name, count in counts.items()})
    for triple, pairs in edges.items():
        data[triple].edge_index = torch.tensor(pairs).T
    return data


def nodes_of(batch):
    return {(name, node) for name, ids in batch.n_id_dict.items() for node in ids.tolist()}


def assert_is_subgraph(data, batch):
    expected = data.subgraph(batch.n_id_dict)
    for name in data.node_types:
        assert batch[name].x.equal(expected[name].x)
        assert "batch_size" not in batch[name]
    for triple in data.edge_types:
        ours, theirs = batch[triple], expected[triple]
        assert rows(*ours.edge_index, ours.edge_attr) == rows(*theirs.edge_index, theirs.edge_attr)
        assert ours.edge_attr.equal(data[triple].edge_attr[ours.e_id])


def test_clusters_cover_all_types_with_whole_subgraphs(data, host_data):
    parts = ClusterData(host_data(data), 10, log=False)
    loader = ClusterLoader(parts, batch_size=4, shuffle=True, seed=1)
    batches = list(loader)
    assert [batch.num_nodes for batch in batches] == [20, 20, 10]
    assert len(set.union(*map(nodes_of, batches))) == 50
    for batch in [*batches, parts[-1], loader([])]:
        assert_is_subgraph(data, batch)
    papers = parts.partition["paper"]
    assert parts[0]["paper"].n_id.equal(papers.node_perm[: papers.partptr[1]])
    loader.set_epoch(0)
    assert as_bytes(loader) == as_bytes(batches)


def test_every_host_gives_the_same_bytes(data, host):
    def batches(graph):
        options = {"batch_size": 3, "shuffle": True, "seed": 1}
        clusters = ClusterLoader(ClusterData(graph, 6, log=False), **options)
        return as_bytes([*clusters, *ShaDowKHopSampler(graph, 2, 2, "paper", **options)])

    assert batches(host(ag.Graph.from_pyg(data))) == batches(ag.Graph.from_pyg(data))


def test_a_part_is_a_community_of_all_types():
    random = np.random.default_rng(0)
    users, items = random.permutation(8).reshape(4, 2), random.permutation(12).reshape(4, 3)
    pairs = [pair for both in zip(users, items, strict=True) for pair in itertools.product(*both)]
    data = typed_graph({"user": 8, "item": 12}, {("user", "buys", "item"): pairs})
    assert [part.num_edges for part in ClusterData(data, 4, log=False)] == [6] * 4


def test_the_parts_are_those_of_the_merged_graph(data):
    merged = ClusterData(data.to_homogeneous(), 7, log=False)
    for part, expected in zip(ClusterData(data, 7, log=False), merged, strict=True):
        assert torch.cat([part["author"].n_id, part["paper"].n_id + 20]).equal(expected.n_id)


def test_one_node_type_with_several_edge_types(data):
    del data["author"], data[WRITES], data[WRITTEN]
    data["paper", "cited", "paper"].update(
        {"edge_index": data[CITES].edge_index.flip(0), "edge_attr": data[CITES].edge_attr}
    )
    for batch in [*ClusterData(data, 2, log=False), *GraphSAINTRandomWalkSampler(data, 5, 2)]:
        assert batch.num_edges
        assert_is_subgraph(data, batch)


@pytest.mark.parametrize("feature_cache", [None, "all"])
def test_to_a_device(data, device, feature_cache):
    options = {"device": device, "feature_cache": feature_cache}
    clusters = ClusterLoader(ClusterData(data, 2, log=False), **options)
    walks = GraphSAINTRandomWalkSampler(data, 5, 2, sample_coverage=1, log=False, **options)
    for batch in [*clusters, *walks]:
        assert_is_subgraph(data, batch.cpu())
    (batch,) = ShaDowKHopSampler(data, 2, -1, ("paper", [3, 9]), batch_size=2, **options)
    assert_has_whole_neighborhoods(batch.cpu(), data, [3, 9])


def test_saving_and_resuming(data, tmp_path):
    first = ClusterData(data, 4, save_dir=tmp_path, log=False)
    del data[CITES]
    again = ClusterData(data, 4, save_dir=tmp_path, log=False)
    assert [*map(nodes_of, again)] == [*map(nodes_of, first)]
    with pytest.raises(ag.InvalidArgumentError, match="parts of another graph"):
        ClusterData(random_data(0, heterogeneous=False), 4, save_dir=tmp_path)
    for loader in (
        ClusterLoader(again, sampler=[3, 1, 2]),
        GraphSAINTRandomWalkSampler(data, 3, 2, 3, sample_coverage=1, log=False),
        ShaDowKHopSampler(data, 1, 2, ("paper", [1, 2, 3])),
    ):
        next(batches := iter(loader))
        resumed = pickle.loads(pickle.dumps(loader))
        resumed.load_state_dict(loader.state_dict())
        assert as_bytes(resumed) == as_bytes(batches) != []


def test_parts_follow_a_graph_that_changes(shop):
    parts = ClusterData(shop, 2, log=False)
    loader = ClusterLoader(parts, batch_size=2)
    shop.insert_edges(ag.External(["cy"]), ag.External([70]), timestamps=[4], edge_type="rates")
    shop.delete_nodes([1], node_type="item")
    if "node" in shop.node_types:
        shop.delete_nodes(range(5), node_type="node")
    (batch,) = loader
    assert nodes_of(batch) == {("user", 0), ("user", 1), ("user", 2), ("item", 0)}
    assert sorted(batch["rates"].time.tolist()) == [1, 4]
    assert batch.graph_epoch == shop.schema.epoch
    shop.add_node_type("tag")
    shop.add_nodes(3, node_type="tag")
    assert [batch["tag"].n_id.tolist() for batch in ClusterLoader(parts)] == [[0, 2], [1]]


def assert_has_whole_neighborhoods(batch, data, seeds):
    assert isinstance(batch, Batch)
    assert batch.num_graphs == len(seeds)
    assert batch["paper"].n_id[batch["paper"].root_n_id].tolist() == seeds
    assert batch["paper"].y.equal(data["paper"].y[seeds])
    merged = data.to_homogeneous().edge_index  # The papers come after the 20 authors.
    for number, seed in enumerate(seeds):
        spans = {name: torch.arange(*ptr[number:][:2]) for name, ptr in batch.ptr_dict.items()}
        assert all(batch[name].batch[span].eq(number).all() for name, span in spans.items())
        authors, papers = (batch[name].n_id[spans[name]] for name in ("author", "paper"))
        assert torch.cat([authors, papers + 20]).equal(k_hop_subgraph(seed + 20, 2, merged)[0])
        assert_is_subgraph(data, batch.subgraph(spans))


def test_shadow_gives_each_seed_its_subgraph(data, host_data):
    graph, seeds = host_data(data), [7, 3, 7, 29]
    (batch,) = ShaDowKHopSampler(graph, 2, -1, ("paper", seeds), batch_size=4)
    assert_has_whole_neighborhoods(batch, data, seeds)
    fanouts = {WRITES: 0, WRITTEN: 0, CITES: 1}
    (batch,) = ShaDowKHopSampler(graph, 1, fanouts, "paper", batch_size=30)
    assert not batch["author"].ptr.any()
    assert batch["paper"].ptr.diff().max() == 2


def test_a_saint_batch_has_all_the_edges_among_its_nodes(data, host_data):
    options = {"sample_coverage": 2, "seed": 1, "log": False}
    batches = list(GraphSAINTRandomWalkSampler(host_data(data), 4, 2, 5, **options))
    assert len({frozenset(nodes_of(batch)) for batch in batches}) == 5
    for batch in batches:
        assert_is_subgraph(data, batch)
        assert all(len(store.node_norm) == store.num_nodes for store in batch.node_stores)
        assert all(len(store.edge_norm) == store.num_edges for store in batch.edge_stores)


# a0 has three out-edges of two types, and b1 and c0 are dead ends.
FORK = {("a", "r", "b"): [[0, 0], [0, 1]], ("a", "s", "c"): [[0, 0]], ("b", "t", "c"): [[0, 0]]}


def test_saints_walks_take_any_start_and_any_edge_evenly():
    data = typed_graph({"a": 1, "b": 2, "c": 1}, FORK)
    counts = collections.Counter(
        " ".join(f"{name}{node}" for name, node in sorted(nodes_of(batch)))
        for batch in GraphSAINTRandomWalkSampler(data, 1, 2, 900, seed=1)
    )
    shares = {"a0 b0 c0": 1, "a0 b1": 1, "a0 c0": 1, "b0 c0": 3, "b1": 3, "c0": 3}
    assert counts.keys() == shares.keys()
    assert chi_square_passes([counts[nodes] for nodes in shares], [*shares.values()])


def test_saints_weights_are_the_inverse_chances():
    data = typed_graph({"a": 1, "b": 2, "c": 1}, FORK)
    loader = GraphSAINTRandomWalkSampler(data, 1, 2, 60, sample_coverage=500, seed=1, log=False)
    batch = next(batch for batch in loader if batch.num_nodes == 3)
    # Of twelve batches, a0 is in 3, b0 in 4 and c0 in 8, and the three edges in 1, 2 and 4.
    norms = [float(store.node_norm) for store in batch.node_stores]
    assert norms == pytest.approx([12 / 3 / 4, 12 / 4 / 4, 12 / 8 / 4], rel=0.15)
    norms = [float(batch[triple].edge_norm) for triple in FORK]
    assert norms == pytest.approx([3 / 1, 3 / 2, 4 / 4], rel=0.15)
