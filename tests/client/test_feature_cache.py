"""A batch has the same bytes with a feature cache as without, wherever the cache is."""

import copy
import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import as_bytes, eventually, one_batch, random_graph, ring
from support.pyg import random_data

import aethergraph as ag
from aethergraph.pytorch import LinkNeighborLoader, NeighborLoader, NeighborSampler, _cache

NODES, WIDTH = 600, 6


def on_host(batches):
    return as_bytes(batch.cpu() for batch in batches)


def loader_of(graph, device=None, cache=None, **options):
    defaults = {"num_neighbors": [4, 4], "batch_size": 50, "shuffle": True, "seed": 1}
    return NeighborLoader(graph, **defaults | options, device=device, feature_cache=cache)


def checked_pass(loader, graph=None):
    """Compares a pass with the same one without a cache, and returns the rows that it fetched."""
    before = loader.stats.cache_misses
    loader.set_epoch(0)
    assert on_host(loader) == as_bytes(loader_of(graph or loader.data))
    return loader.stats.cache_misses - before


def connection_of(loader):
    """A loader that has a device has a connection of its own."""
    return ag.GraphView(loader._target.own_source[0]) if loader.device else loader.data


@pytest.fixture
def writable(host):
    graph = random_graph(NODES, 6000, WIDTH)
    placed = host(graph)
    return ag.DynamicGraph.from_graph(graph) if placed is graph else placed


@pytest.mark.parametrize("heterogeneous", [False, True])
@pytest.mark.parametrize("size", ["all", 200, 0])
def test_the_batches_are_the_same(host, device, heterogeneous, size):
    graph = host(ag.Graph.from_pyg(random_data(0, heterogeneous)))
    nodes = {"input_nodes": "paper" if heterogeneous else None}
    links = {"edge_label_index": "writes" if heterogeneous else None, "neg_sampling": "binary"}
    cache = ag.FeatureCache(size)
    for kind, options in [
        (NeighborLoader, nodes),
        (NeighborLoader, nodes | {"disjoint": True}),
        (NeighborLoader, nodes | {"attrs": ["born", "edge_attr"]}),
        (NeighborLoader, nodes | {"num_neighbors": [0]}),
        (NeighborLoader, nodes | {"time_attr": "born"}),
        (LinkNeighborLoader, links),
    ]:
        options = {"num_neighbors": [3, 2], "batch_size": 7, "seed": 0, "num_threads": 3} | options
        cached = kind(graph, **options, feature_cache=cache, device=device)
        assert on_host(cached) == as_bytes(kind(graph, **options))
    if size == "all":
        assert cache.nbytes == graph.num_nodes * 12
        assert cache.hit_rate > 0.9
    else:
        assert size - 24 < cache.nbytes <= size
        assert (cache.hit_rate > 0.1) == (size > 0)


def test_rows_of_every_type_and_shape_keep_them(device):
    graph, rng = ring(40), np.random.default_rng(0)
    for dtype in torch.bool, torch.uint8, torch.bfloat16, torch.float32, torch.int64:
        for shape in (1,), (3,), (4, 2), (1029,):
            values = torch.from_numpy(rng.integers(3, size=(40, *shape))).to(dtype)
            graph.set_features(f"{dtype}{shape}", values)
    graph.set_features("none", np.zeros((40, 0), np.float32))
    loader = loader_of(graph, device, "all", batch_size=8, num_threads=1)
    for batch, plain in zip(loader, loader_of(graph, batch_size=8), strict=True):
        assert set(batch.keys()) == set(plain.keys())
        for name in graph.schema.node_types["node"].attributes:
            assert batch[name].device.type == (device or "cpu")
            torch.testing.assert_close(batch[name].cpu(), plain[name], rtol=0, atol=0)
    assert loader.stats.cache_misses == 20 * 40


def test_a_batch_that_is_gathered_in_several_steps(device):
    graph = random_graph(30_000, 200_000, 101)
    options = {"input_nodes": range(9000), "batch_size": 3000}
    loader = loader_of(graph, device, "6M", **options)
    assert on_host(loader) == as_bytes(loader_of(graph, **options))
    assert loader.stats.cache_hits > 0


