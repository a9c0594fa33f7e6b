"""Tables from other libraries, through Arrow's C stream interface."""

import datetime
import signal
from decimal import Decimal

import deltalake
import duckdb
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet
import pytest
from support.tables import by_id, edges_of, read

import aethergraph as ag

LONG = "a title that is too long to lie inside a string view"
DAY = datetime.datetime(1970, 1, 2)
ITEMS = pa.table(
    {
        "id": ["7", "007", "an id of more than twelve bytes"],
        "title": ["1984", None, LONG],
        "kind": pa.array(["b", "a", "b"]).dictionary_encode(),
        "stock": pa.array([3, -4, 5], pa.int32()),
        "new": [True, False, True],
        "price": pa.array([Decimal("0.99"), None, Decimal("-12.50")], pa.decimal128(9, 2)),
        "x": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32())),
        "tags": [["a", LONG], [], None],
        "tokens": [[1, 2], [3], []],
    }
)
RATINGS = pa.table({"u": [5, 2, None], "i": ["007", "7", "7"], "t": [DAY] * 3, "r": [-1.5, 2, 3]})


def in_delta(table, folder):
    """With a row that a later version deletes."""
    plain = table.cast(
        pa.schema(f.with_type(pa.string()) if f.name == "kind" else f for f in table.schema)
    )
    key = "id" if "id" in table.column_names else "i"
    deltalake.write_deltalake(folder, plain)
    doomed = plain[:1].set_column(plain.column_names.index(key), key, [["doomed"]])
    deltalake.write_deltalake(folder, doomed, mode="append")
    (delta := deltalake.DeltaTable(folder)).delete(f"{key} = 'doomed'")
    return delta.scan()


MAKERS = {
    "pyarrow": lambda table, _: table,
    "slices": lambda table, _: pa.concat_tables([table[:1], table[:0], table[1:]]).to_reader(),
    "pandas": lambda table, _: table.to_pandas(),
    "duckdb": lambda table, _: duckdb.from_arrow(table),
    "polars": lambda table, _: polars.from_arrow(table),
    "deltalake": in_delta,
    "parquet": lambda table, path: pyarrow.parquet.write_table(table, path) or path,
}


@pytest.mark.parametrize("library", MAKERS)
def test_every_library_gives_the_same_graph(tmp_path, library):
    make = MAKERS[library]
    items = {"file": make(ITEMS, tmp_path / "i"), "id": "id", "attributes": ITEMS.column_names[1:]}
    ratings = {"file": make(RATINGS, tmp_path / "r"), "type": ("user", "rates", "item")}
    ratings |= {"src": "u", "dst": "i", "time": "t", "attributes": ["r"]}
    summary = ag.convert({"nodes": {"item": items}, "edges": [ratings]}, tmp_path / "out")
    graph = ag.Graph.load(tmp_path / "out")
    expected = ITEMS.to_pydict() | {"title": ["1984", "", LONG], "price": [0.99, np.nan, -12.5]}
    expected["tags"][2] = []
    ids = expected.pop("id")
    for name, values in expected.items():
        np.testing.assert_equal(by_id(graph, "item", name), dict(zip(ids, values, strict=True)))
    dtypes = [attribute.dtype for attribute in graph.schema.types["item"].attributes.values()]
    assert dtypes == [
        "text",
        "text",
        "int32",
        "bool",
        "float64",
        "float32",
        "list[text]",
        "list[int64]",
    ]
    assert edges_of(graph, "rates", "time", "r") == [(5, "007", 86400, -1.5), (2, "7", 86400, 2)]
    assert any("row 3: src is missing" in note for note in summary.notes)


def one_column(values, **spec):
    table = pa.table({"id": range(len(values)), "a": values, "unread": [{"b": 1}] * len(values)})
    return {"nodes": {"n": {"file": table, "id": "id", "attributes": {"a": spec}}}}


def test_polars_sends_string_views_and_categoricals():
    frame = polars.DataFrame(
        {"id": ["x", LONG], "a": ["p", LONG], "b": ["lo", "hi"], "c": [None, None]},
        {"id": polars.Categorical, "a": polars.String, "b": polars.Enum(["hi", "lo"]), "c": None},
    )
    assert pa.table(frame).schema.field("a").type == pa.string_view()
    graph, _ = read({"nodes": {"n": {"file": frame, "id": "id", "attributes": list("abc")}}})
    assert by_id(graph, "n", "a") == {"x": "p", LONG: LONG}
    assert by_id(graph, "n", "b") == {"x": "lo", LONG: "hi"}
    assert np.isnan(list(by_id(graph, "n", "c").values())).all()


