"""Building, saving and reading graphs and feature files."""

import numpy as np
import pytest
import torch
from support import graph_of, one_batch, ring, run_python

import aethergraph as ag


def test_reads(host):
    graph = host(graph_of(4, "0>2 0>1 3>1 0>2", y=[5, 6, 7, 8], edge_cost=[1.0, 2.0, 3.0, 4.0]))
    assert (graph.num_nodes, graph.num_edges) == (4, 4)
    assert (graph.neighbors(0).tolist(), graph.in_neighbors(1).tolist()) == ([1, 2, 2], [0, 3])
    assert (graph.degree(0), graph.degrees().tolist()) == (3, [3, 0, 0, 1])
    assert graph.degrees(direction="in").tolist() == [0, 2, 2, 0]
    assert (graph.has_edge(3, 1), graph.has_edge(1, 3)) == (True, False)
    assert graph.get_features("y", torch.tensor([3, 0])).tolist() == [8, 5]
    assert graph.get_features("edge_cost", [1]).tolist() == [2.0]
    assert graph.get_features("y", []).shape == (0,)
    with pytest.raises(ValueError, match=r'no attribute "x".*has "y"'):
        graph.get_features("x", [0])


def test_empty_graph(host):
    graph = host(graph_of(0, "", x=np.zeros((0, 3), np.float32)))
    assert (graph.num_nodes, graph.num_edges, graph.degrees().tolist()) == (0, 0, [])
    assert graph.get_features("x", []).shape == (0, 3)


@pytest.mark.parametrize("index", ["in", "out", "both"])
@pytest.mark.parametrize("storage", ["mmap", "memory"])
def test_edge_ids_times_and_weights_survive_saving(tmp_path, index, storage):
    graph = ag.Graph.from_edges(
        4, [3, 1, 2], [0, 0, 0], weights=[0.5, 1.5, 2.5], timestamps=[20, 30, 10]
    )
    graph.save(tmp_path / "graph", index)
    loaded = ag.Graph.load(tmp_path / "graph", storage=storage)
    batch = one_batch(loaded, [-1], [0])
    assert (batch.e_id.tolist(), batch.time.tolist()) == ([2, 0, 1], [10, 20, 30])
    assert batch.edge_weight.tolist() == [2.5, 0.5, 1.5]
    assert loaded.has_edges([1, 2, 3, 0], [0] * 4).tolist() == [True, True, True, False]


def test_from_csr(host):
    unsorted = host(ag.Graph.from_csr([0, 2, 2, 3], np.array([2, 1, 1], np.uint32)))
    assert one_batch(unsorted, [-1], [1]).e_id.tolist() == [1, 2]
    symmetric = host(ag.Graph.from_csr([0, 2, 3, 4], [1, 2, 0, 0], symmetric=True))
    assert one_batch(symmetric, [-1], [2, 0]).e_id.tolist() == [3, 0, 1]


def test_arrays_of_any_layout_are_copied_in():
    x = np.arange(12, dtype=">f4").reshape(4, 3).T
    graph = ring(3, x=x)
    expected = x.tolist()
    x[:] = 0
    assert graph.get_features("x", range(3)).tolist() == expected


def test_saving_over_the_directory_that_is_open(tmp_path):
    ring(3, y=[1, 2, 3]).save(tmp_path)
    graph = ag.Graph.load(tmp_path)
    graph.set_features("z", [4, 5, 6])
    graph.save(tmp_path)
    for view in (graph, ag.Graph.load(tmp_path)):
        assert [view.get_features(name, [2]).item() for name in "yz"] == [3, 6]


def test_errors_name_their_cause(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"):
        ag.Graph.load(tmp_path / "missing")
    with pytest.raises(FileNotFoundError, match="no directory"):
        ring(3).save(tmp_path / "a/b")
    with pytest.raises(ValueError, match="storage"):
        ag.Graph.load(tmp_path, storage="tape")
    with pytest.raises(ValueError, match="numbers"):
        ring(2, x=[b"a", b"b"])
    with pytest.raises(ValueError, match="dimensions"):
        ring(1, x=np.float32(1))
    with pytest.raises(ValueError, match="other kind"):
        ring(2, x=[1, 2]).set_features("x", [1, 2], "edge")


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("f32", torch.float32), (np.float16, torch.float16), ("bf16", torch.bfloat16)],
)
def test_feature_files_round_as_torch_does(tmp_path, name, dtype):
    x = torch.randn(50, 7, generator=torch.Generator().manual_seed(0))
    x[0, :3] = torch.tensor([torch.nan, torch.inf, 1 + 2**-8])
    ag.save_features(path := tmp_path / "x.bin", x.numpy(), name)
    store = ag.FeatureStore.load(path, telemetry=True)
    assert (store.num_nodes, store.feature_dim, f"torch.{store.dtype}") == (50, 7, str(dtype))
    np.testing.assert_array_equal(store.get_batch(range(50)), x.to(dtype).float())
    assert store.telemetry().summary().startswith("1 batches, 50 rows")
    graph = ring(50)
    graph.load_features(path)
    assert one_batch(graph, [], [9]).x.equal(x[[9]].to(dtype))
    with pytest.raises(ValueError, match=r"x\.bin.*50 rows"):
        ring(49).load_features(path)


def test_the_core_needs_no_torch_and_loads_beside_it_in_either_order(serve):
    alone = "assert 'torch' not in sys.modules"
    check = f"assert ag.connect({serve(ring(3)).address!r}).num_edges == 3"
    run_python(
        "-c",
        f"import sys, aethergraph as ag; {alone}; import pyg_lib; {check}",
    )
    run_python("-c", f"import torch, pyg_lib, aethergraph as ag; {check}")


@pytest.mark.parametrize("file", ["*attribute0.col", "*-out.bin"])
def test_saving_does_not_vouch_for_damage_that_opening_skipped(tmp_path, file):
    ring(4, y=[1, 2, 3, 4]).save(tmp_path / "graph")
    (path,) = (tmp_path / "graph").glob(file)
    path.write_bytes(path.read_bytes()[:-4] + b"\1\0\0\0")
    graph = ag.Graph.load(tmp_path / "graph", validation="offsets_only")
    with pytest.raises(ag.CorruptDataError, match="checksum"):
        graph.save(tmp_path / "copy")
