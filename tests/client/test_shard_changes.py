"""Shards while the graph is written, and while daemons come and go."""

import pickle
import signal
import threading
import time

import numpy as np
import pytest
import torch
from support import as_bytes, eventually, meanwhile, ring, run_python
from support.copies import kill, same_port
from support.shards import ATTRIBUTES, NODES, Shards, a_pass, connect, loader, varied_graph
from torch_geometric import nn

import aethergraph as ag
from aethergraph.pytorch import Embedding, infer
from rigs.metrics import metric


@pytest.fixture
def shards(tmp_path):
    with Shards(tmp_path) as started:
        yield started


@pytest.fixture
def stamped(shards):
    """The primary of a graph in which `stamp` gives every attribute of every node one value."""
    zeros = np.zeros((NODES, 3), np.int64)
    return shards.start(shards.save(ring(NODES, x=zeros, y=zeros[:, 0].copy())))


def stamp(graph, number):
    with graph.transaction() as writes:
        writes.update_features("x", range(NODES), np.full((NODES, 3), number))
        writes.update_features("y", range(NODES), np.full(NODES, number))


def stamps_of(batches):
    """Checks that each batch is of one epoch, which with only `stamp` is also its value."""
    seen = set()
    for batch in batches:
        assert {*batch.x.flatten().tolist(), *batch.y.tolist()} == {batch.graph_epoch}
        seen.add(batch.graph_epoch)
    return seen


def replace_shard(shards, primary, dead, label):
    """Starts an empty shard at the address of one that was killed."""
    flags = f"--shard={label}", f"--follow={primary.address}", *same_port(dead)
    shards.start(shards.new_path(), *flags)


def test_writes_go_to_the_primary_and_are_read_back_at_once(shards):
    primary = shards.start(shards.save(varied_graph()))
    graph, whole = connect(*shards.following(primary, 3), primary), connect(primary)
    rows = np.ones((2, 25), np.float32)
    writes = [
        lambda: graph.update_features("x", [4, 5], rows),
        lambda: graph.update_features("x", [4, 9], rows, op="add"),
        lambda: graph.update_features("title", [1, 2], ["new", ""]),
        lambda: graph.insert_edges([graph.add_nodes(2), 301], [0, 1]),
        lambda: graph.delete_edges([300], [0]),
        lambda: graph.replace_attribute("cube", np.arange(604).reshape(302, 2)),
        lambda: graph.add_attribute("more", "float16", (2,)),
        lambda: graph.rename_attribute("more", "extra"),
        lambda: graph.drop_attribute("extra"),
        graph.compact,
    ]
    for write in writes:
        write()
        assert a_pass(graph) == a_pass(whole)
    assert metric(primary, "sampler_batches_total") == 10 * len(writes)  # Those of `whole`.
    graph.delete_nodes([301])
    for name in ATTRIBUTES[:-1]:
        ours, theirs = (g.get_features(name, range(301)) for g in (graph, whole))
        assert all(map(np.array_equal, ours, theirs))
    assert graph.changed_nodes(0).tolist() == whole.changed_nodes(0).tolist()
    with pytest.raises(IndexError, match=r"node 301 .* has been deleted"):
        graph.get_features("x", [0, 301])


@pytest.mark.parametrize(("transport", "cache"), [("shm", None), ("tcp", None), ("tcp", "all")])
def test_each_batch_is_of_one_epoch_beside_a_writer(shards, stamped, transport, cache):
    graph = connect(stamped, *shards.following(stamped, 3), transport=transport)
    batches, writer, seen = loader(graph, feature_cache=cache), connect(stamped), set()
    with meanwhile(lambda number: stamp(writer, number)):
        eventually(lambda: seen.update(stamps_of(batches)) or len(seen) > 20)
        for _ in range(3):
            with graph.snapshot() as snapshot:
                assert stamps_of(loader(snapshot, feature_cache=cache)) == {snapshot.epoch}


def test_a_snapshot_holds_its_epoch_on_every_shard_and_in_another_process(shards, stamped, device):
    daemons = shards.following(stamped, 2)
    graph = connect(*daemons, stamped)
    stamp(graph, 1)
    assert graph.tag("first") == 1
    tagged, snapshot = graph.snapshot(tag="first"), graph.snapshot()
    pickled = pickle.dumps([snapshot, tagged])
    stamp(graph, 2)
    graph.drop_tag("first")
    assert [metric(daemon, "store_leases") for daemon in daemons] == [2, 2]
    copies = pickle.loads(pickled)
    assert [metric(daemon, "store_leases") for daemon in daemons] == [4, 4]
    if device is None:
        time.sleep(3.2)  # After that, the shards keep the epoch only for its leases.
        stamp(graph, 3)
        assert stamps_of(loader(graph)) == {3}
        read = "print(snapshot.get_features('x', [0, 1]).sum())"
        program = f"import pickle\nfor snapshot in pickle.loads({pickled}): {read}"
        assert run_python("-c", program).split() == ["6", "6"]
    for view in snapshot, tagged, *copies:
        assert stamps_of(loader(view, device=device)) == {1}
    assert snapshot.backup(path := shards.new_path()) == 1
    assert ag.Graph.load(path).get_features("x", [0, 1]).sum() == 6
    with pytest.raises(ag.Error, match="first"):
        graph.snapshot(tag="first")


