"""Files that could give a wrong graph in silence. Each is read rightly, noted or refused."""

import struct
import warnings
from decimal import ROUND_FLOOR, Decimal

import networkx
import numpy as np
import pandas as pd
import pytest
from support import run

import aethergraph as ag

CHAIN = "0 1 / 1 2"


@pytest.fixture
def read(tmp_path):
    """Imports texts in which " / " ends a line."""

    def file(name, text):
        (tmp_path / name).write_text(text.replace(" / ", "\n") + "\n")
        return tmp_path / name

    def read(edges, name="edges.txt", *, x=None, y=None, both=None, **options):
        if x or both:
            options["features"] = file("x.csv", x or both)
        if y or both:
            options["labels"] = file("y.csv", y) if y else options["features"]
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always")
            graph = ag.read_graph(file(name, edges), **options)
        return Result(graph, "\n".join(str(note.message) for note in notes))

    return read


class Result:
    def __init__(self, graph, notes):
        self.graph, self.notes = graph, notes

    def __getitem__(self, name):
        return self.graph.get_features(name, range(self.graph.num_nodes)).tolist()

    @property
    def named_edges(self):
        src, dst = (self.graph.external_ids(end).tolist() for end in self.graph.edges())
        return list(zip(src, dst, strict=True))

    @property
    def times(self):
        edges = range(self.graph.num_edges)
        return self.graph.get_features("time", edges, edge_type=self.graph.edge_types[0]).tolist()


def refused(match):
    return pytest.raises(ag.InvalidArgumentError, match=match)


@pytest.mark.parametrize(
    ("table", "column"),
    [
        ("nid,age / 2,50 / 0,10 / 1,30", "nid"),
        ("age,nid / 50,2 / 10,0 / 30,1", "nid"),
        ("konto;age / 2.0;50 / 0.0;10 / 1.0;30", "konto"),
        (",nid,age / 0,2,50 / 1,0,10 / 2,1,30", "nid"),
        ("2,50 / 0,10 / 1,30", 1),
    ],
)
def test_an_unrecognised_id_column_must_be_named(read, table, column):
    with refused("--id-column"):
        read(CHAIN, x=table)
    assert read(CHAIN, x=table, id_column=column)["x"] == [[10], [30], [50]]


def test_what_only_may_be_an_id_column(read):
    assert read(CHAIN, x="rank,a / 2,5 / 0,1 / 1,3", id_column="none")["x"][0] == [2, 5]
    assert '"nid" may hold' in read(CHAIN, x="nid,a / 0,5 / 1,1 / 2,3").notes
    assert '"nid" may hold' in read(CHAIN, x="nid,a / 7,5 / 1,1 / 2,3 / 0,0").notes
    assert read(CHAIN, x="a,b / 1,0 / 0,1 / 1,1", y="2 / 0 / 1").notes == ""
    with refused("--id-column"):
        read(CHAIN, y="nid,age,label / 2,50,1 / 0,10,0 / 1,30,0")
    with refused('no column "nod".*"nid", "a"'):
        read(CHAIN, x="nid,a / 0,5", id_column="nod")
    with refused("--id-column needs"):
        read(CHAIN, id_column="nid")


def test_an_id_column_is_found_across_blocks(read):
    nodes = np.roll(np.arange(200_000), 1)
    with refused("--id-column"):
        read(CHAIN, x="n,a / " + " / ".join(f"{node},0.5" for node in nodes))


@pytest.mark.parametrize("labels", ["7 / 8 / 9", "id,label / 2,9 / 1,8 / 0,7"])
def test_the_id_column_may_be_in_one_of_two_files(read, labels):
    result = read(CHAIN, x="nid,a / 2,5 / 0,1 / 1,3", y=labels, id_column="nid")
    assert (result["x"], result["y"]) == ([[1], [3], [5]], [7, 8, 9])


def test_the_label_column(read):
    table = "id,age,churned / 1,30,0 / 0,10,1 / 2,50,1"
    with refused("--label-column"):
        read(CHAIN, both=table)
    result = read(CHAIN, both=table, label_column="churned")
    assert (result["x"], result["y"]) == ([[10], [30], [50]], [1, 0, 1])
    assert read(CHAIN, y="1 5 0 / 0 5 1 / 2 5 1", id_column=1, label_column=3)["y"] == [1, 0, 1]
    with refused("both the labels and the ids"):
        read(CHAIN, y=table, label_column="id")


