"""Followers and clusters, with each daemon on a core of its own."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import aethergraph as ag
from rigs.etcd import Etcd, primary_of

from .harness import Run, duration, report, report_times, seconds
from .setups import random_edges, scratch, served_copy

BATCHES = 100
BATCH_EDGES = 10_000
QUIET = "--log-level=error"


def insert(graph: ag.Connection) -> float:
    """The seconds that a round of inserts takes."""
    batches = random_edges(graph, BATCHES * BATCH_EDGES).reshape(BATCHES, 2, BATCH_EDGES)
    start = time.perf_counter()
    for edges in batches:
        graph.insert_edges(*edges)
    return time.perf_counter() - start


@contextlib.contextmanager
def on_the_other_core(run: Run, path: Path, *flags: str) -> Iterator[ag.Daemon]:
    """A daemon away from the client and the primary, which share the last core."""
    with ag.Daemon(path, QUIET, "--index=in", *flags) as daemon:
        for thread in psutil.Process(daemon.process.pid).threads():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, run.cores[:1])
        yield daemon


def in_sync(run: Run) -> None:
    """The cost of a member in sync, and how soon it shows a write."""
    run.pin()
    with contextlib.ExitStack() as stack:
        directory = stack.enter_context(scratch(run))
        joining = f"--cluster={stack.enter_context(Etcd(directory / 'etcd')).address}/bench"
        alone, _ = stack.enter_context(served_copy(run))
        primary, _ = stack.enter_context(served_copy(run, joining))
        member = stack.enter_context(on_the_other_core(run, directory / "member", joining))
        primary_of([primary], in_sync=2)
        graphs = [ag.connect(daemon.address) for daemon in (primary, alone)]
        times = np.array([[insert(graph) for graph in graphs] for _ in range(run.rounds + 1)])[1:]
        report_times("Durable inserts with a member in sync", times / BATCHES, ">= 0.6")
        pause = 2 * np.median(times[:, 0]) / BATCHES
        rounds = [visibility(graphs[0], member, pause) for _ in range(run.rounds)]
        report_times(
            "Acknowledged to visible on the member, against the commit, p99", rounds, "<= 5"
        )


def visibility(graph: ag.Connection, member: ag.Daemon, interval: float) -> tuple[float, float]:
    """The p99 of the time until a read of the member shows a write, and of the write's own."""
    copy, delays, commits = ag.connect(member.address), [], []
    epoch, start = graph.current_epoch, time.perf_counter()
    for number, edges in enumerate(random_edges(graph, 200 * BATCH_EDGES).reshape(200, 2, -1), 1):
        commits.append(seconds(partial(graph.insert_edges, *edges)))
        acknowledged = time.perf_counter()
        while copy.current_epoch < epoch + number:
            pass
        delays.append(time.perf_counter() - acknowledged)
        time.sleep(max(0, start + number * interval - time.perf_counter()))
    return float(np.percentile(delays, 99)), float(np.percentile(commits, 99))


def catching_up(run: Run) -> None:
    """The follower is frozen while the primary takes a round of inserts at its top rate."""
    run.pin()
    with (
        scratch(run) as directory,
        served_copy(run) as (primary, _),
        on_the_other_core(run, directory / "follower", f"--follow={primary.address}") as follower,
    ):
        graph, copy, times = ag.connect(primary.address), ag.connect(follower.address), []
        process = psutil.Process(follower.process.pid)
        for _ in range(run.rounds + 1):
            process.suspend()
            writing, epoch = insert(graph), graph.current_epoch
            start = time.perf_counter()
            process.resume()
            while copy.current_epoch < epoch:
                time.sleep(0.005)
            times.append((time.perf_counter() - start, writing))
        report_times("A follower catching up, against the primary's top rate", times[1:], ">= 1.5")


def failover(run: Run) -> None:
    """From SIGKILL of the primary, under a writer, until the next write is acknowledged."""
    lease, gaps = 3, []
    with scratch(run) as directory, Etcd(directory / "etcd") as etcd:
        for number in range(run.rounds):
            with contextlib.ExitStack() as stack:
                paths = [directory / f"{number}-{name}" for name in "abc"]
                ag.Graph.from_edges(2, [0], [1]).save(paths[0])
                flags = QUIET, f"--cluster={etcd.address}/{number}"
                members = [stack.enter_context(ag.Daemon(path, *flags)) for path in paths]
                primary = primary_of(members, in_sync=3)
                graph = ag.connect([member.address for member in members])
                # The kill comes at a different point between two renewals in each round.
                threading.Timer(0.2 + number * 0.17, primary.process.kill).start()
                longest = 0.0
                while longest < lease / 4:
                    longest = seconds(partial(graph.insert_edge, 1, 0))
                gaps.append(longest)
    detail = f"{duration(float(np.median(gaps)))} with a lease of {lease} s"
    report(
        "Writes resume after SIGKILL, against the lease",
        [g / lease for g in gaps],
        "<= 1.5",
        detail,
    )
