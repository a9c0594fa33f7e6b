"""A SQLite database as a graph, with no description."""

import contextlib
import sqlite3

import numpy as np
import pandas as pd
import pytest
from support import run
from support.tables import by_id, contents, edges_of, read

import aethergraph as ag

ODD = '''
CREATE TABLE "order ""x""" ("the id" TEXT PRIMARY KEY COLLATE NOCASE, "größe.cm" REAL)
  WITHOUT ROWID;
INSERT INTO "order ""x""" VALUES ('007', 0.1), ('7', NULL), ('abc', 2);
CREATE TABLE line (o REFERENCES "ORDER ""X""", n INT, code TEXT UNIQUE, PRIMARY KEY (o, n));
INSERT INTO line VALUES ('007', 1, 'p'), ('ABC', 2, 'q'), ('a|b', 3, 'r');
CREATE TABLE refund (
  o, n, code REFERENCES line (code), lost REFERENCES nowhere, rowid TEXT,
  FOREIGN KEY (o, n) REFERENCES line
);
INSERT INTO refund VALUES
  ('a|b', 3, 'q', 1, 'x'), ('007', NULL, 'z', 2, 'y'), ('007', 9, NULL, 3, 'z');
CREATE TABLE staff (
  id INTEGER PRIMARY KEY, boss INT REFERENCES staff, hired DATE, seen DATETIME, ok BOOLEAN,
  mixed, photo BLOB, twice INT AS (id * 2)
);
INSERT INTO staff VALUES
  (10, NULL, '1970-01-02', 'today', 1, 5, x'00'), (500, 10, NULL, '1970-01-02', 0, 'five', NULL);
CREATE TABLE device (id BLOB PRIMARY KEY, twin REFERENCES device);
INSERT INTO device VALUES (x'00ff', x'0010'), (x'0010', NULL);
CREATE TABLE sloppy (id TEXT PRIMARY KEY);
INSERT INTO sloppy VALUES (NULL), ('a');
CREATE TABLE unused (id INTEGER PRIMARY KEY, name TEXT, staff REFERENCES staff);
CREATE VIEW bosses AS SELECT boss FROM staff;
CREATE VIRTUAL TABLE search USING fts5(body);
'''


