"""--follow: a copy that applies its primary's log."""

import shutil
import signal
import threading

import numpy as np
import psutil
import pytest
from support import ROOT, eventually, failure, ring
from support.copies import (
    caught_up,
    contents,
    files_with,
    kill,
    probe,
    same_port,
    small_graph,
)

import aethergraph as ag
from rigs.certificates import Authority
from rigs.etcd import free_address
from rigs.metrics import metric


@pytest.fixture
def primary(serve, tmp_path):
    small_graph().save(tmp_path / "primary")
    return serve(tmp_path / "primary")


@pytest.fixture
def follow(serve, tmp_path, primary):
    return lambda *flags: serve(tmp_path / "follower", f"--follow={primary.address}", *flags)


def write(daemon, count=5):
    graph, numbers = ag.connect(daemon.address), np.random.default_rng(count)
    for _ in range(count):
        with graph.transaction() as writes:
            writes.insert_edges(*numbers.integers(50, size=(2, 20)))
            writes.update_features("x", [3], numbers.random((1, 4), np.float32))
    return graph


def test_a_follower_has_the_same_epochs_ids_keys_and_tags(primary, follow):
    graph = write(primary)
    graph.tag("before")
    follower = follow()
    assert ag.connect(follower.address).current_epoch == 5  # It was filled before it was ready.
    graph.add_node_type("user", ids="text")
    with graph.transaction(key="k") as writes:
        writes.ensure_nodes(ag.External(["bob", "ann"]), node_type="user")
    graph.tag("after")
    graph.tag("dropped")
    graph.drop_tag("dropped")
    copy = ag.connect(follower.address)
    eventually(lambda: copy.tags == {"before": 5, "after": 7})
    assert copy.node_ids(["ann"], node_type="user").tolist() == [1]
    assert copy.snapshot("before").epoch == 5
    with pytest.raises(ag.StateError, match=f"write to its primary, {primary.address}"):
        copy.add_nodes(1, node_type="user")
    for refused, argument in (copy.tag, "own"), (copy.drop_tag, "after"), (copy.checkpoint, True):
        with pytest.raises(ag.StateError, match="follower"):
            refused(argument)
    assert (probe(follower, "/readyz"), probe(follower, "/writez")) == (200, 401)
    assert (copy.role().kind, copy.role().primary) == ("follower", primary.address)
    assert copy.role().identity == graph.role().identity != 0
    copy.promote()
    with copy.transaction(key="k") as retry:
        retry.ensure_nodes(ag.External(["cy"]), node_type="user")
    assert (retry.epoch, copy.current_epoch) == (7, 7)


def test_it_keeps_up_under_writers_tags_and_checkpoints(serve, tmp_path):
    primary = serve(small_graph(), "--checkpoint-size=16K")
    writers = [threading.Thread(target=write, args=(primary, 150 + n)) for n in range(3)]
    for writer in writers:
        writer.start()
    follower = serve(tmp_path / "follower", f"--follow={primary.address}", "--checkpoint-size=8K")
    graph = ag.connect(primary.address)
    for number in range(5):
        graph.tag(f"t{number}")
    for writer in writers:
        writer.join()
    copy = caught_up(follower, primary)
    eventually(lambda: copy.tags == graph.tags)
    for name in graph.tags:
        rows = [one.snapshot(name).get_features("x", [3]).tolist() for one in (copy, graph)]
        assert rows[0] == rows[1]
    assert metric(follower, "replication_copies_total") <= 1


def test_a_frame_larger_than_a_message_arrives_whole(primary, follow):
    follower = follow()
    rows = np.random.default_rng(0).random((50, 100_000), np.float32)
    ag.connect(primary.address).replace_attribute("x", rows)
    assert (caught_up(follower, primary).get_features("x", range(50)) == rows).all()


def test_it_resumes_from_the_log_after_either_restarts(serve, tmp_path, primary, follow):
    follower = follow()
    write(primary)
    kill(follower)
    write(primary, 6).tag("missed")
    write(primary, 7).compact()
    kill(primary)
    primary = serve(tmp_path / "primary", *same_port(primary))
    write(primary, 8)
    follower = follow()
    assert caught_up(follower, primary).tags == {"missed": 11}
    primary.stop()
    assert ag.connect(follower.address).current_epoch == 26
    primary = serve(tmp_path / "primary", *same_port(primary))
    write(primary, 9)
    caught_up(follower, primary)
    assert metric(follower, "replication_copies_total") == 0


