"""Metrics and traces, in the daemon and in its clients."""

import json
import re
import subprocess

import pytest
from support import ROOT, one_batch, random_graph, ring, run

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from aethergraph.tracing import configure_tracing, span
from rigs.metrics import metric
from rigs.otlp import Collector


def test_a_client_counts_the_same_wherever_the_graph_is(host):
    graph = host(random_graph())
    telemetry, before = ag.SamplingTelemetry(), ag.MetricsSnapshot()
    batches = list(NeighborLoader(graph, [5, 5], range(30), batch_size=10, attrs=["x"]))
    nodes, edges = sum(one.num_nodes for one in batches), sum(one.num_edges for one in batches)
    assert telemetry.summary().startswith(f"3 batches, {nodes} nodes, {edges} edges in")
    assert telemetry.seconds > 0
    after = ag.MetricsSnapshot()
    rise = {name.removeprefix("aethergraph_"): after[name] - before[name] for name in after}
    assert (rise["features_rows_total"], rise["features_bytes_total"]) == (nodes, nodes * 256)
    assert rise["prefetch_hits_total"] + rise["prefetch_misses_total"] == 3
    assert rise['sampler_duration_seconds_bucket{le="+Inf"}'] == 3
    assert "# TYPE aethergraph_prefetch_wait_seconds histogram" in after.to_prometheus()


def test_metrics_can_be_turned_off():
    before = ag.MetricsSnapshot()
    ag.enable_metrics(False)
    try:
        one_batch(random_graph(), [5], [0])
    finally:
        ag.enable_metrics()
    assert ag.MetricsSnapshot() == before


def test_writes_count_alike_embedded_and_in_the_daemon(serve, tmp_path):
    ring(3).save(tmp_path / "own")
    remote = ag.connect(serve(ring(3)).address)
    rises = []
    for graph, look in (
        (ag.DynamicGraph.open(tmp_path / "own"), ag.MetricsSnapshot),
        (
            remote,
            remote.metrics,
        ),
    ):
        before = look()
        graph.insert_edges([0], [2])
        graph.add_nodes(2)
        graph.checkpoint()
        names = [
            "store_writes",
            "log_syncs",
            "checkpoint_completed",
            "checkpoint_failed",
            "log_bytes",
        ]
        rises.append([look().total(f"{n}_total") - before.total(f"{n}_total") for n in names])
        for name, count in {"log_sync_seconds": 2, "checkpoint_duration_seconds": 1}.items():
            assert look().total(f"{name}_count") - before.total(f"{name}_count") == count
    assert rises[0][:4] == rises[1][:4] == [2, 2, 1, 0]
    assert rises[1][4] > rises[0][4] > 0  # The daemon's batches have keys.
    assert [remote.metrics().total(f"store_{n}") for n in ("epoch", "nodes", "edges")] == [2, 5, 4]


def test_the_manual_lists_every_metric_and_counters_are_named_alike(serve):
    graph = ag.connect(serve(ring(3)).address)
    text = graph.metrics().to_prometheus() + ag.MetricsSnapshot().to_prometheus()
    kinds = dict(re.findall(r"# TYPE aethergraph_(\w+) (\w+)", text))
    metrics = (ROOT / "docs/observing.md").read_text().partition("## Traces")[0]
    rows = re.findall(r"^\| (`.*?) \|", metrics, re.MULTILINE)
    assert set(re.findall(r"`([a-z]+_\w+)`", " ".join(rows))) == {*kinds}
    assert all(name.endswith("_total") == (kind == "counter") for name, kind in kinds.items())


def test_watch_shows_a_daemons_rates(serve):
    daemon = serve(random_graph())
    sampler = ag.NeighborSampler(ag.connect(daemon.address))
    watch = "aethergraph", "stats", daemon.address, "--watch=0.2", "--count=2"
    with subprocess.Popen([*watch, "--json"], stdout=subprocess.PIPE, text=True) as busy:
        while busy.poll() is None:
            sampler.sample_neighbors([0])
        rows = [json.loads(line) for line in busy.stdout]
    assert [row["edges/s"] > row["batches/s"] > row["writes/s"] == 0 for row in rows] == [True] * 2
    assert sum(row["batches/s"] * 0.2 for row in rows) <= metric(daemon, "sampler_batches_total")
    header, *idle = run(*watch).stdout.splitlines()
    assert [line.split()[header.split().index("batches/s")] for line in idle] == ["0", "0"]


def test_one_trace_across_python_and_the_daemon(serve, collector):
    configure_tracing(collector.address, "trainer")
    with span("job"):
        daemon = serve(random_graph(), "--otlp", collector.address)
        graph = ag.connect(daemon.address)
        graph.insert_edges([1], [2])
        list(NeighborLoader(graph, [2], [0, 1, 2], num_threads=2))
        with pytest.raises(IndexError):
            graph.neighbors(-1)
    graph.has_edge(0, 1)
    configure_tracing(None)
    assert daemon.stop() == 0
    (job,), (load,), (write,), (commit,) = map(collector.named, ["job", "load", "Write", "commit"])
    assert (job.service, load.service) == ("trainer", "aethergraphd")
    assert (load.parent, write.parent, commit.parent) == (job.id, job.id, write.id)
    assert commit.attributes["aethergraph.epoch"] == 1
    assert [sample.trace for sample in collector.named("Sample")] == [job.trace] * 3
    assert "OUT_OF_RANGE" in collector.named("GetNeighbors")[0].error
    assert collector.named("HasEdges")[0].trace != job.trace


def test_the_ratio_thins_only_traces_that_start_in_the_daemon(serve, collector):
    daemon = serve(ring(3), "--otlp", collector.address, "--trace-ratio=0")
    graph = ag.connect(daemon.address)
    graph.neighbors(0)
    configure_tracing(collector.address)
    with span("job"):
        graph.has_edge(0, 1)
    daemon.stop()
    names = {
        one.name.rpartition("/")[2] for one in collector.spans if one.service == "aethergraphd"
    }
    assert names - {"GetSchema"} == {"HasEdges"}


def test_nothing_is_exported_until_it_is_configured(serve, collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://{collector.address}")
    with span("job"):
        daemon = serve(ring(3))
        one_batch(ag.connect(daemon.address), [1], [0])
    ag.tracing.flush()
    daemon.stop()
    assert collector.spans == []


def test_a_collector_that_is_down_harms_nothing(serve):
    with Collector() as gone:
        daemon = serve(ring(3), "--otlp", gone.address)
    assert ag.connect(daemon.address).add_nodes(1) == 3
    assert daemon.stop() == 0
