"""`aethergraph promote`, and connections to a primary with its followers."""

import pickle
import signal
import threading

import pytest
from support import as_bytes, eventually, ring, run
from support.copies import caught_up, kill, probe, same_port, small_graph

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from rigs.metrics import metric


@pytest.fixture
def daemons(serve, tmp_path):
    """A primary and two followers, in the folders 0, 1 and 2."""
    small_graph(400).save(tmp_path / "0")
    primary = serve(tmp_path / "0")
    return [primary, *(serve(tmp_path / name, f"--follow={primary.address}") for name in "12")]


@pytest.fixture
def graph(daemons):
    return ag.connect([daemon.address for daemon in daemons], timeout=30)


def promote(daemon):
    result = run("aethergraph", "promote", daemon.address)
    assert result.returncode == 0, result.stderr
    return result


def add_one(graph):
    graph.update_features("x", [0], [[1, 0, 0, 0]], op="add")


def count(graph):
    return graph.get_features("x", [0])[0, 0]


def test_a_planned_change_loses_nothing_and_fences_the_old_primary(serve, tmp_path, daemons, graph):
    old, new, other = daemons
    written, stop = [], threading.Event()

    def write():
        while not stop.is_set():
            written.append(add_one(graph))

    (writer := threading.Thread(target=write)).start()
    try:
        eventually(lambda: len(written) > 20)
        assert f"{new.address} is the primary, in term 1" in promote(new).stdout
        before = len(written)
        eventually(lambda: len(written) > before + 20)
    finally:
        stop.set()
        writer.join()
    assert count(caught_up(old, new)) == count(caught_up(other, new)) == len(written)
    assert [probe(daemon, "/writez") for daemon in daemons] == [401, 200, 401]

    # Both keep their roles when they are started as they were before.
    old.stop()
    new.stop()
    old = serve(tmp_path / "0", *same_port(old))
    with pytest.raises(ag.StateError, match=new.address):
        add_one(ag.connect(old.address))
    new = serve(tmp_path / "1", *same_port(new), f"--follow={old.address}")
    add_one(graph)
    assert "in term 2" in promote(old).stdout
    add_one(graph)
    assert count(caught_up(new, old)) == len(written) + 2


@pytest.mark.parametrize("unshared", [False, True])
def test_a_dead_primary_is_fenced_when_it_returns(serve, tmp_path, daemons, graph, unshared):
    old, new, _ = daemons
    add_one(graph)
    caught_up(new, old)
    kill(old)
    if unshared:
        with ag.Daemon(tmp_path / "0") as elsewhere:
            add_one(ag.connect(elsewhere.address))
    assert "did not answer" in promote(new).stderr
    add_one(graph)
    add_one(graph)
    old = serve(tmp_path / "0", *same_port(old))
    add_one(graph)
    eventually(lambda: probe(old, "/writez") == 401)
    assert [count(graph) for _ in range(6)] == [4] * 6
    if not unshared:
        assert count(caught_up(old, new)) == 4
        return
    eventually(lambda: metric(old, "replication_parted") == 1)
    old.stop()
    new.stop()
    with pytest.raises(ag.UnavailableError, match="may have writes that its primary lacks"):
        count(ag.connect(serve(tmp_path / "0").address, timeout=3))


def test_promoting_stops_if_a_fenced_daemon_has_more(serve, tmp_path, daemons):
    primary, behind, ahead = daemons
    behind.stop()
    add_one(ag.connect(primary.address))
    caught_up(ahead, primary)
    kill(primary)
    behind = serve(tmp_path / "1", f"--follow={primary.address},{ahead.address}")
    result = run("aethergraph", "promote", behind.address)
    assert result.returncode == 1
    assert "has epoch 1, but stopped sending at epoch 0" in result.stderr
    promote(ahead)
    assert count(caught_up(behind, ahead)) == 1