def test_one_that_falls_too_far_behind_copies_afresh_and_serves_meanwhile(serve, tmp_path):
    small_graph().save(path := tmp_path / "primary")
    primary = serve(path, "--keep-log=0")
    follower = serve(tmp_path / "follower", f"--follow={primary.address}")
    write(primary)
    copy = caught_up(follower, primary)
    pinned, before = copy.snapshot(), copy.get_features("x", [3]).tolist()
    primary.stop()
    with ag.Daemon(path, "--keep-log=0") as elsewhere:
        for count in 6, 7:
            write(elsewhere, count).compact()
        write(elsewhere, 8)
    assert len(list((path / "replication").glob("log-*"))) == 1
    primary = serve(path, *same_port(primary))
    eventually(lambda: copy.current_epoch == 26)  # No read fails on the way.
    assert metric(follower, "replication_copies_total") == 2
    assert pinned.get_features("x", [3]).tolist() == before
    write(primary)
    caught_up(follower, primary)
    follower.stop()
    assert ag.Graph.load(tmp_path / "follower", validation="full").schema.epoch == 31


@pytest.mark.parametrize("seed", ["the import", "a backup"])
def test_an_earlier_copy_needs_only_the_log(tmp_path, primary, follow, seed):
    if seed == "the import":
        shutil.copytree(tmp_path / "primary", tmp_path / "follower")
    else:
        write(primary).backup(tmp_path / "follower")
    write(primary, 6)
    follower = follow()
    caught_up(follower, primary)
    assert metric(follower, "replication_copies_total") == 0


@pytest.mark.parametrize("own_writes", [1, 3, 9])
def test_a_copy_that_has_parted_is_refused_and_left_alone(tmp_path, primary, own_writes):
    write(primary).backup(path := tmp_path / "copy")
    write(primary, 3)
    with ag.Daemon(path) as alone:
        before = contents(write(alone, own_writes))
    assert "has parted" in failure(path, "--listen=127.0.0.1:0", f"--follow={primary.address}")
    assert contents(ag.DynamicGraph.open(path)) == before


@pytest.mark.parametrize("kind", ["another", "reordered", "changed"])
def test_another_graph_is_not_overwritten(tmp_path, primary, kind):
    write(primary).backup(tmp_path / "copy")
    other = ag.Graph.load(tmp_path / "copy")
    if kind == "changed":
        other.set_features("x", np.ones((50, 4), np.float32))
    write(primary)
    other = {"another": ring(7), "reordered": other.permute(range(49, -1, -1))}.get(kind, other)
    other.save(path := tmp_path / "other")
    assert "not a copy" in failure(path, "--listen=127.0.0.1:0", f"--follow={primary.address}")
    assert ag.Graph.load(path).num_nodes == other.num_nodes


def test_a_follower_of_a_primary_that_lost_writes_stops_serving(serve, tmp_path, primary, follow):
    follower = follow()
    write(primary).backup(tmp_path / "restored")
    write(primary, 3)
    copy = caught_up(follower, primary)
    before = contents(copy)
    primary.stop()
    write(serve(tmp_path / "restored", *same_port(primary)), 4)
    eventually(lambda: metric(follower, "replication_parted") == 1)
    assert probe(follower, "/readyz") == 503
    with pytest.raises(ag.UnavailableError, match="has parted"):
        copy.degree(0)
    copy.promote()  # It may be the only copy with those writes.
    assert contents(copy) == before


@pytest.mark.parametrize("away", [False, True])
def test_a_purge_reaches_a_follower(tmp_path, primary, follow, away):
    follower, graph, address = follow(), ag.connect(primary.address), "ann@example.com"
    graph.add_node_type("user", ids="text")
    graph.ensure_nodes(ag.External([address]), node_type="user")
    graph.compact()
    graph.delete_nodes(ag.External([address]), node_type="user")
    eventually(lambda: ag.connect(follower.address).current_epoch == 3)
    assert files_with(tmp_path / "follower", address)
    if away:
        follower.stop()
    graph.checkpoint(purge=True)
    assert files_with(tmp_path / "primary", address) == []
    if away:
        follow()
    eventually(lambda: files_with(tmp_path / "follower", address) == [])


def test_a_follower_that_lags_is_not_ready_but_still_answers(primary, follow):
    follower = follow("--max-lag=1")
    primary.process.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: probe(follower, "/readyz") == 503)
        assert metric(follower, "replication_lag_seconds") > 0.5
        assert ag.connect(follower.address).num_nodes == 50
    finally:
        primary.process.send_signal(signal.SIGCONT)
    eventually(lambda: probe(follower, "/readyz") == 200)
    eventually(lambda: metric(primary, "replication_followers") == 1)


