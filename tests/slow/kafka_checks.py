"""--kafka on Apache Kafka's own broker. The tests share one, and each has a topic of its own."""

import os
import re
import signal

import psutil
import pytest
from support import eventually
from support.events import nodes_only
from support.kafka import (
    EARLIEST,
    await_times,
    exit_message,
    note_the_offsets,
    numbered,
    times,
)
from support.programs import output

import aethergraph as ag
from rigs import kafka_broker
from rigs.kafka_broker import PASSWORD, USER
from rigs.metrics import dropped, metric

RECONNECT = "--kafka-option=reconnect.backoff.max.ms=500"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    if reason := kafka_broker.unavailable():
        pytest.skip(reason)
    with kafka_broker.Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running


@pytest.fixture
def admin(broker):
    with broker.client() as client:
        yield client


@pytest.fixture
def topic(request):
    return re.sub(r"\W", "-", request.node.name)


@pytest.fixture
def path(tmp_path):
    return nodes_only(tmp_path / "graph", 3)


def stalled(daemon):
    return metric(daemon, "ingest_stalled_seconds")


def await_idle(daemon):
    eventually(lambda: metric(daemon, "ingest_lag_messages") == stalled(daemon) == 0)


def options(**settings):
    return [f"--kafka-option={key.replace('_', '.')}={value}" for key, value in settings.items()]


def with_sasl(broker, topic, mechanism="PLAIN", password=PASSWORD):
    return f"--kafka={broker.addresses['SASL_SSL']}/{topic}", *options(
        security_protocol="SASL_SSL",
        ssl_ca_location=broker.authority.path,
        sasl_mechanism=mechanism,
        sasl_username=USER,
        sasl_password=password,
    )


def recreate(broker, admin, topic, partitions=1):
    admin.delete_topic(topic)
    broker.create(topic, partitions)


