"""The daemon stays within --memory, or within its control group's limit."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from support import eventually, one_batch, random_graph
from support.copies import caught_up

import aethergraph as ag

LIMIT = 256 << 20
NODES = 500_000


@contextlib.contextmanager
def limited_group():
    """Gives a new control group inside our own, or None where the machine allows none."""
    groups = Path("/proc/self/cgroup").read_text()
    if v1 := re.search(r"^\d+:memory:(.*)$", groups, re.MULTILINE):
        parent, limit = f"/sys/fs/cgroup/memory{v1[1]}", "memory.limit_in_bytes"
    else:
        parent, limit = f"/sys/fs/cgroup{groups.rpartition('0::')[2].strip()}", "memory.max"
    group = Path(parent, f"aethergraph-test-{os.getpid()}")
    with contextlib.ExitStack() as cleanup:
        try:
            group.mkdir()
            cleanup.callback(eventually, lambda: group.rmdir() is None, ignoring=OSError)
            with (group / limit).open("r+") as file:
                file.write(str(LIMIT))
        except OSError:
            group = None
        yield group


@pytest.fixture
def limited(tmp_path, monkeypatch):
    """A daemon under a control group's limit if there can be one, and otherwise under --memory."""
    random_graph(NODES, 1000, dim=16).save(tmp_path / "graph")
    with limited_group() as group:
        if group:
            launcher = tmp_path / "launcher"
            procs, program = (
                shlex.quote(str(path))
                for path in (group / "cgroup.procs", shutil.which("aethergraphd"))
            )
            launcher.write_text(f'#!/bin/sh\necho $$ >{procs} && exec {program} "$@"\n')
            launcher.chmod(0o755)
            monkeypatch.setattr(ag.daemon, "_program", lambda: str(launcher))
        with ag.Daemon(tmp_path / "graph", *[] if group else [f"--memory={LIMIT}"]) as daemon:
            yield daemon


def memory_of(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return sum(int(size) << 10 for size in re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status))


@pytest.mark.slow
def test_a_writer_at_full_speed_stays_within_the_limit(limited):
    graph, rng = ag.connect(limited.address), np.random.default_rng(0)
    sizes, done = [], threading.Event()

    def watch():
        while not done.wait(0.005):
            sizes.append(memory_of(limited))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        for _ in range(120):
            graph.insert_edges(*rng.integers(NODES, size=(2, 50_000)))
    finally:
        done.set()
        watcher.join()
    assert graph.num_edges > 5_990_000
    assert max(sizes) < LIMIT


def test_a_read_past_the_limit_is_refused(limited):
    graph = ag.connect(limited.address)
    with pytest.raises(ag.LimitError, match="of the 256 MiB that --memory"):
        graph.get_features("x", np.zeros(LIMIT // 80, np.int64))
    assert one_batch(graph, [1], [0, 1]).batch_size == 2
    graph.insert_edge(0, 1)


def test_replies_that_clients_hold_share_the_limit(serve):
    daemon = serve(random_graph(dim=1024), f"--memory={LIMIT}")
    clients = [ag.connect(daemon.address, "shm") for _ in range(8)]
    held = []
    with pytest.raises(ag.LimitError, match="--memory"):
        held.extend(client.get_features("x", np.zeros(10_000, np.int64)) for client in clients)
    assert len(held) >= 2
    assert memory_of(daemon) < LIMIT


def test_a_follower_gives_back_the_memory_of_a_backlog(serve, tmp_path):
    primary = serve(random_graph(50, dim=1024))
    follower = serve(tmp_path / "follower", f"--follow={primary.address}")
    graph, rows = ag.connect(primary.address), np.ones((50, 1024), np.float32)

    def write(count):
        for _ in range(count):
            graph.update_features("x", range(50), rows)

    write(3)
    caught_up(follower, primary)
    before = memory_of(follower)
    follower.process.send_signal(signal.SIGSTOP)
    try:
        write(60)  # These are 12 MB.
    finally:
        follower.process.send_signal(signal.SIGCONT)
    caught_up(follower, primary).checkpoint()
    eventually(lambda: memory_of(follower) < before + (4 << 20))
