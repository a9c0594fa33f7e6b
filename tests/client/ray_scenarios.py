"""Sampling on a real Ray with two workers. test_ray.py runs them."""

import os
import pickle
import signal
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import ray
import torch
from support import as_bytes, eventually, random_graph, ring
from support.pyg import WRITES, random_data
from support.tensor_frames import assert_frames_follow_ids, random_shop
from torch_geometric.transforms import ToSparseTensor

import aethergraph as ag
from aethergraph.pytorch import LinkNeighborLoader, NeighborLoader
from aethergraph.ray import _kept_graph, collate_to_pyg, create_sampling_dataset
from aethergraph.tracing import configure_tracing, span
from rigs import loopback
from rigs.otlp import Collector


@pytest.fixture(scope="module", autouse=True)
def cluster():
    assert loopback.inside(), "run these through rigs.loopback"
    ray.init(num_cpus=2, include_dashboard=False, object_store_memory=256 << 20)
    yield
    ray.shutdown()


def in_order(rows):
    return [collate_to_pyg(row) for row in sorted(rows, key=lambda r: (r["_epoch"], r["_batch"]))]


def seeds_of(batches):
    return sorted(int(node) for batch in batches for node in batch.n_id[: batch.batch_size])


def forms(batches):
    return [
        {
            (store._key, name): (type(v), getattr(v, "dtype", None), getattr(v, "shape", None))
            for store in batch.stores
            for name, v in store.items()
        }
        for batch in batches
    ]


@pytest.mark.parametrize("heterogeneous", [False, True])
def test_the_batches_are_the_plain_loaders(host, tmp_path, heterogeneous):
    ag.Graph.from_pyg(random_data(0, heterogeneous)).save(path := tmp_path / "graph")
    arguments = (host(path), [3, 2], "paper" if heterogeneous else None)
    options = {"batch_size": 7, "shuffle": True, "seed": 3}
    dataset = create_sampling_dataset(*arguments, epoch=1, num_epochs=2, **options)
    (loader := NeighborLoader(*arguments, **options)).set_epoch(1)
    expected, batches = [*loader, *loader], in_order(dataset.iter_rows())
    assert dataset.count() == len(expected)
    assert as_bytes(batches) == as_bytes(expected)
    assert forms(batches) == forms(expected)


def test_links_are_the_plain_loaders(tmp_path):
    """tests/slow has the other arguments for links."""
    ag.Graph.from_pyg(random_data(0, True)).save(tmp_path)
    options = {"edge_label_index": WRITES, "neg_sampling": "binary", "batch_size": 30, "seed": 3}
    expected = list(LinkNeighborLoader(ag.Graph.load(tmp_path), [3, 2], **options))
    batches = in_order(create_sampling_dataset(tmp_path, [3, 2], **options).iter_rows())
    assert as_bytes(batches) == as_bytes(expected)
    assert forms(batches) == forms(expected)


def test_every_type_of_field_survives_each_way_of_reading(tmp_path):
    graph = ag.Graph.from_edges(12, [1], [0])  # Most batches have no edges.
    for dtype in (torch.bfloat16, torch.float16, torch.bool, torch.uint8):
        graph.set_features(str(dtype)[6:], (torch.arange(36).view(12, 3) % 5).to(dtype))
    graph.save(tmp_path)

    def transform(batch):
        return batch.update({"total": batch.n_id.sum(), "name": "text"})

    options = {"batch_size": 5, "transform": transform}
    expected = list(NeighborLoader(graph, [1], **options))
    dataset = create_sampling_dataset(tmp_path, [1], parallelism=1, **options).materialize()
    for rows in (dataset.iter_rows(), dataset.iter_batches(batch_size=1), dataset.take_all()):
        batches = [collate_to_pyg(row) for row in rows]
        assert forms(batches) == forms(expected)
        for batch, plain in zip(batches, expected, strict=True):
            for name, value in plain:
                assert value.equal(batch[name]) if torch.is_tensor(value) else value == batch[name]
            batch.uint8.zero_()  # The next way would see it, were this Ray's memory.
    row = next(iter(dataset.iter_rows()))
    assert np.shares_memory(collate_to_pyg(row, copy=False).n_id.numpy(), row["n_id"])
    with pytest.raises(ag.InvalidArgumentError, match="each row is a whole batch, and these are 3"):
        collate_to_pyg(next(iter(dataset.iter_batches())))
    with pytest.raises(ag.InvalidArgumentError, match="a row of create_sampling_dataset"):
        collate_to_pyg({"x": 1})


@pytest.mark.parametrize("heterogeneous", [False, True])
def test_with_a_cache_rows_have_no_features_and_batches_are_the_same(host, tmp_path, heterogeneous):
    ag.Graph.from_pyg(random_data(0, heterogeneous)).save(path := tmp_path / "graph")
    arguments = (host(path), [3, 2], "paper" if heterogeneous else None)
    options, cache = {"batch_size": 7, "shuffle": True, "seed": 3}, ag.FeatureCache()
    dataset = create_sampling_dataset(*arguments, feature_cache=cache, num_epochs=2, **options)
    loader, rows = NeighborLoader(*arguments, **options), list(dataset.iter_rows())
    assert [name for name in rows[0] if name.rpartition("/")[2] == "x"] == []
    expected, batches = [*loader, *loader], in_order(rows)
    assert as_bytes(batches) == as_bytes(expected)
    assert forms(batches) == forms(expected)
    assert cache.hit_rate > 0.7


