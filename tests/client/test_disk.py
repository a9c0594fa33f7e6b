"""Features that stay on disk, and are read by io_uring."""

import os
import sys
import textwrap

import numpy as np
import psutil
import pytest
from support import as_bytes, random_graph, run

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from rigs.metrics import metric

# Refuses io_uring_setup, as container runtimes do, and then runs its arguments.
WITHOUT_IO_URING = """
import ctypes, os, struct, sys
rules = [(0x20, 0, 0, 0), (0x15, 0, 1, 425), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0
assert prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code)), 0, 0) == 0
os.execvp(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture
def path(tmp_path):
    """Of a saved graph with 2 MB of features."""
    random_graph(5000, 50_000, 100).save(path := tmp_path / "graph")
    try:
        ag.Graph.load(path, "io_uring")
    except ag.StateError as error:
        pytest.skip(str(error))
    return path


def epoch(graph):
    return as_bytes(NeighborLoader(graph, [5, 5], range(1000), batch_size=100, seed=1))


@pytest.mark.parametrize("storage", ["io_uring", "auto"])
def test_an_epoch_has_the_same_bytes_as_in_memory(serve, path, storage):
    expected = epoch(ag.Graph.load(path, "memory"))
    assert epoch(ag.Graph.load(path, storage, cache_bytes="500K", sqpoll=True)) == expected
    daemon = serve(path, f"--storage={storage}", "--cache-size=500K")
    for transport in ("shm", "tcp"):
        assert epoch(ag.connect(daemon.address, transport)) == expected
    hits, misses = (metric(daemon, f"features_cache_{name}_total") for name in ("hits", "misses"))
    assert 0.05 < hits / (hits + misses) < 0.6
    assert metric(daemon, "features_read_bytes_total") >= 400 * misses


def test_telemetry(path):
    ag.save_features(
        file := path.parent / "x.feat", x := np.random.default_rng(0).random((99, 128), "f")
    )
    store = ag.FeatureStore.load(file, telemetry=True, storage="io_uring")
    for _ in range(4):
        assert np.array_equal(store.get_batch([98, 0]), x[[98, 0]])
    telemetry = store.telemetry()
    assert (telemetry.cache_misses, telemetry.reads, telemetry.hit_rate) == (2, 2, 0.75)
    assert f"hit rate 75.0%, {telemetry.bytes_read} bytes read" in telemetry.summary()


def test_a_short_read_reaches_the_loader(serve, path):
    daemon = serve(path, "--storage=io_uring")
    graphs = ag.Graph.load(path, "io_uring"), ag.connect(daemon.address)
    os.truncate(max(path.iterdir(), key=lambda file: file.stat().st_size), 100_000)
    for graph in graphs:
        with pytest.raises(ag.CorruptDataError, match="short read"):
            epoch(graph)
        assert graph.get_features("x", [3]).shape == (1, 100)


@pytest.mark.parametrize("storage", ["io_uring", "mmap"])
def test_updating_a_few_rows_does_not_load_the_rest(serve, path, storage):
    nodes, dim = 100_000, 512
    graph = ag.Graph.from_edges(nodes, [0], [1])
    graph.set_features("x", np.ones((nodes, dim), np.float32))
    graph.save(path)
    daemon = serve(path, f"--storage={storage}", "--cache-size=1M", "--validation=header_only")
    live = ag.connect(daemon.address)

    def own_bytes():
        memory = psutil.Process(daemon.process.pid).memory_info()
        return memory.rss - (memory.shared if storage == "mmap" else 0)

    before = own_bytes()
    rows = np.arange(0, nodes, 1000)
    live.update_features("x", rows, np.full((len(rows), dim), 2, np.float32))
    assert live.get_features("x", [999, 1000, 1001])[:, -1].tolist() == [1, 2, 1]
    assert own_bytes() - before < nodes * dim * 4 / 8
    live.checkpoint()
    assert live.get_features("x", [999, 1000, 1001])[:, -1].tolist() == [1, 2, 1]


def test_without_io_uring_auto_uses_mmap_and_says_so_once(path):
    script = f"""
        import aethergraph as ag
        print(ag.Graph.load({str(path)!r}, cache_bytes=1).get_features("y", [7]))
        print(ag.Graph.load({str(path)!r}, cache_bytes=1).get_features("x", [7]).shape)
        with ag.Daemon({str(path)!r}, "--cache-size=1K") as daemon:
            print(ag.connect(daemon.address).get_features("x", [7]).shape)
        ag.Graph.load({str(path)!r}, "io_uring")
    """
    result = run(
        sys.executable, "-c", WITHOUT_IO_URING, sys.executable, "-c", textwrap.dedent(script)
    )
    assert result.stdout == "[7]\n(1, 100)\n(1, 100)\n", result.stderr
    # Once from Python, and once from the daemon.
    assert result.stderr.count("read by mmap, because io_uring is unavailable") == 2
    assert "use the storage auto or mmap" in result.stderr.splitlines()[-1]


def test_rows_over_a_mebibyte_are_mapped(path):
    x = np.random.default_rng(0).random((2, 2**18 + 1), "f")
    ag.save_features(file := path.parent / "x.feat", x)
    store = ag.FeatureStore.load(file, telemetry=True, storage="io_uring")
    assert np.array_equal(store.get_batch([1, 0]), x[::-1])
    assert store.telemetry().reads == 0