def test_a_gather_that_comes_too_late_for_its_epoch_is_made_afresh(shards, stamped):
    near, far = shards.following(stamped, 2)
    graph, writer = connect(near, far), connect(stamped)
    kill(far)

    def come_back():
        """It is filled anew, so it has only an epoch after the one that the read has named."""
        stamp(writer, 1)
        replace_shard(shards, stamped, far, "1/2")

    (timer := threading.Timer(0.3, come_back)).start()
    assert set(graph.get_features("x", [0, 1]).flat) == {1}
    timer.join()


def test_a_snapshot_waits_for_shards_that_keep_passing_its_epoch(shards, stamped):
    daemons = shards.following(stamped, 4)
    graph, writer = connect(*daemons), connect(stamped)
    for daemon in daemons[1:]:
        kill(daemon)

    def come_back():
        """Each is filled anew, at an epoch after the one that the snapshot is waiting for."""
        for index in 1, 2, 3:
            time.sleep(1.8)
            stamp(writer, index)
            replace_shard(shards, stamped, daemons[index], f"{index}/4")

    (thread := threading.Thread(target=come_back)).start()
    try:
        with graph.snapshot() as snapshot:
            assert stamps_of(loader(snapshot)) == {3}
    finally:
        thread.join()


def test_inference_and_embeddings_write_through_the_primary(shards):
    whole = varied_graph()
    primary = shards.start(shards.save(whole))
    graph, model = connect(primary, *shards.following(primary, 2)), nn.GraphSAGE(25, 8, 2)
    results = []
    for one in graph, whole:
        rows = infer(one, model, edges_per_batch=1000, progress=False)
        assert torch.from_numpy(one.get_features("embedding", range(NODES))).equal(rows)
        table = Embedding(one, "learned", lr=0.5, dim=4, seed=1)
        table([1, 2, 2]).sum().backward()
        table.step()
        results.append([rows.tolist(), table(range(5)).tolist()])
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("follow", "stop"), [(False, signal.SIGKILL), (True, signal.SIGKILL), (True, signal.SIGSTOP)]
)
def test_a_pass_outlives_a_replica_of_a_shard(shards, follow, stop):
    path = shards.save(varied_graph())
    whole = shards.start(path) if follow else None
    daemons = [
        daemon
        for _ in range(2)
        for daemon in (shards.following(whole, 2) if follow else shards.read_only(path, 2))
    ]
    graph = connect(*daemons)
    expected = a_pass(graph)
    views = graph, graph.snapshot()
    passes = [iter(loader(view, num_threads=1, prefetch_factor=1)) for view in views]
    firsts = [next(batches) for batches in passes]
    daemons[0].process.send_signal(stop)
    try:
        for first, rest in zip(firsts, passes, strict=True):
            assert as_bytes([first, *rest]) == expected
    finally:
        kill(daemons[0])


@pytest.mark.parametrize("follow", [False, True])
def test_a_shard_that_is_restarted_is_waited_for(shards, follow):
    path = shards.save(varied_graph())
    daemons = shards.following(shards.start(path), 2) if follow else shards.read_only(path, 2)
    graph = connect(*daemons)
    expected, snapshot, pickled = a_pass(graph), graph.snapshot(), pickle.dumps(graph)
    for read in lambda: graph, lambda: pickle.loads(pickled), lambda: snapshot:
        kill(daemons[1])
        timer = threading.Timer(0.2, lambda: daemons.append(shards.restart(daemons.pop())))
        timer.start()
        assert a_pass(read()) == expected
        timer.join()
    assert graph.transport == "shm"


def test_a_snapshot_that_a_restarted_shard_has_lost_is_an_error(shards, stamped):
    first, second = shards.following(stamped, 2)
    graph = connect(stamped, first, second)
    snapshot = graph.snapshot()
    stamp(graph, 1)
    assert stamps_of(loader(graph)) == {1}
    kill(second)
    shards.restart(second)
    with pytest.raises(ag.StateError, match=f"snapshot of epoch 0.*shard 1/2 at {second.address}"):
        snapshot.get_features("x", [0, 1])


def test_a_snapshot_waits_for_the_one_replica_that_still_holds_it(shards, stamped):
    restarted, holder = (shards.following(stamped, 1)[0] for _ in range(2))
    graph = connect(stamped, restarted, holder)
    snapshot = graph.snapshot()
    stamp(graph, 1)
    eventually(lambda: connect(restarted).current_epoch == 1)
    kill(restarted)
    shards.restart(restarted)
    holder.process.send_signal(signal.SIGSTOP)
    (timer := threading.Timer(3.5, holder.process.send_signal, [signal.SIGCONT])).start()
    assert stamps_of(loader(snapshot)) == {0}
    timer.join()


def test_going_from_two_shards_to_three_while_a_writer_and_a_reader_go_on(shards, stamped):
    old, writer, seen = shards.following(stamped, 2), connect(stamped), set()
    graphs = [connect(stamped, *old)]

    def goes_on():
        count = len(seen)
        eventually(lambda: len(seen) > count + 5)

    with (
        meanwhile(lambda number: stamp(writer, number)),
        meanwhile(lambda _: seen.update(stamps_of(loader(graphs[-1])))),
    ):
        goes_on()
        new = shards.following(stamped, 3)
        graphs.append(graph := connect(stamped, *old, *new))
        eventually(lambda: sum(metric(daemon, "sampler_batches_total") for daemon in new) > 0)
        assert len(graph.shards) == 2
        for daemon in old:
            daemon.stop()
        goes_on()
        assert graph.shards == [[daemon.address] for daemon in new]