def database(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def test_chinook_is_what_pandas_finds(public_data, tmp_path, host):
    path = public_data / "chinook/chinook.sqlite"
    result = run("aethergraph", "convert", path, tmp_path / "out")
    assert "15607 nodes, 66488 edges" in result.stdout
    assert 'table "Employee", row 1: dst is missing' in result.stderr
    graph, relations = host(tmp_path / "out"), []
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:

        def query(sql):
            return pd.read_sql(sql, connection)

        tables = query("SELECT name FROM sqlite_master WHERE type = 'table'").name
        assert sorted(graph.node_types) == sorted(tables)
        for table in tables:
            frame = query(f"SELECT * FROM {table}")
            key = list(query(f"PRAGMA table_info({table})").query("pk > 0").name)
            ids = frame[key[0]] if len(key) == 1 else frame[key].astype(str).agg("|".join, axis=1)
            frame = frame.set_index(ids.rename(None))
            foreign = query(f"PRAGMA foreign_key_list({table})")
            for column, parent in zip(foreign["from"], foreign["table"], strict=True):
                pairs = sorted(frame[column].dropna().astype(int).items())
                assert sorted(edges_of(graph, (table, f"f2p_{column}", parent))) == pairs
                back = edges_of(graph, (parent, f"rev_f2p_{column}", table))
                assert sorted((child, parent) for parent, child in back) == pairs
                relations.append(len(pairs))
            others = frame.drop(columns=[*key, *foreign["from"]])
            assert list(graph.schema.types[table].attributes) == list(others)
            for name, values in others.items():
                if name.endswith("Date"):
                    values = pd.to_datetime(values).dt.as_unit("s").astype(np.int64)
                assert by_id(graph, table, name) == values.fillna("").to_dict()
    assert (graph.num_nodes, sum(relations), len(graph.edge_types)) == (15_607, 33_244, 22)


def test_keys_of_every_kind(tmp_path):
    graph, notes = read(database(tmp_path / "odd? #1 100%.db", ODD))
    order = 'order "x"'
    assert graph.node_types == ["device", "line", order, "refund", "sloppy", "staff", "unused"]
    assert edges_of(graph, ("line", "f2p_o", order)) == [("007|1", "007"), ("ABC|2", "abc")]
    assert edges_of(graph, "f2p_o_n") == [(1, "a\\|b|3")]
    assert edges_of(graph, "f2p_code") == [(1, "ABC|2")]
    assert edges_of(graph, "f2p_boss") == [(500, 10)]
    assert edges_of(graph, "rev_f2p_boss") == [(10, 500)]
    assert edges_of(graph, "f2p_twin") == [("00ff", "0010")]
    assert graph.edges("f2p_staff").size == 0
    assert by_id(graph, "sloppy", "id") == {1: "", 2: "a"}
    assert by_id(graph, "refund", "rowid") == {1: "x", 2: "y", 3: "z"}
    assert by_id(graph, "line", "n") == {"007|1": 1, "ABC|2": 2, "a\\|b|3": 3}
    np.testing.assert_equal(by_id(graph, order, "größe.cm"), {"007": 0.1, "7": np.nan, "abc": 2})
    staff = graph.schema.types["staff"].attributes
    assert {name: list(by_id(graph, "staff", name).values()) for name in staff} == {
        "hired": [86400, -(2**63)],
        "seen": ["today", "1970-01-02"],
        "ok": [True, False],
        "mixed": ["5", "five"],
        "twice": [20, 1000],
    }
    assert staff["ok"].dtype == "bool"
    for note in [
        'left out: "bosses", "search"',
        'foreign key of "lost" gives no edges',
        'row 3: dst "007|9" is not in the table of "line"',
        'column "photo" was left out',
        'column "mixed" has both numbers and text',
        'table "sloppy": its primary key has nulls',
    ]:
        assert note in notes


def test_the_printed_tables_give_the_same_graph(tmp_path):
    path = database(tmp_path / "shop", ODD)
    printed = run("aethergraph", "convert", path, "--print-tables").stdout
    (tmp_path / "graph.toml").write_text(printed)
    assert ag.convert(path, tmp_path / "guessed").format == "sqlite"
    ag.convert(tmp_path / "graph.toml", tmp_path / "said")
    assert contents(tmp_path / "said") == contents(tmp_path / "guessed")


def test_the_printed_tables_keep_the_choice_of_ids(tmp_path):
    path = database(tmp_path / "db", "CREATE TABLE t (id INTEGER PRIMARY KEY)")
    printed = run("aethergraph", "convert", path, "--print-tables", "--ids=keep")
    assert 'ids = "keep"' in printed.stdout


def test_a_database_in_wal_mode_is_read_as_of_one_moment(tmp_path):
    path, written = tmp_path / "shop.sqlite", []
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE a (id INTEGER PRIMARY KEY);
            CREATE TABLE b (id INTEGER PRIMARY KEY, a REFERENCES a);
            INSERT INTO a VALUES (1);
            INSERT INTO b VALUES (1, 1);
        """)
        assert (tmp_path / "shop.sqlite-wal").stat().st_size > 0

        def write_meanwhile(stage, done):
            written.append(stage)
            writer.execute("INSERT INTO b (a) VALUES (1)")

        graph = ag.read_graph(path, progress=write_meanwhile)
        assert "reading nodes" in written
        assert (graph.num_nodes, graph.num_edges) == (2, 2)
    assert ag.read_graph(path).num_nodes == 2 + len(written)


def test_a_description_takes_a_table_or_a_query(tmp_path):
    path = database(tmp_path / "shop.db", ODD)
    before = path.read_bytes()

    def staff(**keys):
        return ag.read_graph({"nodes": {"s": {"file": path, "id": "id"} | keys}}, time_unit="s")

    graph = staff(query="SELECT * FROM staff WHERE ok;", time="hired")
    assert by_id(graph, "s", "time") == {10: 86400}
    for keys, message in [
        ({}, "set table or query"),
        ({"table": "stuff"}, "no such table: stuff"),
        ({"query": 'SELECT "ide" AS id FROM staff'}, "no such column"),
        ({"query": "DELETE FROM staff RETURNING id"}, "one SELECT"),
        ({"query": "SELECT 1 AS id; SELECT 2"}, "one SELECT"),
    ]:
        with pytest.raises(ag.InvalidArgumentError, match=message):
            staff(**keys)
    assert path.read_bytes() == before


def test_a_damaged_database_and_a_text_file_of_its_name(tmp_path):
    whole = database(tmp_path / "whole.db", ODD).read_bytes()
    (path := tmp_path / "cut.db").write_bytes(whole[:8192])
    with pytest.raises(ValueError, match=r"cut\.db: SQLite says"):
        ag.read_graph(path)
    path.write_text("0 1\n" * 256)
    assert ag.read_graph(path).num_edges == 256