@pytest.mark.parametrize("device", [None, "cpu"])
def test_with_a_cache_each_reading_of_a_live_graph_has_one_epoch(serve, monkeypatch, device):
    monkeypatch.setattr("aethergraph.ray._rows.parse_device", lambda d: d and torch.device(d))
    graph, cache = ag.connect(serve(ring(40, x=np.zeros((40, 2)))).address), ag.FeatureCache()
    dataset = create_sampling_dataset(graph, [1], batch_size=10, feature_cache=cache)
    readings = []
    for value in range(4):
        readings.append(rows := list(dataset.iter_rows()))
        graph.update_features("x", [0], [[value + 1] * 2])
        if value > 0:  # The first reading is left for later.
            batches = [collate_to_pyg(row, device=device) for row in rows]
            assert {batch.graph_epoch for batch in batches} == {value}
            assert all(b.x[:, 0].equal(value * (b.n_id == 0).double()) for b in batches)
    assert cache.hit_rate == (3 * 44 - 42) / (3 * 44)
    with pytest.raises(ag.StateError, match="last two readings"):
        collate_to_pyg(readings[0][0])


def test_a_worker_keeps_a_datasets_graph_open_for_a_while(tmp_path, monkeypatch):
    monkeypatch.setattr(_kept_graph, "_KEPT_SECONDS", 0.5)
    ring(5).save(tmp_path / "graph")
    graph = ag.Graph.load(tmp_path / "graph")
    ours, another = (pickle.dumps(_kept_graph.KeptGraph(graph)) for _ in "ab")
    _kept_graph.keep_for_the_next_task(opened := pickle.loads(ours))
    assert pickle.loads(another) is not opened
    opened = weakref.ref(opened)
    assert pickle.loads(ours) is opened()
    eventually(lambda: opened() is None)


def test_with_a_cache_each_trainer_has_its_own(serve):
    x = np.arange(80.0).reshape(40, 2)
    graph = ag.connect(serve(ring(40, x=x)).address)
    dataset = create_sampling_dataset(graph, [1], batch_size=5, feature_cache="all", parallelism=1)

    @ray.remote(num_cpus=0)
    def train(shard):
        batches = [collate_to_pyg(row) for _ in range(2) for row in shard.iter_rows()]
        assert all(np.array_equal(batch.x, x[batch.n_id]) for batch in batches)
        return len(batches), ag.MetricsSnapshot().total("loader_cache_misses_total")

    (shard,) = dataset.streaming_split(1)
    assert ray.get(train.remote(shard)) == (16, 40)


def test_what_a_cache_rules_out_is_an_error(tmp_path):
    ring(3, x=np.eye(3), n_id=np.arange(3)).save(tmp_path)
    with pytest.raises(ag.InvalidArgumentError, match="transform and feature_cache"):
        create_sampling_dataset(tmp_path, [1], feature_cache="all", transform=print)
    with pytest.raises(ag.InvalidArgumentError, match="finds rows by n_id"):
        create_sampling_dataset(tmp_path, [1], feature_cache="all")
    dataset = create_sampling_dataset(tmp_path, [0], [2], feature_cache="all", attrs=["x"])
    assert [batch.x.tolist() for batch in in_order(dataset.iter_rows())] == [[[0, 0, 1]]]


def test_each_seed_comes_once_when_a_worker_dies_and_the_graph_changes(serve, tmp_path):
    live = ag.connect(serve(random_graph(400, 400, 4096)).address)
    waiting = tmp_path / "waiting"

    def wait_to_be_killed(batch):
        if 300 in batch.input_id and not waiting.exists():
            waiting.with_suffix(".new").write_text(str(os.getpid()))
            waiting.with_suffix(".new").rename(waiting)
            signal.pause()
        return batch

    # Blocks of this size would have several batches before the writes, and one after them.
    ray.data.DataContext.get_current().target_max_block_size = 1 << 20
    dataset = create_sampling_dataset(
        live, [8], batch_size=10, parallelism=1, transform=wait_to_be_killed
    )
    rows = iter(dataset.iter_rows())
    batches = [collate_to_pyg(next(rows))]
    eventually(waiting.exists)
    live.insert_edges(*np.random.default_rng(0).integers(400, size=(2, 20_000)))
    live.add_nodes(100)
    os.kill(int(waiting.read_text()), signal.SIGKILL)
    batches += map(collate_to_pyg, rows)
    assert seeds_of(batches) == list(range(400))
    assert batches[0].graph_epoch < batches[-1].graph_epoch


