"""External ids, deletes and additions, by each kind of stream."""

import json
import socket

import pytest
from support import eventually, ring
from support.events import send

import aethergraph as ag
from aethergraph import External
from rigs.kafka import MockCluster
from rigs.metrics import metric
from rigs.stubs import encode

EVENTS = [
    {
        "type": "rates",
        "src": ["ann", "bob", 7, "cy"],
        "dst": [70, "90", 70.0, 70],
        "time": [1, 2, 3, 4],
    },
    {"type": "rates", "src": "ann", "dst": 90, "time": 5},
    {"type": "rates", "src": "eve", "dst": 90, "time": 6, "create": False},
    {"id": "ann", "x": 5},
    {"op": "add", "id": ["ann", "di"], "x": [2, 3]},
    {"type": "rates", "id": 4, "stars": 5},
    {"op": "delete_edges_before", "type": "rates", "time": 2},
    {"op": "delete_edges_by_id", "type": "rates", "id": 2},
    {"op": "delete", "type": "rates", "src": "cy", "dst": 70},
    {"op": "delete_nodes", "type": "user", "id": ["bob", "nobody"], "name": "Bob"},
    {"op": "ensure_ids", "type": "user", "id": "last"},
]


def send_the_same(sender):
    rates, user = {"edge_type": "rates"}, {"node_type": "user"}
    users = External(["ann", "bob", 7, "cy"])
    sender.insert_edges(users, External([70, 90, 70, 70]), [1, 2, 3, 4], **rates)
    sender.insert_edges([0], External(90), [5], **rates)
    sender.flush()
    sender.insert_edges(External("eve"), External(90), [6], create=False, **rates)
    sender.flush()
    sender.update_features("x", External("ann"), [5])
    sender.update_features("x", External(["ann", "di"]), [2, 3], op="add")
    sender.update_features("stars", [4], [5], **rates)
    sender.delete_edges_before(2, **rates)
    sender.delete_edges_by_id([2], **rates)
    sender.delete_edges(External("cy"), External(70), **rates)
    sender.delete_nodes(External(["bob", "nobody"]), **user)
    sender.ensure_nodes(External("last"), **user)


@pytest.fixture
def path(tmp_path):
    with ag.DynamicGraph.open(tmp_path / "graph") as graph:
        graph.add_node_type("user", ids="text")
        graph.add_node_type("item", ids="int64")
        graph.add_edge_type(("user", "rates", "item"), timed=True)
        graph.add_attribute("x", "int64", node_type="user")
        graph.add_attribute("stars", "int8", edge_type="rates")
    return tmp_path / "graph"


@pytest.fixture
def kafka():
    with MockCluster() as cluster:
        yield cluster


def assert_applied(daemon):
    graph = ag.connect(daemon.address)
    eventually(lambda: graph.schema.types["user"].count == 6)
    names = graph.external_ids(range(6), "user", strict=False).tolist()
    assert names == ["ann", None, "7", "cy", "di", "last"]
    assert graph.get_features("x", External(["ann", "di"])).tolist() == [7, 3]
    assert (graph.edge_ids("rates").tolist(), graph.edges("rates").tolist()) == ([4], [[0], [1]])
    assert graph.get_features("stars", [4]).tolist() == [5]
    eventually(lambda: metric(daemon, "ingest_dropped_total") == 1)


@pytest.mark.parametrize("by_flag", [False, True])
def test_json(capfd, serve, kafka, path, by_flag):
    source, marked = kafka.create("events"), {} if by_flag else {"ids": "external"}
    kafka.produce_lines("events", [json.dumps(event | marked) for event in EVENTS])
    daemon = serve(path, f"--kafka={source}", *["--event-ids=external"] * by_flag)
    assert_applied(daemon)
    daemon.stop()
    log = capfd.readouterr().err
    assert 'node type "user" has no node with the external id "eve"' in log
    assert ("pass --event-ids" in log) != by_flag