def test_only_rows_that_have_changed_are_fetched_again(writable, device):
    loader = loader_of(writable, device, "all", num_threads=1)
    assert checked_pass(loader) == NODES
    assert checked_pass(loader) == 0
    writable.update_features("x", [3, 5], np.ones((2, WIDTH)))
    assert checked_pass(loader) == 2
    writable.insert_edges(range(100), range(100, 200))
    writable.update_features("y", range(100), range(100, 200))
    writable.checkpoint()
    assert checked_pass(loader) == 0
    writable.update_features("x", [3], np.ones((1, WIDTH)), op="add")
    writable.compact()
    assert checked_pass(loader) == 1
    for count in 1, NODES:  # The second is more than the cache has room set aside for.
        first = writable.add_nodes(count)
        writable.update_features("x", [first], np.ones((1, WIDTH)))
        assert checked_pass(loader) == count
    writable.delete_nodes([5])
    writable.checkpoint(purge=True)
    assert checked_pass(loader) == 0
    assert loader([5]).x.tolist() == [[0] * WIDTH]


def test_columns_are_replaced_renamed_and_dropped(writable, device):
    loader, rng = loader_of(writable, device, "all", num_threads=1), np.random.default_rng(1)
    assert checked_pass(loader) == NODES
    for width, dtype in (WIDTH, np.float32), (WIDTH, np.float32), (5, np.float16):
        writable.replace_attribute("x", rng.random((NODES, width)).astype(dtype))
        assert checked_pass(loader) == NODES
        assert loader.feature_cache.nbytes == NODES * width * np.dtype(dtype).itemsize
    writable.replace_attribute("z", rng.random((NODES, 5)).astype(np.float16))
    assert checked_pass(loader) == NODES
    with writable.transaction() as swap:
        for old, new in ("x", "spare"), ("z", "x"), ("spare", "z"):
            swap.rename_attribute(old, new)
    assert checked_pass(loader) == 2 * NODES
    writable.drop_attribute("x")
    writable.add_attribute("x", "float16", 5)
    assert checked_pass(loader) == NODES
    wanting_z = loader_of(writable, device, loader.feature_cache, attrs=["z"])
    writable.drop_attribute("z")
    assert checked_pass(loader) == 0
    assert loader.feature_cache.nbytes == NODES * 10
    with pytest.raises(ag.InvalidArgumentError, match='"z"'):
        next(iter(wanting_z))


def test_changes_that_the_journal_has_forgotten_empty_the_cache(device):
    graph = ag.DynamicGraph.from_graph(random_graph(NODES, 6000, WIDTH))
    loader = loader_of(graph, device, "all", num_threads=1)
    checked_pass(loader)
    graph.update_features("x", [3], np.ones((1, WIDTH)))
    graph.update_features("y", *np.zeros((2, 4_300_000), np.int64))
    with pytest.raises(ag.StateError, match="no longer known"):
        graph.changed_nodes(0)
    assert [checked_pass(loader), checked_pass(loader)] == [NODES, 0]


def test_snapshots_and_tags_share_a_cache_with_the_newest_epoch(writable, device):
    cache = ag.FeatureCache()
    writable.tag("first")
    old = loader_of(writable.snapshot(), device, cache, num_threads=1)
    new = loader_of(writable, device, cache, num_threads=1)
    assert checked_pass(old) == NODES
    writable.update_features("x", range(10), np.ones((10, WIDTH)))
    assert checked_pass(new) == 10
    changed_reads = sum(int((batch.n_id < 10).sum()) for batch in loader_of(old.data))
    assert checked_pass(old) == changed_reads
    assert checked_pass(new) == 0
    checked_pass(loader_of(writable.snapshot(tag="first"), device, cache))
    checked_pass(new)


def test_the_cache_goes_over_to_a_graph_or_an_older_epoch_that_keeps_asking(device):
    live = ag.DynamicGraph.from_graph(static := random_graph(NODES, 6000, WIDTH))
    early, cache = live.snapshot(), ag.FeatureCache()
    live.update_features("x", range(NODES), np.ones((NODES, WIDTH)))
    checked_pass(loader_of(live, device, cache))
    for graph in early, static, static:
        static.set_features("x", static.get_features("x", range(NODES)) + 1)
        loader = loader_of(graph, device, cache)
        assert checked_pass(loader) > NODES
        checked_pass(loader)
        assert checked_pass(loader) == 0
        assert cache.nbytes == NODES * WIDTH * 4


