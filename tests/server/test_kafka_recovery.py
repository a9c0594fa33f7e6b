"""What --kafka does when the topic or the brokers fail it, as far as the mock can show."""

import time

import pytest
from support import eventually
from support.events import nodes_only
from support.kafka import (
    EARLIEST,
    LATEST,
    await_times,
    exit_message,
    note_the_offsets,
    numbered,
    times,
)

import aethergraph as ag
from rigs.kafka import FETCH, LIST_OFFSETS, MockCluster
from rigs.metrics import metric

TOPIC = "edges"
UNKNOWN_ERROR, DENIED = -1, 29
QUICKLY = "--kafka-option=fetch.wait.max.ms=20"


@pytest.fixture
def kafka():
    with MockCluster() as cluster:
        yield cluster


@pytest.fixture
def other():
    """The mock cannot lose messages, so a second one stands for the first after a loss."""
    with MockCluster() as cluster:
        yield cluster


@pytest.fixture
def path(tmp_path):
    return nodes_only(tmp_path / "graph", 3)


def read_a_hundred(kafka, serve, path):
    flag = f"--kafka={kafka.create(TOPIC)}"
    kafka.produce_lines(TOPIC, numbered(100))
    await_times(daemon := serve(path, flag, QUICKLY), range(100))
    daemon.stop()
    return flag


def expire(kafka, partition=0):
    """The mock keeps only 5 MiB."""
    kafka.produce_lines(TOPIC, ["[" + " " * 900_000 + "]"] * 8, partition=partition)


def stalled(daemon):
    return metric(daemon, "ingest_stalled_seconds")


@pytest.mark.parametrize(
    ("has_ids", "kept", "cause"),
    [
        (True, 98, "it has been recreated"),
        (False, 98, "has read up to offset 100, but it ends at 98"),
        (False, 100, "the last of those has been replaced"),
    ],
)
def test_nothing_applies_twice_after_a_lost_tail(kafka, other, serve, path, has_ids, kept, cause):
    if not has_ids:
        other.hide_topic_ids()
    read_a_hundred(kafka, serve, path)
    flag = f"--kafka={other.create(TOPIC)}"
    other.produce_lines(TOPIC, numbered(kept))
    message = exit_message(path, flag)
    assert cause in message
    assert "auto.offset.reset=earliest" in message
    note_the_offsets(serve, path, flag, EARLIEST)
    other.produce_lines(TOPIC, numbered(100, 105))
    await_times(serve(path, flag, QUICKLY), range(105))


def test_what_expires_from_a_partition_that_was_empty_is_missed(kafka, serve, path):
    flag = f"--kafka={kafka.create(TOPIC, 2)}"
    note_the_offsets(serve, path, flag)
    expire(kafka, partition=1)
    assert "partition 1 of edges: the topic no longer has" in exit_message(path, flag)


def test_a_graph_that_is_new_to_an_expired_topic_warns(kafka, serve, path, capfd):
    flag = f"--kafka={kafka.create(TOPIC)}"
    expire(kafka)
    kafka.produce_lines(TOPIC, numbered(1))
    await_times(serve(path, flag, QUICKLY), [0])
    assert "its earlier messages have expired" in capfd.readouterr().err


def test_latest_does_not_pass_over_what_remains_after_a_gap(kafka, serve, path, capfd):
    flag = read_a_hundred(kafka, serve, path)
    expire(kafka)
    kafka.produce_lines(TOPIC, numbered(100, 150))
    assert "offsets 100 to" in exit_message(path, flag, LATEST)
    assert times(ag.Graph.load(path)) == list(range(100))
    await_times(serve(path, flag, EARLIEST, QUICKLY), range(150))
    assert "have expired" in capfd.readouterr().err


def test_a_topic_that_is_denied_shows_as_lag_and_as_a_stall(kafka, serve, path):
    flag = f"--kafka={kafka.create(TOPIC)}"
    kafka.produce_lines(TOPIC, numbered(20_000))
    kafka.fail(FETCH, *[DENIED] * 200)
    daemon = serve(path, flag, QUICKLY)
    eventually(lambda: stalled(daemon) > 1)
    assert metric(daemon, "ingest_lag_messages") == 20_000
    kafka.fail(FETCH)
    await_times(daemon, range(20_000))
    eventually(lambda: stalled(daemon) == metric(daemon, "ingest_lag_messages") == 0)


def test_brokers_that_are_away_show_as_a_stall_but_a_quiet_topic_does_not(kafka, serve, path):
    daemon = serve(path, f"--kafka={kafka.create(TOPIC)}")
    time.sleep(1.2)
    assert stalled(daemon) == 0
    kafka.set_up(False)
    eventually(lambda: stalled(daemon) > 1)
    assert daemon.stop() == 0


def test_a_partition_without_a_leader_stalls_while_the_others_are_read(kafka, serve, path):
    flag = f"--kafka={kafka.create(TOPIC, 2)}"
    note_the_offsets(serve, path, flag)
    for partition in range(2):
        kafka.produce_lines(TOPIC, numbered(partition, partition + 1), partition=partition)
    kafka.set_leaderless(TOPIC, 1, True)
    await_times(daemon := serve(path, flag, QUICKLY), [0])
    eventually(lambda: stalled(daemon) > 0)
    kafka.set_leaderless(TOPIC, 1, False)
    await_times(daemon, [0, 1])


@pytest.mark.parametrize("answered", range(3))
def test_a_failed_request_for_offsets_is_tried_again(kafka, serve, path, answered):
    flag = f"--kafka={kafka.create(TOPIC)}"
    kafka.produce_lines(TOPIC, numbered(3))
    kafka.fail(LIST_OFFSETS, *[0] * answered, UNKNOWN_ERROR)
    await_times(serve(path, flag, QUICKLY), range(3))


def test_a_named_group_is_told_the_offsets_but_never_asked(kafka, serve, path, tmp_path):
    flags = f"--kafka={kafka.create(TOPIC)}", "--kafka-option=group.id=graph", QUICKLY
    kafka.produce_lines(TOPIC, numbered(3))
    with kafka.client(group_id="graph") as named, kafka.client(group_id="aethergraphd") as default:
        await_times(daemon := serve(nodes_only(tmp_path / "unnamed", 3), flags[0]), range(3))
        daemon.stop()
        assert default.committed(TOPIC) < 0
        daemon = serve(path, *flags)
        eventually(lambda: named.committed(TOPIC) == 3)
        kafka.produce_lines(TOPIC, numbered(3, 5))
        await_times(daemon, range(5))
        daemon.stop()
        assert named.committed(TOPIC) == 5
    await_times(serve(nodes_only(tmp_path / "new", 3), *flags), range(5))
