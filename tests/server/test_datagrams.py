"""Events by --udp, from EventSender and from datagrams that are built by hand."""

import multiprocessing
import signal
import socket
import time

import numpy as np
import pytest
import torch
from support import eventually, one_batch, ring, run
from support.events import (
    KEY,
    assert_same_graph,
    await_events,
    datagram,
    insert,
    nodes_only,
    send,
    socket_to,
    timed_edges,
    ucsocial,
    update,
)

import aethergraph as ag
from rigs.metrics import dropped, metric

UDP = "--udp=127.0.0.1:0"


@pytest.fixture
def path(tmp_path):
    return nodes_only(tmp_path / "graph", 10, dim=1)


@pytest.fixture
def key_file(tmp_path):
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbf" + KEY + b"\r\n")
    return tmp_path / "key"


@pytest.fixture
def listener():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.settimeout(10)
        yield udp, f"127.0.0.1:{udp.getsockname()[1]}"


def test_replaying_a_stream_gives_the_imported_graph(serve, tmp_path, public_data, key_file):
    events, imported = ucsocial(public_data)
    daemon = serve(tmp_path / "new", UDP, f"--datagram-key-file={key_file}")
    with ag.EventSender(daemon.addresses["udp"], key_file=key_file, rate=200_000) as sender:
        sender.ensure_nodes(imported.num_nodes)
        sender.insert_edges(*events)
    await_events(daemon, sender.stats.events)
    assert_same_graph(ag.connect(daemon.address), imported)
    assert metric(daemon, "ingest_visible_seconds_count") == sender.stats.datagrams
    daemon.process.kill()
    assert_same_graph(ag.Graph.load(tmp_path / "new"), imported)


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_a_sender_writes_what_a_live_graph_would(serve, tmp_path, host):
    def declare(graph):
        graph.add_node_type("user")
        graph.add_node_type("item")
        graph.add_edge_type(("user", "buys", "item"), weighted=True)
        graph.add_edge_type(("item", "like", "item"))
        graph.add_attribute("edge_attr", "int8", 2, edge_type="buys")
        graph.add_attribute("x", "bfloat16", (2, 2), node_type="user")
        graph.add_attribute("wide", "float32", 5000, node_type="item")
        return graph

    def write(graph):
        graph.add_nodes(3, node_type="user")
        graph.add_nodes(400, node_type="item")
        graph.insert_edges([0, 1, 0], [2, 2, 2], weights=[0.5, 1, 2], edge_type="buys")
        graph.insert_edges(2, 0, weights=[3], edge_attr=[[1, -2]], edge_type=("user", "item"))
        graph.insert_edges(range(400), range(399, -1, -1), range(400), edge_type="like")
        graph.delete_edges([5, 6], [394, 0], edge_type=("item", "like", "item"))
        graph.update_features("x", torch.tensor([2, 0]), torch.arange(8).view(2, 2, 2) / 3)
        graph.update_features("wide", [1, 7], np.linspace(0, 1, 10_000).reshape(2, -1))
        graph.update_features("edge_attr", [1], [[7, 8]])

    def contents(graph):
        return {
            (name, key): graph.get_features(
                key,
                range(info.count) if isinstance(name, str) else graph.edge_ids(name),
                **{"node_type" if isinstance(name, str) else "edge_type": name},
            ).tolist()
            for name, info in graph.schema.types.items()
            for key in info.attributes
        } | {name: graph.edges(name).tolist() for name in graph.edge_types}

    write(expected := declare(ag.DynamicGraph(0)))
    daemon = serve(tmp_path / "new", f"--udp={host}:0")
    graph = declare(ag.connect(daemon.address))
    with ag.EventSender(daemon.addresses["udp"]) as sender:
        write(sender)
    eventually(lambda: dropped(daemon) or contents(graph) == contents(expected))
    assert dropped(daemon) == {}


