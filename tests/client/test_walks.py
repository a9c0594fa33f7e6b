"""Random walks, against the exact chances of every path."""

import itertools
import struct
from collections import Counter

import numpy as np
import pytest
from support import chi_square_passes, graph_of, random_graph, ring
from support.pyg import CITES, WRITES, WRITTEN, random_data

import aethergraph as ag

EDGES = [(0, 1), (1, 0), (1, 2), (1, 3), (1, 4), (0, 2), (2, 1), (2, 3), (3, 1), (3, 0), (4, 4)]
WEIGHTS = [1, 2, 3, 1, 0, 2, 1, 5, 1, 1, 1]


def chance_of(path, weights, p, q):
    def bias(previous, node):
        if previous is None or ((previous, node) in EDGES and node != previous):
            return 1
        return 1 / p if node == previous else 1 / q

    chance = 1
    for previous, node, taken in zip((None, *path), path, path[1:], strict=False):
        shares = {
            end: weight * bias(previous, end)
            for (start, end), weight in zip(EDGES, weights, strict=True)
            if start == node
        }
        chance *= shares.get(taken, 0) / sum(shares.values())
    return chance


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 2), (3, 0.5), (1e-9, 2), (1e3, 1e3)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("inserted", [0, 5])
def test_every_path_has_its_chance(p, q, weighted, inserted):
    (src, dst), weights = np.array(EDGES).T, np.float32(WEIGHTS)
    graph = ag.Graph.from_edges(5, src[inserted:], dst[inserted:], weights=weights[inserted:])
    if inserted:
        graph = ag.DynamicGraph.from_graph(graph)
        graph.insert_edges(src[:inserted], dst[:inserted], weights=weights[:inserted])
    by = "edge_weight" if weighted else None
    walks = graph.random_walks([0] * 10_000, 3, p, q, seed=1, weight_attr=by)
    counts = Counter(map(tuple, walks.tolist()))
    paths = [(0, *rest) for rest in itertools.product(range(5), repeat=3)]
    chances = np.array([chance_of(path, WEIGHTS if weighted else [1] * 11, p, q) for path in paths])
    found = np.array([counts[path] for path in paths])
    assert found.sum() == 10_000
    assert not found[chances == 0].any()
    # The test needs a few expected draws in each cell, so rare paths share the likeliest one's.
    rare = (chances < 5e-4) | (chances == chances.max())
    cells = [[*values[~rare], values[rare].sum()] for values in (found, chances)]
    assert chi_square_passes(*cells) if (~rare).any() else found[chances < 1e-6].sum() == 0


def test_a_dead_end_is_padded(host_edges):
    graph = host_edges(graph_of(4, "0>1 1>2"))
    walks = graph.random_walks([0, 3, 1], 3)
    assert walks.tolist() == [[0, 1, 2, -1], [3, -1, -1, -1], [1, 2, -1, -1]]
    assert walks.dtype == np.int64
    assert graph.random_walks([], 3).shape == (0, 4)
    assert graph.random_walks([2], 0).tolist() == [[2]]


@pytest.mark.parametrize("q", [1, 2])
def test_a_seed_fixes_the_walks_everywhere(host, q):
    starts = np.arange(5000) % 2000
    expected = random_graph().random_walks(starts, 5, q=q, seed=7)
    graph = host(random_graph())
    assert np.array_equal(graph.random_walks(starts, 5, q=q, seed=7), expected)
    assert not np.array_equal(expected[:2000], expected[2000:4000])
    assert not np.array_equal(graph.random_walks(starts, 5), graph.random_walks(starts, 5))


@pytest.mark.parametrize("options", [{}, {"q": 2}])
def test_a_checkpoint_changes_no_walk(options):
    live, rng = ag.DynamicGraph.from_graph(random_graph(edges=5000)), np.random.default_rng(1)
    live.insert_edges(*rng.integers(2000, size=(2, 1500)))
    live.delete_edges(*live.edges()[:, ::40])
    before = live.random_walks(range(2000), 8, seed=1, **options)
    assert 0.1 < np.mean(before[:, -1] == -1) < 0.9
    live.compact()
    assert np.array_equal(live.random_walks(range(2000), 8, seed=1, **options), before)


def test_a_node_that_is_newer_than_the_edges_is_a_dead_end():
    live = ag.DynamicGraph.from_graph(ring(3))
    live.add_nodes(1000)
    assert live.random_walks([1002, 0], 1).tolist() == [[1002, -1], [0, 1]]


def test_damage_is_an_error(tmp_path):
    graph_of(3, "0>1 1>2").save(path := tmp_path / "graph.bin")
    path.write_bytes(path.read_bytes()[:-4] + struct.pack("<I", 99))
    with pytest.raises(ag.CorruptDataError, match="neighbor 99"):
        ag.Graph.load(path, validation="header_only").random_walks([0], 3)


def test_a_metapath_is_repeated(host_data):
    data = random_data(0, True)
    walks = host_data(data).random_walks(range(20), 6, metapath=["writes", CITES, "rev_writes"])
    assert (walks[:, -1] >= 0).any()
    for step, triple in enumerate([WRITES, CITES, WRITTEN] * 2):
        edges = set(map(tuple, data[triple].edge_index.T.tolist()))
        for start, end in walks[:, step : step + 2].tolist():
            assert (start, end) in edges or (end == -1 and all(start != u for u, _ in edges))


def test_starts_may_be_external_ids(shop):
    walks = shop.random_walks(ag.External(["bob"]), 1, edge_type="rates")
    assert shop.external_ids(walks[:, 1], "item").tolist() == [90]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"edge_type": "writes"}, "cannot follow"),
        ({"metapath": ["writes", "cites"], "length": 3}, "cannot follow"),
        ({"metapath": ["writes", "rev_writes"], "p": 2}, "one edge type"),
        ({"metapath": []}, "list of edge types"),
        ({"edge_type": "cites", "q": 0}, "must be positive"),
        ({"edge_type": "cites", "starts": [30]}, "30"),
        ({"edge_type": "cites", "weight_attr": "w"}, '"w"'),
    ],
)
def test_bad_arguments_name_their_cause(arguments, cause):
    graph = ag.Graph.from_pyg(random_data(0, True))
    with pytest.raises(ValueError, match=cause):
        graph.random_walks(**{"starts": [0], "length": 2} | arguments)


def test_too_long_a_reply_is_refused(host):
    with pytest.raises(ag.LimitError):
        host(ring(3)).random_walks([0] * 1000, 2**32 - 1)