def test_a_snapshot_never_moves_to_another_epoch_of_the_same_number(serve, tmp_path, daemons):
    primary, follower, _ = daemons
    graph = ag.connect([primary.address, follower.address], timeout=3)
    follower.stop()
    add_one(graph)
    snapshot = graph.snapshot()
    kill(primary)
    new = ag.connect(
        serve(tmp_path / "1", *same_port(follower), f"--follow={primary.address}").address
    )
    new.promote()
    new.update_features("x", [0], [[7, 0, 0, 0]])
    assert new.current_epoch == 1
    with pytest.raises(ag.UnavailableError, match="no daemon has the snapshot of epoch 1"):
        count(snapshot)


def test_a_connection_reads_its_own_writes_from_any_copy(daemons, graph):
    for expected in range(1, 100):
        add_one(graph)
        assert count(graph) == expected
    assert all(metric(daemon, "features_rows_total") > 0 for daemon in daemons[1:])


def test_a_connection_never_reads_a_follower_that_is_behind(serve, tmp_path, daemons):
    primary, follower, _ = daemons
    addresses = [primary.address, follower.address]
    graph = ag.connect(addresses, timeout=1)
    follower.stop()
    add_one(graph)
    copied = pickle.dumps(graph)
    primary.stop()
    serve(tmp_path / "1", *same_port(follower), f"--follow={primary.address}")
    assert count(ag.connect(addresses)) == 0
    for connection in graph, pickle.loads(copied):
        with pytest.raises(ag.UnavailableError, match="no replica answers"):
            count(connection)
    with pytest.raises(ag.UnavailableError, match="no primary"):
        graph.tag("t")


@pytest.mark.parametrize("written_before", [False, True])
def test_a_frozen_standby_is_not_mixed_in(serve, tmp_path, written_before):
    live = ag.connect((daemon := serve(small_graph())).address)
    if written_before:
        add_one(live)
    live.backup(tmp_path / "standby")
    graph = ag.connect([daemon.address, serve(tmp_path / "standby", "--read-only").address])
    add_one(live)
    counts = [count(graph) for _ in range(8)]
    assert counts == sorted(counts)
    assert counts[-1] == count(live)


def test_a_foreign_graph_among_copies_is_named(serve, daemons):
    foreign = serve(ring(400, x=[[0.0] * 4] * 400)).address
    for addresses in [foreign, daemons[1].address], [daemons[0].address, foreign]:
        with pytest.raises(ag.InvalidArgumentError, match=f"{foreign} and .* not copies"):
            ag.connect(addresses)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.parametrize("tag", [None, "t"])
def test_a_snapshot_outlives_its_daemon_under_writes(daemons, graph, stop, tag):
    done = threading.Event()

    def write():
        while not done.is_set():
            add_one(graph)

    def loader(snapshot):
        return NeighborLoader(snapshot, [3], batch_size=4, seed=1, num_threads=1)

    (writer := threading.Thread(target=write)).start()
    try:
        eventually(lambda: count(graph) > 20)
        graph.tag("t")
        eventually(lambda: all(ag.connect(daemon.address).tags for daemon in daemons))
        snapshot = graph.snapshot(tag)
        eventually(lambda: graph.current_epoch > snapshot.epoch + 20)
    finally:
        done.set()
        writer.join()
    expected, batches = as_bytes(loader(snapshot)), iter(loader(snapshot))
    first = [next(batches) for _ in range(5)]
    (serving,) = (daemon for daemon in daemons if metric(daemon, "sampler_batches_total"))
    serving.process.send_signal(stop)
    try:
        assert as_bytes([*first, *batches]) == expected
    finally:
        kill(serving)


def test_a_feature_cache_stays_with_one_copy(graph):
    loader = NeighborLoader(graph, [3], batch_size=16, feature_cache="all", num_threads=1)
    for expected in range(1, 6):
        add_one(graph)
        assert next(iter(loader)).x[0, 0] == expected
        list(loader)
    assert loader.stats.cache_hit_rate > 0.7
