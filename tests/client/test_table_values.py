"""What the cells of a table become: numbers, dates, lists and missing values."""

import numpy as np
import pandas as pd
import pytest
from support.tables import by_id, contents, edges_of, items, rates, read

import aethergraph as ag

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.mark.parametrize(
    ("cells", "spec", "dtype", "values"),
    [
        ("3 / -4 / +5", {}, "int64", [3, -4, 5]),
        ("3 / -4.5 / 1e2", {}, "float32", [3, -4.5, 100]),
        ("3 /  / NA", {}, "float64", [3, np.nan, np.nan]),
        ("3 /  / 5", {"missing": -1}, "int64", [3, -1, 5]),
        ("TRUE / false / True", {}, "bool", [True, False, True]),
        ("1970-01-02 / 1970-01-01T01:00:01+01:00 / ", {}, "int64", [86400, 1, -(2**63)]),
        ("Heat / 1984 / Up", {}, "text", ["Heat", "1984", "Up"]),
        ('#1 fan / "a ""b"",\nc" / % of # it ', {}, "text", ["#1 fan", 'a "b",\nc', "% of # it "]),
        ("007 / 1.50 / \\N", {"dtype": "text"}, "text", ["007", "1.50", ""]),
        ("007 / 2.0 / 3", {"dtype": np.int8}, "int8", [7, 2, 3]),
        (f"{2**64 - 1} / 2 / 3", {"dtype": "uint64"}, "uint64", [2**64 - 1, 2, 3]),
        ('"0,5" / "-12,25" / 3', {}, "float32", [0.5, -12.25, 3]),
        ("a|b /  / 7", {"split": "|"}, "list[text]", [["a", "b"], [], ["7"]]),
        ("1::2 /  / 7", {"split": "::", "dtype": "int32"}, "list[int32]", [[1, 2], [], [7]]),
        (
            "1  .5 /  / 3 4",
            {"split": " ", "vector": True},
            "float32",
            [[1, 0.5], [np.nan] * 2, [3, 4]],
        ),
    ],
)
def test_what_a_column_of_text_becomes(cells, spec, dtype, values):
    rows = " / ".join(f"{i},{cell}" for i, cell in enumerate(cells.split(" / ")))
    graph, _ = read(items(f"id,a / {rows}", {"a": spec}))
    assert graph.schema.types["item"].attributes["a"].dtype == dtype
    np.testing.assert_equal(list(by_id(graph, "item", "a").values()), values)


@pytest.mark.parametrize("cell", ["$12.50", "22/11/1995", "22 Nov 1995"])
def test_text_that_may_be_meant_as_a_number_or_a_date_is_noted(cell):
    assert f'line 2: "a" is stored as text, since "{cell}"' in read(items(f"id,a / 1,{cell}"))[1]
    assert read(items(f"id,a / 1,{cell}", {"a": {"dtype": "text"}}))[1] == ""


def test_decimals_are_rounded_as_python_rounds_them():
    random = np.random.default_rng(0)
    cells = [f"{random.normal() * 10.0 ** (i % 9):.{i % 13 + 1}f}" for i in range(500)]
    rows = " / ".join(f"{i},{cell}" for i, cell in enumerate(cells))
    graph = ag.read_graph(items(f"id,a / {rows}", {"a": {"dtype": "float64"}}))
    assert list(by_id(graph, "item", "a").values()) == list(map(float, cells))


@pytest.mark.parametrize("cell", ["0.125", "-0.125", "1234.567"])
def test_a_point_that_cannot_group_thousands_is_not_dropped(cell):
    with pytest.raises(ValueError, match=r"line 3: .* is not a number"):
        ag.read_graph(items(f"id;a / 1;2,5 / 2;{cell}", {"a": {"dtype": "float32"}}, decimal=","))


@pytest.mark.parametrize("spec", [{}, {"dtype": "float64"}])
@pytest.mark.parametrize("text", ['id,a / 1,"2,5" / 2,1.250', "id;a / 1;950 / 2;1.250"])
def test_a_point_that_may_group_thousands_needs_the_key(text, spec):
    with pytest.raises(ValueError, match=r'line 3: "a": "1.250" can be read two ways; set decimal'):
        ag.read_graph(items(text, {"a": spec}))
    assert by_id(ag.read_graph(items(text, {"a": spec}, decimal=",")), "item", "a")[2] == 1250


@pytest.mark.parametrize("text", ["id,a / 1,950 / 2,1.250", "id;a / 1;0.125 / 2;1.250"])
def test_a_point_is_decimal_where_nothing_speaks_against_it(text):
    assert by_id(ag.read_graph(items(text)), "item", "a")[2] == 1.25


def test_integers_that_join_float64_from_another_table_are_noted():
    parts = [pd.DataFrame({"id": [1], "a": 2**60 + 1}), pd.DataFrame({"id": [2], "a": 0.5})]
    tables = {"nodes": {"item": {"file": parts, "id": "id", "attributes": ["a"]}}}
    assert f'"{2**60 + 1}" loses digits as float64' in read(tables)[1]


def test_missing_may_be_nan():
    graph, notes = read(items("id,a / 1,2.5 / 2,", {"a": {"missing": np.nan}}))
    np.testing.assert_equal(by_id(graph, "item", "a"), {1: 2.5, 2: np.nan})
    assert notes == ""


