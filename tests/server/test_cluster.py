"""--cluster: members that elect their primary through a real etcd.

tests/slow/failover_checks.py adds partitions and full disks, and checks whole histories.
"""

import contextlib
import json
import re
import shutil
import signal
import subprocess
import threading
import time
from http.client import HTTPConnection

import psutil
import pytest
from support import eventually, failure
from support.copies import caught_up, kill, probe, same_port, small_graph

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from rigs import etcd as etcd_rig
from rigs.certificates import Authority
from rigs.etcd import Etcd, primary_of
from rigs.kafka import MockCluster
from rigs.metrics import metric


@pytest.fixture
def etcd(tmp_path):
    if reason := etcd_rig.unavailable():
        pytest.skip(reason)
    with Etcd(tmp_path / "etcd") as running:
        yield running


@pytest.fixture
def member(etcd, serve, tmp_path):
    """Starts the member with a folder of this name. The folder "0" has a graph."""
    small_graph(400).save(tmp_path / "0")
    joining = f"--cluster={etcd.address}/shop", "--cluster-lease=2"
    return lambda name, *flags: serve(tmp_path / str(name), *joining, *flags)


def cluster(member, size, *flags):
    members = [member(name, *flags) for name in range(size)]
    assert primary_of(members, in_sync=size) is members[0]
    return members, ag.connect([daemon.address for daemon in members], timeout=60)


def add_one(graph):
    graph.update_features("x", [0], [[1, 0, 0, 0]], op="add")


def count(graph):
    return graph.get_features("x", [0])[0, 0]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_writes_and_a_pass_outlive_the_primary(member, stop):
    members, graph = cluster(member, 3)
    batches = iter(NeighborLoader(graph, [3], batch_size=4, num_threads=1))
    seeds = [next(batches).input_id for _ in range(5)]
    graph.tag("before")

    def write():
        for _ in range(100):
            add_one(graph)

    writers = [threading.Thread(target=write) for _ in range(2)]
    for writer in writers:
        writer.start()
    eventually(lambda: count(graph) > 20)
    members[0].process.send_signal(stop)
    seeds += [batch.input_id for batch in batches]
    for writer in writers:
        writer.join()
    assert (count(graph), sum(map(len, seeds)), graph.tags) == (200, 400, {"before": 0})
    new = primary_of(members[1:], in_sync=2)
    if stop == signal.SIGSTOP:
        members[0].process.send_signal(signal.SIGCONT)
        eventually(lambda: probe(members[0], "/writez") == 401)
    else:
        members[0].process.wait()
        members[0] = member(0, *same_port(members[0]))
    assert primary_of(members, in_sync=3) is new
    assert count(caught_up(members[0], new)) == 200


def test_an_unacknowledged_write_is_never_read_and_is_taken_back(member, etcd, capfd):
    (old, new), _ = cluster(member, 2)
    graph = ag.connect(old.address, timeout=1)
    etcd.process.send_signal(signal.SIGSTOP)
    kill(new)
    with pytest.raises(ag.DeadlineError):
        graph.update_features("x", [0], [[7, 0, 0, 0]])
    assert count(graph) == 0
    eventually(lambda: probe(old, "/writez") == 401)
    kill(old)
    etcd.stop()  # If it went on, it might yet carry out the request to remove the other member.
    etcd.start()
    new = member(1)
    primary_of([new], in_sync=1)
    add_one(ag.connect(new.address))
    assert count(caught_up(member(0), new)) == 1
    assert "taking back epochs 1 to 1" in capfd.readouterr().err


@pytest.mark.parametrize("how", ["it missed a write", "its disk was restored"])
def test_a_member_that_may_lack_writes_takes_over_only_by_hand(member, tmp_path, how):
    (primary, other), graph = cluster(member, 2)
    with pytest.raises(ag.StateError, match="the cluster has a primary"):
        ag.connect(other.address).promote()
    shutil.copytree(tmp_path / "1", tmp_path / "earlier")
    if how == "it missed a write":
        kill(other)
    add_one(graph)
    kill(primary)
    kill(other)
    other = member(1 if how == "it missed a write" else "earlier")
    # It has waited three leases for a primary, before it was said to be ready.
    assert probe(other, "/writez") == 401
    ag.connect(other.address).promote()
    assert count(ag.connect(other.address)) == 0
    assert "has parted" in failure(tmp_path / "0", *other.process.args[1:-2])


def test_a_member_that_keeps_failing_and_reconnecting_is_passed_over(member):
    (primary, failing), graph = cluster(member, 2)
    # It can still greet the primary, but cannot store a tag.
    psutil.Process(failing.process.pid).rlimit(psutil.RLIMIT_FSIZE, (0, 0))
    graph.tag("t")
    add_one(graph)
    primary_of([primary], in_sync=1)