@pytest.mark.parametrize("size", ["all", "4K"])
def test_each_batch_has_the_rows_of_its_epoch_beside_a_writer(writable, device, size):
    cache, rng, stop = ag.FeatureCache(size), np.random.default_rng(2), threading.Event()
    x = writable.get_features("x", range(NODES))
    versions = {writable.current_epoch: x}

    def write():
        while not stop.wait(0.002):
            epoch = max(versions) + 1
            ids = rng.permutation(NODES)[: NODES if epoch % 50 == 0 else 10]
            versions[epoch] = rows = versions[epoch - 1].copy()
            rows[ids] = rng.random((len(ids), WIDTH))
            if len(ids) == NODES:
                writable.replace_attribute("x", rows)
                writable.checkpoint()
            else:
                writable.update_features("x", ids, rows[ids])

    def read(view):
        epochs = set()
        while len(epochs) < 15:
            loader = loader_of(view(), device, cache, num_threads=3, seed=len(epochs))
            next(iter(loader))  # This pass is abandoned, with batches made ahead.
            for batch in loader:
                assert np.array_equal(batch.x.cpu(), versions[batch.graph_epoch][batch.n_id.cpu()])
                epochs.add(batch.graph_epoch)

    with ThreadPoolExecutor(4) as pool:
        writer = pool.submit(write)
        try:
            list(pool.map(read, [lambda: writable, lambda: writable, writable.snapshot]))
        finally:
            stop.set()
        writer.result()
    assert cache.hit_rate > 0.05


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_a_daemon_restarts_with_another_graph_at_the_same_epoch(serve, device, transport):
    graph = random_graph(NODES, 6000, WIDTH)
    daemon = serve(graph)
    loader = loader_of(remote := ag.connect(daemon.address, transport), device, "all")
    checked_pass(loader)
    epoch = remote.current_epoch
    daemon.stop()
    with pytest.raises(ag.UnavailableError):
        next(loader._batches(0, 0, loader._draw_plan(0, 0)))
    other = ag.Graph.from_edges(NODES, *graph.edges())
    other.set_features("x", -graph.get_features("x", range(NODES)))
    serve(other, f"--listen={daemon.address}")
    eventually(lambda: connection_of(loader).schema.epoch == epoch, ignoring=ag.UnavailableError)
    checked_pass(loader, other)
    checked_pass(loader, other)
    assert checked_pass(loader, other) == 0


def test_replicas_that_differ_are_not_mixed_and_stand_in_for_each_other(serve, device):
    daemons = [serve(ring(60, x=np.full((60, 2), value))) for value in (1, 2)]
    loader = loader_of(ag.connect([d.address for d in daemons]), device, "all", batch_size=5)
    assert {tuple(batch.x.unique().tolist()) for _ in "abc" for batch in loader} == {(1,), (2,)}
    assert loader.stats.cache_hits > 0
    batches = iter(loader)
    next(batches)
    daemons[0].process.kill()
    assert [batch.x.unique().tolist() for batch in batches][-1] in ([1], [2])
    assert {int(batch.x.max()) for batch in loader} == {2}


def test_a_daemon_with_no_lease_left_still_gives_batches(serve, device):
    graph = ag.connect(serve(random_graph(NODES, 6000, WIDTH), "--client-pins=1").address)
    loader = loader_of(graph, device, "all")
    with ag.Snapshot(connection_of(loader)._source.pin()):
        assert checked_pass(loader) == 0


