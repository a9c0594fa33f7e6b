"""Imports from folders: Spark's parts, Parquet tables and OGB. Also what a killed import leaves."""

import gzip
import multiprocessing
import os
import signal

import deltalake
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import aethergraph as ag

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def refused(match):
    return pytest.raises(ag.InvalidArgumentError, match=match)


def spark(folder, parts, codec=None):
    """Writes the texts under the names that Spark gives its parts."""
    folder.mkdir(parents=True)
    suffix = {None: "", "gzip": ".gz", "zstd": ".zst"}[codec]
    for number, text in enumerate(parts):
        name = f"part-{number:05}-7e3f5c1a-c000.csv{suffix}"
        with pa.output_stream(folder / name, codec) as file:
            file.write(text.encode())
        (folder / f".{name}.crc").write_bytes(b"crc\0\0\0\2\0")
    (folder / "_SUCCESS").touch()
    return folder


@pytest.mark.parametrize("codec", [None, "gzip", "zstd"])
@pytest.mark.parametrize("header", ["", "src,dst\n", "a,b\n"])
def test_parts_are_one_table(tmp_path, codec, header):
    parts = [header, header + "3,0\n", "", header + "0,1\n1,2\n2,3\n", header + "1,3"]
    nodes = ["id,a\n3,9\n", "id,a\n", "id,a\n1,7\n0,6\n2,8\n"]
    graph = ag.read_graph(
        spark(tmp_path / "edges", parts, codec), features=spark(tmp_path / "nodes", nodes, codec)
    )
    assert graph.edges().tolist() == [[3, 0, 1, 2, 1], [0, 1, 2, 3, 3]]
    assert graph.get_features("x", range(4)).tolist() == [[6], [7], [8], [9]]


def test_parts_come_in_the_order_of_their_numbers(tmp_path):
    for part in range(12):
        (tmp_path / f"data_{part}.csv").write_text(f"{part}::0\n" * (1 if part else 300_000))
    sources = ag.read_graph(tmp_path, separator="::").edges()[0]
    assert (len(sources), sources[-12:].tolist()) == (300_011, list(range(12)))


@pytest.mark.parametrize(
    ("parts", "error"),
    [
        (["0,1\n1,2\n", "2,3\n4\n"], r"part-00001.*csv, line 2: expected 2"),
        (["src,dst\n0,1\n1,2\n", "dst,src\n2,3\n"], "same header"),
        (["src,dst\n0,1\n1,2\n", "2,3\n"], "same header"),
        (["src,dst\n0,1\n", "2,3\n" * 9], "same header"),
        (["who,whom\nann,bob\n", "who,whom\nbob,cy\n"], "--header"),
        (["", ""], "no edges"),
        ([], "no parts"),
    ],
)
def test_bad_parts_are_named(tmp_path, parts, error):
    with refused(error):
        ag.read_graph(spark(tmp_path / "edges", parts))


def test_a_row_in_two_parts_names_both(tmp_path):
    edges = spark(tmp_path / "edges", ["0,1\n"])
    with refused(r"part-00001.*line 3: this node is on line 2 of part-00000"):
        ag.read_graph(edges, labels=spark(tmp_path / "y", ["id,y\n0,1\n", "id,y\n1,1\n0,1\n"]))


@pytest.mark.parametrize(
    ("name", "error"),
    [("nodes.csv", "nodes.csv"), ("_temporary", "not finished"), ("part-1.csv.snappy", "snappy")],
)
def test_a_folder_that_is_no_table(tmp_path, name, error):
    for file in ["part-0.csv", name]:
        (tmp_path / file).write_text("0,1\n")
    with refused(error):
        ag.read_graph(tmp_path)


def test_partitions_of_text_get_a_note(tmp_path):
    spark(tmp_path / "day=10", ["1,2\n"])
    spark(tmp_path / "day=9", ["0,1\n"])
    with pytest.warns(UserWarning, match='left out.*"day"'):
        assert ag.read_graph(tmp_path).edges().tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    ("kind", "mark"),
    [
        ("Delta", "_delta_log/0.json"),
        ("Hudi", ".hoodie/x"),
        ("Iceberg", "metadata/v1.metadata.json"),
    ],
)
def test_a_table_with_its_files_in_a_subfolder_is_refused_by_name(tmp_path, kind, mark):
    (tmp_path / mark).parent.mkdir()
    (tmp_path / mark).write_text("{}")
    (tmp_path / "data").mkdir()
    pd.DataFrame({"src": [0], "dst": [1]}).to_parquet(tmp_path / "data/0.parquet")
    with refused(f"{kind} table"):
        ag.read_graph(tmp_path)