@pytest.mark.parametrize("header", ["userId,movieId", "customer,book", "from_user,to_shop"])
def test_two_id_spaces_get_a_note(read, header):
    notes = read(f"{header} / 1,1 / 2,1").notes
    assert "one node type" in notes
    columns = notes.split('"')[-2]
    result = read(f"{header} / 1,1 / 2,1", columns=columns)
    assert (result.graph.node_types, result.notes) == (["TYPE1", "TYPE2"], "")


@pytest.mark.parametrize(
    "header", ["source,target", "user1,user2", "fromUserId,toUserId", "follower_id,followee_id"]
)
def test_one_id_space_gets_none(read, header):
    assert read(f"{header} / 1,1 / 2,1").notes == ""


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
@pytest.mark.parametrize("tag", ["#cats", "%20a", "#猫", "#_"])
@pytest.mark.parametrize("place", [0, 1])
def test_an_id_like_a_comment(read, separator, tag, place):
    edges = [("ann", "bob"), ("bob", tag)]
    edges.insert(place, (tag, "bob"))
    text = " / ".join(map(separator.join, edges))
    with refused(f"line {place + 1}.*--comments"):
        read(text)
    assert read(text, comments=False).named_edges == edges
    assert read(text, comments=True).graph.num_edges == 2


def test_comments_among_string_ids(read):
    assert read("# my graph / ann bob / # a note / bob cy").graph.num_edges == 2
    assert "--comments no" in read("#cats dogs / ann bob").notes
    with refused("--comments"):
        read("ann bob / #cats bob ann", format="adjacency")


def test_ids_from_one(read):
    edges, labels = "1, 2 / 2, 3", "7 / 8 / 9 / 6"
    result = read(edges, y=labels, first_id=1)
    assert (result["y"], result.graph.edges().tolist()) == ([7, 8, 9, 6], [[0, 1], [1, 2]])
    assert result.notes == ""
    assert "--first-id 1" in read(edges, y=labels).notes
    assert read(edges, y=labels, first_id=0).notes == ""
    assert read(edges, y="id,y / 3,9 / 1,7 / 2,8", first_id=1)["y"] == [7, 8, 9]
    assert read(edges, first_id=1, num_nodes=5).graph.num_nodes == 5
    with refused("--first-id 1"):
        read(edges, y="7 / 8 / 9")
    with pytest.raises(ag.OutOfRangeError, match=r"line 1.*counted from 1"):
        read(CHAIN, first_id=1)
    with refused("--first-id"):
        read(edges, first_id=1, ids="map")


def test_no_header_with_ids_and_a_class(read):
    table = "1033 0 1 Theory / 35 1 0 Rules"
    for options in [{}, {"id_column": 1, "label_column": 4}]:
        result = read("1033 35", both=table, ids="map", **options)
        assert (result["x"], result["y"]) == ([[1, 0], [0, 1]], [0, 1])
    assert read("1033 35", both=table)["y"][1033] == 1
    assert read("b a", both="b 0 1 Theory / a 1 0 Rules")["x"] == [[1, 0], [0, 1]]
    assert read("1033 35", x=table, id_column=1, ids="map")["x"] == [[1, 0], [0, 1]]
    with refused("--id-column none"):
        read("0 1", both="30 1 Theory / 40 0 Rules")
    assert read("0 1", both="30 1 Theory / 40 0 Rules", id_column="none")["x"][0] == [30, 1]


@pytest.mark.parametrize("names", [["Up", "7.30", "Heat"], ["7.30", "Up", "Heat"], ["", "1", "Up"]])
def test_a_text_column_with_a_number_is_left_out(read, tmp_path, names):
    frame = pd.DataFrame({"id": [0, 1, 2], "name": names, "a": [4, 5, 6]})
    frame.to_parquet(tmp_path / "x.parquet")
    for result in [
        read(CHAIN, x=frame.to_csv(index=False)),
        read(CHAIN, features=tmp_path / "x.parquet"),
    ]:
        assert result["x"] == [[4], [5], [6]]
        assert 'left out of the features: "name"' in result.notes