def test_the_broker_listens_only_on_loopback(broker):
    sockets = psutil.Process(broker.process.pid).net_connections()
    hosts = [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
    assert [host.removeprefix("::ffff:") for host in hosts] == ["127.0.0.1"] * 4


def test_restarts_of_either_side_lose_and_repeat_nothing(broker, serve, path, topic):
    flag = f"--kafka={broker.create(topic, 3)}"
    for partition, codec in enumerate(["gzip", "lz4", "zstd"]):
        messages = numbered(partition, 60_000, 3)
        broker.produce_lines(
            topic, messages, "-z", codec, "-Xbatch.num.messages=500", partition=partition
        )
    slowly = options(queued_min_messages=1, max_partition_fetch_bytes=1, fetch_queue_backoff_ms=50)
    count = 0
    for _ in range(3):
        daemon = serve(path, flag, *slowly)
        eventually(lambda daemon=daemon: metric(daemon, "ingest_events_total") > 0)
        daemon.process.kill()
        daemon.process.wait()
        before, count = count, ag.Graph.load(path).num_edges
        assert before < count < 60_000
    daemon = serve(path, flag, RECONNECT, *slowly)
    with broker.down():
        eventually(lambda: stalled(daemon) > 1)
    broker.produce_lines(topic, numbered(60_000, 60_010))
    await_times(daemon, range(60_010))
    await_idle(daemon)


def test_a_tail_that_a_crash_loses_is_not_applied_twice(broker, serve, tmp_path, topic):
    flags = f"--kafka={broker.create(topic)}", RECONNECT
    broker.produce_lines(topic, numbered(98))
    synced = broker.segment(topic).stat().st_size
    broker.produce_lines(topic, numbered(98, 100))
    paths = [nodes_only(tmp_path / name, 3) for name in ("strict", "lenient", "absent")]
    daemons = serve(paths[0], *flags), serve(paths[1], *flags, EARLIEST), serve(paths[2], *flags)
    strict, lenient, absent = daemons
    for daemon in daemons:
        await_times(daemon, range(100))
    absent.stop()
    with broker.down(crash=True):
        os.truncate(broker.segment(topic), synced)
    broker.produce_lines(topic, numbered(100, 105))  # So it grows past the stored offset.
    assert strict.process.wait(60) == 1
    assert times(ag.Graph.load(paths[0])) == list(range(100))
    await_times(lenient, range(105))
    assert "the last of those has been replaced" in exit_message(paths[2], *flags)
    await_times(serve(paths[2], *flags, EARLIEST), range(105))


def test_retention_does_not_pass_unnoticed(broker, admin, serve, path, tmp_path, topic, capfd):
    flag = f"--kafka={broker.create(topic, retention_ms=100)}"
    note_the_offsets(serve, path, flag)
    broker.produce_lines(topic, numbered(10))
    eventually(lambda: admin.watermarks(topic) == (10, 10))
    assert "offsets 0 to 9 have expired" in exit_message(path, flag)
    note_the_offsets(serve, nodes_only(tmp_path / "new", 3), flag)
    assert "starts at offset 10" in capfd.readouterr().err


def test_deleted_records_matter_only_if_they_were_not_read(broker, admin, serve, path, topic):
    flag = f"--kafka={broker.create(topic)}"
    for first in 0, 10:
        broker.produce_lines(topic, numbered(first, first + 10))
        await_times(daemon := serve(path, flag), range(first + 10))
        daemon.stop()
        admin.delete_records(topic, before=first + 10)
    broker.produce_lines(topic, numbered(20, 30))
    admin.delete_records(topic, before=25)
    assert "offsets 20 to 24 have expired" in exit_message(path, flag)
    await_times(serve(path, flag, EARLIEST), range(20), range(25, 30))


def test_compaction_is_neither_a_gap_nor_lag(broker, serve, path, topic):
    eagerly = {"cleanup_policy": "compact", "segment_ms": 1, "min_cleanable_dirty_ratio": 0}
    flag = f"--kafka={broker.create(topic, **eagerly)}"

    def produce(**keyed_times):
        messages = [f"{key}:{numbered(t, t + 1)[0] if t else ''}" for key, t in keyed_times.items()]
        broker.produce_lines(topic, messages, "-K:", "-Z")

    def offsets():
        return output("kcat", "-Ceq", "-b", broker.address, "-t", topic, "-f", "%o ").split()

    produce(ann=1, bob=2)
    await_times(daemon := serve(path, flag), [1, 2])
    daemon.stop()
    produce(ann=3, bob=4)
    produce(ann=5, bob=None)
    produce(cat=6)
    eventually(lambda: offsets() == ["4", "5", "6"], seconds=60)
    await_times(daemon := serve(path, flag), [1, 2, 5, 6])
    await_idle(daemon)
    assert dropped(daemon) == {"tombstone": 1}


def test_only_committed_transactions_apply(broker, serve, path, topic):
    flag = f"--kafka={broker.create(topic)}"
    daemon = serve(path, flag)

    def transact(messages, outcome, meanwhile=lambda: None):
        with (
            broker.client(transactional_id=topic) as producer,
            producer.transaction(topic, messages, outcome),
        ):
            meanwhile()

    def check_that_it_holds_the_partition_back():
        broker.produce_lines(topic, numbered(6, 7))
        eventually(lambda: metric(daemon, "ingest_lag_messages") == 4 and stalled(daemon) > 1)
        assert times(daemon) == [0, 1, 2]

    transact(numbered(3), "commit")
    transact(numbered(3, 6), "abort", check_that_it_holds_the_partition_back)
    await_times(daemon, [0, 1, 2, 6])
    await_idle(daemon)
    daemon.stop()
    transact(numbered(7, 9), "abort")
    transact(numbered(9, 11), "commit")
    transact(numbered(11, 13), "abort")
    await_times(daemon := serve(path, flag), [0, 1, 2, 6, 9, 10])
    await_idle(daemon)


def test_added_partitions_are_read_from_their_start(broker, admin, serve, path, topic):
    flags = f"--kafka={broker.create(topic)}", "--kafka-option=auto.offset.reset=latest"
    note_the_offsets(serve, path, *flags)
    daemon = serve(path, *flags)
    broker.produce_lines(topic, numbered(1))
    await_times(daemon, [0])
    admin.set_partitions(topic, 2)
    broker.produce_lines(topic, numbered(1, 3), partition=1)
    await_times(daemon, range(3))
    daemon.stop()
    admin.set_partitions(topic, 3)
    broker.produce_lines(topic, numbered(3, 6), partition=2)
    admin.delete_records(topic, before=1, partition=2)
    assert "offsets 0 to 0 have expired" in exit_message(path, *flags)
    await_times(serve(path, flags[0], EARLIEST), range(3), range(4, 6))


def test_a_topic_recreated_while_the_daemon_is_down_is_noticed(broker, admin, serve, path, topic):
    flag = f"--kafka={broker.create(topic, 2)}"
    for partition in range(2):
        broker.produce_lines(topic, numbered(partition, 10, 2), partition=partition)
    await_times(daemon := serve(path, flag), range(10))
    daemon.stop()
    recreate(broker, admin, topic)
    broker.produce_lines(topic, numbered(10, 30))
    assert "it has been recreated" in exit_message(path, flag)
    await_times(daemon := serve(path, flag, EARLIEST), range(30))
    admin.set_partitions(topic, 2)  # The old topic's offset for this partition is forgotten.
    broker.produce_lines(topic, numbered(30, 40), partition=1)
    await_times(daemon, range(40))


def test_a_topic_recreated_under_a_running_daemon_is_noticed(broker, admin, serve, tmp_path, topic):
    flag = f"--kafka={broker.create(topic)}"
    broker.produce_lines(topic, numbered(10))
    strict = serve(nodes_only(tmp_path / "strict", 3), flag)
    lenient = serve(nodes_only(tmp_path / "lenient", 3), flag, EARLIEST)
    for daemon in strict, lenient:
        await_times(daemon, range(10))
    recreate(broker, admin, topic)
    broker.produce_lines(topic, numbered(10, 30))
    assert strict.process.wait(60) == 1
    assert times(ag.Graph.load(tmp_path / "strict")) == list(range(10))
    await_times(lenient, range(30))


def test_a_daemon_waits_for_its_topic(broker, serve, path, topic):
    daemon = serve(path, f"--kafka={broker.address}/{topic}")
    eventually(lambda: stalled(daemon) > 0)
    broker.create(topic)
    broker.produce_lines(topic, numbered(3))
    await_times(daemon, range(3))


def test_tls_checks_both_sides(broker, serve, path, topic, capfd):
    broker.create(topic)
    broker.produce_lines(topic, numbered(3))
    certificate, key = broker.authority.sign("daemon")
    flags = (
        f"--kafka={broker.addresses['SSL']}/{topic}",
        *options(
            security_protocol="SSL", ssl_certificate_location=certificate, ssl_key_location=key
        ),
    )
    distrustful = serve(path, *flags)
    eventually(lambda: stalled(distrustful) > 0)
    assert (times(distrustful), distrustful.stop()) == ([], 0)
    assert "certificate verify failed" in capfd.readouterr().err
    await_times(serve(path, *flags, *options(ssl_ca_location=broker.authority.path)), range(3))


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256"])
def test_sasl_needs_the_password(broker, serve, path, topic, capfd, mechanism):
    broker.create(topic)
    broker.produce_lines(topic, numbered(3))
    refused = serve(path, *with_sasl(broker, topic, mechanism, "not-the-password"))
    eventually(lambda: stalled(refused) > 0)
    assert (times(refused), refused.stop()) == ([], 0)
    await_times(serve(path, *with_sasl(broker, topic, mechanism)), range(3))
    log = capfd.readouterr().err
    assert "Authentication failed" in log
    assert "not-the-password" not in log
    assert PASSWORD not in log


def test_a_denied_topic_shows_until_it_is_allowed(broker, admin, serve, path, topic, capfd):
    broker.create(topic)
    broker.produce_lines(topic, numbered(20_000))
    admin.allow("someone-else", topic, "read")
    daemon = serve(path, *with_sasl(broker, topic))
    eventually(lambda: stalled(daemon) > 1)
    assert "Topic authorization failed" in capfd.readouterr().err
    admin.allow(USER, topic, "describe")
    eventually(lambda: metric(daemon, "ingest_lag_messages") == 20_000 and stalled(daemon) > 1)
    admin.allow(USER, topic, "read")
    await_times(daemon, range(20_000))
    await_idle(daemon)


def test_a_named_group_shows_the_offsets(broker, serve, path, topic):
    flags = f"--kafka={broker.create(topic, 2)}", f"--kafka-option=group.id={topic}"
    broker.produce_lines(topic, numbered(3), partition=1)
    serve(path, *flags)
    with broker.client(group_id=topic) as tool:
        eventually(lambda: [tool.committed(topic, partition) for partition in (0, 1)] == [0, 3])


def test_a_broker_that_hangs_does_not_hold_up_a_shutdown(broker, serve, path, topic):
    daemon = serve(path, f"--kafka={broker.create(topic)}", f"--kafka-option=group.id={topic}")
    broker.produce_lines(topic, numbered(3))
    await_times(daemon, range(3))
    broker.process.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: stalled(daemon) > 0)
        daemon.process.terminate()
        assert daemon.process.wait(10) == 0
    finally:
        broker.process.send_signal(signal.SIGCONT)