def test_an_empty_follower_waits_for_its_primary(serve, tmp_path, primary, follow):
    primary.stop()
    follower = follow()
    assert probe(follower, "/readyz") == 503
    copy = ag.connect(follower.address, timeout=1)
    with pytest.raises(ag.UnavailableError, match="not yet copied"):
        copy.degree(0)
    with pytest.raises(ag.StateError, match="not yet copied"):
        copy.promote()
    caught_up(follower, serve(tmp_path / "primary", *same_port(primary)))


def test_the_role_file_of_an_earlier_release_is_obeyed(serve, tmp_path):
    small_graph().save(path := tmp_path / "fenced")
    shutil.copytree(ROOT / "tests/golden/replication-v1", path / "replication")
    (role := path / "replication/role").write_text(
        role.read_text().replace("PRIMARY", free_address())
    )
    found = ag.connect(serve(path).address).role()
    assert (found.kind, found.term) == ("follower", 3)


def test_tls_and_tokens_apply(serve, tmp_path):
    authority = Authority(tmp_path)
    certificate, key = authority.sign("daemon")
    (tokens := tmp_path / "tokens").write_text("read r-5ecret\nwrite w-5ecret\n")
    tls = f"--tls-cert={certificate}", f"--tls-key={key}", f"--tls-client-ca={authority.path}"
    primary = serve(small_graph(), *tls, f"--token-file={tokens}")
    flags = "--listen=127.0.0.1:0", *tls, f"--follow={primary.address}"
    assert "token" in failure(tmp_path / "refused", *flags)
    (reader := tmp_path / "reader").write_text("r-5ecret\n")
    client = {"tls_ca": authority.path, "tls_cert": certificate, "tls_key": key}
    reading = serve(tmp_path / "reading", *flags, f"--peer-token-file={reader}")
    with pytest.raises(ag.Error, match="cannot fence"):
        ag.connect(reading.address, **client).promote()
    alike = serve(tmp_path / "alike", *flags, f"--token-file={tokens}")
    with pytest.raises(ag.Error, match="token"):
        ag.connect(alike.address, token="r-5ecret", **client).promote()
    graph = ag.connect([primary.address, alike.address], token="w-5ecret", **client)
    ag.connect(alike.address, token="w-5ecret", **client).promote()
    assert graph.add_nodes(1) == 50
    eventually(lambda: ag.connect(reading.address, **client).num_nodes == 51)


def test_a_follower_that_often_lags_keeps_no_more_memory(primary, follow):
    follower, graph = follow(), ag.connect(primary.address)
    graph.add_attribute("wide", "uint8", 1 << 19)
    copy, process, held = caught_up(follower, primary), psutil.Process(follower.process.pid), []
    for lag in range(64):
        # The large frame has another place in each message.
        process.suspend()
        for _ in range(lag):
            graph.add_nodes(0)
        graph.update_features("wide", [0], np.ones((1, 1 << 19), np.uint8))
        process.resume()
        eventually(lambda: copy.current_epoch == graph.current_epoch)
        held.append((memory := process.memory_info()).rss - memory.shared)
    assert min(held[-8:]) - max(held[:8]) < 8 << 20


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--follow=nowhere"], "not HOST:PORT"),
        (["--follow", ""], "needs an address"),
        (["--follow={primary}", "--read-only"], "without --read-only"),
        (["--follow={primary}", "--cluster={primary}/a"], "excludes"),
        (["--follow={frozen}"], "no log to follow"),
        (["--follow={primary}", "--kafka={primary}"], "BROKERS/TOPIC"),
        (["--follow={primary}", "--xdp=lo"], "INTERFACE:PORT"),
        (["--follow={primary}", "--xdp=absent0:7000"], "absent0"),
        (["--follow={primary}", "--retain=to", "--time-unit=s"], "RELATION=AGE"),
        (["--cluster={primary}"], "ETCD_HOST:PORT/NAME"),
    ],
)
def test_bad_flags_are_named(serve, tmp_path, primary, flags, complaint):
    ag.DynamicGraph.open(path := tmp_path / "new").close()
    addresses = {"primary": primary.address, "frozen": serve(ring(3), "--read-only").address}
    flags = [flag.format(**addresses) for flag in flags]
    assert complaint in failure(path, "--listen=127.0.0.1:0", *flags)