@pytest.mark.parametrize("cells", ["x 1 2", "1 x 2", "? ? 2", "1,234.5 2,345.5 7"])
def test_a_column_of_numbers_with_a_word_is_refused(read, cells):
    with refused("column 3"):
        read(CHAIN, x="id;a;b / " + " / ".join(f"{i};1;{c}" for i, c in enumerate(cells.split())))


@pytest.mark.parametrize(
    "table",
    [
        "A report, / , / 1,2 / 3,4 / 5,6",
        "id,a,b / -,(kg),- / 0,1,2 / 1,3,4 / 2,5,6",
        ",2023,2024 / 2,5,6 / 0,1,2 / 1,3,4",
    ],
)
def test_what_spreadsheets_put_above_the_rows(read, table):
    assert read(CHAIN, x=table)["x"] == [[1, 2], [3, 4], [5, 6]]


def test_a_missing_first_value_makes_no_header(read):
    for table in [",2 / 3,4 / 5,6", ",0.5,1 / 1,4,4 / 0,6,6"]:
        x = read(CHAIN, x=table)["x"]
        assert (np.isnan(x).sum(), len(x)) == (1, 3)


def test_more_forms_of_spreadsheets(read):
    assert read("0 1", x="NID,A / 1,4 / 0,3", id_column="nid")["x"] == [[3], [4]]
    with refused("column 3"):
        read(CHAIN, x="id;a;b / 0;1;1\u00a0250,5 / 1;1;2,5 / 2;1;3\u00a0000")
    with refused('only text.*"Up"'):
        read(CHAIN, x="id,name / 0,Up")


def test_a_totals_row_is_named(read):
    assert '"Total"' in read("ann bob", x="id,a / ann,1 / bob,2 / Total,3").notes
    lone = " / ".join(f"lone{i},0" for i in range(30))
    assert '"Total"' in read("ann bob", x=f"id,a / ann,1 / {lone} / Total,3").notes
    with refused('"Total"'):
        read(CHAIN, x="id,a / 0,1 / 1,2 / 2,0 / Total,3")


def test_typed_headers(read):
    result = read(":START_ID,role,:END_ID,:TYPE / ann,Lead,m1,ACTED_IN")
    assert (result.named_edges, result.graph.edge_types[0][1]) == ([("ann", "m1")], "ACTED_IN")
    graph = read("m:END_ID(Movie),weight:float,:START_ID(Person),:TYPE / 1,0.5,1,SAW").graph
    assert graph.edge_types == [("Person", "SAW", "Movie")]
    assert graph.get_features("edge_weight", [0], edge_type="SAW").tolist() == [0.5]
    graph = read(":START_ID,:END_ID / a,b", columns="src=:END_ID:x,dst=:START_ID").graph
    assert graph.external_ids([0], "x").tolist() == ["b"]
    assert read("~id,~from,~to,~label / e1,a,b,knows").graph.edge_types[0][1] == "knows"
    result = read("ann bob", both="age:int,name:ID,:LABEL / 2,bob,B / 1,ann,A")
    assert (result["x"], result["y"]) == ([[1], [2]], [0, 1])


@pytest.mark.parametrize(("unit", "digits"), [("s", 0), ("ms", 3), ("us", 6), ("ns", 9)])
def test_fractional_seconds(read, unit, digits):
    times = ["5", "1289241911.72836", "1700000000.999999999", "-0.0005", "1.2892419115e+09", "7.0"]
    text = " / ".join(f"0 1 {time}" for time in times)
    exact = [int(Decimal(time).scaleb(digits).to_integral(ROUND_FLOOR)) for time in times]
    assert read(text, columns="src,dst,time", time_unit=unit).times == exact


def test_whole_seconds_beside_fractions(read):
    whole = "src,dst,time / " + "0,1,2 / " * 300_000
    times = read(whole + "0,1,2.5", time_unit="ms").times
    assert (times[0], times[-1]) == (2000, 2500)
    result = read("src,dst,time / 0,1,2", time_unit="ms")
    assert (result.times, "as they are" in result.notes) == ([2], True)
    with refused("line 2.*--time-unit"):
        read("src,dst,time / 0,1,2.5")
    for text in ["0,1,2.5 / 0,1,2024-01-31", "0,1,2024-01-31 / 0,1,2.5"]:
        with refused("dates"):
            read(text, columns="src,dst,time", time_unit="ms")


