"""A write has the same result, or the same error, from Python, JSON and datagrams."""

import json

import numpy as np
import pytest
import torch
from support import eventually

import aethergraph as ag
from aethergraph import _arrays
from rigs.kafka import MockCluster
from rigs.metrics import metric

RATES = ("user", "rates", "node")

# Each is a method, its arguments, the same as JSON, and a part of the error if it is refused.
WRITES = [
    ("update_features", ("half", [0], [65504.0]), {}, {"id": 0, "half": 65504.0}, None),
    (
        "update_features",
        ("half", [0], [70000.0]),
        {},
        {"id": 0, "half": 70000.0},
        "too large for float16",
    ),
    (
        "update_features",
        ("half", [1], [70000]),
        {},
        {"id": 1, "half": 70000},
        "too large for float16",
    ),
    ("update_features", ("small", [0], [3.0]), {}, {"id": 0, "small": 3.0}, None),
    (
        "update_features",
        ("small", [1], [2.5]),
        {},
        {"id": 1, "small": 2.5},
        "2.5 cannot be stored as int8",
    ),
    (
        "update_features",
        ("small", [1], [128]),
        {},
        {"id": 1, "small": 128},
        "128 cannot be stored as int8",
    ),
    ("update_features", ("x", [1], [1, 2]), {}, {"id": 1, "x": [1, 2]}, None),
    (
        "update_features",
        ("x", [2], [[1e39, 0]]),
        {},
        {"id": 2, "x": [1e39, 0]},
        "too large for float32",
    ),
    ("update_features", ("z", [2], [1]), {}, {"id": 2, "z": 1}, 'no attribute "z"'),
    ("insert_edges", ([0], [2]), {}, {"src": 0, "dst": 2}, None),
    (
        "insert_edges",
        ([1], [2]),
        {"timestamps": [2]},
        {"src": 1, "dst": 2, "time": 2},
        "has edges without times",
    ),
    (
        "insert_edges",
        ([1], [2]),
        {"weight": [2], "edge_type": "user__node"},
        {"src": 1, "dst": 2, "weight": 2, "type": ["user", "node"]},
        None,
    ),
    ("update_features", ("weight", [0], [5]), {}, {"id": 0, "weight": 5}, None),
    (
        "delete_edges",
        ([0], [1]),
        {"edge_type": "likes"},
        {"op": "delete", "src": 0, "dst": 1, "type": "likes"},
        "no edge type 'likes'",
    ),
    ("add_nodes", (2,), {}, {"op": "add_nodes", "count": 2}, None),
]
REFUSALS = [error for *_, error in WRITES if error]


def start(path):
    graph = ag.DynamicGraph.from_graph(ag.Graph.from_edges(3, [0], [1]))
    graph.add_attribute("half", "float16")
    graph.add_attribute("small", "int8")
    graph.add_attribute("x", "float32", 2)
    graph.add_node_type("user")
    graph.add_nodes(2, node_type="user")
    graph.add_edge_type(RATES)
    graph.save(path)
    return path


def assert_written(graph):
    assert graph.get_features("half", range(5)).tolist() == [65504, 0, 0, 0, 0]
    assert graph.get_features("small", [0, 1]).tolist() == [3, 0]
    assert graph.get_features("x", [1, 2]).tolist() == [[1, 2], [0, 0]]
    assert (graph.edges().tolist(), graph.edges(RATES).tolist()) == ([[0, 0], [1, 2]], [[1], [2]])
    assert graph.get_features("edge_weight", [0]).tolist() == [5]
    assert [info.name for info in graph.schema.holders("edge_weight")] == [RATES]


@pytest.mark.parametrize("served", [False, True])
def test_from_python(serve, tmp_path, served):
    path = start(tmp_path / "graph")
    graph = ag.connect(serve(path).address) if served else ag.DynamicGraph.open(path)
    for method, arguments, options, _, error in WRITES:
        if error is None:
            getattr(graph, method)(*arguments, **options)
        else:
            with pytest.raises(ag.InvalidArgumentError, match=error):
                getattr(graph, method)(*arguments, **options)
    assert_written(graph)


