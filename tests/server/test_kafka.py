"""Events by --kafka, from kcat through librdkafka's mock cluster."""

import json
import random
import time

import numpy as np
import pytest
from support import eventually, one_batch
from support.events import (
    UCSOCIAL_EVENTS,
    assert_same_graph,
    await_events,
    nodes_only,
    timed_edges,
    ucsocial,
)
from support.kafka import LATEST, exit_message, lines, note_the_offsets

import aethergraph as ag
from rigs.kafka import MockCluster
from rigs.metrics import dropped, metric
from rigs.stubs import write_request

TOPIC = "edges"
GZIP, MARKER = 0x01, 0x30  # Attributes of a batch.
UNCHECKED = "--kafka-option=check.crcs=false"
# A small queue, and fetches of one batch of the producer's, each after a pause.
SLOWLY = [
    "--kafka-option=queued.min.messages=1",
    "--kafka-option=max.partition.fetch.bytes=1",
    "--kafka-option=fetch.queue.backoff.ms=20",
]


@pytest.fixture
def kafka():
    with MockCluster() as cluster:
        yield cluster


@pytest.fixture
def path(tmp_path):
    return nodes_only(tmp_path / "graph", 1900)


def batch(src, dst, times):
    rows = {"name": "time", "dtype": 7, "shape": [len(times)], "data": np.array(times).tobytes()}
    return write_request({"insert_edges": {"src": src, "dst": dst, "attributes": [rows]}})


def test_replicas_each_get_the_imported_graph_from_json(kafka, serve, tmp_path, public_data):
    events, imported = ucsocial(public_data)
    flag = f"--kafka={kafka.create(TOPIC)}"
    early = serve(tmp_path / "early", flag)
    first = json.dumps({"op": "ensure_nodes", "count": imported.num_nodes})
    kafka.produce_lines(TOPIC, [first, *lines(events.T)], "-z", "zstd")
    for daemon in early, serve(tmp_path / "late", flag):
        await_events(daemon, UCSOCIAL_EVENTS + 1)
        assert_same_graph(ag.connect(daemon.address), imported)
        assert metric(daemon, "ingest_visible_seconds_count") == UCSOCIAL_EVENTS + 1
        eventually(lambda daemon=daemon: metric(daemon, "ingest_lag_messages") == 0)


def test_protobuf_batches_give_the_imported_graph(kafka, serve, path, public_data):
    events, imported = ucsocial(public_data)
    daemon = serve(path, f"--kafka={kafka.create(TOPIC)}")
    timed = {"type": {"kind": 1}, "attribute": {"name": "time", "dtype": 7}}
    batches = [batch(*part.tolist()) for part in np.array_split(events, 100, axis=1)]
    kafka.produce(TOPIC, [write_request({"add_attribute": timed}), *batches])
    await_events(daemon, UCSOCIAL_EVENTS)
    assert_same_graph(ag.connect(daemon.address), imported)


def test_kills_at_random_points_lose_and_repeat_nothing(kafka, serve, path, public_data):
    events, imported = ucsocial(public_data)
    flags = [f"--kafka={kafka.create(TOPIC, partitions=3)}", "--checkpoint-size=100K"]
    for partition in range(3):
        part = lines(events.T[partition::3])
        kafka.produce_lines(TOPIC, part, "-Xbatch.num.messages=200", partition=partition)
    rng, counts = random.Random(0), [0]
    while counts[-1] < UCSOCIAL_EVENTS:
        daemon = serve(path, *flags, *SLOWLY)
        graph = ag.connect(daemon.address)
        eventually(lambda graph=graph: graph.num_edges > counts[-1])
        time.sleep(rng.uniform(0, 0.1))
        daemon.process.kill()
        daemon.process.wait()
        counts.append(ag.Graph.load(path).num_edges)
    assert len(counts) > 5
    daemon = serve(path, *flags)
    for partition in range(3):  # Whatever would be read again comes before these.
        kafka.produce_lines(TOPIC, ['{"op": "add_nodes", "count": 0}'], partition=partition)
    await_events(daemon, 3)
    assert sorted(timed_edges(ag.connect(daemon.address))) == sorted(timed_edges(imported))


