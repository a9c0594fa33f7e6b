"""A loader's stats, and the span of each pass."""

import pickle

import pytest
from support import eventually, ring
from support.pyg import random_data

import aethergraph as ag
from aethergraph.pytorch import LinkNeighborLoader, NeighborLoader
from aethergraph.tracing import configure_tracing, flush, span


def test_stats_count_each_loaders_own_batches(host):
    graph = host(ring(6))
    loader, other = (NeighborLoader(graph, [1], batch_size=2, prefetch_factor=3) for _ in "ab")
    for _ in range(2):
        list(loader)
    assert loader.stats.hits + loader.stats.misses == 6
    assert loader.stats.wait_seconds > 0
    assert (other.stats.hits, other.stats.misses, other.stats.hit_rate) == (0, 0, 0)


def test_a_batch_that_was_made_ahead_is_a_hit():
    loader, sampled = NeighborLoader(ring(6), [1], num_threads=1), ag.SamplingTelemetry()
    batches = iter(loader)
    eventually(lambda: sampled.batches == 2)  # So the first is in its place.
    next(batches)
    assert loader.stats.hit_rate == 1


def test_stats_outlast_pickling_and_reopening():
    loader = NeighborLoader(random_data(0, False), [1], batch_size=20)
    list(loader)
    copy = pickle.loads(pickle.dumps(loader))
    copy.data.x += 1
    list(copy)
    assert [one.stats.hits + one.stats.misses for one in (loader, copy)] == [2, 4]


@pytest.mark.parametrize(
    ("kind", "heterogeneous", "inputs", "name", "count"),
    [
        (NeighborLoader, False, None, "epoch", 2),
        (NeighborLoader, True, "paper", "hetero_epoch", 2),
        (LinkNeighborLoader, False, None, "epoch", 7),
    ],
)
def test_a_pass_is_the_parent_of_the_daemons_calls(
    serve, collector, kind, heterogeneous, inputs, name, count
):
    daemon = serve(ag.Graph.from_pyg(random_data(0, heterogeneous)), "--otlp", collector.address)
    loader = kind(ag.connect(daemon.address), [2], inputs, batch_size=20)
    loader.set_epoch(3)
    configure_tracing(collector.address)
    with span("job"):
        batches = iter(loader)
    assert len(list(batches)) == count
    flush()
    daemon.stop()
    (job,), (epoch,) = collector.named("job"), collector.named(name)
    assert (epoch.trace, epoch.parent, epoch.error) == (job.trace, job.id, "")
    assert epoch.attributes == {"epoch": 3, "batches": count, "rank": 0}
    assert [call.parent for call in collector.named("Sample")].count(epoch.id) == count


def test_a_span_ends_when_its_pass_is_dropped_and_shows_a_failure(collector):
    def fail_on_1(batch):
        if batch.n_id[0] == 1:
            raise ValueError("one")
        return batch

    configure_tracing(collector.address)
    batches = iter(NeighborLoader(ring(6), [1], transform=fail_on_1))
    next(batches)
    with pytest.raises(ValueError, match="one"):
        next(batches)
    with span("training step"):
        pass
    flush()
    assert [(one.name, one.parent) for one in collector.spans] == [("training step", b"")]
    del batches
    flush()
    assert collector.spans[-1].name == "epoch"
    assert "one" in collector.spans[-1].error