def test_each_reading_goes_on_from_the_last(tmp_path):
    random_graph(40, 400, 2).save(tmp_path)
    options = {"batch_size": 10, "shuffle": True, "seed": 3}
    (loader := NeighborLoader(ag.Graph.load(tmp_path), [2], **options)).set_epoch(1)
    dataset = create_sampling_dataset(tmp_path, [2], epoch=1, num_epochs=2, **options)
    for _ in range(2):
        assert as_bytes(in_order(dataset.iter_rows())) == as_bytes([*loader, *loader])
    shards = dataset.streaming_split(2, equal=True)  # As Ray Train reads it.
    assert not shards[0].get_context().use_ray_tqdm  # Its bars would go into this log.
    for _ in range(2):
        with ThreadPoolExecutor() as pool:
            first, second = pool.map(lambda shard: list(shard.iter_rows()), shards)
        assert as_bytes(in_order(first + second)) == as_bytes([*loader, *loader])


@pytest.mark.parametrize("options", [{"input_nodes": np.arange(20) % 3 > 0}, {"partitions": "y"}])
def test_the_seeds_and_their_order_are_settled_at_the_start(serve, options):
    live = ag.connect(serve(ring(20, y=np.arange(20) % 4)).address)
    expected = [batch.input_id.tolist() for batch in NeighborLoader(live, [1], **options)]
    dataset = create_sampling_dataset(live, [1], **options)
    live.add_nodes(1)
    live.update_features("y", range(20), np.arange(20) % 5)
    assert [batch.input_id.tolist() for batch in in_order(dataset.iter_rows())] == expected


def test_a_dataset_keeps_its_snapshot_and_its_drawn_seed(serve):
    live = ag.connect(serve(ring(20)).address)
    options = {"batch_size": 3, "shuffle": True, "partitions": True}
    with live.snapshot() as snapshot:
        torch.manual_seed(0)
        expected = as_bytes(NeighborLoader(snapshot, [2], **options))
        torch.manual_seed(0)
        dataset = create_sampling_dataset(snapshot, [2], **options)
    live.delete_edges(*live.edges())
    batches = in_order(dataset.iter_rows())
    assert seeds_of(batches) == list(range(20))
    assert sum(batch.num_edges for batch in batches) == 20
    assert as_bytes(batches) == expected
    assert sum(batch.num_edges for batch in in_order(dataset.iter_rows())) == 20


def test_few_seeds_and_none(tmp_path):
    ring(5).save(tmp_path)
    dataset = create_sampling_dataset(tmp_path, [1], [4], parallelism=8)
    assert seeds_of(in_order(dataset.iter_rows())) == [4]
    assert not list(create_sampling_dataset(tmp_path, [1], []).iter_rows())


def test_what_cannot_go_to_a_worker_is_refused(tmp_path):
    ring(5).save(tmp_path)
    (changed := ag.Graph.load(tmp_path)).set_features("y", np.arange(5))
    live = ag.DynamicGraph(5)
    for graph in (ring(5), changed, live, live.snapshot(), random_data(0, False)):
        with pytest.raises(ag.InvalidArgumentError, match="in the memory of one process"):
            create_sampling_dataset(graph, [1])
    for options, text in [
        ({"rank": 0}, "streaming_split"),
        ({"sampler": [0]}, "another order"),
        ({"parallelism": 0}, "parallelism must be at least 1"),
        ({"num_epochs": 0}, "num_epochs must be at least 1"),
        ({"input_nodes": [5]}, "out of range"),
        ({"input_nodes": [0], "edge_label_index": [[0], [1]]}, "nodes or links"),
    ]:
        with pytest.raises(ag.InvalidArgumentError, match=text):
            create_sampling_dataset(tmp_path, [1], **options)
    for transform, text in [
        (lambda batch: batch.n_id, "must return a Data"),
        (lambda batch: batch.update({"odd": {1}}), "'odd' is a set"),
        (ToSparseTensor(), "'adj_t' is sparse"),
    ]:
        with pytest.raises(ag.InvalidArgumentError, match=text):
            create_sampling_dataset(tmp_path, [1], transform=transform).take_all()


def test_workers_join_the_drivers_trace(serve):
    """Last, because the workers keep the collector's address."""
    with Collector() as collector:
        daemon = serve(ring(8), "--otlp", collector.address)
        configure_tracing(collector.address)
        try:
            with span("job"):
                dataset = create_sampling_dataset(ag.connect(daemon.address), [1], batch_size=2)
            assert len(dataset.take_all()) == 4
        finally:
            configure_tracing(None)
        daemon.stop()
        children = collector.named("job")
        for name, count in {"ray_dataset": 1, "ray_worker": 2, "epoch": 2, "Sample": 4}.items():
            parents, children = children, collector.named(name, count)
            assert len(children) == count
            assert {(one.trace, one.parent) for one in children} == {
                (one.trace, one.id) for one in parents
            }


@pytest.mark.parametrize("cache", [None, "all"])
def test_frames_travel_whole(tmp_path, cache):
    ag.Graph.from_pyg(data := random_shop()).save(tmp_path)
    graph = ag.Graph.load(tmp_path)
    dataset = create_sampling_dataset(graph, [3, 2], "user", batch_size=7, feature_cache=cache)
    assert_frames_follow_ids(in_order(dataset.iter_rows()), data)
