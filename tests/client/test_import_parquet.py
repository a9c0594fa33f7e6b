"""Parquet as pandas, Polars and Spark write it: parts, partitions, indexes and odd types."""

import datetime
import shutil

import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet
import pytest
from support.tables import by_id, edges_of, read

import aethergraph as ag


def refused(match):
    return pytest.raises(ag.InvalidArgumentError, match=match)


def column(path, **spec):
    """The values of "a", by the column "id"."""
    nodes = {"file": path, "id": "id", "attributes": {"a": spec}}
    return by_id(read({"nodes": {"n": nodes}})[0], "n", "a")


@pytest.mark.parametrize("weighted", [0, 1])
def test_parquet_parts_must_have_the_same_columns(tmp_path, weighted):
    for part in range(2):
        columns = {"src": [0], "dst": [1]} | ({"weight": [2.0]} if part == weighted else {})
        pd.DataFrame(columns).to_parquet(tmp_path / f"part-{part}.parquet")
    with refused("parts differ.*weight"):
        ag.read_graph(tmp_path)


@pytest.mark.parametrize("first", [0, 1])
def test_parquet_parts_may_differ_in_order_and_width(tmp_path, first):
    parts = [
        {"src": pa.nulls(0)},
        {"src": pa.array([0], pa.int8()), "dst": [1], "weight": [2]},
        {"weight": [0.5], "dst": [2], "src": [300]},
    ]
    for number, columns in enumerate(parts[first:]):
        pyarrow.parquet.write_table(pa.table(columns), tmp_path / f"part-{number}.parquet")
    graph = ag.read_graph(tmp_path)
    assert graph.edges().tolist() == [[0, 300], [1, 2]]
    assert graph.get_features("edge_weight", [0, 1], edge_type=graph.edge_types[0]).tolist() == [
        2,
        0.5,
    ]


def test_each_part_has_its_own_range_index(tmp_path):
    frame = pd.DataFrame({"a": [10, 20, 30, 40]}, pd.RangeIndex(4, name="id"))
    frame[2:].to_parquet(tmp_path / "0.parquet")
    frame[:0].to_parquet(tmp_path / "1.parquet")
    frame[:2].to_parquet(tmp_path / "2.parquet")
    assert column(tmp_path) == {0: 10, 1: 20, 2: 30, 3: 40}


def test_the_parts_of_one_table_share_its_range_index(tmp_path):
    table = pa.table(pd.DataFrame({"a": [10, 20, 30]}, pd.RangeIndex(5, 8, name="id")))
    pyarrow.parquet.write_table(table[:2], tmp_path / "0.parquet")
    pyarrow.parquet.write_table(table[2:], tmp_path / "1.parquet")
    assert column(tmp_path) == {5: 10, 6: 20, 7: 30}


@pytest.mark.parametrize("partitions", [None, ["day"]])
@pytest.mark.parametrize("first", [0, 100])
def test_an_unnamed_index_of_parts_is_no_column(tmp_path, first, partitions):
    edges = {"u": [5, 6, 7], "v": [6, 7, 5], "day": [1, 2, 3]}
    frame = pd.DataFrame(edges, pd.RangeIndex(first, first + 3))
    if partitions:
        frame.to_parquet(tmp_path, partition_cols=partitions)
    else:
        frame[:2].to_parquet(tmp_path / "0.parquet")
        frame[2:].to_parquet(tmp_path / "1.parquet")
    graph, _ = read(tmp_path, columns="src,dst")
    assert edges_of(graph, graph.edge_types[0]) == [(5, 6), (6, 7), (7, 5)]


def test_partitions_lose_a_range_index(tmp_path):
    frame = pd.DataFrame({"a": [10, 20, 30], "p": [*"bab"]}, pd.RangeIndex(1, 4, name="id"))
    frame.to_parquet(tmp_path / "range", partition_cols=["p"])
    with refused("row 1: the id is missing"):
        column(tmp_path / "range")
    assert read({"nodes": {"n": {"file": tmp_path / "range", "id": "a"}}})[0].num_nodes == 3
    frame.to_parquet(tmp_path / "stored", partition_cols=["p"], index=True)
    assert column(tmp_path / "stored") == {1: 10, 2: 20, 3: 30}


@pytest.mark.parametrize("values", [["007", "7"], [5, 2**31], [-1, 2024], ["a b", "c/d"]], ids=str)
def test_the_values_of_partitions(tmp_path, values):
    table = pa.table({"id": [1, 2], "a": values})
    pyarrow.parquet.write_to_dataset(table, tmp_path / "arrow", ["a"])
    polars.from_arrow(table).write_parquet(tmp_path / "polars", partition_by="a")
    for writer in "arrow", "polars":
        assert column(tmp_path / writer) == {1: values[0], 2: values[1]}


def test_a_partition_may_start_with_an_underscore(tmp_path):
    pyarrow.parquet.write_to_dataset(pa.table({"id": [1, 2], "_a": [5, 6]}), tmp_path, ["_a"])
    (tmp_path / "_SUCCESS").touch()
    shutil.copytree(tmp_path / "_a=5", tmp_path / "_temporary/_a=5")
    assert column(tmp_path, column="_a") == {1: 5, 2: 6}


def test_polars_partitions_by_a_category(tmp_path):
    frame = polars.DataFrame({"id": [1, 2], "a": ["x", "y"]}).cast({"a": polars.Categorical})
    frame.write_parquet(tmp_path / "t", partition_by="a")
    assert column(tmp_path / "t") == {1: "x", 2: "y"}


def test_sparks_times_do_not_wrap_around(tmp_path):
    end = datetime.datetime(9999, 12, 31, tzinfo=datetime.UTC)
    table, path = pa.table({"id": [1], "a": [end]}), tmp_path / "n.parquet"
    pyarrow.parquet.write_table(table, path, use_deprecated_int96_timestamps=True)
    assert column(path) == {1: end.timestamp()}


def test_a_damaged_page_is_refused(tmp_path):
    table, path = pa.table({"id": [1, 2, 3], "a": [1, 222222, 999999]}), tmp_path / "n.parquet"
    pyarrow.parquet.write_table(table, path, compression=None, write_page_checksum=True)
    good, bad = (number.to_bytes(8, "little") for number in (222222, 222223))
    path.write_bytes(path.read_bytes().replace(good, bad))
    with refused("n.parquet.*checksum"):
        column(path)


@pytest.mark.parametrize(
    ("times", "name"),
    [
        (pd.period_range("2024-01", periods=1, freq="M"), "period"),
        (pd.to_timedelta([1]), "duration"),
    ],
)
def test_an_edge_list_names_a_type_that_it_cannot_read(tmp_path, times, name):
    pd.DataFrame({"src": [0], "dst": [1], "time": times}).to_parquet(path := tmp_path / "e.parquet")
    with refused(f'column "time" has the type {name}'):
        ag.read_graph(path)
    assert ag.read_graph(path, columns="src,dst").num_edges == 1