def test_a_delta_table_is_refused_by_name(tmp_path):
    table = pa.table({"src": [0, 1, 2], "dst": [1, 2, 0], "day": [1, 1, 1]})
    deltalake.write_deltalake(tmp_path, table, partition_by=["day"])
    deltalake.DeltaTable(tmp_path).delete("src = 1")
    for path in [tmp_path, tmp_path / "day=1"]:
        with refused("a Delta table"):
            ag.read_graph(path)


def on_edges(graph, name):
    edge_type = graph.edge_types[0]
    return graph.get_features(
        name, range(graph.edges(edge_type).shape[1]), edge_type=edge_type
    ).tolist()


def write_csv(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.csv.gz").write_bytes(gzip.compress(text.encode()))


def test_ogb_extras_and_split(tmp_path):
    counts = {"num-node-list": "3\n", "num-edge-list": "1\n"}
    write_csv(tmp_path / "raw", edge="0,1\n", species="9\n9\n4\n", other="1\n", **counts)
    write_csv(tmp_path / "split/species", train="2\n0\n", valid="1\n", test="")
    for path in [tmp_path, tmp_path / "raw"]:
        with pytest.warns(UserWarning, match=r"other\.csv\.gz was left out"):
            graph = ag.read_graph(path)
        names = "node_species", "train_mask", "val_mask", "test_mask"
        assert [graph.get_features(name, range(3)).tolist() for name in names] == [
            [9, 9, 4],
            [True, False, True],
            [False, True, False],
            [False, False, False],
        ]
    write_csv(tmp_path / "split/species", test="1\n3\n")
    with pytest.raises(ag.OutOfRangeError, match=r"test\.csv\.gz, line 2"):
        ag.read_graph(tmp_path)


def binary_ogb(root, edge_index, nodes, save=np.savez_compressed, **arrays):
    (root / "raw").mkdir(parents=True, exist_ok=True)
    counts = {"num_nodes_list": [nodes], "num_edges_list": [edge_index.shape[1]]}
    save(root / "raw/data.npz", edge_index=edge_index, **counts | arrays)
    return root


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, lambda ids: ids.astype(">i4")])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_ogb_as_papers100m_comes(tmp_path, layout, save):
    random = np.random.default_rng(0)
    edges, x = random.integers(900, size=(2, 140_000)), random.random((1000, 80), np.float32)
    years, weights = random.integers(2020, size=(1000, 1)), random.random((140_000, 1), np.float32)
    root = binary_ogb(
        tmp_path / "ogb", layout(edges), 1000, save, node_feat=x, node_year=years, edge_feat=weights
    )
    labels = np.where(np.arange(1000) % 2, np.nan, np.arange(1000)).astype(np.float32)
    save(root / "raw/node-label.npz", node_label=labels[:, None])
    write_csv(root / "split/time", train="0\n", valid="2\n", test="4\n")
    ag.convert(root, tmp_path / "graph", memory="1M", dtype="f16")
    graph = ag.Graph.load(tmp_path / "graph")
    assert np.array_equal(graph.edges(), edges)
    assert np.array_equal(graph.get_features("x", range(1000)), x.astype(np.float16))
    assert np.array_equal(graph.get_features("node_year", range(1000)), years[:, 0])
    assert np.array_equal(on_edges(graph, "edge_attr"), weights.astype(np.float16))
    assert graph.get_features("y", range(4)).tolist() == [0, -1, 2, -1]
    assert graph.get_features("val_mask", range(1000)).nonzero()[0].tolist() == [2]


