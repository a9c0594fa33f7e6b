"""Cluster-GCN's and ShaDow's batches, against subgraphs that PyG cuts from the whole data."""

import collections
import itertools
import pickle

import numpy as np
import pytest
import torch
import torch_geometric.loader
from support import as_bytes, chi_square_passes, global_edges, graph_of, random_graph, ring
from support.pyg import random_data, rows
from torch.utils.data import DistributedSampler
from torch_geometric.data import Batch
from torch_geometric.utils import k_hop_subgraph, unbatch_edge_index

import aethergraph as ag
from aethergraph.pytorch import (
    ClusterData,
    ClusterLoader,
    GraphSAINTRandomWalkSampler,
    ShaDowKHopSampler,
)


@pytest.fixture
def data():
    data = random_data(0, heterogeneous=False)
    data.y = torch.arange(40) * 10
    return data


def assert_is_subgraph(data, n_id, x, edge_index, edge_attr):
    expected = data.subgraph(n_id)
    assert x.equal(expected.x)
    assert rows(*edge_index, edge_attr) == rows(*expected.edge_index, expected.edge_attr)


def nodes_of(batches):
    return [batch.n_id.tolist() for batch in batches]


def test_clusters_cover_the_graph_with_whole_subgraphs(data, host_data):
    parts = ClusterData(host_data(data), 8, log=False)
    loader = ClusterLoader(parts, batch_size=3, shuffle=True, seed=1)
    batches = list(loader)
    assert len(loader) == 3
    assert [batch.num_nodes for batch in batches] == [15, 15, 10]
    assert sorted(itertools.chain(*nodes_of(batches))) == list(range(40))
    whole_parts = nodes_of(parts)
    for batch in [*batches, parts[-1]]:
        assert_is_subgraph(data, batch.n_id, batch.x, batch.edge_index, batch.edge_attr)
        assert all(part.tolist() in whole_parts for part in batch.n_id.split(5))
        assert "batch_size" not in batch
    assert nodes_of(loader) != nodes_of(batches)
    loader.set_epoch(0)
    assert as_bytes(loader) == as_bytes(batches)


def test_batches_are_pygs_for_the_same_parts(data, monkeypatch):
    data.n_id = torch.arange(40)
    ours = ClusterData(data, 4, log=False)
    part_of = ours.partition.node_perm.argsort() // 10
    monkeypatch.setattr(torch_geometric.loader.ClusterData, "_metis", lambda *_: part_of)
    theirs = torch_geometric.loader.ClusterData(data, 4, log=False)
    loader = ClusterLoader(ours, batch_size=2)
    assert isinstance(loader, torch_geometric.loader.ClusterLoader)
    reference = torch_geometric.loader.ClusterLoader(theirs, batch_size=2)
    for batch, expected in zip(loader, reference, strict=True):
        assert set(batch.keys()) >= set(expected.keys())
        assert rows(batch.n_id, batch.x, batch.y) == rows(expected.n_id, expected.x, expected.y)
        assert global_edges(batch) == global_edges(expected)
    assert global_edges(loader.collate_fn([3, 0])) == global_edges(reference.collate_fn([3, 0]))


def test_parts_are_the_communities():
    cliques = np.random.default_rng(0).permutation(30).reshape(5, 6)
    edges = [pair for clique in cliques for pair in itertools.permutations(clique, 2)]
    edges += itertools.pairwise(cliques[:, 0])
    parts = ClusterData(ag.Graph.from_edges(30, *np.transpose(edges)), 5, log=False)
    assert sorted(nodes_of(parts)) == sorted(np.sort(cliques).tolist())


def test_every_pair_of_parts_meets_equally_often():
    loader = ClusterLoader(ClusterData(ring(4), 4, log=False), batch_size=2, shuffle=True, seed=0)
    counts = collections.Counter(frozenset(next(iter(loader)).n_id.tolist()) for _ in range(300))
    assert chi_square_passes([*counts.values()], [1] * 6)


def test_parts_follow_a_graph_that_changes(live):
    live.insert_edges([0, 2], [1, 3])
    live.delete_nodes([4])
    parts = ClusterData(live, 2, log=False)
    loader = ClusterLoader(parts)
    assert sorted(nodes_of(loader)) == [[0, 1], [2, 3]]
    live.delete_nodes(parts[0].n_id)
    assert [batch.num_nodes for batch in loader] == [0, 2]
    kept = parts[1].n_id.tolist()
    live.add_nodes(2)
    live.insert_edges([5], kept[:1])
    assert nodes_of(loader) == [[6], [*kept, 5]]
    assert (5, kept[0]) in global_edges(parts[1])


def test_ranks_samplers_and_resuming_go_by_parts(data):
    parts = ClusterData(data, 8, log=False)
    each = nodes_of(parts)
    shares = [ClusterLoader(parts, shuffle=True, rank=rank, world_size=2) for rank in (0, 1)]
    assert sorted(nodes_of(itertools.chain(*shares))) == sorted(each)
    sampler = DistributedSampler(shares[0].dataset, 2, 1, shuffle=False)
    assert nodes_of(ClusterLoader(parts, sampler=sampler)) == each[1::2]
    assert nodes_of(ClusterLoader(parts, batch_sampler=[[2, 0, 2]])) == [each[2] + each[0]]
    assert len(list(ClusterLoader(parts, batch_size=3, drop_last=True))) == 2
    loader = ClusterLoader(parts, batch_size=2, shuffle=True)
    next(batches := iter(loader))
    resumed = pickle.loads(pickle.dumps(loader))
    resumed.load_state_dict(loader.state_dict())
    assert nodes_of(resumed) == nodes_of(batches)


