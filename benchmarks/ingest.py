"""Streams of events: how fast they are applied, and how soon they are seen."""

import contextlib
import os
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import psutil

import aethergraph as ag
from rigs import kafka_broker, veth
from rigs.kafka import MockCluster
from rigs.metrics import dropped, metric, series
from rigs.stubs import write_request

from .harness import Run, Work, report, report_times, seconds
from .setups import NO_CHECKPOINTS, on_one_core, random_edges, scratch, served_copy

Prepared = TypeVar("Prepared")
T = TypeVar("T")

BATCH = 10_000
_UDP = "--udp=127.0.0.1:0"


def await_events(daemon: ag.Daemon, count: int) -> None:
    while metric(daemon, "ingest_events_total") < count:
        if lost := dropped(daemon):
            raise SystemExit(f"messages were dropped: {lost}")
        time.sleep(0.01)


def send_without_loss(daemon: ag.Daemon, sender: ag.EventSender, edges: np.ndarray) -> None:
    """As fast as the daemon applies them: it is never more than a tenth of its buffer behind."""
    graph = ag.connect(daemon.address)
    before = graph.num_edges
    for first in range(0, edges.shape[1], BATCH):
        sender.insert_edges(*edges[:, first : first + BATCH])
        while first - (graph.num_edges - before) > 200_000:
            time.sleep(0.005)
    sender.flush()
    await_events(daemon, sender.stats.events)


