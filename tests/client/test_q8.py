"""Attributes that are stored in a byte a value, and read as float32."""

import numpy as np
import pytest
import torch
from support import ROOT, as_bytes, one_batch, random_graph, ring, run

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader, _device, _q8

X = np.random.default_rng(0).standard_normal((2000, 37), dtype=np.float32)
# Each row's values are 0 to 255 steps apart, so q8 holds them exactly.
EXACT = np.array([[0, 255, 7], [-10, 500, 12], [3, 3, 3]], np.float32)


def quantized():
    graph = random_graph()
    graph.set_features("x", X, store="q8")
    return graph


def assert_within_half_a_step(read, values):
    assert read.dtype == np.float32
    assert (np.abs(read - values) <= 0.501 * np.ptp(values, 1, keepdims=True) / 255).all()


def test_reads_give_float32(host):
    graph = host(quantized())
    assert graph.schema.node_types["node"].attributes["x"] == ag.Attribute("q8", (37,))
    read = graph.get_features("x", range(2000))
    assert_within_half_a_step(read, X)
    assert graph.get_features("x", []).shape == (0, 37)
    batch = one_batch(graph, [5, 5], list(range(50)))
    assert batch.x.dtype == torch.float32
    assert np.array_equal(batch.x, read[batch.n_id])
    sample = ag.NeighborSampler(graph, ag.SamplingConfig([3], attrs=["x"])).sample_neighbors([1])
    assert np.array_equal(sample.attrs["x"], read[sample.n_id])


def test_a_live_graph_sets_features_as_a_static_one_does(live):
    live.add_attribute("edge_weight", "float32")  # Only edges with an attribute have ids.
    live.insert_edges([0, 1], [1, 2], weights=[1, 1])
    live.set_features("x", X[:5], store="q8")
    live.set_features("cost", [7, 8], "edge")
    assert live.schema.node_types["node"].attributes == {"x": ag.Attribute("q8", (37,))}
    assert_within_half_a_step(live.get_features("x", range(5)), X[:5])
    assert one_batch(live, [1], [2]).cost.tolist() == [8]
    with pytest.raises(ag.InvalidArgumentError, match="is not a"):
        live.set_features("x", X[:5], "edge", node_type="node")
    with pytest.raises(ag.InvalidArgumentError, match="already"):
        live.set_features("x", [7, 8], "edge")


@pytest.mark.parametrize("rows", [0, 1, 2000])
def test_torch_widens_to_the_same_bits(device, rows):
    packed, _ = quantized()._rows("x", range(rows), None, None)
    wide = _q8.widen(torch.from_numpy(packed).to(device)).cpu().numpy()
    assert wide.tobytes() == quantized().get_features("x", range(rows)).tobytes()


@pytest.mark.parametrize("cache", [None, "all", 20_000])
@pytest.mark.parametrize("transform", [None, lambda batch: batch.update({"z": batch.x + 1})])
def test_a_batch_is_the_same_on_any_device_and_with_any_cache(host, device, cache, transform):
    options = {"batch_size": 500, "seed": 1, "transform": transform}
    graph = host(quantized())
    loader = NeighborLoader(graph, [3, 3], device=device, feature_cache=cache, **options)
    plain = NeighborLoader(graph, [3, 3], **options)
    for _ in range(2):
        assert as_bytes(batch.cpu() for batch in loader) == as_bytes(plain)


def test_rows_stay_small_in_a_cache_and_on_the_way_to_a_device(device, monkeypatch):
    cache = ag.FeatureCache("all")
    list(NeighborLoader(quantized(), [3], batch_size=500, device=device, feature_cache=cache))
    assert X.nbytes / 4 < cache.nbytes < X.nbytes / 2
    sent = []
    monkeypatch.setattr(_q8, "upload", lambda *to: sent.append(to[0]) or _device.upload(*to))
    one_batch(quantized(), [0], [1, 2], device=device)
    assert [(rows.dtype, rows.shape) for rows in sent] == [(torch.uint8, (2, 45))] * bool(device)