def test_a_fifth_of_the_rows_serve_nearly_as_many_reads_as_the_best_fifth(device):
    rng, nodes = np.random.default_rng(0), 5000
    weights = rng.lognormal(0, 1.15, nodes)
    graph = ag.Graph.from_edges(nodes, *rng.choice(nodes, (2, 100_000), p=weights / weights.sum()))
    graph.set_features("x", np.zeros((nodes, 2), np.float32))
    loader = loader_of(graph, device, nodes // 5 * 8, batch_size=32)
    list(loader)
    hits = loader.stats.cache_hits
    reads = np.bincount(torch.cat([batch.n_id.cpu() for batch in loader]))
    assert loader.stats.cache_hits - hits > 0.9 * np.sort(reads)[-nodes // 5 :].sum()


def test_writing_a_batch_does_not_write_the_cache(device):
    loader = loader_of(random_graph(NODES, 6000, WIDTH), device, "all")
    for batch in loader:
        batch.x.zero_()
    assert checked_pass(loader) == 0


def test_transforms_and_custom_samplers_see_whole_batches(device):
    live = ag.DynamicGraph.from_graph(random_graph(NODES, 6000, WIDTH))

    def double(batch):
        return batch.update({"x": 2 * batch.x, "made_on_the_host": torch.ones(1)})

    def shift(output):
        output.node = (output.node + 1) % NODES
        return output

    for options in (
        {"transform": double},
        {"transform_sampler_output": shift},
        {"neighbor_sampler": NeighborSampler(live, [-1]), "num_neighbors": [-1]},
    ):
        loader = loader_of(live, device, "all", **options)
        batches = list(loader)
        tensors = [value for value in batches[0].to_dict().values() if torch.is_tensor(value)]
        assert {tensor.device.type for tensor in tensors} == {device or "cpu"}
        assert on_host(batches) == as_bytes(loader_of(live, **options))
        assert loader.stats.cache_hit_rate > 0.5


def test_a_cache_that_was_filled_in_inference_mode_goes_on(device):
    live = ag.DynamicGraph.from_graph(random_graph(NODES, 6000, WIDTH))
    loader = loader_of(live, device, "all", num_threads=1)
    with torch.inference_mode():
        checked_pass(loader)
    live.update_features("x", [3], np.ones((1, WIDTH)))
    assert checked_pass(loader) == 1


def test_a_failed_allocation_on_the_device_loses_a_batch_and_no_row(cpu_as_device, monkeypatch):
    loader = loader_of(random_graph(NODES, 6000, WIDTH), "cpu", "all")
    upload, calls = _cache.upload, iter(range(10**6))

    def failing(tensor, device):
        if next(calls) == 4:
            raise torch.OutOfMemoryError("no room")
        return upload(tensor, device)

    monkeypatch.setattr(_cache, "upload", failing)
    with pytest.raises(torch.OutOfMemoryError):
        list(loader)
    checked_pass(loader)


def test_rows_that_are_cached_do_not_travel(serve):
    graph = ag.connect(serve(random_graph(NODES, 6000, 256)).address, "tcp")
    loader = loader_of(graph, cache="all", attrs=["x"], num_threads=1)
    before = ag.MetricsSnapshot()
    reads = sum(batch.num_nodes for _ in "ab" for batch in loader)
    assert graph.metrics().total("features_bytes_total") == NODES * 1024
    assert (loader.stats.cache_hits, loader.stats.cache_misses) == (reads - NODES, NODES)
    assert loader.stats.cache_hit_rate == loader.feature_cache.hit_rate == (reads - NODES) / reads
    names = "loader_cache_hits_total", "loader_cache_misses_total"
    rises = [ag.MetricsSnapshot().total(name) - before.total(name) for name in names]
    assert rises == [reads - NODES, NODES]
    assert "cache_hit_rate=0.9" in repr(loader.stats)


def _first_rows(pickled):
    loader = pickle.loads(pickled)
    return loader.feature_cache.nbytes, loader([1]).x.tolist(), loader.feature_cache.size


@pytest.mark.filterwarnings("ignore:.*fork")
def test_copies_share_the_cache_and_other_processes_do_not(tmp_path):
    ring(3, x=np.eye(3)).save(tmp_path)
    loader = NeighborLoader(ag.Graph.load(tmp_path), [1], feature_cache="1K")
    rows = loader([1]).x.tolist()
    twin = copy.deepcopy(loader)
    assert (twin.feature_cache, twin.stats.cache_misses) == (loader.feature_cache, 2)
    for method in "fork", "spawn":
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.apply(_first_rows, [pickle.dumps(loader)]) == (0, rows, 1024)


@pytest.mark.parametrize("size", ["most", "8X", -1, 0.5, True, [1]])
def test_a_bad_size_is_an_error(size):
    with pytest.raises(ag.InvalidArgumentError, match="feature_cache must be 'all', a size"):
        one_batch(ring(3), [1], [1], feature_cache=size)


def test_a_cache_serves_one_device(cpu_as_device):
    cache = loader_of(ring(3), cache="all").feature_cache
    with pytest.raises(ag.InvalidArgumentError, match=r"is on the host, so .* one for each device"):
        loader_of(ring(3), "cpu", cache)


def test_more_changes_than_fit_in_a_reply_start_the_cache_over(serve):
    graph = ag.connect(serve(ring(200_000, x=np.zeros((200_000, 2))), "--max-reply=1M").address)
    loader = NeighborLoader(graph, [1], [5, 9], feature_cache="all")
    list(loader)
    graph.replace_attribute("x", np.ones((200_000, 2)))
    assert all(batch.x.all() for _ in range(2) for batch in loader)
    assert (loader.stats.cache_hits, loader.stats.cache_misses) == (4, 8)
