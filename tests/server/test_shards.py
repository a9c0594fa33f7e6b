"""--shard, one daemon at a time and by plain gRPC. tests/client has the connections to several."""

import re
import shutil
import signal
from pathlib import Path

import grpc
import numpy as np
import pytest
from support import eventually, failure, random_graph, ring
from support.copies import files_with, kill, same_port

import aethergraph as ag
from rigs import etcd as etcd_rig
from rigs.etcd import Etcd, primary_of
from rigs.metrics import metric
from rigs.stubs import decode, encode

NODES = 50
MIB = 1 << 20
ANY_PORT = "--listen=127.0.0.1:0"


def channel_to(daemon):
    return grpc.insecure_channel(daemon.address, [("grpc.enable_http_proxy", 0)])


def read(daemon, **query):
    """The header of the reply, and the bytes of its arrays."""
    with channel_to(daemon) as channel:
        call = channel.unary_stream("/aethergraph.v1.GraphService/Read")
        replies = [decode("Reply", data) for data in call(encode("ReadRequest", **query), 30)]
    return replies[0].header, b"".join(reply.chunk for reply in replies)


def ask(daemon, method, answer=None, **fields):
    with channel_to(daemon) as channel:
        call = channel.unary_unary(f"/aethergraph.v1.GraphService/{method}")
        return decode(answer or f"{method}Response", call(encode(f"{method}Request", **fields), 30))


def rows(daemon, ids, names=("x",), **options):
    return read(daemon, rows={"options": options, "parts": [{"attributes": names, "ids": ids}]})[1]


def epoch_of(daemon):
    return metric(daemon, "store_epoch")


def check_rows(shard, whole, tag=None):
    """Waits for the shard, and checks that it has its rows of each of the nodes' attributes."""
    eventually(lambda: epoch_of(shard) == epoch_of(whole))
    index, count = (int(metric(shard, name)) for name in ("store_shard_index", "store_shards"))
    seen = []
    for daemon in shard, whole:
        lease = ask(daemon, "Pin", "Lease", tag=tag).id
        schema = ask(daemon, "GetSchema", lease=lease)
        nodes = schema.node_types[0]
        names = [one.name for one in [*nodes.attributes, *nodes.ragged_attributes.values()]]
        ids = range(index, nodes.count, count)
        found = rows(daemon, ids, sorted(names), lease=lease)
        seen.append((schema.epoch, nodes, list(schema.edge_types), found))
    assert seen[0] == seen[1]
    assert seen[0][-1]


