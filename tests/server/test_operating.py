"""Configuration, probes, logs, stopping and backups."""

import contextlib
import fcntl
import itertools
import json
import os
import re
import select
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import numpy as np
import psutil
import pytest
from support import eventually, failure, random_graph, ring, run

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader


def status_of(address, path):
    connection = HTTPConnection(address, timeout=10)
    try:
        connection.request("GET", path)
        return connection.getresponse().status
    finally:
        connection.close()


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\r"), ("utf-8-sig", "\r\n")])
def test_a_configuration_file_and_flags_over_it(tmp_path, encoding, newline):
    ring(9).save(tmp_path / "my graph")
    (config := tmp_path / "daemon.toml").write_text(
        f'# Ours.\npath = "{tmp_path}/my graph"\nlisten = "127.0.0.1:0"  # Any.\n'
        'read-only = true\nmax-seeds = 1\nmetrics = "off"\n',
        encoding,
        newline=newline,
    )
    command = ["aethergraphd", "--config", config, "--max-seeds=2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as daemon:
        try:
            graph = ag.connect(re.fullmatch(r"ready grpc=(\S+)\n", daemon.stdout.readline())[1])
            with pytest.raises(ag.LimitError, match="limit of 2"):
                ag.NeighborSampler(graph).sample_neighbors([0, 1, 2])
            with pytest.raises(ag.StateError, match="read-only"):
                graph.add_nodes(1)
        finally:
            daemon.terminate()


def test_a_bad_configuration_file_names_the_cause(tmp_path):
    config = tmp_path / "daemon.toml"
    assert "daemon.toml" in failure("graph", "--config", config)
    for text, cause in {
        "token-fiel = 'x'": "token-fiel",
        "threads = 0": "--threads",
        "[a]\nthreads = 1": "sections",
    }.items():
        config.write_text(text)
        assert cause in failure(tmp_path / "graph", "--config", config)


@pytest.mark.parametrize("stopped", [False, True])
def test_alive_but_not_ready_during_recovery(tmp_path, stopped):
    with ag.DynamicGraph.open(path := tmp_path / "graph") as graph:
        graph.add_nodes(1)
    with next(path.glob("aeth-log-*")).open("ab") as log:
        log.write(b"torn")
    # Recovery warns of that tail, and waits there for as long as its stderr is full.
    reader, writer = os.pipe()
    os.write(writer, bytes(size := fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    command = ["aethergraphd", path, "--listen=127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=writer) as daemon:
        try:
            eventually(listeners := psutil.Process(daemon.pid).net_connections)
            probes = f"127.0.0.1:{listeners()[0].laddr.port}"
            eventually(lambda: status_of(probes, "/livez") == 200)
            assert status_of(probes, "/readyz") == 404
            if stopped:
                daemon.terminate()
                time.sleep(1)
            os.read(reader, size)
            assert daemon.stdout.readline().startswith(b"ready") != stopped
            assert daemon.wait(10) == 0 if stopped else status_of(probes, "/readyz") == 200
        finally:
            daemon.kill()
            os.close(reader)
            os.close(writer)


def test_it_tells_probes_and_systemd_when_it_is_ready(serve, tmp_path, monkeypatch):
    for name in str(tmp_path / "notify"), f"@notify-{os.getpid()}":
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.bind(re.sub("^@", "\0", name))
            systemd.settimeout(10)
            monkeypatch.setenv("NOTIFY_SOCKET", name)
            daemon = serve(ring(3))
            assert systemd.recv(99) == b"READY=1"
            assert status_of(daemon.addresses["metrics"], "/readyz") == 200
            assert daemon.stop() == 0
            assert systemd.recv(99) == b"STOPPING=1"


def test_idle_connections_do_not_fail_a_probe(serve):
    probes = serve(ring(3)).addresses["metrics"]
    with contextlib.ExitStack() as idle:
        for _ in range(20):
            idle.enter_context(socket.create_connection(probes.split(":")))
        assert status_of(probes, "/livez") == 200


def test_a_burst_of_idle_connections_does_not_delay_a_probe(serve):
    daemon = serve(ring(3))
    probes, process = daemon.addresses["metrics"], psutil.Process(daemon.process.pid)
    # On one core, and without preemption, the whole burst is accepted before any worker wakes.
    for thread in process.threads():
        os.sched_setaffinity(thread.id, [min(os.sched_getaffinity(0))])
        os.sched_setscheduler(thread.id, os.SCHED_BATCH, os.sched_param(0))
    assert status_of(probes, "/livez") == 200
    with contextlib.ExitStack() as stack:
        process.suspend()
        stack.callback(process.resume)
        connect = lambda: stack.enter_context(socket.create_connection(probes.split(":"), 10))  # noqa: E731
        *idle, probe = (connect() for _ in range(4))
        probe.sendall(b"GET /livez HTTP/1.1\r\n\r\n")
        process.resume()
        assert probe.recv(99).startswith(b"HTTP/1.1 200")
        assert select.select(idle, [], [], 0)[0] == [], "the probe waited until one was closed"


def test_json_logs(tmp_path):
    path = os.fsdecode(bytes(tmp_path) + b'/new\nline "\xff".bin')
    (line,) = failure(path, "--log-format=json", "--listen=127.0.0.1:0").splitlines()
    entry = json.loads(line)
    assert (entry["level"], entry["time"][-1]) == ("error", "Z")
    assert 'new\nline "\ufffd"' in entry["message"]


def write_until_refused(address, writer, acknowledged):
    """Each batch is one edge from `writer`, with its number as the destination."""
    graph = ag.connect(address, timeout=1)
    with pytest.raises((ConnectionError, TimeoutError)):  # noqa: PT012
        for number in range(2000, 10**6):
            graph.insert_edges([writer], [number])
            acknowledged.append((writer, number))


def has_all(graph, pairs):
    rows = {writer: set(graph.neighbors(writer).tolist()) for writer in {one for one, _ in pairs}}
    return all(number in rows[writer] for writer, number in pairs)


def test_sigterm_under_load_ends_in_time_and_loses_no_acknowledged_write(serve, tmp_path):
    random_graph(10**6, dim=1).save(path := tmp_path / "graph")
    daemon, acknowledged = serve(path, "--stop-seconds=5"), []

    def sample():
        with pytest.raises(ConnectionError):
            sum(1 for _ in NeighborLoader(ag.connect(daemon.address), [10, 10], batch_size=8))

    def checkpoint():
        graph = ag.connect(daemon.address)
        with pytest.raises(ConnectionError):
            any(graph.checkpoint() for _ in range(10**6))

    with ThreadPoolExecutor(6) as pool:
        load = [pool.submit(write_until_refused, daemon.address, i, acknowledged) for i in range(4)]
        load += [pool.submit(sample), pool.submit(checkpoint)]
        try:
            eventually(lambda: len(acknowledged) > 300)
        finally:  # The pool's threads end only when the daemon does.
            daemon.process.terminate()
        assert daemon.process.wait(5 + 5) == 0
    assert [future.exception() for future in load] == [None] * 6
    assert has_all(ag.Graph.load(path), acknowledged)


def test_at_its_deadline_it_exits_without_waiting_for_calls(serve, capfd):
    daemon = serve(ring(3), "--stop-seconds=1")
    command = "grpcurl", "-plaintext", "-d", "@", daemon.address
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "aethergraph.v1.GraphService/WriteStream"], **pipes) as client:
        os.write(client.stdin.fileno(), b"{}\n")
        client.stdout.readline()
        daemon.process.send_signal(signal.SIGTERM)
        assert daemon.process.wait(20) == 0
        client.kill()
    assert "still stopping after 1 s" in capfd.readouterr().err


@pytest.mark.parametrize("by", ["address", "path"])
def test_backups_amid_writes_and_checkpoints_are_whole(serve, tmp_path, by):
    graph = ring(100_000, y=np.zeros(100_000, np.int64))
    graph.save(path := tmp_path / "graph")
    live = ag.connect(serve(path).address)
    stop = threading.Event()

    def write():
        for number in itertools.takewhile(lambda _: not stop.is_set(), range(1, 99_000)):
            with live.transaction() as batch:
                batch.insert_edges([0], [number + 1])
                batch.update_features("y", [0, 99_999], [number, number])
            if number % 20 == 0:
                live.checkpoint()

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            for i in range(12):
                time.sleep(0.01)
                epoch, copy = live.current_epoch, tmp_path / f"copy-{i}"
                if i == 11:
                    target = live.address if by == "address" else path
                    assert run("aethergraph", "backup", target, copy).returncode == 0
                elif by == "address":
                    live.backup(copy)
                else:
                    ag._native.backup(path, copy)
                with ag.DynamicGraph.open(copy, validation="full") as opened:
                    count = opened.current_epoch
                    assert count >= epoch
                    assert opened.get_features("y", [0, 99_999]).tolist() == [count, count]
                    assert opened.neighbors(0).tolist() == [*range(1, count + 2)]
        finally:
            stop.set()
        writer.result()
    assert count > 20


def test_a_backup_of_a_bare_file_and_bad_targets(serve, tmp_path):
    ring(5).save(path := tmp_path / "graph.bin")
    graph = ag.connect(serve(path).address)
    graph.backup(tmp_path / "copy.bin")
    assert (tmp_path / "copy.bin").read_bytes() == path.read_bytes()
    for name, cause in {"copy.bin": "exists", "copy": "end in .bin", "no/a.bin": "no dir"}.items():
        with pytest.raises(ag.Error, match=cause):
            graph.backup(tmp_path / name)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["copy.bin", "graph.bin"]
