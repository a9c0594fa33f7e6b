"""Files as other programs really write them, through the command and from Python."""

import gzip
import json
import os
import pty
import signal
import subprocess
from datetime import UTC, datetime

import networkx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from support import one_batch, run

import aethergraph as ag

EDGES = np.random.default_rng(0).integers(2, 300, size=(2000, 2))
FRAME = pd.DataFrame(EDGES, columns=["source", "target"])
X = np.random.default_rng(1).standard_normal((300, 5), dtype=np.float32)


def contents(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


def text_file(directory, text, name="edges.csv"):
    (path := directory / name).write_text(text)
    return path


def compressed(codec):
    def write(path):
        with pa.output_stream(path, codec) as file:
            file.write(FRAME.to_csv().encode())

    return write


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "write",
    [
        lambda path: np.savetxt(path, EDGES),
        lambda path: np.savetxt(path, EDGES, "%6d", header="src dst"),
        lambda path: FRAME.to_csv(path),
        lambda path: FRAME[["target", "source"]].to_csv(path, sep="\t", index=False),
        lambda path: FRAME.to_csv(path, sep=";", encoding="utf-8-sig", lineterminator="\r\n"),
        lambda path: FRAME.astype(float).to_csv(path, quoting=1, index=False, header=False),
        lambda path: FRAME.to_parquet(path, row_group_size=300),
        lambda path: FRAME.astype("category").set_index(EDGES[:, 0]).to_parquet(path),
        lambda path: FRAME.astype("uint16").to_parquet(path, compression="zstd"),
        compressed("gzip"),
        compressed("zstd"),
    ],
)
def test_what_numpy_and_pandas_write(tmp_path, write):
    write(tmp_path / "edges")
    assert np.array_equal(ag.read_graph(tmp_path / "edges").edges(), EDGES.T)


def test_what_networkx_writes(tmp_path):
    graph = networkx.gnm_random_graph(50, 60, seed=1, directed=True)
    networkx.write_adjlist(graph, tmp_path / "graph.adjlist")
    read = ag.read_graph(tmp_path / "graph.adjlist")
    assert (read.num_nodes, list(map(tuple, read.edges().T))) == (50, list(graph.edges))


def test_a_directory_of_parquet_with_types(tmp_path):
    day = datetime(1970, 1, 2, tzinfo=UTC)
    columns = {"who": ["b", "a"], "what": [2**40, 3], "time": day, "relation": ["buys", "sees"]}
    pd.DataFrame(columns).to_parquet(tmp_path / "log", partition_cols=["relation"])
    graph = ag.read_graph(
        tmp_path / "log",
        columns="src=who:user,dst=what:item,time=time,relation=relation",
        time_unit="s",
    )
    assert graph.edge_types == [("user", "buys", "item"), ("user", "sees", "item")]
    assert graph.external_ids(graph.edges("buys")[1], "item").tolist() == [2**40]
    assert graph.get_features("time", [0], edge_type="sees").tolist() == [86400]


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.parametrize("users", [[30, 20, 10], [4, 9, 5]])
def test_the_index_of_pandas_is_a_column_even_as_a_range(tmp_path, users):
    index = pd.RangeIndex(30, 0, -10) if users[0] == 30 else pd.Index(users)
    frame = pd.DataFrame({"item": [1, 2, 3], "stars": 5}, index.rename("user"))
    frame.to_parquet(path := tmp_path / "e.parquet")
    graph = ag.read_graph(path, features=path)
    assert graph.edges().tolist() == [users, [1, 2, 3]]
    assert graph.get_features("x", users)[:, 0].tolist() == [1, 2, 3]


def test_parts_are_read_in_the_order_of_their_numbers(tmp_path):
    for part in range(12):
        FRAME[part : part + 1].reset_index(drop=True).to_parquet(tmp_path / f"part.{part}.parquet")
    assert np.array_equal(ag.read_graph(tmp_path).edges(), EDGES[:12].T)


def test_bad_parquet_is_named(tmp_path):
    pd.DataFrame({"src": [1, None], "dst": [2, 3]}).to_parquet(path := tmp_path / "e.parquet")
    with pytest.raises(ag.InvalidArgumentError, match=r"e\.parquet, row 2: the source is missing"):
        ag.read_graph(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ag.InvalidArgumentError, match=r"e\.parquet: cannot read it as Parquet"):
        ag.read_graph(path)


def save_npy(path, array):
    with path.open("wb") as file:
        np.save(file, array)