def write(daemon, seed=0):
    graph, numbers = ag.connect(daemon.address), np.random.default_rng(seed)
    for _ in range(4):
        first = graph.add_nodes(3)
        ids = [*numbers.integers(NODES // 2, size=6), first, first + 1]
        with graph.transaction() as writes:
            writes.insert_edges(ids, ids[::-1])
            writes.update_features("x", ids, numbers.random((8, 4), np.float32), op="add")
            writes.update_features("small", ids, numbers.random((8, 6), np.float32))
            writes.update_features("title", ids, [f"é{seed}" * (i % 4) for i in ids])
            writes.update_features("y", ids, numbers.integers(9, size=8))
        graph.delete_nodes([first + 1])
    return graph


@pytest.fixture
def path(tmp_path):
    numbers = np.random.default_rng(0)
    graph = ring(NODES, x=numbers.random((NODES, 4), np.float32), y=np.arange(NODES))
    graph.set_features("small", numbers.random((NODES, 6), np.float32), store="q8")
    graph.set_features("title", [f"node {i}" for i in range(NODES)])
    graph.set_features("items", [list(range(i % 5)) for i in range(NODES)])
    graph.save(path := tmp_path / "primary")
    return path


@pytest.fixture
def primary(serve, path):
    return serve(path)


@pytest.fixture
def follow(serve, tmp_path, primary):
    def start(index=1, *flags):
        following = f"--shard={index}/3", f"--follow={primary.address}"
        return serve(tmp_path / f"shard{index}", *following, *flags)

    return start


@pytest.fixture
def on_disk(path):
    try:
        ag.Graph.load(path, "io_uring")
    except ag.StateError as error:
        pytest.skip(str(error))
    return "--storage=io_uring", "--cache-size=1M"


@pytest.mark.parametrize("storage", ["mmap", "memory", "io_uring"])
def test_a_read_only_shard_has_its_rows_of_the_files_and_logs(
    request, serve, path, primary, storage
):
    if storage == "io_uring":
        request.getfixturevalue("on_disk")
    write(primary).tag("then")
    write(primary, 1).compact()
    write(primary, 2).replace_attribute("wide", np.arange(180.0).reshape(60, 3), pad=True)
    for index in range(3):
        shard = serve(path, f"--shard={index}/3", "--read-only", f"--storage={storage}")
        check_rows(shard, primary)
        check_rows(shard, primary, "then")
    assert rows(shard, range(NODES), ["y"]) == rows(primary, range(NODES), ["y"])
    assert read(shard, partitions={})[1]
    assert ask(shard, "GetSchema").on_disk == (storage == "io_uring")


def test_a_bare_file_can_be_a_shard(serve, tmp_path):
    sample = {"seeds": [0], "fanouts": [{"hops": [1]}], "omit_sharded": True}
    runs = []
    for name, nodes in ("a.bin", 5), ("copy.bin", 5), ("other.bin", 6):
        ring(nodes).save(tmp_path / name)
        runs.append(read(serve(tmp_path / name, "--shard=1/2"), sample=sample)[0].run)
    assert runs[0] == runs[1] != runs[2]


def test_a_missing_row_is_an_error_unless_it_is_left_out(serve, path):
    shard = serve(path, "--shard=1/3", "--read-only")
    sample = {"seeds": [1], "fanouts": [{"hops": [1]}]}
    for query in {"sample": sample}, {"features": {"name": "x", "ids": [1, 0]}}:
        with pytest.raises(grpc.RpcError, match=r"shard 1/3 lacks .* of node 0, which shard 0/3"):
            read(shard, **query)
    header, _ = read(shard, sample=sample | {"omit_sharded": True})
    shapes = {array.name: list(array.shape) for array in header.arrays if array.is_attribute}
    assert shapes == {"x": [0, 4], "y": [2], "small": [0, 6]}


def test_read_only_shards_share_a_run_only_if_their_files_are_the_same(serve, path, tmp_path):
    shutil.copytree(path, tmp_path / "copy")
    other = ag.Graph.load(path)
    other.set_features("x", np.ones((NODES, 4), np.float32))
    header, _ = read(serve(path, "--shard=0/2", "--read-only"), rows={})
    exact = {"epoch": header.epoch, "run": header.run}
    assert rows(serve(tmp_path / "copy", "--shard=1/2", "--read-only"), [1], **exact)
    for graph in other, ring(NODES, x=np.ones((NODES, 4), np.float32)):
        with pytest.raises(grpc.RpcError, match="start all the shards on the same files"):
            rows(serve(graph, "--shard=1/2", "--read-only"), [1], **exact)


def test_a_following_shard_keeps_up_and_restarts(primary, follow):
    write(primary).tag("before")
    shards = [follow(index) for index in range(3)]
    graph = write(primary, 1)
    graph.tag("after")
    graph.replace_attribute("y", np.ones((graph.num_nodes, 2), np.int8))
    graph.replace_attribute("y", np.arange(NODES), pad=True)
    graph.rename_attribute("items", "things")
    graph.add_attribute("new", "float16", 3)
    graph.update_features("new", [0, 1, 2], np.ones((3, 3), np.float16))
    graph.drop_attribute("things")
    since = graph.current_epoch
    graph.update_features("x", [4, 5], np.ones((2, 4), np.float32))
    for shard in shards:
        check_rows(shard, primary)
        changed = read(shard, changed_nodes={"since_epoch": since})[1]
        assert np.frombuffer(changed, np.int64).tolist() == [4, 5]
    ask(shards[1], "Checkpoint", merge=True)
    write(primary, 2)
    kill(shards[1])
    write(primary, 3).compact()
    shard = follow()
    for tag in None, "before", "after":
        check_rows(shard, primary, tag)
    assert metric(shard, "replication_copies_total") == 0


def test_a_shard_of_a_new_graph_needs_no_copy(serve, tmp_path):
    primary = serve(tmp_path / "new")
    shard = serve(tmp_path / "shard", "--shard=1/2", f"--follow={primary.address}")
    graph = ag.connect(primary.address)
    graph.add_nodes(5)
    graph.replace_attribute("x", np.arange(10.0).reshape(5, 2))
    check_rows(shard, primary)
    assert metric(shard, "replication_copies_total") == 0


def test_a_frame_larger_than_a_message_is_filtered(primary, follow):
    shard = follow()
    values = np.random.default_rng(0).random((NODES, 100_000), np.float32)
    ag.connect(primary.address).replace_attribute("x", values)
    check_rows(shard, primary)


def test_other_rows_never_reach_its_files_and_a_purge_does(tmp_path, primary, follow):
    graph = ag.connect(primary.address)
    graph.update_features("title", [30, 31], ["other-logged", "own-logged"])
    shard = follow()
    graph.update_features("title", [33, 34], ["other-sent", "own-sent"])
    check_rows(shard, primary)
    for text in "logged", "sent":
        assert files_with(tmp_path / "shard1", f"own-{text}")
    for text in "other-", "node 33":
        assert not files_with(tmp_path / "shard1", text)
    graph.delete_nodes([31, 34])
    graph.checkpoint(purge=True)
    eventually(lambda: not files_with(tmp_path / "shard1", "own-"))
    check_rows(shard, primary)


def test_one_that_falls_too_far_behind_copies_afresh(serve, path, primary, follow):
    shard = follow()
    primary.stop()
    with ag.Daemon(path, "--keep-log=0") as elsewhere:
        for seed in range(3):
            write(elsewhere, seed).compact()
        write(elsewhere, 3)
    primary = serve(path, *same_port(primary))
    check_rows(shard, primary)
    assert metric(shard, "replication_copies_total") == 2


def test_a_read_can_name_an_epoch_that_has_just_passed(primary, follow):
    graph = write(primary)
    first, second = follow(0), follow(1)
    header, _ = read(first, rows={})
    then = {"epoch": header.epoch, "run": header.run}
    before = rows(primary, [1])
    graph.update_features("x", [1], np.full((1, 4), 7, np.float32))
    eventually(lambda: epoch_of(second) == header.epoch + 1)
    assert rows(second, [1], **then) == before != rows(second, [1])
    for wrong, why in ({"run": 1}, "NOT_FOUND"), ({"epoch": 999}, "has not reached epoch 999"):
        with pytest.raises(grpc.RpcError, match=why):
            rows(second, [1], **then | wrong)

    def has_passed():
        try:
            rows(second, [1], **then)
        except grpc.RpcError as error:
            return error.code() == grpc.StatusCode.NOT_FOUND
        return False

    eventually(has_passed)
    # The newest epoch is kept after the next write, however old it was by then.
    newest = {"epoch": header.epoch + 1, "run": header.run}
    graph.update_features("x", [1], np.zeros((1, 4), np.float32))
    eventually(lambda: epoch_of(second) == header.epoch + 2)
    assert rows(second, [1], **newest) == np.full(4, 7, np.float32).tobytes()


def test_it_follows_a_promoted_daemon(serve, tmp_path, primary, follow):
    standby = serve(tmp_path / "standby", f"--follow={primary.address}")
    shard = follow()
    write(primary)
    ag.connect(standby.address).promote()
    write(standby, 1)
    check_rows(shard, standby)


def test_it_follows_a_cluster_through_a_failover(serve, tmp_path, path):
    if reason := etcd_rig.unavailable():
        pytest.skip(reason)
    with Etcd(tmp_path / "etcd") as etcd:
        joining = f"--cluster={etcd.address}/shop", "--cluster-lease=2"
        members = [serve(folder, *joining) for folder in (path, tmp_path / "second")]
        assert primary_of(members, in_sync=2) is members[0]
        addresses = ",".join(member.address for member in members)
        shard = serve(tmp_path / "shard", "--shard=1/3", f"--follow={addresses}")
        write(members[0])
        members[0].process.send_signal(signal.SIGTERM)
        write(primary_of(members[1:], in_sync=1), 1)
        check_rows(shard, members[1])
        members[1].stop()


def test_a_shard_never_passes_for_the_whole_graph(serve, tmp_path, path, primary, follow):
    shard, own = follow(), tmp_path / "shard1"
    with channel_to(shard) as channel:
        for method, why in (
            ("GraphService/Backup", "cannot be backed up"),
            ("ReplicationService/Promote", "cannot be promoted"),
        ):
            with pytest.raises(grpc.RpcError, match=f"shard 1/3 .* {why}"):
                list(channel.unary_stream(f"/aethergraph.v1.{method}")(b"", 10))
    assert "cannot be followed" in failure(tmp_path / "new", ANY_PORT, f"--follow={shard.address}")
    shard.stop()
    following = f"--follow={primary.address}"
    for flags in [], ["--read-only"], [following], [following, "--shard=1/4"]:
        assert "holds shard 1/3, not" in failure(own, ANY_PORT, *flags)
    for open_graph in ag.Graph.load, ag.DynamicGraph.open:
        with pytest.raises(ag.InvalidArgumentError, match="holds shard 1/3, not the whole graph"):
            open_graph(own)
    check_rows(serve(own, "--shard=1/3", "--read-only"), primary)
    shutil.copytree(path, whole := tmp_path / "whole")
    assert "holds the whole graph" in failure(whole, ANY_PORT, following, "--shard=1/3")


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--shard=3/3", "--read-only"], "there is no shard 3/3"),
        (["--shard=0/0", "--read-only"], "a shard is I/N"),
        (["--shard=one", "--read-only"], "a shard is I/N"),
        (["--shard=0/5000", "--read-only"], "at most 1024 shards"),
        (["--shard=0/500", "--follow=127.0.0.1:0"], "at most 256 shards can follow"),
        (["--shard=0/2"], "--shard needs --follow or --read-only"),
        (["--shard=0/2", "--cluster=127.0.0.1:0/shop"], "excludes"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_made(tmp_path, flags, why):
    assert why in failure(tmp_path / "new", ANY_PORT, *flags)
    assert not (tmp_path / "new").exists()


def peak_memory(daemon):
    """The most that it has had in memory, mapped files included."""
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10


def with_features(tmp_path, size):
    graph = random_graph(size // 1024, 1000, dim=1)
    graph.set_features("x", np.ones((size // 1024, 256), np.float32))
    graph.save(path := tmp_path / "large")
    return path


def test_a_shard_starts_with_only_its_rows_in_memory_and_on_disk(serve, tmp_path):
    size, idle = 128 * MIB, peak_memory(serve(ring(3), "--read-only"))
    path = with_features(tmp_path, size)
    reader = serve(path, "--shard=1/4", "--read-only")
    follower = serve(tmp_path / "shard", "--shard=1/4", f"--follow={serve(path).address}")
    assert peak_memory(reader) - idle < size / 4 + 12 * MIB
    assert peak_memory(follower) - idle < size / 2
    assert "node0-attribute0" not in Path(f"/proc/{reader.process.pid}/maps").read_text()
    files = (tmp_path / "shard").rglob("*")
    assert sum(file.stat().st_size for file in files) < 1.2 * size / 4


def test_a_primary_leaves_its_features_on_disk(serve, tmp_path, on_disk):
    size = 160 * MIB  # A checkpoint builds a smaller column in memory.
    primary = serve(with_features(tmp_path, size), *on_disk)
    at_start = peak_memory(primary)
    copies = [
        serve(tmp_path / name, f"--follow={primary.address}", *on_disk, *flags)
        for name, flags in (("follower", []), ("shard", ["--shard=1/4"]))
    ]
    graph, ids = ag.connect(primary.address), range(1, size // 1024, 1000)
    graph.update_features("x", ids, np.ones((len(ids), 256), np.float32), op="add")
    graph.add_nodes(2)
    graph.compact()
    graph.insert_edge(0, 1)
    graph.compact()
    for copy in copies:
        eventually(lambda copy=copy: epoch_of(copy) == graph.current_epoch)
        ask(copy, "Checkpoint", merge=True)
        assert np.frombuffer(rows(copy, [1, 5, 1001]), np.float32)[::256].tolist() == [2, 1, 2]
    assert peak_memory(primary) - at_start < size / 3