@pytest.mark.parametrize("separator", ["::", "|", " | ", ":", "#", "\x01", "¦", "|~|"])
def test_other_separators(read, separator):
    text = "1,2,5 / 2,0,6".replace(",", separator)
    with refused("--separator"):
        read(text)
    result = read(text, separator=separator, columns="src,dst,time")
    assert (result.graph.edges().tolist(), result.times) == ([[1, 2], [2, 0]], [5, 6])
    text = 'from,note,to / "a b","two,\nlines",c d'.replace(",", separator)
    assert read(text, separator=separator).named_edges == [("a b", "c d")]


def test_a_separator_or_a_part_of_an_id(read):
    with refused(r"--separator '\|'"):
        read("ann lee|bob ray / bob ray|cy fox")
    assert read("gi|1 gi|2").named_edges == [("gi|1", "gi|2")]
    assert read("Gene::1\tDrug::2").named_edges == [("Gene::1", "Drug::2")]
    assert read("a b\tc", separator="tab").named_edges == [("a b", "c")]
    for table in ["id::a / 1::4 / 0::3", "id,a,tags / 1,4,x::y / 0,3,z::y"]:
        assert read("0::1", x=table, separator="::")["x"] == [[3], [4]]
    with refused("cannot be a separator"):
        read(CHAIN, separator="comma")


def test_a_quoted_id_keeps_its_spaces(read):
    result = read('src,dst / " a","a " / a , "a "')
    assert result.named_edges == [(" a", "a "), ("a", "a ")]
    result = read('" src","dst ",time / " 1","0 "," 1970-01-02 "')
    assert (result.graph.edges().tolist(), result.times) == ([[1], [0]], [86400])


def save_npz(_, path):
    with path.open("wb") as file:
        np.savez(file, edges=np.eye(2))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("GraphML", networkx.write_graphml),
        ("GML", networkx.write_gml),
        ("GEXF", networkx.write_gexf),
        ("Pajek", networkx.write_pajek),
        ("DOT", lambda _, path: path.write_text("digraph g {\na b\n}\n")),
        ("DIMACS", lambda _, path: path.write_text("c a graph\np sp 2 1\na 1 2 5\n")),
        ("METIS", lambda _, path: path.write_text("% a ring\n3 3\n2 3\n1 3\n1 2\n")),
        ("zip", save_npz),
    ],
)
def test_another_format_is_refused_by_name(tmp_path, name, write):
    write(networkx.path_graph(3), tmp_path / "g.graph")
    with refused(name):
        ag.read_graph(tmp_path / "g.graph")


def test_an_edge_list_named_like_metis(read):
    assert read(CHAIN, "g.graph").graph.num_edges == 2
    assert read("3 3 / 2 3", "g.graph", format="edges").graph.num_edges == 2


@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<f4', 'shape': (3, 2), 'fortran_order': True}",
        "{'shape':(3L,2L),'fortran_order':True ,'descr':'<f4'}",
        '{"descr": "<f4", "fortran_order": True, "shape": (3, 2)}',
    ],
)
def test_npy_headers_of_other_writers(read, tmp_path, header):
    def write(header):
        start = b"\x93NUMPY\1\0" + struct.pack("<H", 118) + header.ljust(118).encode()
        (tmp_path / "x.npy").write_bytes(start + np.arange(6, dtype="<f4").tobytes())
        return tmp_path / "x.npy"

    assert read(CHAIN, features=write(header))["x"] == [[0, 3], [1, 4], [2, 5]]
    with pytest.raises(ag.CorruptDataError, match="fortran_order"):
        read(CHAIN, features=write(header.replace("True", "1")))


def test_the_flags(tmp_path):
    (tmp_path / "e").write_text("1::2\n")
    (tmp_path / "n").write_text("k::a::b\n2::5::#x\n1::4::#y\n")
    flags = "--separator :: --first-id 1 --id-column k --label-column b --comments no"
    files = "--features", "n", "--labels", "n"
    run("aethergraph", "convert", "e", "out", *files, *flags.split(), cwd=tmp_path)
    result = Result(ag.Graph.load(tmp_path / "out"), "")
    assert (result["x"], result["y"]) == ([[4], [5]], [1, 0])