def test_saved_parts_are_used_again(tmp_path, capsys):
    first = ClusterData(random_graph(), 4, save_dir=tmp_path)
    assert "4 parts" in capsys.readouterr().err
    again = ClusterData(ring(2000), 4, save_dir=tmp_path)
    assert again.partition.node_perm.equal(first.partition.node_perm)
    with pytest.raises(ag.InvalidArgumentError, match="parts of another graph"):
        ClusterData(ring(9), 4, save_dir=tmp_path)
    (tmp_path / "part_4/rabbit.pt").write_text("cut short")
    with pytest.raises(ag.InvalidArgumentError, match="does not hold parts"):
        ClusterData(ring(9), 4, save_dir=tmp_path)


def assert_has_whole_neighborhoods(batch, data, seeds):
    assert isinstance(batch, Batch)
    assert batch.num_graphs == len(seeds)
    assert batch.n_id[batch.root_n_id].tolist() == seeds
    assert batch.y.equal(data.y[seeds])
    assert batch.edge_index.T.tolist() == sorted(batch.edge_index.T.tolist())  # As in PyG.
    assert batch.n_id[batch.edge_index].equal(data.edge_index[:, batch.e_id])
    unbatched = unbatch_edge_index(batch.edge_index, batch.batch, len(seeds))
    for number, (begin, end) in enumerate(itertools.pairwise(batch.ptr.tolist())):
        n_id, inside = batch.n_id[begin:end], batch.batch[batch.edge_index[1]] == number
        assert n_id.equal(k_hop_subgraph(seeds[number], 2, data.edge_index, num_nodes=40)[0])
        assert batch.batch[begin:end].eq(number).all()
        edges = unbatched[number]
        assert_is_subgraph(data, n_id, batch.x[begin:end], edges, batch.edge_attr[inside])


def test_shadow_gives_each_seed_its_subgraph(data, host_data):
    graph, seeds = host_data(data), [7, 3, 7, 39]
    (batch,) = ShaDowKHopSampler(graph, 2, -1, seeds, batch_size=4)
    assert_has_whole_neighborhoods(batch, data, seeds)
    first, again, other = (
        as_bytes(ShaDowKHopSampler(graph, 2, 2, batch_size=16, shuffle=True, seed=seed))
        for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize("feature_cache", [None, "all"])
def test_shadow_from_pygs_data_to_a_device(data, device, feature_cache):
    data.name = [f"node {number}" for number in range(40)]
    options = {"batch_size": 3, "device": device, "feature_cache": feature_cache}
    loader = ShaDowKHopSampler(data, depth=2, num_neighbors=40, node_idx=data.y < 30, **options)
    assert isinstance(loader, torch_geometric.loader.ShaDowKHopSampler)
    (batch,) = loader
    assert_has_whole_neighborhoods(batch.cpu(), data, [0, 1, 2])
    assert batch.name == [f"node {number}" for number in batch.n_id.tolist()]


@pytest.mark.parametrize(("replace", "shares"), [(False, [0, 1]), (True, [1, 2])])
def test_shadow_draws_evenly(replace, shares):
    """Two draws from three neighbors give one of them or two."""
    loader = ShaDowKHopSampler(
        graph_of(4, "1>0 2>0 3>0"), 1, 2, [0] * 3000, replace, batch_size=3000, seed=0
    )
    (batch,) = loader
    counts = collections.Counter(
        tuple(n.tolist()) for n in batch.n_id.tensor_split(batch.ptr[1:-1])
    )
    outcomes = [(0, 1), (0, 2), (0, 3), (0, 1, 2), (0, 1, 3), (0, 2, 3)]
    assert counts.keys() <= set(outcomes)
    assert chi_square_passes([counts[outcome] for outcome in outcomes], np.repeat(shares, 3))


def test_lightning_can_share_the_inputs_among_ranks(data):
    """It does so by making the loader again from its attributes, with a sampler of its own."""
    from pytorch_lightning.utilities.data import _update_dataloader  # The GPU's bundle lacks it.

    options = {"seed": 1, "transform": lambda batch: batch.n_id.tolist()}
    for loader in (
        ClusterLoader(ClusterData(data, 4, log=False), **options),
        ShaDowKHopSampler(data, 2, -1, [4, 5, 6, 7], **options),
        GraphSAINTRandomWalkSampler(data, 3, 2, 4, **options),
    ):
        sampler = DistributedSampler(loader.dataset, 2, 1, shuffle=False)
        assert list(_update_dataloader(loader, sampler)) == list(loader)[1::2]


def test_bad_input(data):
    parts = ClusterData(data, 2, log=False)
    for make, cause in [
        (lambda: ShaDowKHopSampler(data, -1, 1), "depth must be at least 0"),
        (lambda: ClusterData(data, 0), "num_parts must be at least 1"),
        (lambda: ClusterData(data, 2, sparse_format="coo"), "csr or csc"),
        (lambda: ClusterLoader(data), "needs AetherGraph's ClusterData"),
        (lambda: ClusterLoader(parts, partitions=True), "partitions has no effect"),
        (lambda: ClusterLoader(parts, input_nodes=[1]), "input_nodes has no effect"),
        (lambda: ClusterLoader(parts, disjoint=True), "disjoint has no effect"),
        (lambda: parts[2], "no part 2 among 2"),
    ]:
        with pytest.raises(ag.InvalidArgumentError, match=cause):
            make()
    with pytest.raises(ag.LimitError, match="over the limit of 16777216"):
        ClusterData(data, 2**24 + 1)
    with pytest.raises(NotImplementedError, match="keep_inter_cluster_edges"):
        ClusterData(data, 2, keep_inter_cluster_edges=True)
