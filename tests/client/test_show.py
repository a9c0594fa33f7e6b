"""`aethergraph show`."""

import json

import pytest
from support import run

import aethergraph as ag


@pytest.fixture(params=["path", "address", "timed items"])
def show(request, serve, tmp_path):
    with ag.DynamicGraph.open(path := tmp_path / "graph") as graph:
        graph.add_node_type("user", ids="text")
        graph.add_node_type("item", ids="int64")
        graph.add_edge_type(("user", "rates", "item"), timed=True)
        graph.add_attribute("x", "float32", 2, node_type="user")
        users = ag.External(["a:\x1b[2J"] * 30 + ["gone"])
        graph.insert_edges(users, ag.External(range(100, 131)), range(31), edge_type="rates")
        graph.update_features("x", [0], [[0.1, float("nan")]])
        graph.delete_nodes(ag.External("gone"), node_type="user")
        if request.param == "timed items":
            graph.add_attribute("time", "int64", node_type="item")
    target = serve(path).address if request.param == "address" else path
    return lambda *arguments: run("aethergraph", "show", target, *arguments)


def test_it_prints_attributes_and_the_latest_edges(show):
    report = json.loads(show("user:a:\x1b[2J", "--json").stdout)
    (group,) = report["edge_types"]
    assert report["attributes"] == {"x": [0.1, "NaN"]}
    assert (group["relation"], group["degree"], group["edges_left_out"]) == ("rates", 30, 10)
    listed = [
        (edge["neighbor"]["external_id"], edge["attributes"]["time"]) for edge in group["edges"]
    ]
    assert listed == [(100 + time, time) for time in range(29, 9, -1)]

    text = show("item:105").stdout
    assert "in-edges of (user, rates, item): 1" in text
    assert "<- user 'a:\\x1b[2J' #0  edge 5  time=5" in text


def test_a_bad_node_is_named(show):
    for arguments, cause in (
        (["user:gone"], "external id 'gone'"),
        (["user:1", "--own-id"], "has been deleted"),
        (["105"], "TYPE:ID"),
    ):
        result = show(*arguments)
        assert (result.returncode, cause in result.stderr) == (1, True), result.stderr