def against_grpc(
    run: Run,
    title: str,
    target: str,
    daemon: ag.Daemon,
    count: int,
    prepare: Callable[[np.ndarray], Prepared],
    apply: Callable[[Prepared], None],
) -> None:
    """`apply` returns once the daemon shows the `count` edges that it was given."""
    ours = ag.connect(daemon.address)
    rounds = [random_edges(ours, count) for _ in range(run.rounds + 1)]

    def work(graph: ag.GraphView, inputs: Sequence[T], write: Callable[[T], None]) -> Work:
        left = iter(inputs)

        def one_round() -> list[int]:
            before = graph.num_edges
            write(next(left))
            return [graph.num_edges - before]

        return one_round

    def in_batches(edges: np.ndarray) -> None:
        for part in np.split(edges, count // BATCH, axis=1):
            theirs.insert_edges(*part)

    with served_copy(run, NO_CHECKPOINTS) as (other, _):
        theirs = ag.connect(other.address)
        run.compare(
            f"{title}, against durable gRPC batches; {BATCH} edges",
            work(ours, [prepare(edges) for edges in rounds], apply),
            work(theirs, rounds, in_batches),
            target,
            count // BATCH,
        )


def datagrams(run: Run) -> None:
    on_one_core(run)
    with served_copy(run, _UDP, NO_CHECKPOINTS) as (daemon, _):
        sender = ag.EventSender(daemon.addresses["udp"])
        against_grpc(
            run,
            "Full datagrams",
            ">= 0.8",
            daemon,
            2_000_000,
            lambda edges: edges,
            lambda edges: send_without_loss(daemon, sender, edges),
        )


def protobuf_batches(edges: np.ndarray) -> list[bytes]:
    parts = np.split(edges, edges.shape[1] // BATCH, axis=1)
    return [write_request({"insert_edges": {"src": src, "dst": dst}}) for src, dst in parts]


def kafka(run: Run) -> None:
    """The producer and the mock broker share the core, and are timed too."""
    on_one_core(run)
    count = 500_000  # A round must fit in what the mock keeps.

    def apply(messages: list[bytes]) -> None:
        before = int(metric(daemon, "ingest_events_total"))
        cluster.produce("edges", messages)
        await_events(daemon, before + count)

    with MockCluster() as cluster:
        # The mock waits this out, where a broker answers as soon as there is a message.
        flags = f"--kafka={cluster.create('edges')}", "--kafka-option=fetch.wait.max.ms=10"
        with served_copy(run, *flags, NO_CHECKPOINTS) as (daemon, _):
            against_grpc(run, "Kafka, Protobuf", ">= 0.5", daemon, count, protobuf_batches, apply)


def kafka_json(run: Run) -> None:
    """The daemon is paused while a backlog is produced. The broker shares its core."""
    if reason := kafka_broker.unavailable():
        print(f"JSON from Kafka is skipped: {reason}")
        return
    on_one_core(run)
    count = 500_000

    def catch_up(produce: Callable[[], None]) -> tuple[float, float]:
        """The seconds that the daemon takes, without and with those of the producer."""
        goal = int(metric(daemon, "ingest_events_total")) + count
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            producing = seconds(produce)
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        applying = seconds(lambda: await_events(daemon, goal))
        return applying, applying + producing

    def one_round() -> list[tuple[float, float]]:
        edges = random_edges(graph, count).T.tolist()
        lines = [f'{{"src": {src}, "dst": {dst}}}' for src, dst in edges]
        batches = protobuf_batches(random_edges(graph, count))
        return [
            catch_up(lambda: broker.produce_lines("edges", lines)),
            catch_up(lambda: broker.produce("edges", batches)),
        ]

    with (
        scratch(run) as directory,
        kafka_broker.Broker(directory) as broker,
        served_copy(run, f"--kafka={broker.create('edges')}", NO_CHECKPOINTS) as (daemon, _),
    ):
        graph = ag.connect(daemon.address)
        one_round()  # The warm-up.
        times = np.array([one_round() for _ in range(run.rounds)]) / (count // BATCH)
    title = f"JSON from a real broker, one event a message, against Protobuf; {BATCH} edges"
    report_times(title, times[:, :, 0], ">= 0.25")
    report_times("The same with the producer's time", times[:, :, 1], "")


def sync_p99(directory: Path) -> float:
    def append() -> None:
        file.write(bytes(4096))
        os.fdatasync(file)

    with tempfile.TemporaryFile(dir=directory, buffering=0) as file:
        return float(np.percentile([seconds(append) for _ in range(2000)], 99))


def visible(run: Run) -> None:
    """On two cores, from the daemon's histogram, interpolated as Prometheus does."""

    def histogram() -> np.ndarray:
        buckets = series(daemon, "ingest_visible_seconds_bucket")
        return np.array([(float(labels["le"]), count) for labels, count in buckets]).T

    def p99_at(rate: float) -> float:
        before, applied = histogram()[1], int(metric(daemon, "ingest_events_total"))
        edges = random_edges(graph, int(2 * rate))
        with ag.EventSender(daemon.addresses["udp"], rate=rate) as sender:
            sender.insert_edges(*edges)
        await_events(daemon, applied + sender.stats.events)
        bounds, counts = histogram()
        return float(np.interp(0.99 * sender.stats.datagrams, counts - before, bounds))

    run.pin(2)
    with served_copy(run, _UDP, NO_CHECKPOINTS) as (daemon, path):
        graph, flood = ag.connect(daemon.address), ag.EventSender(daemon.addresses["udp"])
        edges = random_edges(graph, 4_000_000)
        rate = edges.shape[1] / seconds(lambda: send_without_loss(daemon, flood, edges)) / 2
        times = [(p99_at(rate), sync_p99(path)) for _ in range(run.rounds)]
    title = "Event to visible at half the top rate, p99 against an fdatasync's"
    report_times(title, times, "<= 10", f", at {rate / 1e6:.2f} M edges a second")


@contextlib.contextmanager
def feature_table(flag: str) -> Iterator[ag.Daemon]:
    with (
        tempfile.TemporaryDirectory() as path,
        ag.Daemon(path, flag, "--insecure", "--log-level=warning", NO_CHECKPOINTS) as daemon,
    ):
        with ag.connect(daemon.address).transaction() as declare:
            declare.add_nodes(1000)
            declare.add_attribute("x", "float32", 100)
        yield daemon


def xdp(run: Run) -> None:
    """One row of 100 floats a packet, from a sender at full speed, on two cores."""
    if reason := veth.unavailable():
        print(f"AF_XDP is skipped: {reason}")
        return
    pair = veth.VethPair()
    run.pin(2)
    ids = np.arange(300_000) % 1000
    rows = np.ones((ids.size, 100), np.float32)

    def costs(flag: str) -> tuple[float, float, float]:
        """Seconds for each packet applied: in all, of the daemon's CPU, and of the sender's."""
        with feature_table(flag) as daemon:
            with pair.sending():
                sender = ag.EventSender(f"{veth.RECEIVER}:7000", mtu=576)
            process = psutil.Process(daemon.process.pid)

            def clocks() -> np.ndarray:
                return np.array(
                    [time.perf_counter(), sum(process.cpu_times()[:2]), time.thread_time()]
                )

            start = clocks()
            sender.update_features("x", ids, rows)
            sender.close()
            while (done := metric(daemon, "ingest_events_total")) + sum(
                dropped(daemon).values()
            ) < ids.size:
                time.sleep(0.01)
            return tuple((clocks() - start) / done)

    flags = f"--xdp={veth.INTERFACE}:7000", f"--udp={veth.RECEIVER}:7000"
    ours, theirs = np.array(
        [[costs(flag) for flag in flags] for _ in range(run.rounds)]
    ).T.swapaxes(0, 1)
    titles = "packets a second", "packets a second of the daemon's CPU", "and of the sender's"
    for title, mine, other in zip(titles, ours, theirs, strict=True):
        detail = f"{1e6 * np.median(mine):.2f} us a packet against {1e6 * np.median(other):.2f} us"
        report(f"AF_XDP on veth against --udp, {title}", list(other / mine), "", detail)