def test_loss_repeats_and_reordering_are_counted_and_harmless(serve, path):
    daemon = serve(path, UDP)
    made = [datagram(n, insert(0, n, n), update({1: n, n + 2: n})) for n in range(6)]
    send(daemon.addresses["udp"], made[0], made[0], made[3], made[5])
    await_events(daemon, 9)
    other = datagram(0, update({5: 9}), sender=8)
    send(daemon.addresses["udp"], made[1], made[3], made[1], other)
    await_events(daemon, 12)
    graph = ag.connect(daemon.address)
    assert graph.neighbors(0).tolist() == [0, 1, 3, 5]
    assert graph.get_features("x", range(8)).ravel().tolist() == [0, 5, 0, 1, 0, 9, 0, 5]
    assert dropped(daemon) == {"repeat": 3}
    assert metric(daemon, "ingest_lost_datagrams") == 2
    assert metric(daemon, "ingest_reordered_total") == 1
    assert metric(daemon, "ingest_late_rows_total") == 1


@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_repeat_applies_once_across_a_restart(serve, path, checkpoint):
    first, second = (datagram(n, insert(0, 1, n)) for n in range(2))
    daemon = serve(path, UDP)
    send(daemon.addresses["udp"], first)
    await_events(daemon, 1)
    if checkpoint:
        ag.connect(daemon.address).checkpoint()
    daemon.process.kill()
    daemon.process.wait()
    daemon = serve(path, UDP)
    send(daemon.addresses["udp"], first, second)
    await_events(daemon, 1)
    assert timed_edges(ag.connect(daemon.address)) == [[0, 1, 0], [0, 1, 1]]
    assert dropped(daemon) == {"too_late": 1}


@pytest.mark.parametrize("key", [None, KEY])
def test_bad_datagrams_are_counted_and_change_nothing(serve, path, key_file, key):
    daemon = serve(path, UDP, *([f"--datagram-key-file={key_file}"] if key else []))
    graph = ag.connect(daemon.address)
    epoch = graph.schema.epoch
    edge = insert(1, 2, 3)
    good = datagram(0, edge, key=key)
    bad = {
        "truncated": [b"", good[:20], good[:-1]],
        "oversized": [good + b"\0", datagram(0, edge * 1900, key=key)],
        "wrong_key": [
            datagram(0, edge, key=KEY + b"!"),
            datagram(0, edge, key=None if key else KEY),
        ],
        "malformed": [
            b"x" * 100,
            datagram(0, edge, key=key, version=3),
            datagram(0, edge, edge[:-1], key=key),
            datagram(2**63, edge, key=key),
        ],
        "out_of_range": [
            datagram(1, edge, insert(1, 10, 3), key=key),
            datagram(2, update({2**63: 1}), key=key),
        ],
        "invalid": [datagram(3, edge, update({1: 1}).replace(b"x", b"y"), key=key)],
    }
    bad["wrong_key" if key else "malformed"].append(good.replace(b"time", b"tame"))
    send(daemon.addresses["udp"], *(data for group in bad.values() for data in group))
    eventually(lambda: dropped(daemon) == {cause: len(group) for cause, group in bad.items()})
    assert (graph.schema.epoch, graph.num_edges) == (epoch, 0)
    send(daemon.addresses["udp"], good)
    await_events(daemon, 1)
    assert timed_edges(graph) == [[1, 2, 3]]


def test_overload_is_counted_and_sampling_goes_on(serve, path):
    daemon = serve(path, UDP, "--ingest-buffer=1M")
    graph = ag.connect(daemon.address)
    edges = np.random.default_rng(0).integers(10, size=(3, 400_000))
    daemon.process.send_signal(signal.SIGSTOP)
    with ag.EventSender(daemon.addresses["udp"]) as sender:
        sender.insert_edges(*edges)
        daemon.process.send_signal(signal.SIGCONT)
        for _ in range(3):
            sender.insert_edges(*edges)
            assert one_batch(graph, [2], [0]).batch_size == 1

    def accounted_for():
        return metric(daemon, "ingest_visible_seconds_count") + dropped(daemon).get("overload", 0)

    eventually(lambda: accounted_for() == sender.stats.datagrams)
    assert dropped(daemon).keys() == {"overload"}
    assert 0 < graph.num_edges == metric(daemon, "ingest_events_total") < sender.stats.events
    eventually(lambda: metric(daemon, "ingest_lag_messages") == 0)


