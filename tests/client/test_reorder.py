"""Rabbit Order, permuting, and batches that follow partitions."""

import numpy as np
import pytest
import torch
from support import ring, run
from support.pyg import random_data

import aethergraph as ag
from aethergraph.pytorch import LinkNeighborLoader, NeighborLoader

# Five cliques of eight, joined in a ring, under shuffled ids.
CLIQUE = np.random.default_rng(0).permutation(40) // 8


def cliques():
    src, dst = np.nonzero((CLIQUE[:, None] == CLIQUE) & ~np.eye(40, dtype=bool))
    gates = np.array([np.flatnonzero(i == CLIQUE)[0] for i in range(5)])
    return ag.Graph.from_edges(40, [*src, *gates], [*dst, *np.roll(gates, 1)])


def test_finds_planted_communities(host_edges):
    graph = host_edges(cliques())
    perm, partitions = graph.reorder_rabbit_with_partitions()
    assert ((partitions[:, None] == partitions) == (CLIQUE[:, None] == CLIQUE)).all()
    assert sorted(perm) == list(range(40))
    assert partitions[perm].tolist() == sorted(partitions)
    assert graph.reorder_rabbit(num_threads=1).tolist() == perm.tolist()
    assert graph.rabbit_partitions().tolist() == partitions.tolist()


def test_graphs_without_edges():
    for count in (0, 3):
        perm, partitions = ag.Graph.from_edges(count, [], []).reorder_rabbit_with_partitions()
        assert sorted(perm) == sorted(partitions) == list(range(count))


@pytest.mark.parametrize("heterogeneous", [False, True])
def test_attributes_and_ids_survive_two_permutations(tmp_path, heterogeneous):
    graph = ag.Graph.from_pyg(random_data(0, heterogeneous, timed=True))
    once = graph.permute(graph.reorder_rabbit())
    backwards = {name: range(info.count)[::-1] for name, info in graph.schema.node_types.items()}
    once.permute(backwards).save(tmp_path / "twice")
    moved = ag.Graph.load(tmp_path / "twice")
    old = {}
    for name, info in graph.schema.node_types.items():
        old[name] = moved.get_features("original_id", range(info.count), name)
        assert old[name].tolist() != list(range(info.count))
        np.testing.assert_array_equal(
            moved.get_features("x", range(info.count), name),
            graph.get_features("x", old[name], name),
        )
    for triple, info in graph.schema.edge_types.items():
        src, dst = moved.edges(triple)
        np.testing.assert_array_equal(
            [old[triple[0]][src], old[triple[2]][dst]], graph.edges(triple)
        )
        np.testing.assert_array_equal(
            *(g.get_features("time", range(info.count), edge_type=triple) for g in (moved, graph))
        )
    times = [
        NeighborLoader(g, [2], (name, [seed]), [50], time_attr="time", temporal_strategy="last")(
            [0]
        )
        for g, seed in ((moved, 0), (graph, old[name][0]))
    ]
    assert [sorted(store.e_id) for store in times[0].edge_stores] == [
        sorted(store.e_id) for store in times[1].edge_stores
    ]


@pytest.mark.parametrize(
    ("perm", "cause"),
    [([0, 1], "2 ids"), ([0, 1, 1], "node 1 is in.*twice"), ([0, 1, 3], "node 3")],
)
def test_bad_permutations(perm, cause):
    with pytest.raises(ValueError, match=cause):
        ring(3).permute(perm)


def test_aligned_batches():
    partitions = [1, 0, 1, 0, 2, 2]
    batches = ag.partition_aligned_batches(partitions, [5, 0, 1, 2, 3], 2)
    assert [batch.tolist() for batch in batches] == [[1, 3], [0, 2], [5]]
    orders = {
        tuple(np.concatenate(ag.partition_aligned_batches(partitions, range(6), 2, True, seed)))
        for seed in range(600)
    }
    assert len(orders) == 6 * 2**3
    with pytest.raises(IndexError, match="seed 6"):
        ag.partition_aligned_batches(partitions, [6], 2)


def test_loaders_follow_partitions(host):
    graph = cliques()
    graph.set_features("clique", CLIQUE)
    graph = host(graph)
    for partitions in (True, "clique", CLIQUE, {"node": torch.tensor(CLIQUE)}):
        loader = NeighborLoader(
            graph, [1], batch_size=8, shuffle=True, seed=1, partitions=partitions
        )
        first, second = ([batch.n_id[:8].tolist() for batch in loader] for _ in range(2))
        assert sorted(len(set(CLIQUE[seeds])) for seeds in first) == [1] * 5
        assert sorted(np.ravel(first)) == list(range(40))
        assert first != second
    links = LinkNeighborLoader(graph, [1], batch_size=57, partitions="clique")
    assert [len(batch.clique[batch.edge_label_index[0]].unique()) for batch in links] == [1] * 5


def test_the_command(tmp_path):
    (graph := cliques()).save(tmp_path / "in")
    for output in (tmp_path / "out", tmp_path / "out.bin"):
        assert "5 partitions" in run("aethergraph", "reorder", tmp_path / "in", output).stdout
        moved = ag.Graph.load(output)
        old, partitions = (
            np.load(f"{output}.npz")[f"node.{name}"]
            if output.suffix
            else moved.get_features(name, range(40))
            for name in ("original_id", "rabbit_partition")
        )
        assert partitions.tolist() == np.repeat(range(5), 8).tolist()
        assert graph.has_edges(*old[moved.edges()]).sum() == graph.num_edges
    assert "the same" in run("aethergraph", "reorder", tmp_path / "in", tmp_path / "in").stderr