@pytest.mark.parametrize("storage", ["mmap", "io_uring"])
def test_rows_stay_small_on_disk(tmp_path, storage):
    quantized().save(tmp_path / "graph")
    (column,) = (tmp_path / "graph").glob("*node0-attribute0.col")
    assert column.stat().st_size == 512 + 2000 * 45
    ag.save_features(tmp_path / "x.bin", X, "q8")
    expected = quantized().get_features("x", range(2000))
    graph = ag.Graph.load(tmp_path / "graph", storage=storage)
    assert np.array_equal(graph.get_features("x", range(2000)), expected)
    store = ag.FeatureStore.load(tmp_path / "x.bin", storage=storage)
    assert np.array_equal(store.get_batch(range(2000)), expected)


def test_live_rows_are_written_as_floats(live):
    live.add_attribute("x", "q8", 3)
    live.update_features("x", [4, 0, 2], EXACT)
    live.update_features("x", [4, 4], [[1, 1, 1], [0, 255, 7]], op="add")
    live.add_nodes(1)
    expected = [[-10, 500, 12], [0, 0, 0], [3, 3, 3], [0, 0, 0], [1, 511, 15], [0, 0, 0]]
    assert live.get_features("x", range(6)).tolist() == expected
    live.compact()
    assert live.get_features("x", range(6)).tolist() == expected
    live.replace_attribute("x", X[:6], store="q8")
    assert live.schema.node_types["node"].attributes["x"].dtype == "q8"
    assert_within_half_a_step(live.get_features("x", range(6)), X[:6])


def test_edges_can_have_q8_rows_too(live):
    live.add_attribute("edge_attr", "q8", 3)
    live.insert_edges([1, 2, 3], [0, 0, 0], edge_attr=EXACT)
    assert np.array_equal(one_batch(live, [-1], [0]).edge_attr, EXACT)


def test_a_stored_directory_opens():
    """Its last row is in the log."""
    graph = ag.Graph.load(ROOT / "tests/golden/q8-v1")
    assert np.array_equal(graph.get_features("x", range(3)), EXACT)


def test_what_q8_cannot_hold_is_refused(live):
    with pytest.raises(ag.InvalidArgumentError, match="row 1: inf cannot be stored as q8"):
        ring(2).set_features("x", [[0, 1], [0, np.inf]], store="q8")
    with pytest.raises(ag.InvalidArgumentError, match="q8 needs a matrix"):
        ring(2).set_features("x", [0.0, 1.0], store="q8")
    with pytest.raises(ag.InvalidArgumentError, match="q8 needs a matrix"):
        live.add_attribute("x", "q8")
    live.add_attribute("x", "q8", 2)
    with pytest.raises(ag.InvalidArgumentError, match=r'"x": row 0: nan cannot be stored as q8'):
        live.update_features("x", [3], [[1, np.nan]])


@pytest.mark.parametrize("name", ["x.npy", "x.csv"])
def test_convert_quantizes_features_and_not_labels(tmp_path, name):
    (tmp_path / "edges.txt").write_text("0 1\n1 2\n")
    np.save(tmp_path / "x.npy", EXACT)
    np.save(tmp_path / "y.npy", EXACT)
    (tmp_path / "x.csv").write_text("id,a,b,c\n2,3,3,3\n0,0,255,7\n1,-10,500,12\n")
    files = "--features", tmp_path / name, "--labels", tmp_path / "y.npy"
    out = tmp_path / "out"
    result = run("aethergraph", "convert", tmp_path / "edges.txt", out, *files, "--dtype", "q8")
    assert result.returncode == 0, result.stderr
    graph = ag.Graph.load(out)
    attributes = graph.schema.node_types["node"].attributes
    assert (attributes["x"].dtype, attributes["y"].dtype) == ("q8", "float32")
    assert np.array_equal(graph.get_features("x", range(3)), EXACT)
    assert "500" in run("aethergraph", "show", out, "1").stdout