@pytest.mark.parametrize(
    ("values", "spec", "expected"),
    [
        (pa.array([Decimal("-1.5"), 10**50], pa.decimal256(60, 1)), {}, [-1.5, 1e50]),
        (pa.array([-(2**62) - 1, 3], pa.decimal256(60, 0)), {}, [-(2**62) - 1, 3]),
        (pa.array([Decimal("-1.5"), 2], pa.decimal32(5, 1)), {}, [-1.5, 2]),
        (pa.array([Decimal("-1.5"), 2], pa.decimal64(15, 1)), {}, [-1.5, 2]),
        (pa.array([2**64 - 1, 0], pa.uint64()), {}, [2**64 - 1, 0]),
        (pa.array([DAY.date(), None]), {"missing": 0}, [86400, 0]),
        (pa.array([[1, 2], None], pa.list_(pa.int8(), 2)), {"missing": 9}, [[1, 2], [9, 9]]),
        (
            pa.array([[1.5], [2, 3]], pa.large_list_view(pa.float32())),
            {"vector": False},
            [[1.5], [2, 3]],
        ),
        (pa.array([[1, 2], [3, 4]]), {"vector": True, "dtype": "float16"}, [[1, 2], [3, 4]]),
        (pa.array(["1.5", "2"]), {"dtype": "float32"}, [1.5, 2]),
    ],
)
def test_types_of_arrow(values, spec, expected):
    assert list(by_id(read(one_column(values, **spec))[0], "n", "a").values()) == expected


def test_long_decimal_ids_are_not_rounded_together():
    table = pa.table({"u": pa.array([10**20, 10**20 + 1], pa.decimal128(38, 0)), "i": [1, 2]})
    edges = {"file": table, "type": ("user", "rates", "item"), "src": "u", "dst": "i"}
    with pytest.raises(ValueError, match=r"row 1: .*too large to read exactly"):
        ag.read_graph({"edges": [edges]}, ids="string")


def test_vectors_as_q8():
    x = np.random.default_rng(0).standard_normal((5, 40), dtype=np.float32)
    graph = ag.read_graph(one_column(list(x), dtype="q8"))
    assert graph.schema.types["n"].attributes["a"].dtype == "q8"
    assert np.allclose(list(by_id(graph, "n", "a").values()), x, atol=0.02)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([{"b": 1}], 'column "a" has the type struct'),
        ([[[1]]], "has the type list<list<int64>>"),
        ([datetime.timedelta(1)], "has the type duration"),
        ([[1.0], [1.0, 2.0]], "row 2.*vector = false"),
        ([b"\xff"], "row 1.*not UTF-8"),
    ],
)
def test_what_cannot_be_read_is_named(values, message):
    with pytest.raises(ag.InvalidArgumentError, match=message):
        ag.read_graph(one_column(values))


def test_a_stream_that_is_used_up_or_fails():
    def tables(stream):
        edges = {"file": stream, "type": ("n", "to", "n"), "src": "u", "dst": "u"}
        return {"nodes": {"n": {"file": stream, "id": "u"}}, "edges": [edges]}

    def failing():
        yield from table.to_batches()
        raise RuntimeError("the server went away")

    table = pa.table({"u": [1, 2]})
    assert ag.read_graph(tables(table)).num_edges == 2
    with pytest.raises(ValueError, match=r"edges\[0\].file: .* only once"):
        ag.read_graph(tables(table.to_reader()))
    with pytest.raises(ValueError, match=r"nodes.n.file: .*the server went away"):
        ag.read_graph(tables(pa.RecordBatchReader.from_batches(table.schema, failing())))
    with pytest.raises(ValueError, match=r"nodes.n.file: cannot read: .*Arrow"):
        ag.read_graph(tables(pd.DataFrame({"u": [1, "a"]})))
    with pytest.raises(ValueError, match=r"nodes.n.file .* null rows"):
        ag.read_graph(tables(pa.chunked_array([[{"u": 1}, None]])))
    with pytest.raises(ValueError, match="needs __arrow_c_stream__"):
        ag.read_graph(tables(np.arange(3)))


def test_an_interrupt_while_a_stream_opens_stays_an_interrupt(request):
    # A background job starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    class Slow:
        def __arrow_c_stream__(self, requested_schema=None):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ag.read_graph({"nodes": {"n": {"file": Slow(), "id": "u"}}})


@pytest.mark.parametrize("drop", [True, False])
@pytest.mark.parametrize("ids", [[1, 2, 3], [1, 2, 4]])
def test_a_named_index_is_a_column(tmp_path, ids, drop):
    frame = pd.DataFrame({"id": ids, "a": [7, 8, 9]}).set_index("id", drop=drop)
    frame.to_parquet(path := tmp_path / "n.parquet")
    for file in frame, path:
        graph, _ = read({"nodes": {"n": {"file": file, "id": "id", "attributes": ["a"]}}})
        assert by_id(graph, "n", "a") == dict(zip(ids, [7, 8, 9], strict=True))


@pytest.mark.parametrize(
    "x",
    [
        [{"a": 1, "b": [2.5, 3]}, {"a": 4, "b": [5, 6]}],
        [[[1], [2.5], [3]], [[4], [5], [6]]],
        pa.array([[1, Decimal("2.5"), 3], [4, 5, 6]], pa.list_(pa.decimal256(50, 1))),
    ],
)
def test_nested_features_in_parquet_are_spread(tmp_path, x):
    (edges := tmp_path / "edges.txt").write_text("0 1\n")
    pyarrow.parquet.write_table(pa.table({"x": x}), path := tmp_path / "x.parquet")
    graph, _ = read(edges, features=path)
    assert graph.get_features("x", [0, 1]).tolist() == [[1, 2.5, 3], [4, 5, 6]]
    maps = pa.array([[("a", 1)]] * 2, pa.map_(pa.string(), pa.int64()))
    pyarrow.parquet.write_table(pa.table({"x": x, "m": maps}), path)
    with pytest.raises(ValueError, match='column "m" has the type map'):
        ag.read_graph(edges, features=path)
