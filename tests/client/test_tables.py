"""Graphs from several tables, which a TOML file or a dict describes."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from support import run
from support.tables import RATES, by_id, contents, edges_of, file, items, rates, read

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

MOVIELENS = """
[nodes.movie]
file = "movies.csv"
id = "movieId"
attributes = { title = "title", genres = { column = "genres", split = "|" } }

[[edges]]
file = "ratings.csv"
type = ["user", "rates", "movie"]
src = "userId"
dst = "movieId"
time = "timestamp"
attributes = { rating = "rating" }
reverse = true

[[edges]]
file = "tags.csv"
type = ["user", "tags", "movie"]
src = "userId"
dst = "movieId"
time = "timestamp"
attributes = ["tag"]
"""

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_movielens_is_what_pandas_finds(public_data, tmp_path, host):
    (folder := tmp_path / "elsewhere").mkdir()
    frames = {}
    for name in ("movies", "ratings", "tags"):
        (folder / f"{name}.csv").symlink_to(public_data / f"movielens-small/{name}.csv")
        frames[name] = pd.read_csv(folder / f"{name}.csv", keep_default_na=False)
    (folder / "graph.toml").write_text(MOVIELENS)
    result = run("aethergraph", "convert", "elsewhere/graph.toml", "out")
    assert (result.returncode, result.stderr) == (0, "")
    graph = host(tmp_path / "out")
    counts = {name: info.count for name, info in graph.schema.types.items()}
    assert counts == {
        "movie": 9742,
        "user": 610,
        ("user", "rates", "movie"): 100_836,
        ("movie", "rev_rates", "user"): 100_836,
        ("user", "tags", "movie"): 3683,
    }
    movies = frames["movies"].set_index("movieId")
    assert by_id(graph, "movie", "title") == movies.title.to_dict()
    assert by_id(graph, "movie", "genres") == movies.genres.str.split("|").to_dict()
    for relation, name, columns in [
        ("rates", "ratings", ["userId", "movieId", "timestamp", "rating"]),
        ("rev_rates", "ratings", ["movieId", "userId", "timestamp", "rating"]),
        ("tags", "tags", ["userId", "movieId", "timestamp", "tag"]),
    ]:
        rows = list(frames[name][columns].itertuples(index=False, name=None))
        assert edges_of(graph, relation, "time", columns[-1]) == rows
    user = graph.node_ids([1], "user")
    (batch,) = NeighborLoader(graph, [-1], input_nodes=("user", user))
    expected = frames["ratings"].query("userId == 1").rating
    assert sorted(batch["rev_rates"].rating.tolist()) == sorted(expected)


@pytest.mark.parametrize(
    ("text", "spec", "message"),
    [
        ("1,3 / 2,n/a / 3,4", {}, 't.csv, line 3: "a": "n/a" .* "3" at t.csv, line 2; set dtype'),
        ("1,3 / 2,007", {}, 't.csv, line 3: "a": "007" may be a number or a code; set dtype'),
        ('1,"1,250"', {}, "line 2.*two ways; set decimal"),
        ("1,2024-01-01 / 2,5 / 3,2024-01-02", {}, 'line 3: "a": "5"'),
        ("1,3 / 2,", {"dtype": "int64"}, "line 3.*missing, which int64 cannot show; set missing"),
        (f"1,{2**60} / 2,", {}, "line 3.*float64 cannot hold"),
        ("1,3 / 2,300", {"dtype": "int8"}, "line 3.*300 cannot be stored as int8"),
        ("1,3 / 2,2.5", {"dtype": "int64"}, "line 3.*2.5 cannot be stored"),
        ("1,x", {"dtype": "float32"}, 'line 2.*"x" is not a number'),
        ("1,01/02/2024", {"dtype": "date"}, "line 2.*ISO 8601"),
        ("1,1 2 / 2,1", {"split": " ", "vector": True}, "line 3.*1 values.*line 2 has 2"),
        ("1,a / 2,b / 1,c", {}, "line 4: the id 1 is also at t.csv, line 2"),
        ("x,a / y,b / x,c", {}, 'line 4: the id "x" is also at t.csv, line 2'),
        ("1,a / ,b", {}, "line 3: the id is missing"),
        ("1,a / 2,b / Total,c", {}, r'line 4: id: "Total".*ids = "string" under \[nodes.item\]'),
        ("1,a / 002,b", {}, 'line 3: id: "002" may be a number or a code'),
        ("1,a / 2", {}, "line 3: there are 1 fields, but line 1 has 2"),
        ('1,"a\nb" / 2,b,c', {}, "line 4: there are 3 fields"),
        ('1,"a \\"b\\" c"', {}, "line 2: a quote"),
        ("1,a", {"column": "A"}, 'attributes.a: t.csv has no column "A"; it has "id", "a"'),
    ],
)
def test_a_node_table_that_reads_two_ways_or_none(text, spec, message):
    with pytest.raises(ag.InvalidArgumentError, match=message):
        ag.read_graph(items(f"id,a / {text}", {"a": spec}))


def test_a_row_without_an_id_is_not_taken_for_an_empty_row():
    with pytest.raises(ValueError, match="line 3: the id is missing"):
        ag.read_graph(items("id,unread / 1,a / ,b", None))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffid,a\r\nx,b c\r\ny,d\r",
        "Our items / Exported today, by Ann /  / a;id / b c;x / ; / d;y /  / ;",
        'id, a / x , b c / "y", "d"',
        "id\ta / x\tb c / id\ta / y\td",
        "id|a / x|b c / y|d",
        'id a / x "b c" / y d',
    ],
)
def test_the_names_show_the_header_and_the_separator(text):
    assert by_id(read(items(text))[0], "item", "a") == {"x": "b c", "y": "d"}


def test_a_file_without_a_header_and_a_long_separator():
    tables = items("5::A: B::1::2 / 9::C::3::4", {"a": 2, "x": [3, 4]}, id=1, separator="::")
    with pytest.raises(ValueError, match="set header = true or false"):
        ag.read_graph(tables)
    tables["nodes"]["item"]["header"] = False
    graph = ag.read_graph(tables)
    assert by_id(graph, "item", "a") == {5: "A: B", 9: "C"}
    assert by_id(graph, "item", "x") == {5: [1, 2], 9: [3, 4]}


@pytest.mark.parametrize("ids", [[1, 2, 3], [1, 5, 9], [-7, 5, 2**50], list("abc")], ids=str)
def test_edges_to_ids_that_the_node_table_lacks(ids):
    a, b, c = ids
    lacking = "d" if a == "a" else 4
    tables = items(f"id,a / {c},3.5 / {a},1.5 / {b},2.5")
    text = f"u,i,r / ann,{b},x / bob,,y / cy,{lacking},z / ann,{a},w / cy,{lacking},v"
    tables["edges"] = [rates(text, attributes=["r"])]
    place = f'e.csv, line 4: dst "{lacking}" is not in the table of "item"'
    with pytest.raises(ValueError, match=f"{place}.*unknown_ids"):
        ag.read_graph(tables)

    tables["nodes"]["item"]["unknown_ids"] = "drop"
    graph, notes = read(tables)
    assert edges_of(graph, "rates", "r") == [("ann", b, "x"), ("ann", a, "w")]
    assert 'e.csv, line 3: dst is missing; such rows (1 in all) give no edge of "rates"' in notes
    assert f"{place}; such rows (2 in all)" in notes

    tables["nodes"]["item"]["unknown_ids"] = "add"
    graph, notes = read(tables)
    assert [dst for _, dst in edges_of(graph, "rates")] == [b, lacking, a, lacking]
    np.testing.assert_equal(by_id(graph, "item", "a"), {a: 1.5, b: 2.5, c: 3.5, lacking: np.nan})
    assert '1 of the 4 nodes of "item" have no row' in notes


def test_rows_without_ids_are_the_nodes_in_order():
    np.save("x.npy", x := np.eye(3, dtype=np.float32))
    tables = items("a,b / 7,z / , / 9,y", {"a": {"missing": 0}}, id=None, features="x.npy")
    tables["edges"] = [rates("u,i / 50,2 / 60,0")]
    graph, notes = read(tables)
    assert "nodes.item has no id, so edges name its rows by number" in notes
    assert graph.get_features("a", [0, 1, 2], node_type="item").tolist() == [7, 0, 9]
    assert np.array_equal(graph.get_features("x", [0, 1, 2], node_type="item"), x)
    assert graph.edges().tolist() == [[0, 1], [2, 0]]
    tables["edges"] = [rates("u,i / 50,3")]
    with pytest.raises(ValueError, match='line 2: dst "3" is not the number of a row'):
        ag.read_graph(tables)


def test_several_tables_of_one_edge_type():
    pd.DataFrame({"who": [2], "what": [8], "stars": np.int8(-3)}).to_parquet("old.parquet")
    old = {"file": "old.parquet", "type": RATES, "src": "who", "dst": "what"}
    new = rates("i,u,r / 9,1,4", attributes=["r"])
    graph = ag.read_graph({"edges": [old | {"attributes": {"r": "stars"}}, new]})
    assert edges_of(graph, "rates", "r") == [(2, 8, -3), (1, 9, 4)]
    with pytest.raises(ValueError, match=r"edges\[1\]: .* the same attributes"):
        ag.read_graph({"edges": [old, new]})


@pytest.mark.parametrize("format", ["csv", "edges"])
def test_a_folder_of_parts(tmp_path, format):
    (tmp_path / "log").mkdir()
    for name in "_SUCCESS", "part-1.csv":
        (tmp_path / "log" / name).touch()
    file("u,i / 5,6", "log/part-10.csv")
    edges = rates("u,i / 1,2 / 3,4", "log/part-2.csv", format=format) | {"file": "log"}
    assert edges_of(ag.read_graph({"edges": [edges]}), "rates") == [(1, 2), (3, 4), (5, 6)]


def test_a_part_that_starts_with_a_bad_quote_is_not_taken_for_empty():
    parts = [file("ann,x", "1.csv"), file(r'"\"bob\"",y / cy,z', "2.csv")]
    edges = {"file": parts, "type": RATES, "src": 1, "dst": 2, "header": False, "separator": ","}
    with pytest.raises(ValueError, match=r"2\.csv, line 1: a quote"):
        ag.read_graph({"edges": [edges]})


def test_one_column_without_ids_loses_no_row():
    with pytest.raises(ValueError, match="line 3: a blank line may be a missing value"):
        ag.read_graph(items("a / x /  / y", id=None))
    with pytest.raises(ValueError, match="line 3: this may be a value or a repeat of the header"):
        ag.read_graph(items("a / x / a / y", id=None))
    graph, _ = read(items('a / x / "" / "a" / y / ', id=None))
    assert graph.get_features("a", np.arange(4), node_type="item") == ["x", "", "a", "y"]


def test_text_is_not_cut_at_a_space():
    with pytest.raises(ValueError, match="line 3: there are 3 fields, but the header has 2"):
        ag.read_graph(items("id a / 1 Heat / 2 Toy Story"))


@pytest.mark.parametrize("dst", [[0, 1, 2, 3], [3, 0, 3, 1]])
@pytest.mark.parametrize("src", [[0, 0, 1, 3], [2, 0, 2, 0]])
def test_times_that_are_in_order_already_give_the_same_indexes(tmp_path, src, dst):
    frame = pd.DataFrame({"u": src, "i": dst, "t": [1, 1, 2, 5]})
    edges = {"file": frame, "type": ["node", "to", "node"], "src": "u", "dst": "i", "time": "t"}
    ag.convert({"nodes": {"node": {"count": 4}}, "edges": [edges]}, "read")
    ag.Graph.from_edges(4, src, dst, timestamps=frame.t.to_numpy()).save("built")
    assert contents(tmp_path / "read") == contents(tmp_path / "built")


@pytest.mark.parametrize("index", ["in", "out", "both"])
@pytest.mark.parametrize("served", [False, True])
def test_the_reverse_follows_live_writes(tmp_path, serve, index, served):
    text = "u,i,t,r / ann,bob,5,-1.5 / cy,cy,3,2"
    follows = rates(text, type=["user", "follows", "user"], time="t", attributes=["r"])
    summary = ag.convert({"edges": [follows | {"reverse": "followed_by"}]}, "out", index=index)
    assert (summary.format, summary.edges_read, summary.reverses_added) == ("tables", 2, 2)
    path = tmp_path / "out"
    with ag.connect(serve(path).address) if served else ag.DynamicGraph.open(path) as live:
        ann, bob, cy = (ag.External([name]) for name in ("ann", "bob", "cy"))
        live.insert_edges(bob, cy, timestamps=[9], r=[4.0], edge_type="follows")
        live.delete_edges(cy, cy, edge_type="follows")
        assert edges_of(live, "followed_by", "time", "r") == [
            ("bob", "ann", 5, -1.5),
            ("cy", "bob", 9, 4),
        ]
        assert live.has_edges(bob, ann, "followed_by").all()


def test_text_follows_its_edge_through_undirected_and_dedupe():
    edges = rates("u,i,r / 1,2,a / 1,2,bb / 3,3,c", type=["n", "to", "n"], attributes=["r"])
    graph = ag.read_graph({"edges": [edges], "undirected": True}, dedupe=True)
    assert edges_of(graph, "to", "r") == [(1, 2, "a"), (3, 3, "c"), (2, 1, "a")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "reverse =",
            "revers =",
            r'line 14, edges\[0\].revers: the key "revers" is unknown.*reverse',
        ),
        ('["tag"]', '[\n"tag",\n]\nwieght = 1', r"line 25, edges\[1\].wieght: "),
        ("split =", "spilt =", "line 5, nodes.movie.attributes.genres.spilt: "),
        ("[nodes.movie]", "[node.movie]", 'line 2, node: the key "node" is unknown'),
        ('file = "tags.csv"', "", r'line 16, edges\[1\]: the key "file" is missing'),
        ("reverse = true", "reverse = 1", "line 14.*must be true or false"),
        ('["user", "tags", "movie"]', '"tags"', r"line 18, edges\[1\].type: this must be such as"),
        ('id = "movieId"', "id = 2024-01-01", "line 4.*cannot be a date"),
        ('id = "movieId"', "id = movieId", "not valid TOML.*line 4"),
    ],
)
def test_a_mistake_in_the_description(tmp_path, old, new, message):
    text = "\ufeff" + MOVIELENS.replace(old, new).replace("\n", "\r\n")
    (tmp_path / "graph.toml").write_bytes(text.encode())
    with pytest.raises(ag.InvalidArgumentError, match=message):
        ag.convert("graph.toml", "out")
    assert not (tmp_path / "out").exists()


def test_the_flags_choose_columns_of_the_files_in_a_description():
    tables = {"nodes": {"item": {"labels": file("stars,sku / 4,9 / 5,7")}}}
    tables["edges"] = [rates("u,i / 1,7 / 1,9")]
    graph, _ = read(tables, id_column="sku", label_column="stars")
    assert by_id(graph, "item", "y") == {7: 5, 9: 4}


def test_a_file_that_is_absent():
    with pytest.raises(ag.NotFoundError, match=r"none\.toml"):
        ag.read_graph("none.toml")
    with pytest.raises(ag.NotFoundError, match=r"none\.csv"):
        ag.read_graph({"nodes": {"a": {"file": "none.csv", "id": "id"}}})


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("# votes / 5\t3 / 3\t9 # late", ["--undirected", "--num-nodes=12"]),
        ('Title / ,"so ""me"",one",to,weight / 0,ann,bob,2 / 1,bob,cy,.5', ["--header=yes"]),
        ("a likes b / b sees c / a likes b", ["--columns=src:x y,relation,dst:z", "--dedupe"]),
        ("src,dst,time / 70,9,2024-01-01 / 9,9,2023-01-01", ["--time-unit=ms", "--ids=map"]),
        ("0 1 / 1 2", ["--features=x.csv", "--labels=x.csv", "--dtype=f16"]),
        (
            "1::2::5.25 / 3::1::7",
            ["--separator=::", "--first-id=1", "--columns=src,dst,time", "--time-unit=ms"],
        ),
        ("ann bob / #cats bob", ["--comments=no"]),
        (None, ["--columns=src=b:user,dst=a:item"]),
    ],
)
def test_the_printed_tables_give_the_same_graph(tmp_path, text, flags):
    file("id,age,label / 2,50,b / 0,10,a / 1,30,b", "x.csv")
    pd.DataFrame({"a": [1, 2**40], "b": ["x", "y"]}).to_parquet("e.parquet")
    source = file(text) if text else "e.parquet"
    printed = run("aethergraph", "convert", source, "--print-tables", *flags)
    assert printed.stderr == ""
    assert len(tomllib.loads(printed.stdout)["edges"]) == 1
    (tmp_path / "other").mkdir()
    (tmp_path / "other/graph.toml").write_text(printed.stdout)
    assert run("aethergraph", "convert", source, "guessed", *flags).returncode == 0
    ag.convert("other/graph.toml", "said")
    assert contents(tmp_path / "said") == contents(tmp_path / "guessed")


def test_what_is_no_table_is_not_printed_as_one():
    file("%%MatrixMarket matrix coordinate pattern general / 2 2 1 / 1 2", "m.txt")
    result = run("aethergraph", "convert", "m.txt", "--print-tables")
    assert (result.returncode, result.stdout) == (1, "")
    assert "--print-tables is for" in result.stderr


def test_a_quoted_line_break_may_follow_what_looks_like_a_comment():
    graph, _ = read(items('id,a / #cats,"one\ntwo" / x # y,"three\nfour"'))
    assert by_id(graph, "item", "a") == {"#cats": "one\ntwo", "x # y": "three\nfour"}
