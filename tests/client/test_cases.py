"""Small inputs that samplers get wrong. Each runs embedded and through the daemon."""

import itertools
import struct

import numpy as np
import pytest
import torch
from support import as_bytes, global_edges, graph_of, one_batch, random_graph, ring
from torch_geometric.data import Data

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader


def test_direction(host_edges):
    graph = host_edges(graph_of(2, "0>1"))
    assert global_edges(one_batch(graph, [2], [1])) == [(0, 1)]
    assert global_edges(one_batch(graph, [2], [0])) == []
    assert global_edges(one_batch(graph, [2], [1], direction="out")) == []
    assert global_edges(one_batch(graph, [2], [0], direction="out")) == [(0, 1)]


def test_isolated_seed(host_edges):
    graph = host_edges(graph_of(5, "0>1", x=np.arange(10.0).reshape(5, 2)))
    batch = one_batch(graph, [2], [4, 1])
    assert batch.n_id.tolist() == [4, 1, 0]
    assert batch.edge_index.tolist() == [[2], [1]]
    alone = one_batch(graph, [2], [4])
    assert alone.x.tolist() == [[8, 9]]
    assert (alone.edge_index.shape, alone.edge_index.dtype) == ((2, 0), torch.int64)


def test_repeated_seed(host_edges):
    batch = one_batch(host_edges(graph_of(2, "1>0")), [2], [0, 0])
    assert batch.n_id.tolist() == [0, 0, 1]
    assert batch.edge_index.tolist() == [[2, 2], [0, 1]]


def test_replacement_at_degree_zero(host_edges):
    batch = one_batch(host_edges(graph_of(3, "0>1")), [2], [1, 2], replace=True)
    assert global_edges(batch) == [(0, 1), (0, 1)]


def test_fanout_edges(host_edges):
    star = host_edges(ag.Graph.from_edges(301, range(1, 301), [0] * 300))
    for fanout, edges in {-1: 300, 0: 0, 1000: 300, 299: 299}.items():
        assert len(set(global_edges(one_batch(star, [fanout], [0])))) == edges
    assert one_batch(star, [-1], [0], replace=True).num_edges == 300
    with pytest.raises(ValueError, match="fanout -2"):
        one_batch(star, [-2], [0])


def test_unbiased_draw(host_edges):
    batch = one_batch(host_edges(graph_of(5, "1>0 2>0 3>0 4>0")), [2], [0] * 60_000, seed=1)
    pairs = batch.n_id[batch.edge_index[0]].view(-1, 2).sort().values
    found, counts = pairs.unique(dim=0, return_counts=True)
    assert found.tolist() == [list(pair) for pair in itertools.combinations(range(1, 5), 2)]
    assert ((counts - 10_000) ** 2 / 10_000).sum() < 20.5  # Chi-square, 5 degrees, p = 0.001.


def write_sparse(path, parts):
    with path.open("wb") as file:
        for offset, data in parts.items():
            file.seek(offset)
            file.write(data)
    return path


def test_edge_offsets_past_32_bits(host, tmp_path):
    first = 2**32 + 5
    header = struct.pack(
        "<IIQQII4Q", 0x41455448, 1, 3, first + 2, 0, 0, 0, first, first + 2, first + 2
    )
    path = write_sparse(tmp_path / "big.bin", {0: header, 64 + 4 * first: struct.pack("<II", 2, 1)})
    graph = host(path)
    assert (graph.num_edges, graph.degree(0), graph.neighbors(1).tolist()) == (
        first + 2,
        first,
        [2, 1],
    )
    assert one_batch(graph, [5], [1], direction="out").e_id.tolist() == [first, first + 1]
    hub = one_batch(graph, [30], [0], direction="out", seed=1).e_id
    assert len(hub.unique()) == 30
    assert 2**31 < hub.max() < first
    with pytest.raises(ag.LimitError):
        graph.neighbors(0)


def test_feature_row_past_4_gib(tmp_path):
    rows = 2**28 + 2
    header = b"AETHFEAT" + struct.pack("<QQQ", rows, 4, 512)
    path = write_sparse(
        tmp_path / "x", {0: header, 512 + 16 * (rows - 1): struct.pack("<4f", 1, 2, 3, 4)}
    )
    assert ag.FeatureStore.load(path).get_batch([rows - 1, 1]).tolist() == [[1, 2, 3, 4], [0] * 4]


