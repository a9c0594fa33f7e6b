"""connect([...]), and snapshots that cross to another process."""

import pickle
import signal

import pytest
from support import as_bytes, eventually, random_graph, ring

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from rigs.metrics import metric


def loader(graph):
    return NeighborLoader(graph, [5, 5], range(200), batch_size=4, seed=1, num_threads=2)


@pytest.fixture
def daemons(serve):
    return [serve(random_graph(), "--read-only") for _ in range(2)]


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_replicas_share_a_pass_and_give_the_same_bytes(daemons, transport):
    graph = ag.connect([daemon.address for daemon in daemons], transport)
    assert graph.transport == transport
    assert as_bytes(loader(pickle.loads(pickle.dumps(graph)))) == as_bytes(loader(random_graph()))
    shares = [metric(daemon, "sampler_batches_total") for daemon in daemons]
    assert (sum(shares), min(shares) > 0) == (50, True)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP])
def test_a_pass_outlives_a_replica(daemons, stop):
    batches = iter(loader(ag.connect([daemon.address for daemon in daemons], timeout=2)))
    first = [next(batches) for _ in range(5)]
    daemons[0].process.send_signal(stop)
    try:
        assert as_bytes([*first, *batches]) == as_bytes(loader(random_graph()))
    finally:
        daemons[0].process.kill()


def test_a_replica_that_was_down_is_used_once_it_is_up(serve, daemons):
    addresses = [daemon.address for daemon in daemons]
    daemons[0].stop()
    graph = ag.connect(addresses)
    back = serve(random_graph(), f"--listen={addresses[0]}", "--metrics=127.0.0.1:0")
    sampler = ag.NeighborSampler(graph)
    eventually(lambda: sampler.sample_neighbors([0]) and metric(back, "sampler_batches_total"))


@pytest.mark.parametrize("down_at_first", [True, False])
def test_a_replica_that_returns_with_other_attributes_is_never_read(serve, daemons, down_at_first):
    addresses = [daemon.address for daemon in daemons]
    if down_at_first:
        daemons[0].stop()
    graph = ag.connect(addresses, timeout=2)
    daemons[0].stop()
    other = random_graph()
    other.set_features("z", range(2000))
    back = serve(other, f"--listen={addresses[0]}", "--metrics=127.0.0.1:0")
    sampler = ag.NeighborSampler(graph)
    eventually(
        lambda: sampler.sample_neighbors([0]) and metric(back, "rpc_calls_total"),
        ignoring=LookupError,
    )
    assert as_bytes(loader(graph)) == as_bytes(loader(random_graph()))
    assert metric(back, "sampler_batches_total") == 0
    daemons[1].stop()
    with pytest.raises(ConnectionError, match="types or attributes differ"):
        graph.neighbors(0)


def test_a_late_replica_may_have_what_the_others_have_gained(serve):
    daemons = [serve(ring(3)) for _ in range(2)]
    daemons[0].stop()
    graph = ag.connect([daemon.address for daemon in daemons])
    ag.connect(daemons[1].address).add_attribute("y", "int64")
    back = serve(ring(3, y=[0, 0, 0]), f"--listen={daemons[0].address}", "--metrics=127.0.0.1:0")
    eventually(
        lambda: graph.neighbors(0).size and metric(back, "rpc_calls_total", method="GetNeighbors"),
        ignoring=LookupError,
    )


def test_replicas_that_all_grew_and_restarted_are_still_read(serve, tmp_path):
    paths = [tmp_path / name for name in "ab"]
    for path in paths:
        ring(3).save(path)
    daemons = [serve(path) for path in paths]
    graph = ag.connect([daemon.address for daemon in daemons])
    for daemon, path in zip(daemons, paths, strict=True):
        ag.connect(daemon.address).add_attribute("y", "int64")
        daemon.stop()
        serve(path, f"--listen={daemon.address}", "--metrics=127.0.0.1:0")
    assert graph.get_features("y", [0]).tolist() == [0]


def test_a_replica_that_is_behind_passes_on_what_it_lacks(serve):
    addresses = [serve(ring(count)).address for count in (5, 9)]
    graph = ag.connect(addresses)
    assert [graph.neighbors(7).tolist() for _ in range(4)] == [[8]] * 4
    with pytest.raises(IndexError):
        graph.neighbors(9)


def test_a_hung_replica_does_not_hold_up_connecting(daemons):
    daemons[0].process.send_signal(signal.SIGSTOP)
    try:
        assert ag.connect([one.address for one in daemons], timeout=10**6).num_nodes == 2000
    finally:
        daemons[0].process.kill()


def test_with_no_replica_left_it_is_an_error(daemons):
    addresses = [daemon.address for daemon in daemons]
    graph = ag.connect(addresses, timeout=1)
    for daemon in daemons:
        daemon.stop()
    for read in lambda: graph.neighbors(0), lambda: ag.connect(addresses):
        with pytest.raises(ConnectionError, match="no replica answers"):
            read()


def test_a_snapshot_stays_with_its_daemon(daemons):
    graph = ag.connect([daemon.address for daemon in daemons])
    snapshot = pickle.loads(pickle.dumps(held := graph.snapshot()))
    other, own = sorted(daemons, key=lambda daemon: metric(daemon, "store_leases"))
    list(loader(snapshot))
    assert [metric(daemon, "sampler_batches_total") for daemon in (other, own)] == [0, 50]
    own.stop()
    with pytest.raises(ConnectionError, match=own.address):
        held.neighbors(0)
    assert graph.snapshot().num_nodes == 2000


def test_what_replicas_refuse(serve, daemons):
    with pytest.raises(ag.StateError, match="connect to one daemon"):
        ag.connect([serve(ring(3)).address, serve(ring(3)).address]).add_nodes(1)
    with pytest.raises(ValueError, match="types or attributes differ"):
        ag.connect([daemons[0].address, serve(ring(3)).address])
    with pytest.raises(ValueError, match="empty"):
        ag.connect([])
    with pytest.raises(ValueError, match="not HOST:PORT"):
        ag.connect([daemons[0].address, "nowhere"])


def test_a_pickled_snapshot_is_the_same_one_under_a_lease_of_its_own(serve):
    graph = ag.connect(serve(ring(3)).address)
    with graph.snapshot() as first:
        graph.add_nodes(1)
        second = pickle.loads(pickled := pickle.dumps(first))
    assert (second.epoch, second.num_nodes, graph.num_nodes) == (0, 3, 4)
    with pytest.raises(ag.StateError, match="lease has expired"):
        pickle.loads(pickled)


def test_edge_types_with_other_ends_are_not_replicas(serve):
    graphs = (
        ag.HeteroGraph.from_edge_arrays({"a": 1, "b": 1}, {(src, "to", dst): ([0], [0])})
        for src, dst in ("ab", "ba")
    )
    with pytest.raises(ag.InvalidArgumentError, match="are not replicas"):
        ag.connect([serve(graph).address for graph in graphs])