def test_from_datagrams(serve, tmp_path):
    daemon = serve(start(tmp_path / "graph"), "--udp=127.0.0.1:0")
    with ag.EventSender(daemon.addresses["udp"]) as sender:
        for method, arguments, options, _, _ in WRITES:
            if arguments[:2] == ("x", [1]):
                arguments = ("x", [1], [[1, 2]])  # A sender knows no schema, so it needs rows.
            getattr(sender, method)(*arguments, **options)
            sender.flush()
    graph = ag.connect(daemon.address)
    eventually(lambda: graph.num_nodes == 7)
    assert_written(graph)
    eventually(lambda: metric(daemon, "ingest_dropped_total") == len(REFUSALS))


def test_from_json(capfd, serve, tmp_path):
    with MockCluster() as kafka:
        source = kafka.create("events")
        kafka.produce("events", [json.dumps(event).encode() for *_, event, _ in WRITES])
        daemon = serve(start(tmp_path / "graph"), f"--kafka={source}")
        graph = ag.connect(daemon.address)
        eventually(lambda: graph.num_nodes == 7)
        assert_written(graph)
        daemon.stop()
    log = capfd.readouterr().err
    assert [error for error in REFUSALS if error not in log] == []


def test_first_weights_give_earlier_edges_the_weight_0(serve):
    daemon = serve(ag.Graph.from_edges(2, [0], [1]), "--udp=127.0.0.1:0")
    embedded, served = (
        ag.DynamicGraph.from_graph(ag.Graph.from_edges(2, [0], [1])),
        ag.connect(daemon.address),
    )
    with ag.EventSender(daemon.addresses["udp"]) as sender:
        for writer in embedded, sender:
            writer.insert_edges([1], [1])
            writer.insert_edges([1], [0], weights=[2])
    eventually(lambda: served.num_edges == 3)
    for graph in embedded, served:
        assert graph.get_features("edge_weight", [0, 1, 2]).tolist() == [0, 0, 2]


def test_saving_features_refuses_an_overflow_too(tmp_path):
    with pytest.raises(ValueError, match="70000 is too large for float16"):
        ag.save_features(tmp_path / "x", [[1.0, 70000.0]], "f16")


NUMBERS = [
    0,
    1,
    2,
    -1,
    0.1,
    127,
    128,
    -129,
    255,
    256,
    65519,
    65520,
    2**31,
    2**53,
    2**63,
    -(2**63),
    2**64,
    1e39,
    np.inf,
    np.nan,
]
DTYPES = [
    "bool",
    "float16",
    "float32",
    "float64",
    *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)),
]


@pytest.mark.parametrize("source", DTYPES)
def test_numbers_are_rounded_as_numpy_does_or_refused(source):
    with np.errstate(all="ignore"):
        for value in np.array(NUMBERS, float).astype(source)[:, None]:
            for target in DTYPES:
                rounded = value.astype(target)
                if rounded.dtype.kind == "f":
                    fits = np.isinf(rounded[0]) <= np.isinf(value[0])
                else:
                    fits = rounded.item() == value.item()
                if fits:
                    np.testing.assert_array_equal(_arrays.cast((value, source), target)[0], rounded)
                else:
                    with pytest.raises(ag.InvalidArgumentError, match=target):
                        _arrays.cast((value, source), target)


def test_float64_is_rounded_to_float16_only_once():
    halves = np.arange(0x7BFF, dtype=np.uint16).view(np.float16).astype(float)
    ties = (halves[:-1] + halves[1:]) / 2
    x = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [1e-300]])
    for values in x, -x:
        ours = _arrays.cast((values, "float64"), "float16")[0]
        assert ours.tobytes() == values.astype(np.float16).tobytes()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_short_floats_are_rounded_as_torch_does(dtype):
    x = torch.randn(10_001, generator=torch.Generator().manual_seed(0))
    ours = _arrays.to_numpy(_arrays.cast(_arrays.typed(x), dtype))
    np.testing.assert_array_equal(ours, x.to(getattr(torch, dtype)).float().numpy())
