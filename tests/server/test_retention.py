"""`--retain` deletes edges by the wall clock."""

import time

import pytest
from support import eventually, failure, ring

import aethergraph as ag
from rigs.metrics import metric

DAY = 86400


@pytest.mark.parametrize(("unit", "per_second"), [("s", 1), ("ms", 10**3), ("ns", 10**9)])
def test_old_edges_go_and_a_wrong_time_takes_none_with_it(serve, tmp_path, unit, per_second):
    daemon = serve(tmp_path / "graph", "--retain=rates=90d", f"--time-unit={unit}")
    graph, now = ag.connect(daemon.address), int(time.time())
    for relation in "rates", "rev_rates", "other":
        graph.add_edge_type(("node", relation, "node"), timed=True)
    graph.set_reverse("rates", "rev_rates")
    graph.add_nodes(2)
    times = [(now - days * DAY) * per_second for days in (91, 89, -3650)]
    for relation in "other", "rates":
        graph.insert_edges([0] * 3, [1] * 3, times, edge_type=relation)
    eventually(lambda: graph.num_edges == 7)
    epoch = graph.current_epoch
    time.sleep(1.2)
    assert (graph.current_epoch, metric(daemon, "retention_deletes_total")) == (epoch, 1)
    daemon.process.kill()
    assert ag.Graph.load(tmp_path / "graph").edge_ids("rev_rates").tolist() == [1, 2]


def test_an_edge_expires_while_nothing_is_written(serve, tmp_path):
    graph = ag.connect(serve(tmp_path / "graph", "--retain=to=2s", "--time-unit=ms").address)
    graph.insert_edges([graph.add_nodes(1)], [0], [start := time.time_ns() // 10**6])
    eventually(lambda: graph.num_edges == 0)
    assert time.time() >= start / 1000 + 2


def test_a_rule_that_cannot_work_is_refused_or_reported(capfd, serve, tmp_path):
    ring(3).save(path := tmp_path / "graph")
    for flags, cause in (
        (["--retain=to=90d"], "--time-unit"),
        (["--retain=to=90", "--time-unit=s"], "RELATION=AGE"),
        (["--retain=to=0s", "--time-unit=s"], "RELATION=AGE"),
        (["--retain=to=1d", "--time-unit=s"], "have no times"),
        (["--retain=to=1d", "--time-unit=s", "--read-only"], "--read-only"),
    ):
        assert cause in failure(path, "--listen=127.0.0.1:0", *flags)
    daemon = serve(path, "--retain=typo=1s", "--time-unit=s")
    eventually(lambda: metric(daemon, "retention_failures_total") > 2)
    daemon.stop()
    assert capfd.readouterr().err.count('edges of "typo" are not being deleted') == 1