def test_reads_and_writes_go_on_while_etcd_is_away(member, etcd):
    members, graph = cluster(member, 2, "--max-lag=2")
    etcd.stop()
    time.sleep(4)
    add_one(graph)
    assert [probe(daemon, "/readyz") for daemon in members] == [200, 200]
    assert count(caught_up(members[1], members[0])) == 1
    kill(members[0])
    assert count(graph) == 1
    etcd.start()
    add_one(graph)
    assert count(graph) == 2


def test_renewals_are_not_among_etcds_failed_calls(member, etcd):
    def outcomes():
        with contextlib.closing(HTTPConnection(etcd.address, timeout=10)) as connection:
            connection.request("GET", "/metrics")
            page = connection.getresponse().read().decode()
        return set(re.findall(r'code="(\w+)",grpc_method="LeaseKeepAlive".* [1-9]', page))

    cluster(member, 1)
    eventually(outcomes)
    assert outcomes() == {"OK"}


def test_the_primary_corrects_an_etcd_that_was_restored(member, etcd, tmp_path):
    def in_sync():
        command = "etcdctl", f"--endpoints={etcd.address}", "get", "aethergraph/shop/in-sync"
        return subprocess.check_output(command, text=True).count("members:")

    (primary, other), graph = cluster(member, 2)
    etcd.stop()
    shutil.copytree(tmp_path / "etcd", tmp_path / "backup")
    etcd.start()
    assert in_sync() == 2
    kill(other)
    add_one(graph)
    etcd.stop()
    shutil.rmtree(tmp_path / "etcd")
    (tmp_path / "backup").rename(tmp_path / "etcd")
    etcd.start()
    eventually(lambda: in_sync() == 1)
    assert primary_of([primary], in_sync=1) is primary


def test_a_follower_finds_the_primary_of_an_etcd_that_was_emptied(member, etcd, tmp_path, capfd):
    (old, *others), _ = cluster(member, 3)
    etcd.stop()
    kill(old)
    shutil.rmtree(tmp_path / "etcd")
    etcd.start()
    logs = []
    eventually(lambda: logs.append(capfd.readouterr().err) or "".join(logs).count("has lost") >= 2)
    ag.connect(others[0].address).promote()  # Its key gets the same revision as the old one's.
    assert primary_of(others, in_sync=2, seconds=20) is others[0]


def test_a_cluster_that_was_killed_whole_has_every_write(member):
    members, graph = cluster(member, 3)
    for _ in range(3):
        add_one(graph)
    for daemon in members:
        kill(daemon)
    members = [member(name) for name in (2, 1, 0)]
    primary = primary_of(members, in_sync=3)
    assert [count(caught_up(daemon, primary)) for daemon in members] == [3] * 3


def test_empty_members_found_a_cluster(member):
    members = [member(name) for name in "ab"]
    graph = ag.connect([daemon.address for daemon in members])
    assert graph.add_nodes(3) == 0
    kill(primary_of(members, in_sync=2))
    assert graph.add_nodes(1) == 3


def test_only_the_primary_reads_a_topic_and_the_next_goes_on_exactly_once(member):
    event = json.dumps({"op": "add", "id": 0, "x": [1, 0, 0, 0]})
    with MockCluster() as kafka:
        members, graph = cluster(member, 2, f"--kafka={kafka.create('events')}")
        kafka.produce_lines("events", [event] * 500)
        eventually(lambda: count(graph) > 0)
        with pytest.raises(LookupError):
            metric(members[1], "ingest_lag_messages")
        kill(members[0])
        kafka.produce_lines("events", [event] * 500)
        eventually(lambda: count(graph) >= 1000, seconds=60)
        eventually(lambda: metric(members[1], "ingest_lag_messages") == 0)
        assert count(graph) == 1000


def test_etcd_can_be_reached_by_tls(serve, tmp_path):
    if reason := etcd_rig.unavailable():
        pytest.skip(reason)
    authority = Authority(tmp_path)
    certificate, key = authority.sign("etcd")
    theirs = (
        f"--cert-file={certificate}",
        f"--key-file={key}",
        f"--trusted-ca-file={authority.path}",
    )
    ours = (
        f"--etcd-tls-cert={certificate}",
        f"--etcd-tls-key={key}",
        f"--etcd-tls-ca={authority.path}",
    )
    with Etcd(tmp_path / "etcd", None, *theirs, "--client-cert-auth") as secured:
        daemon = serve(small_graph(), f"--cluster={secured.address}/shop", *ours)
        primary_of([daemon], in_sync=1)
        assert ag.connect(daemon.address).add_nodes(1) == 50