def test_what_was_received_is_committed_before_the_daemon_stops(serve, path):
    daemon = serve(path, UDP)
    with socket_to(daemon.addresses["udp"]) as udp:
        for n in range(100):
            udp.send(datagram(n, insert(0, 1, n)))
    eventually(lambda: metric(daemon, "ingest_received_total") == 100)
    assert daemon.stop() == 0
    assert ag.Graph.load(path).num_edges == 100


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--udp=0.0.0.0:0"], "pass --datagram-key-file, or --insecure"),
        (["--udp=7000"], "is not HOST:PORT"),
        ([UDP, "--read-only"], "without --read-only"),
        ([UDP, "--datagram-key-file=absent"], "--datagram-key-file: "),
        (["--xdp=lo"], "is not INTERFACE:PORT"),
        (["--xdp=absent0:7000"], 'no network interface "absent0"'),
    ],
)
def test_a_bad_setting_is_a_start_up_error(path, flags, message):
    result = run("aethergraphd", path, "--listen=127.0.0.1:0", *flags)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


def test_a_port_in_use_is_a_start_up_error(path, listener):
    result = run("aethergraphd", path, "--listen=127.0.0.1:0", f"--udp={listener[1]}")
    assert f"--udp: cannot listen on {listener[1]}: Address already in use" in result.stderr


@pytest.mark.parametrize("mtu", [None, 576, 9000])
def test_a_sender_fills_datagrams_to_the_mtu(listener, mtu):
    udp, address = listener
    with ag.EventSender(address, mtu=mtu, key=KEY) as sender:
        sender.insert_edges(range(3000), range(3000))
    sizes = [len(udp.recv(65536)) + 28 for _ in range(sender.stats.datagrams)]
    assert all(0 <= (mtu or 1500) - size < 8 for size in sizes[:-1])
    assert sum(size - 28 - 55 for size in sizes) == 3000 * 8


def test_a_sender_keeps_to_its_rate(listener):
    start = time.monotonic()
    with ag.EventSender(listener[1], rate=10_000) as sender:
        sender.insert_edges(range(3000), range(3000))
    assert time.monotonic() - start > 0.27


def test_a_signal_handler_may_close_a_sender_that_is_waiting(listener):
    def stop(*_):
        sender.close()
        raise KeyboardInterrupt

    sender = ag.EventSender(listener[1], rate=1000)
    earlier = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        sender.insert_edges(range(100_000), range(100_000))
    signal.signal(signal.SIGALRM, earlier)
    assert 0 < sender.stats.events < 100_000


def test_a_sender_outlasts_an_absent_daemon(listener):
    udp, address = listener
    udp.close()
    with ag.EventSender(address) as sender:
        sender.insert_edges(range(3000), range(3000))
    assert sender.stats.events == 3000
    assert sender.stats.refusals > 0


def test_a_sender_refuses_what_no_datagram_can_say(listener):
    sender = ag.EventSender(listener[1])
    for error, message, call in [
        (ag.OutOfRangeError, "source", lambda: sender.insert_edges([0, -1], [0, 0])),
        (ag.OutOfRangeError, "destination", lambda: sender.delete_edges([0], [2**32])),
        (ag.InvalidArgumentError, "2 sources but 1", lambda: sender.insert_edges([0, 1], [0])),
        (ag.InvalidArgumentError, "needs 1 rows", lambda: sender.insert_edges([0], [0], [1, 2])),
        (ag.LimitError, "holds only", lambda: sender.update_features("x", [0], np.ones((1, 8000)))),
        (ag.InvalidArgumentError, "16 to", lambda: ag.EventSender(listener[1], key="short")),
        (ag.InvalidArgumentError, "mtu", lambda: ag.EventSender(listener[1], mtu=20)),
        (ag.InvalidArgumentError, "rate", lambda: ag.EventSender(listener[1], rate=0)),
    ]:
        with pytest.raises(error, match=message):
            call()
    sender.close()
    assert sender.stats.events == 0
    with pytest.raises(ag.StateError, match="closed"):
        sender.add_nodes(1)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_needs_its_own_sender(listener):
    def use_inherited():
        with pytest.raises(ag.StateError, match="make a new sender"):
            sender.flush()

    sender = ag.EventSender(listener[1])
    child = multiprocessing.get_context("fork").Process(target=use_inherited)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_a_sender_that_is_dropped_sends_what_it_holds(serve):
    daemon = serve(ring(3), UDP)
    ag.EventSender(daemon.addresses["udp"]).delete_edges([0], [1])
    await_events(daemon, 1)
    assert not ag.connect(daemon.address).has_edge(0, 1)