def test_a_bad_message_is_logged_with_its_offset_and_skipped_for_good(kafka, serve, path, capfd):
    flag = f"--kafka={kafka.create(TOPIC)}"
    bad = [
        b"not\nan event",
        b'{"src": 1',
        b'{"src": 1, "dst": 1900, "time": 1}',
        b'{"src": 1, "dst": 2}',
    ]
    good = [line.encode() for line in lines([[1, 2, 3], [4, 5, 6], [7, 8, 9]])]
    kafka.produce(TOPIC, [good[0], *bad, good[1]])
    daemon = serve(path, flag)
    await_events(daemon, 2)
    assert dropped(daemon) == {"malformed": 2, "out_of_range": 1, "invalid": 1}
    log = capfd.readouterr().err
    for offset, cause in enumerate(["it is neither", "bad JSON", "destination", "edges of"], 1):
        assert f"offset {offset} of partition 0 of edges: {cause}" in log
    ag.connect(daemon.address).add_nodes(1)
    daemon.stop()
    kafka.produce(TOPIC, [good[2]])
    await_events(daemon := serve(path, flag), 1)
    assert timed_edges(ag.connect(daemon.address)) == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]


def test_other_framing_is_read_or_named(kafka, serve, path, capfd):
    flag = f"--kafka={kafka.create(TOPIC)}"
    events = [line.encode() for line in lines([[1, 2, time] for time in range(3)])]
    prefix = b"\0\0\0\1\1"  # For schema 257.
    change = b'{"before": null, "after": %b, "source": {}, "op": "c"}' % events[0]
    wrapped = b'{"schema": {"type": "struct"}, "payload": %b}'
    readable = [
        prefix + events[0],
        wrapped % events[1],
        prefix + wrapped % events[2],
        prefix + b"\0" + batch([1], [2], [3]),  # The first message of its schema.
        prefix + b"\2\x86\1" + batch([1], [2], [4]),  # The 68th.
    ]
    kafka.produce(TOPIC, [prefix + b"\2\4", change, wrapped % change])
    kafka.produce_lines(TOPIC, ["ann:", "bob:"], "-K:", "-Z")
    kafka.produce(TOPIC, readable)
    await_events(daemon := serve(path, flag), 5)
    assert timed_edges(ag.connect(daemon.address)) == [[1, 2, time] for time in range(5)]
    assert dropped(daemon) == {"malformed": 3, "tombstone": 2}
    log = capfd.readouterr().err
    assert "a schema registry's prefix, for schema 257" in log
    assert (log.count("a Debezium change envelope"), log.count("a tombstone")) == (2, 1)


def test_a_tombstone_is_no_reason_to_stop(kafka, serve, path):
    flag = f"--kafka={kafka.create(TOPIC)}"
    kafka.produce_lines(TOPIC, ["ann:", f"bob:{lines([[1, 2, 3]])[0]}"], "-K:", "-Z")
    await_events(serve(path, flag, "--kafka-on-error=stop"), 1)


def test_a_bad_message_can_stop_the_daemon_just_before_it(kafka, serve, path):
    flag = f"--kafka={kafka.create(TOPIC)}"
    kafka.produce_lines(TOPIC, lines([[1, 2, 3], [1900, 0, 4], [5, 6, 7]]))
    for _ in range(2):
        assert "offset 1 of partition 0" in exit_message(path, flag, "--kafka-on-error=stop")
        assert timed_edges(ag.Graph.load(path)) == [[1, 2, 3]]
    with ag.DynamicGraph.open(path) as graph:
        graph.add_nodes(1)
    await_events(serve(path, flag, "--kafka-on-error=stop"), 2)


def test_a_message_means_the_same_however_it_is_grouped(kafka, serve, path):
    flag = f"--kafka={kafka.create(TOPIC)}"
    untimed = ['{"src": 0, "dst": 1}', '{"op": "delete", "src": 0, "dst": 1}']
    kafka.produce_lines(TOPIC, [*untimed, *lines([[2, 3, 4]])])
    await_events(daemon := serve(path, flag), 3)
    assert timed_edges(ag.connect(daemon.address)) == [[2, 3, 4]]


def test_starting_at_the_end_skips_only_once(kafka, serve, path):
    flags = f"--kafka={kafka.create(TOPIC, 2)}", LATEST
    kafka.produce_lines(TOPIC, lines([[1, 2, 3]]))
    note_the_offsets(serve, path, *flags)
    for partition in range(2):
        kafka.produce_lines(TOPIC, lines([[4, 5, partition]]), partition=partition)
    await_events(daemon := serve(path, *flags), 2)
    assert sorted(timed_edges(ag.connect(daemon.address))) == [[4, 5, 0], [4, 5, 1]]


