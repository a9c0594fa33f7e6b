"""What it costs to spread the features over several daemons."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import psutil

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from rigs.metrics import metric
from rigs.relay import Relay

from .harness import Run, Work, report, report_times, seconds, status_bytes
from .setups import FANOUT, loader_of, on_one_core, served, whole_pass

BATCHES = 8
SMALL_BATCHES = 48


@contextmanager
def _shards(run: Run, count: int) -> Iterator[list[ag.Daemon]]:
    with ExitStack() as stack:
        yield [
            stack.enter_context(served(run.workload.path, f"--shard={index}/{count}"))
            for index in range(count)
        ]


@contextmanager
def _relays(run: Run, daemons: Sequence[ag.Daemon]) -> Iterator[list[Relay]]:
    """They run on another core, as a network would take no time of this one."""
    with ExitStack() as stack:
        yield [stack.enter_context(Relay(one.address, cores=run.cores[:1])) for one in daemons]


def _pass(run: Run, graph: ag.Connection, batches: int = BATCHES) -> Work:
    return whole_pass(loader_of(run, graph, batches, seed=0))


def _memory(run: Run, shards: Sequence[ag.Daemon]) -> None:
    """Without the pool of batches, which with shared memory the kernel counts as RssShmem."""
    files = sum(file.stat().st_size for file in run.workload.path.iterdir())
    pids = [one.process.pid for one in shards]
    at_start = max(status_bytes(pid, "VmHWM") for pid in pids)
    with ag.connect([one.address for one in shards], "shm") as graph:
        features = graph.num_nodes * graph.get_features("x", [0]).nbytes
        _pass(run, graph, 6 * BATCHES)()
        pool = max(status_bytes(pid, "RssShmem") for pid in pids)
        serving = max(status_bytes(pid, "VmHWM") - status_bytes(pid, "RssShmem") for pid in pids)
    peak, share = max(at_start, serving), files - features + features // len(shards)
    report(
        "Peak memory of a shard of four, against the edges and a quarter of the features",
        [peak / share],
        "<= 1.2",
        f"{peak >> 20} MiB against {share >> 20} MiB, and {pool >> 20} MiB of pool",
    )


def _cpu_seconds(work: Work, daemons: Sequence[ag.Daemon]) -> np.ndarray:
    """What a batch takes of this process, and of the daemons together."""

    def used() -> np.ndarray:
        theirs = sum(sum(psutil.Process(one.process.pid).cpu_times()[:2]) for one in daemons)
        return np.array([time.process_time(), theirs])

    before = used()
    work()
    return np.asarray((used() - before) / BATCHES)


def _cpu(run: Run, shards: Sequence[ag.Daemon]) -> None:
    with served(run.workload.path) as whole:
        sides = [
            (_pass(run, ag.connect([one.address for one in daemons], "tcp")), daemons)
            for daemons in (shards, [whole])
        ]
        ours, theirs = (work() for work, _ in sides)  # Also the warm-up.
        if ours != theirs:
            raise SystemExit(f"the shards gave {ours} nodes and edges, and one daemon {theirs}")
        times = np.array([[_cpu_seconds(*side) for side in sides] for _ in range(run.rounds)])
    (client, daemons), (one_client, one_daemon) = np.median(times, axis=0) * 1e3
    report_times(
        "CPU for a batch by TCP, of the client and four shards, against one daemon",
        times.sum(axis=2),
        "<= 1.3",
        f" (client {client:.0f} against {one_client:.0f} ms, daemons {daemons:.0f} against "
        f"{one_daemon:.0f} ms; {ours[0] // BATCHES} nodes and {ours[1] // BATCHES} edges)",
    )


def _round_trips(run: Run, shards: Sequence[ag.Daemon]) -> None:
    """Counts how often a long delay fits into the time that it adds to one small batch.

    A large reply would also wait for gRPC's flow control, which `_delayed` measures.
    """
    round_trip, repeats = 0.05, 5
    seeds = run.workload.seeds(8)

    def calls() -> float:
        return sum(metric(one, "rpc_calls_total") for one in shards)

    with _relays(run, shards) as relays:
        graph = ag.connect([relay.address for relay in relays], "tcp")
        for hops in 1, 3:
            loader = NeighborLoader(graph, FANOUT[-hops:], seeds, batch_size=len(seeds))
            batch = partial(loader, range(len(seeds)))
            times = []
            for delay in 0, round_trip / 2:
                for relay in relays:
                    relay.delay = delay
                batch()
                before = calls()
                times.append(np.median([seconds(batch) for _ in range(repeats)]))
            trips = (times[1] - times[0]) / round_trip
            print(
                f"Round trips for a batch of {hops} hops on {len(shards)} shards: {trips:.2f}, in "
                f"{(calls() - before) / repeats:g} calls; target 2: "
                + ("met" if round(trips) == 2 else "MISSED"),
                flush=True,
            )


def _delayed(run: Run, shards: Sequence[ag.Daemon]) -> None:
    """A large batch takes so long that it hides the delay anyway, so small ones are timed too."""
    with _relays(run, shards) as relays:
        graph = ag.connect([relay.address for relay in relays], "tcp")

        def compare(title: str, work: Work, batches: int, target: str) -> None:
            def time_with(delay: float) -> float:
                for relay in relays:
                    relay.delay = delay
                return seconds(work) / batches

            time_with(1e-3)
            times = [(time_with(1e-3), time_with(0)) for _ in range(run.rounds)]
            report_times(f"{title}, with 1 ms of delay each way, against none", times, target)

        def small(**options: Any) -> Work:
            seeds = run.workload.seeds(SMALL_BATCHES * 128)
            return whole_pass(NeighborLoader(graph, [15, 10], seeds, batch_size=128, **options))

        compare("Time for a batch", _pass(run, graph, BATCHES // 2), BATCHES // 2, "<= 1.2")
        compare("The same for a batch of 128", small(), SMALL_BATCHES, "<= 1.2")
        compare("That with one thread", small(num_threads=1), SMALL_BATCHES, "")


def costs(run: Run) -> None:
    on_one_core(run)
    with _shards(run, 4) as shards:
        for measure in _memory, _cpu, _delayed, _round_trips:
            measure(run, shards)
    with _shards(run, 2) as shards:
        _round_trips(run, shards)