def test_binary_ogb_with_types(tmp_path):
    (raw := tmp_path / "raw").mkdir()
    writes = "author___writes___paper"
    np.savez(raw / "num_nodes_dict.npz", author=[4], paper=[2])
    np.savez(raw / "num_edges_dict.npz", **{writes: [2]})
    np.savez(raw / "edge_index_dict.npz", **{writes: [[3, 0], [1, 1]]})
    np.savez(raw / "node_feat_dict.npz", paper=np.eye(2, dtype=np.float32))
    np.savez(raw / "edge_year.npz", **{writes: [[2001], [2002]]})
    np.savez(raw / "node-label.npz", paper=[[5], [6]])
    write_csv(tmp_path / "split/time/paper", train="1\n")
    graph = ag.read_graph(tmp_path)
    assert (graph.edges("writes").tolist(), on_edges(graph, "edge_year")) == (
        [[3, 0], [1, 1]],
        [2001, 2002],
    )
    assert [
        graph.get_features(name, [0, 1], node_type="paper").tolist()
        for name in ("x", "y", "train_mask")
    ] == [[[1, 0], [0, 1]], [5, 6], [False, True]]


def test_bad_binary_ogb_is_named(tmp_path):
    edges = np.array([[0, 1], [1, 2]])
    with pytest.raises(ag.OutOfRangeError, match=r"data\.npz, edge_index: edge 1: id 2"):
        ag.read_graph(binary_ogb(tmp_path, edges, 2))
    with refused("many graphs"):
        ag.read_graph(binary_ogb(tmp_path, edges, 3, num_nodes_list=[1, 2]))
    with refused(r"shape \[2, 5\]"):
        ag.read_graph(binary_ogb(tmp_path, edges, 3, num_edges_list=[5]))
    with refused("node_feat has 2 rows"):
        ag.read_graph(binary_ogb(tmp_path, edges, 3, node_feat=np.eye(2)))

    x = np.arange(30_000.0).reshape(3, -1)
    archive = binary_ogb(tmp_path, edges, 3, np.savez, node_feat=x) / "raw/data.npz"
    archive.write_bytes(archive.read_bytes().replace(x[2, -2:].tobytes(), bytes(16)))
    with pytest.raises(ag.CorruptDataError, match="node_feat: cannot read: CRC"):
        ag.read_graph(tmp_path)

    binary_ogb(tmp_path, edges, 3)
    (tmp_path / "split/time").mkdir(parents=True)
    (tmp_path / "split/time/train.pt").touch()
    with pytest.warns(UserWarning, match="time was left out"):
        ag.read_graph(tmp_path)


def convert_until(source, output, stage, signal_number):
    def progress(now, _):
        if now == stage:
            os.kill(os.getpid(), signal_number)

    ag.convert(source, output, memory="1M", progress=progress)


def interrupted(*arguments):
    process = multiprocessing.get_context("fork").Process(target=convert_until, args=arguments)
    process.start()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
    return process


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


@pytest.mark.parametrize("stage", ["reading", "sorting", "writing"])
@pytest.mark.parametrize("kind", ["new", "empty", "old", "new.bin", "old.bin"])
def test_the_next_import_clears_what_a_killed_one_left(tmp_path, kind, stage):
    (source := tmp_path / "edges.txt").write_text("0 1\n2 0\n" * 50_000)
    for name in ("calm", "killed"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{kind}.1.tmp").touch()  # The user's own.
        output = tmp_path / name / kind
        if kind == "empty":
            output.mkdir()
        elif kind.startswith("old"):
            ag.convert(source, output)
        for _ in range(2 if name == "killed" else 0):
            process = interrupted(source, output, stage, signal.SIGKILL)
            process.join()
            assert process.exitcode == -signal.SIGKILL
        ag.convert(source, output)
    assert names_in(tmp_path / "killed") == names_in(tmp_path / "calm")
    assert (tmp_path / "killed" / f"{kind}.1.tmp").exists()


def test_an_import_leaves_a_running_one_alone(tmp_path):
    (source := tmp_path / "edges.txt").write_text("0 1\n")
    process = interrupted(source, tmp_path / "g.bin", "writing", signal.SIGSTOP)
    try:
        ag.convert(source, tmp_path / "g.bin")
        assert len(list(tmp_path.glob("*.tmp"))) == 1
    finally:
        process.kill()
        process.join()


def test_a_graph_that_lost_its_manifest_is_not_cleared(tmp_path):
    (source := tmp_path / "edges.txt").write_text("0 1\n")
    (output := tmp_path / "graph").mkdir()
    ag.convert(source, output)
    (output / "MANIFEST").unlink()
    with pytest.raises(ag.CorruptDataError, match="restore"):
        ag.convert(source, output)