def test_integers_that_join_float32_from_another_table_are_noted():
    parts = [
        pd.DataFrame({"id": [1], "a": 2**24 + 1}),
        pd.DataFrame({"id": [2], "a": np.float32(1)}),
    ]
    tables = {"nodes": {"item": {"file": parts, "id": "id", "attributes": ["a"]}}}
    assert "loses digits as float32" in read(tables)[1]


def test_the_keys_that_settle_it():
    text = "id;a;b / 007;1.250,5;NULL / 7;2,000;4"
    graph, _ = read(items(text, ["a", "b"], ids="string", decimal=",", null="NULL"))
    assert by_id(graph, "item", "a") == {"007": 1250.5, "7": 2}
    np.testing.assert_equal(by_id(graph, "item", "b"), {"007": np.nan, "7": 4})


def test_the_type_of_a_column_does_not_depend_on_where_its_blocks_end(tmp_path):
    count = 150_000
    frame = pd.DataFrame({"id": [f"item-{i * 7919 % count}" for i in range(count)], "a": "1"})
    frame = frame.assign(b="", c="word", d="1970-01-01T00:00:01")
    frame.loc[count - 1, ["a", "b", "c", "d"]] = ["0.5", "late", "1984", "1970-01-01T00:00:01.5"]
    frame[:-1].to_csv("most.csv", index=False)
    frame[-1:].to_csv("last.csv", index=False)
    table = {"file": ["most.csv", "last.csv"], "id": "id", "attributes": list("abcd")}
    edges = {"file": "most.csv", "type": ["item", "is", "item"], "src": "id", "dst": "id"}
    tables, stages = {"nodes": {"item": table}, "edges": [edges | {"attributes": ["c"]}]}, set()
    ag.convert(tables, "free", progress=lambda stage, done: stages.add(stage))
    ag.convert(tables, "bound", memory="1M")
    assert contents(tmp_path / "free") == contents(tmp_path / "bound")
    assert {"reading nodes", "reading edges", "sorting", "writing"} <= stages
    graph = ag.Graph.load("free")
    assert graph.external_ids(np.arange(count), "item").tolist() == sorted(frame.id)
    nodes = graph.node_ids(frame.id.tolist(), "item")
    assert graph.edges().tolist() == [nodes[:-1].tolist()] * 2
    found = [list(graph.get_features(name, nodes[-2:], node_type="item")) for name in "abcd"]
    assert found == [[1, 0.5], ["", "late"], ["word", "1984"], [1000, 1500]]


def test_all_dates_have_one_unit():
    tables = items("id,t / 1,1970-01-01T00:00:02", None, time="t")
    tables["edges"] = [rates("u,i,t / 1,1,1970-01-01T00:00:00.25", time="t")]
    graph, notes = read(tables)
    assert (by_id(graph, "item", "time"), edges_of(graph, "rates", "time")) == (
        {1: 2000},
        [(1, 1, 250)],
    )
    assert "milliseconds" in notes
    tables["edges"] = [rates("u,i,t / 1,1,77", time="t")]
    with pytest.raises(ValueError, match=r"has integers, but nodes.item.time has dates.*time_unit"):
        ag.read_graph(tables)
    graph = ag.read_graph(tables | {"time_unit": "us"})
    assert by_id(graph, "item", "time") == {1: 2_000_000}
    assert edges_of(graph, "rates", "time") == [(1, 1, 77)]


@pytest.mark.parametrize("unit", ["s", "ms"])
def test_whole_times_beside_a_table_of_fractional_seconds_are_noted(unit):
    tables = items("id,t / 1,70", None, time="t") | {"time_unit": unit}
    tables["edges"] = [rates("u,i,t / 1,1,77.25", time="t")]
    assert ("integers of nodes.item.time stay as they are" in read(tables)[1]) == (unit == "ms")


def test_a_time_with_a_dtype_needs_the_unit_too():
    tables = items("id,t / 1,1970-01-02", None, time="t")
    time = {"column": "t", "dtype": "int64", "missing": 0}
    tables["edges"] = [rates("u,i,t / 1,1,77", attributes={"time": time})]
    with pytest.raises(ValueError, match=r"has integers, but nodes.item.time has dates"):
        ag.read_graph(tables)


def test_a_weight_with_a_dtype_is_checked_too():
    weight = {"edge_weight": {"column": "w", "dtype": "float64", "missing": 1}}
    graph = ag.read_graph({"edges": [rates("u,i,w / 1,2,3 / 1,2,", attributes=weight)]})
    assert edges_of(graph, "rates", "edge_weight") == [(1, 2, 3), (1, 2, 1)]
    with pytest.raises(ValueError, match=r'line 2: .*"-1" is negative'):
        ag.read_graph({"edges": [rates("u,i,w / 1,2,-1", attributes=weight)]})


def test_a_weight_is_not_negative():
    assert edges_of(
        ag.read_graph({"edges": [rates("u,i,w / 1,2,3", weight="w")]}), "rates", "edge_weight"
    ) == [(1, 2, 3)]
    with pytest.raises(ValueError, match=r'e.csv, line 3: .*"-1" is negative'):
        ag.read_graph({"edges": [rates("u,i,w / 1,2,3 / 1,2,-1", weight="w")]})