@pytest.mark.filterwarnings("ignore:.*header that pandas writes")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    "write",
    [
        lambda path: save_npy(path, X),
        lambda path: save_npy(path, np.asfortranarray(X.astype(">f8"))),
        lambda path: ag.save_features(path, X),
        lambda path: np.savetxt(path, X),
        lambda path: pd.DataFrame(X).to_csv(path, index=False),
        lambda path: pd.DataFrame(X).sample(frac=1, random_state=0).to_csv(path),
        lambda path: pd.DataFrame(X).to_parquet(path),
        lambda path: pd.DataFrame({"x": list(X), "id": range(300)})[::-1].to_parquet(path),
    ],
)
def test_features_round_as_torch_does(tmp_path, write, dtype):
    FRAME.to_csv(tmp_path / "edges.csv")
    write(tmp_path / "x")
    graph = ag.read_graph(tmp_path / "edges.csv", features=tmp_path / "x", dtype=dtype)
    assert torch.equal(one_batch(graph, [0], range(300)).x, torch.from_numpy(X).to(dtype))


@pytest.mark.parametrize("dtype", [None, torch.float16])
def test_features_that_are_not_numbers(tmp_path, dtype):
    (edges := tmp_path / "edges.txt").write_text("0 1\n")
    graph = ag.read_graph(edges)
    graph.set_features("title", ["Heat", "Up"])
    graph.save(tmp_path / "graph")
    (titles,) = (tmp_path / "graph").glob("*.col")
    with pytest.raises(ag.InvalidArgumentError, match=r"\.col: it holds text, not numbers"):
        ag.read_graph(edges, features=titles, dtype=dtype)
    np.save(array := tmp_path / "x.npy", np.ones(2, np.float32))
    array.write_bytes(array.read_bytes().replace(b"<f4", b"<l4"))
    with pytest.raises(ag.InvalidArgumentError, match="does not hold plain numbers"):
        ag.read_graph(edges, features=array, dtype=dtype)


@pytest.mark.parametrize(
    "ids", [["Zoë", "a,b", "7"], [-(2**63), 5, 2**63 - 1], [2**64 - 1, 0, 2**40]], ids=str
)
def test_the_id_map_works_both_ways(host, tmp_path, ids):
    a, b, c = ids
    edges = text_file(tmp_path, f'src,dst\n"{a}","{b}"\n"{a}","{c}"\n')
    labels = text_file(tmp_path, f'id,label\n"{c}",2\n"{a}",0\n"{b}",1\n', "y.csv")
    ag.convert(edges, tmp_path / "graph", labels=labels)
    graph = host(tmp_path / "graph")
    nodes = graph.node_ids(ids)
    assert graph.external_ids(nodes).tolist() == ids
    assert graph.get_features("y", nodes).tolist() == [0, 1, 2]
    assert set(graph.external_ids(one_batch(graph, [-1], nodes[1:2]).n_id)) == {a, b}
    assert graph.node_ids([b, 2**70, 12], strict=False).tolist() == [nodes[1], -1, -1]
    assert (graph.node_ids([]).size, graph.external_ids([]).size) == (0, 0)
    with pytest.raises(ag.OutOfRangeError, match="the id 12"):
        graph.node_ids([12])
    with pytest.raises(ag.OutOfRangeError):
        graph.external_ids([3])


@pytest.mark.parametrize("ids", [["b", "a"], [2**40, 0]], ids=str)
def test_the_id_map_survives_writes_checkpoints_and_reordering(tmp_path, ids):
    ag.convert(text_file(tmp_path, f"src,dst\n{ids[0]},{ids[1]}\n"), path := tmp_path / "graph")
    with ag.DynamicGraph.open(path) as live:
        live.insert_edge(0, live.add_nodes(1))
        live.checkpoint()
    ag.Graph.load(path).permute([2, 1, 0]).save(path)
    moved = ag.Graph.load(path)
    assert (moved.node_ids(ids).tolist(), moved.external_ids([1, 2]).tolist()) == ([1, 2], ids)
    with pytest.raises(ag.OutOfRangeError, match="added after the import"):
        moved.external_ids([0])


@pytest.mark.parametrize("lines", ["edges", "adjacency"])
def test_one_file_and_any_shards_give_identical_output(serve, tmp_path, lines):
    np.savetxt(tmp_path / "one.txt", sorted(EDGES[:9].tolist()), "%d")
    ag.convert(tmp_path / "one.txt", whole := tmp_path / "whole")
    for name, source, flags in [
        ("flat/g", whole, ["--shards", 12]),
        ("two/g.md", whole, ["--levels", "4,3"]),
        ("three/g.md", serve(ag.Graph.load(whole)).address, ["--levels", "2,3,2", "--shards", 11]),
    ]:
        path = tmp_path / name
        assert run("aethergraph", "export", source, path, "--lines", lines, *flags).stderr == ""
        assert any(file.stat().st_size == 0 for file in path.parent.rglob("*"))
        ag.convert(path, output := path.parent / "graph", lines=lines, memory="1M")
        assert contents(output) == contents(whole)