def test_a_backlog_waits_at_the_broker_and_shows_as_lag(kafka, serve, path):
    flag = f"--kafka={kafka.create(TOPIC)}"
    kafka.produce_lines(TOPIC, lines([[1, 2, 3]] * 20_000), "-Xbatch.num.messages=200")
    daemon = serve(path, flag, *SLOWLY)
    eventually(lambda: metric(daemon, "ingest_lag_messages") > 1000)
    assert one_batch(ag.connect(daemon.address), [2], [2]).batch_size == 1
    await_events(daemon, 20_000)
    eventually(lambda: metric(daemon, "ingest_lag_messages") == 0)


def test_it_serves_while_the_broker_is_down_and_then_catches_up(kafka, serve, path):
    flag = f"--kafka={kafka.create(TOPIC)}"
    kafka.set_up(False)
    daemon = serve(path, flag, "--kafka-option", "reconnect.backoff.max.ms=200")
    for count in 1, 2:
        kafka.set_up(False)
        assert ag.connect(daemon.address).num_edges == count - 1
        kafka.set_up(True)
        kafka.produce_lines(TOPIC, lines([[1, 2, count]]))
        await_events(daemon, count)
    kafka.set_up(False)
    assert daemon.stop() == 0


def test_messages_that_the_broker_has_dropped_do_not_pass_unnoticed(kafka, serve, path):
    flag = f"--kafka={kafka.create(TOPIC)}"
    kafka.produce_lines(TOPIC, lines([[1, 2, 3]]))
    await_events(daemon := serve(path, flag), 1)
    daemon.stop()
    kafka.produce_lines(TOPIC, ["[" + " " * 900_000 + "]"] * 8 + lines([[4, 5, 6]]))
    assert "auto.offset.reset=earliest" in exit_message(path, flag)
    await_events(serve(path, flag, "--kafka-option=auto.offset.reset=earliest"), 1)


@pytest.mark.parametrize(
    ("attributes", "flags", "cause"), [(0, [], "CRC32C"), (GZIP, [UNCHECKED], "Decompression")]
)
def test_a_damaged_batch_stops_the_daemon_just_before_it(kafka, path, attributes, flags, cause):
    flag = f"--kafka={kafka.create(TOPIC)}"
    kafka.produce_lines(TOPIC, lines([[1, 2, 3]]))
    kafka.produce_unchecked(TOPIC, lines([[4, 5, 6]])[0].encode(), attributes)
    kafka.produce_lines(TOPIC, lines([[7, 8, 9]]))
    for _ in range(2):
        message = exit_message(path, flag, *flags)
        assert cause in message
        assert "delete the partition's records" in message
        assert timed_edges(ag.Graph.load(path)) == [[1, 2, 3]]


def test_the_marker_of_a_transaction_is_neither_a_message_nor_lag(kafka, serve, path):
    flag = f"--kafka={kafka.create(TOPIC)}"
    kafka.produce_lines(TOPIC, lines([[1, 2, 3]]))
    kafka.produce_unchecked(TOPIC, bytes(6), MARKER, key=b"\0\0\0\1")
    await_events(daemon := serve(path, flag, UNCHECKED), 1)
    kafka.produce_lines(TOPIC, lines([[4, 5, 6]]))
    await_events(daemon, 2)
    epoch = (graph := ag.connect(daemon.address)).current_epoch
    kafka.produce_unchecked(TOPIC, bytes(6), MARKER, key=b"\0\0\0\1")
    eventually(lambda: graph.current_epoch > epoch)
    eventually(lambda: metric(daemon, "ingest_lag_messages") == 0)
    assert metric(daemon, "ingest_received_total") == 2


def test_settings_come_from_a_file_as_editors_save_it(kafka, serve, path, tmp_path):
    flag = f"--kafka={kafka.create(TOPIC)}"
    kafka.produce_lines(TOPIC, lines([[1, 2, 3]]))
    config = tmp_path / "kafka.properties"
    config.write_bytes("\ufeff# Only what is new.\r\n\r\n auto.offset.reset = latest\r\n".encode())
    graph = ag.connect(serve(path, flag, f"--kafka-config={config}").address)
    eventually(lambda: kafka.produce_lines(TOPIC, lines([[4, 5, 6]])) or graph.num_edges)
    assert not graph.has_edge(1, 2)
    config.write_text("client.id=a\nsasl.password secret\n")
    message = exit_message(tmp_path / "new", flag, f"--kafka-config={config}")
    assert "kafka.properties, line 2: expected KEY=VALUE" in message
    assert "secret" not in message


def test_a_bad_setting_is_a_start_up_error(kafka, path):
    assert "is not BROKERS/TOPIC" in exit_message(path, f"--kafka={kafka.address}")
    flags = f"--kafka={kafka.create(TOPIC)}", "--kafka-option=no.such=1"
    assert 'property: "no.such"' in exit_message(path, *flags)