def test_datagrams(serve, path):
    daemon = serve(path, "--udp=127.0.0.1:0")
    with ag.EventSender(daemon.addresses["udp"]) as sender:
        send_the_same(sender)
    assert_applied(daemon)


def test_the_flag_covers_plain_ids_but_not_protobuf_or_events_that_say_own(serve, kafka, path):
    source = kafka.create("events")
    daemon = serve(path, f"--kafka={source}", "--udp=127.0.0.1:0", "--event-ids=external")
    graph = ag.connect(daemon.address)
    with ag.EventSender(daemon.addresses["udp"]) as sender:
        sender.insert_edges([500], [600], [1], edge_type="rates")
    eventually(lambda: graph.num_edges == 1)
    assert graph.has_edge(External("500"), External(600), "rates")
    time = {"name": "time", "dtype": "DTYPE_INT64", "shape": [1], "data": bytes(8)}
    insert = {"edge_type": 1, "src": [0], "external_dst": {"numbers": [600]}, "attributes": [time]}
    own = {"type": "rates", "ids": "own", "src": 0, "dst": 0, "time": 3}
    request = encode("WriteRequest", operations=[{"insert_edges": insert}])
    kafka.produce("events", [request, json.dumps(own).encode()])
    eventually(lambda: graph.num_edges == 3)
    assert graph.edges("rates").tolist() == [[0] * 3] * 2


def test_attributes_may_be_called_ids_and_create(serve, kafka, tmp_path):
    graph = ag.Graph.from_edges(1, [], [])
    graph.set_features("ids", [0])
    graph.set_features("create", [False])
    source = kafka.create("events")
    kafka.produce_lines("events", ['{"id": 0, "ids": "5", "create": true}'])
    served = ag.connect(serve(graph, f"--kafka={source}").address)
    eventually(lambda: served.get_features("ids", [0]) == 5 and served.get_features("create", [0]))


def test_a_flood_of_bad_messages_is_counted_but_hardly_logged(capfd, serve, kafka, path):
    source = kafka.create("events")
    kafka.produce_lines("events", ['{"type": "rates", "src": "ann", "dst": 1, "time": 1}'] * 3000)
    daemon = serve(path, f"--kafka={source}")
    eventually(lambda: metric(daemon, "ingest_dropped_total") == 3000)
    daemon.stop()
    lines = [line for line in capfd.readouterr().err.splitlines() if "skipped" in line]
    assert 20 <= len(lines) < 60
    assert '"ids": "external"' in lines[0]


def test_late_datagrams_with_additions_undo_no_newer_write(serve):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        with ag.EventSender(f"127.0.0.1:{udp.getsockname()[1]}") as sender:
            sender.update_features("n", [0, 1], [10, 10])
            sender.update_features("n", [1, 2], [1, 1], op="add")
            sender.flush()
            sender.update_features("n", [0, 2], [2, 2], op="add")
            sender.update_features("n", [1], [500])
        earlier, later = udp.recv(2000), udp.recv(2000)
    daemon = serve(ring(3, n=[0, 0, 0]), "--udp=127.0.0.1:0")
    send(daemon.addresses["udp"], later, earlier)
    eventually(lambda: metric(daemon, "ingest_late_rows_total") == 3)
    assert ag.connect(daemon.address).get_features("n", range(3)).tolist() == [2, 500, 3]


def test_edge_ids_do_not_depend_on_how_messages_were_grouped(serve, kafka):
    graph = ag.DynamicGraph(4)
    graph.add_attribute("time", "int64", edge_type="to")
    graph.set_reverse("to", "to")
    source = kafka.create("events")
    kafka.produce_lines("events", [json.dumps({"src": u, "dst": u + 1, "time": 1}) for u in (0, 2)])
    served = ag.connect(serve(graph, f"--kafka={source}").address)
    eventually(lambda: served.num_edges == 4)
    assert served.edges()[0].tolist() == [0, 1, 2, 3]