@pytest.mark.parametrize(
    ("file", "flags", "nodes", "edges"),
    [
        ("cora/edges.csv", "--labels cora/nodes.csv", [2708], 10_556),
        ("pubmed/edges.csv", "--labels pubmed/nodes.csv", [19_717], 88_648),
        ("snap-wiki-vote/wiki-Vote.txt", "", [8298], 103_689),
        ("snap-wiki-vote/wiki-Vote.txt", "--ids map", [7115], 103_689),
        ("konect-ucsocial/out.opsahl-ucsocial", "--columns src,dst,weight,time", [1900], 59_835),
        ("konect-ucsocial/out.opsahl-ucsocial", "--ids map --dedupe", [1899], 20_296),
        ("konect-foodweb/foodweb-baydry.konect", "--columns src,dst,weight", [129], 2137),
        ("matrixmarket/chesapeake-suitesparse.mtx", "", [39], 340),
        ("matrixmarket/GD01_b.mtx", "", [18], 37),
        ("matrixmarket/Ragusa16.mtx", "", [24], 81),
        ("ogbl-ddi", "", [4267], 1_067_911),
        ("codex-s/train.txt", "--columns src,relation,dst", [2034], 32_888),
        ("openflights/routes.dat", "--columns src:airline,-,dst:airport", [568, 3409], 67_663),
        ("openflights/routes.dat", "--columns -,-,src,-,dst --dedupe", [3425], 37_595),
    ],
)
def test_public_graphs(public_data, tmp_path, file, flags, nodes, edges):
    result = run("aethergraph", "convert", file, tmp_path, *flags.split(), cwd=public_data)
    assert f"{sum(nodes)} nodes, {edges} edges" in result.stdout, result.stderr
    info = json.loads(run("aethergraph", "info", tmp_path, "--json").stdout)
    assert [nodes["count"] for nodes in info["node_types"]] == nodes
    assert len(info["edge_types"]) == (42 if "relation" in flags else 1)


def test_files_by_node_type_and_a_bar_only_on_a_terminal(tmp_path):
    text_file(tmp_path, "ann,1,9\n")
    np.save(tmp_path / "x.npy", X)
    command = ["aethergraph", "convert", "edges.csv", "out", "--columns", "src:user,dst:item"]
    assert "TYPE=FILE" in run(*command, "--features", "x.npy", cwd=tmp_path).stderr
    command += ["--features", "item=x.npy", "--dtype", "bf16"]
    result = run(*command, cwd=tmp_path)
    assert "x: bfloat16 [300, 5]" in result.stdout
    assert "[" not in result.stderr
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "rb", 0) as screen, os.fdopen(theirs) as terminal:
        subprocess.run(command, cwd=tmp_path, stderr=terminal, check=True)
        assert b"reading          [" in screen.read(4096)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_import_leaves_the_old_output(tmp_path, number):
    ag.convert(text_file(tmp_path, "0,1\n"), output := tmp_path / "graph")
    before = contents(output), sorted(tmp_path.iterdir())
    command = ["aethergraph", "convert", "/dev/stdin", output, "--memory", "1M"]
    block = gzip.compress(b"1 2\n" * 100_000, 0)
    # A background job inherits an ignored SIGINT.
    command = ["env", "--default-signal=INT", *command]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(block * 20)
        process.send_signal(number)
        with pytest.raises(BrokenPipeError):
            process.stdin.writelines([block] * 2000)
    assert process.returncode in (128 + number, -signal.SIGKILL)
    assert (contents(output), sorted(tmp_path.iterdir())) == before


def test_an_error_in_the_progress_callback_ends_the_import(tmp_path):
    with pytest.raises(ZeroDivisionError):
        ag.convert(text_file(tmp_path, "0,1\n"), tmp_path / "graph", progress=lambda *_: 1 / 0)
    assert not (tmp_path / "graph").exists()


@pytest.mark.parametrize("name", ["saved", "saved.bin"])
def test_a_saved_graph_is_no_input(tmp_path, name):
    ag.Graph.from_edges(2, [0], [1]).save(tmp_path / name)
    with pytest.raises(ag.InvalidArgumentError, match="names a saved graph"):
        ag.convert(tmp_path / name, tmp_path / "out")


def test_a_first_line_of_a_separator_and_a_comment(tmp_path):
    (path := tmp_path / "edges.csv").write_text(",# none\n1,3\n")
    assert ag.read_graph(path).edges().tolist() == [[1], [3]]