def test_ids_past_32_bits_are_refused_not_wrapped(host_edges):
    graph = host_edges(ring(8, y=np.arange(8)))
    for call in (
        lambda: graph.neighbors(2**32),
        lambda: graph.has_edge(2**32, 1),
        lambda: graph.get_features("y", [2**32]),
        lambda: one_batch(graph, [1], [2**32]),
        lambda: ag.Graph.from_edges(8, [2**32], [1]),
        lambda: ag.Graph.from_edges(2**32 + 1, [], []),
    ):
        with pytest.raises(ValueError, match="429496729"):
            call()


@pytest.mark.parametrize(
    ("seeds", "named"), [([0, 5, 9], "9"), ([-1], "-1"), ([2**70], str(2**70))]
)
def test_bad_seed(host_edges, seeds, named):
    graph = host_edges(ring(8))
    sampler = ag.NeighborSampler(graph, ag.SamplingConfig([1]))
    with pytest.raises(IndexError, match=named):
        sampler.sample_neighbors(seeds)
    with pytest.raises(IndexError, match=named):
        NeighborLoader(graph, [1], seeds)
    assert sampler.sample_neighbors([1]).n_id.tolist() == [1, 0]


def test_large_requests_and_replies(host):
    x = np.random.default_rng(0).random((2708, 1433), dtype=np.float32)
    graph = host(graph_of(2708, "0>1", x=x))
    np.testing.assert_array_equal(graph.get_features("x", range(2708)), x)
    assert graph.degrees(np.tile([0, 2707], 2_000_000)).sum() == 2_000_000
    ids = np.arange(380_000) % 2708
    rows = graph.get_features("x", ids)
    assert rows.nbytes > 2**31
    np.testing.assert_array_equal(rows[:, -1], x[ids, -1])
    np.testing.assert_array_equal(rows[-1], x[ids[-1]])


def test_oversized_request(host_edges):
    graph = host_edges(ring(8))
    with pytest.raises(ag.LimitError, match="over the limit"):
        one_batch(graph, [10, 10**12], [0], replace=True)
    assert one_batch(graph, [1], [0]).num_edges == 1


def test_reproducibility(host):
    original = random_graph()
    graph = host(original)

    def passes(graph, threads):
        loader = NeighborLoader(
            graph, [4, 4], batch_size=100, shuffle=True, seed=3, num_threads=threads
        )
        return as_bytes(loader), as_bytes(loader)

    first, second = passes(original, 1)
    assert passes(graph, 8) == (first, second)
    assert first != second


def test_input_id(host_edges):
    graph = host_edges(ring(7))
    mask = torch.zeros(7, dtype=torch.bool).index_fill(0, torch.tensor([1, 3, 5]), True)
    for nodes, expected in ((torch.tensor([1, 3, 5]), [[0, 1], [2]]), (mask, [[1, 3], [5]])):
        assert [
            batch.input_id.tolist() for batch in NeighborLoader(graph, [1], nodes, batch_size=2)
        ] == expected


def test_equal_counts(host):
    edge_index = torch.tensor([[0, 1, 2, 3, 4], [1, 2, 3, 4, 0]])
    data = Data(
        edge_index=edge_index, age=torch.arange(5) + 10, edge_cost=torch.arange(5) + 20, num_nodes=5
    )
    batch = one_batch(host(ag.Graph.from_pyg(data)), [1], [3])
    assert (batch.age.tolist(), batch.edge_cost.tolist(), batch.num_nodes) == ([13, 12], [22], 2)


def test_short_attribute():
    with pytest.raises(ValueError, match='"x" has 5 rows'):
        graph_of(6, "0>1", x=np.zeros((5, 2)))
    with pytest.raises(ValueError, match="'x' has 5 rows"):
        NeighborLoader(
            Data(x=torch.zeros(5, 2), edge_index=torch.tensor([[0], [1]]), num_nodes=6), [1]
        )
    with pytest.raises(ValueError, match="edge 1 has destination 6"):
        graph_of(6, "0>1 2>6")


def test_damage_met_while_sampling(host, tmp_path):
    graph_of(3, "0>1 1>2").save(path := tmp_path / "graph.bin")
    path.write_bytes(path.read_bytes()[:-4] + struct.pack("<I", 99))
    graph = host(path, validation="header_only")
    for direction in ("in", "out"):
        with pytest.raises(ag.CorruptDataError, match="neighbor 99"):
            one_batch(graph, [1], [1], direction=direction)
    assert graph.neighbors(0).tolist() == [1]
