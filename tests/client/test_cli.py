"""The aethergraph command."""

import gzip
import json
import re

import numpy as np
import pytest
from support import graph_of, run

import aethergraph as ag


def output(*arguments):
    result = run("aethergraph", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_convert(tmp_path):
    (source := tmp_path / "edges.csv.gz").write_bytes(gzip.compress(b"0,1,0.5\n0,1,9\n1,2,2\n"))
    np.save(tmp_path / "x.npy", np.eye(4, 3, dtype=np.float16))
    options = [
        "--columns",
        "src,dst,weight",
        "--undirected",
        "--dedupe",
        "--features",
        tmp_path / "x.npy",
    ]
    assert "4 nodes, 4 edges" in output("convert", source, tmp_path / "graph", *options)
    graph = ag.Graph.load(tmp_path / "graph")
    assert graph.neighbors(1).tolist() == [0, 2]
    assert graph.get_features("edge_weight", range(4)).tolist() == [0.5, 2, 0.5, 2]
    assert graph.get_features("x", [2]).tolist() == [[0, 0, 1]]


def test_convert_takes_the_abbreviations_of_the_first_release(tmp_path):
    (source := tmp_path / "edges.txt").write_text("1 0\n")
    np.save(labels := tmp_path / "y.npy", [5, 6])
    output("convert", source, tmp_path / "graph", "--co=dst,src", "--id", "keep", "--label", labels)
    graph = ag.Graph.load(tmp_path / "graph")
    assert graph.edges().tolist() == [[0], [1]]
    assert graph.get_features("y", [0, 1]).tolist() == [5, 6]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"0 1\n1 x\n", "line 2"), (gzip.compress(b"0 1\n" * 999)[:-9], "unexpected end")],
    ids=["bad-line", "cut-gzip"],
)
def test_a_failed_convert_says_why_and_keeps_the_old_output(tmp_path, content, cause):
    graph_of(9, "0>1").save(tmp_path / "graph.bin")
    (tmp_path / "edges").write_bytes(content)
    result = run("aethergraph", "convert", tmp_path / "edges", tmp_path / "graph.bin")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert cause in result.stderr
    assert ag.Graph.load(tmp_path / "graph.bin").num_nodes == 9


def test_info_and_stats_of_a_path_and_of_a_daemon(serve, tmp_path):
    graph_of(5, "0>1 0>2 0>3 1>2", x=np.zeros((5, 7), np.float32)).save(path := tmp_path / "graph")
    for target in (path, serve(path).address):
        info = json.loads(output("info", target, "--json"))
        assert (info["num_nodes"], info["num_edges"], info["epoch"]) == (5, 4, 0)
        assert info["node_types"][0]["attributes"] == {"x": {"dtype": "float32", "shape": [7]}}
        assert "x: float32 [5, 7]" in output("info", target)
        stats = json.loads(output("stats", target, "--json"))
        assert (stats["isolated_nodes"], stats["out_degree"]["max"], stats["in_degree"]["max"]) == (
            1,
            3,
            2,
        )
        assert [bucket["nodes"] for bucket in stats["out_degree"]["histogram"]] == [3, 1, 1]
        drawn = output("stats", target)
        assert "isolated_nodes: 1" in drawn
        assert [len(bar) for bar in re.findall("#+", drawn)][:3] == [40, 14, 14]


def test_stats_of_a_live_graph_with_one_index(serve):
    address = serve(graph_of(3, "0>1"), "--index=in").address
    ag.connect(address).insert_edges([2], [1])
    result = run("aethergraph", "stats", address, "--json")
    stats = json.loads(result.stdout)
    assert (stats["num_edges"], stats["in_degree"]["max"], "out_degree" in stats) == (2, 2, False)
    assert "no index of out-edges" in result.stderr
