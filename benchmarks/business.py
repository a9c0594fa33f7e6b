"""External ids and expiry."""

import contextlib
import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import aethergraph as ag

from .harness import Run, Work, report, report_times, seconds, status_bytes
from .setups import NO_CHECKPOINTS, on_one_core, random, scratch

BATCH = 10_000


def names(first: int, count: int) -> list[str]:
    """Each has 24 bytes."""
    return [f"{number:012}@example.org" for number in range(first, first + count)]


@contextlib.contextmanager
def new_daemon(run: Run, *flags: str) -> Iterator[tuple[ag.Daemon, ag.Connection, Path]]:
    with scratch(run) as path, ag.Daemon(path, "--log-level=error", *flags) as daemon:
        yield daemon, ag.connect(daemon.address), path


def text_inserts(run: Run) -> None:
    """A tenth of the ids of each batch are new. Own ids need `add_nodes` for those."""
    on_one_core(run)
    known, batches, fresh = int(2_400_000 * run.workload.scale), 30, 2 * BATCH // 10
    plan = []
    for number in range((run.rounds + 1) * batches):
        count = known + number * fresh
        ids = np.concatenate(
            [random.integers(count, size=2 * BATCH - fresh), count + np.arange(fresh)]
        )
        plan.append(random.permutation(ids).reshape(2, BATCH))
    every_name = np.array(names(0, known + len(plan) * fresh), object)

    def by_text(graph: ag.LiveGraph) -> Work:
        for part in np.array_split(every_name[:known], 10):
            graph.ensure_nodes(ag.External(part))
        graph.checkpoint()
        # Strings that were just parsed lie together in memory, so these are made anew.
        texts = iter([["\n".join(every_name[end]).split() for end in ends] for ends in plan])

        def work() -> list[int]:
            for _ in range(batches):
                graph.insert_edges(*map(ag.External, next(texts)))
            return [graph.num_nodes, graph.num_edges]

        return work

    def by_number(graph: ag.LiveGraph) -> Work:
        graph.add_nodes(known)
        graph.checkpoint()
        numbers = iter(plan)

        def work() -> list[int]:
            for _ in range(batches):
                with graph.transaction() as writes:
                    writes.add_nodes(fresh)
                    writes.insert_edges(*next(numbers))
            return [graph.num_nodes, graph.num_edges]

        return work

    with (
        new_daemon(run, NO_CHECKPOINTS) as (_, ours, _),
        new_daemon(run, NO_CHECKPOINTS) as (_, theirs, _),
    ):
        title = "Durable inserts by text ids, against own ids"
        run.compare(title, by_text(ours), by_number(theirs), ">= 0.5", batches)


def id_memory(run: Run) -> None:
    """Counts all of the daemon's resident memory, mapped files included."""
    count = int(4_000_000 * run.workload.scale) // BATCH * BATCH
    with new_daemon(run, NO_CHECKPOINTS) as (daemon, graph, _):

        def measure(state: str) -> None:
            each = (status_bytes(daemon.process.pid, "VmRSS") - before) / count
            detail = f"{each:.1f} bytes for an id of 24"
            report(
                f"Memory for an id {state}, against its length and 32", [each / 56], "<= 1", detail
            )

        graph.ensure_nodes(ag.External(names(count, BATCH)))
        before = status_bytes(daemon.process.pid, "VmRSS")
        for first in range(0, count, BATCH):
            graph.ensure_nodes(ag.External(names(first, BATCH)))
        measure("that was just written")
        graph.checkpoint()
        for first in range(0, count, BATCH):
            graph.degrees(ag.External(names(first, BATCH)))
        measure("after a checkpoint and a lookup")


def expiry(run: Run) -> None:
    """Each round deletes the oldest 1% of the reference graph, and inserts as many new edges."""
    on_one_core(run)
    offsets, src = run.workload.array("offsets"), run.workload.array("neighbors")
    base = ag.Graph.from_csr(offsets, src)
    base.set_timestamps(random.integers(100, size=src.size))
    graph, times = ag.DynamicGraph.from_graph(base, index="out"), []
    del base
    for step in range(1, run.rounds + 2):
        before = graph.num_edges
        ours = seconds(partial(graph.delete_edges_before, step))
        count = before - graph.num_edges
        ends, now = random.integers(graph.num_nodes, size=(2, count)), np.full(count, 100 + step)
        theirs = seconds(partial(graph.insert_edges, ends[0], ends[1], now))
        times.append((ours, theirs))
    report_times("Expiring the oldest 1%, against inserting as many", times[1:], ">= 1")
    report_times("The same for the first expiry after a checkpoint", times[:1], "")


def retention(run: Run) -> None:
    """200,000 edges a second under a window of ten seconds, with the default checkpoints."""
    window, sizes = 10, []
    with new_daemon(run, f"--retain=to={window}s", "--time-unit=ms") as (daemon, graph, path):
        graph.add_nodes(100_000)
        start = time.monotonic()
        for tick in range(1, 11 * window * 20 + 1):
            now = np.full(BATCH, time.time_ns() // 10**6)
            src, dst = random.integers(100_000, size=(2, BATCH))
            graph.insert_edges(src, dst, now)
            sizes.append((_bytes_in(path), status_bytes(daemon.process.pid, "VmRSS")))
            time.sleep(max(0, start + tick / 20 - time.monotonic()))
    # Checkpoints make both sizes rise and fall, so each is the mean over the following window.
    means = np.reshape(sizes, (11, -1, 2)).mean(axis=1)
    for title, early, late in zip(("Directory", "Memory"), means[2], means[10], strict=True):
        detail = f"{late / 2**20:.0f} MiB against {early / 2**20:.0f} MiB"
        report(f"{title} after ten windows, against two", [late / early], "<= 1.3", detail)


def _bytes_in(directory: Path) -> int:
    total = 0
    for entry in os.scandir(directory):
        with contextlib.suppress(FileNotFoundError):  # A checkpoint has just deleted it.
            total += entry.stat().st_size
    return total
