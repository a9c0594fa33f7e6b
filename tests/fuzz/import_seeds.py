"""Valid inputs for the importer. FuzzImport, in imports.cc, says what the names of files mean."""

import contextlib
import gzip
import io
import json
import sqlite3

import numpy as np
import pyarrow

TEXTS = {
    "e.txt": "# A comment\n0 1\n1 2\n2 0\n",
    "e.csv": '\ufeffsrc;dst;weight;time\r\n"a b";c;0,5;2020-01-02T03:04:05.5+01:00\r\n',
    "e.tsv": "10\t900000000000\t0.5\t7\tlikes\n3.0\t4\t2\t8\tbuys\n",
    "f.txt": ",# A line with no fields\n1,3\n",
    "e.adj": '0: 1 2\n1,"[2, 0]"\n3\n',
    "e.mtx": "%%MatrixMarket matrix coordinate real symmetric\n% c\n3 3 2\n2 1 0.5\n3 3 1\n",
}
SHOP = """\
CREATE TABLE a (id INTEGER PRIMARY KEY, name TEXT UNIQUE COLLATE NOCASE, ok BOOL, at DATE)
CREATE TABLE b (a REFERENCES a, n REFERENCES a (name), x REAL, y, z BLOB)
INSERT INTO a VALUES (7, 'Ann', 1, '2024-01-31'), (9007199254740993, 'é', 0, NULL)
INSERT INTO b VALUES (7, 'ann', 9.5, 'w', x'00ff'), (8, NULL, NULL, 3, NULL)
"""
KEYS = """\
CREATE TABLE p (i, j TEXT, g AS (i + 1), PRIMARY KEY (i, j)) WITHOUT ROWID
CREATE TABLE "c d" (k BLOB PRIMARY KEY, i, j, big, FOREIGN KEY (i, j) REFERENCES p)
CREATE TABLE e (rowid, f PRIMARY KEY REFERENCES gone, s REFERENCES e)
CREATE VIEW v AS SELECT i FROM p
INSERT INTO p VALUES (1, 'a|b'), (2.5, 'c')
INSERT INTO "c d" VALUES (x'01', 1, 'a|b', 9007199254740993), (x'02', 3, NULL, NULL)
INSERT INTO e VALUES (1, NULL, CAST(x'ff' AS TEXT))
"""


def bundle(choice, files):
    return bytes([choice]) + b"\f\f".join(
        name.encode() + b"\n" + (text if isinstance(text, bytes) else text.encode())
        for name, text in files.items()
    )


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def npz(path, **arrays):
    return {f"{path}#{name}.npy": npy(np.asarray(array)) for name, array in arrays.items()}


def described(spec, files):
    return bundle(0, {"spec": json.dumps(spec)} | files)


def texts():
    edges = {"e.txt": TEXTS["e.txt"]}
    return [
        *(bundle(4 * (name == "e.tsv"), {name: text}) for name, text in TEXTS.items()),
        bundle(2, {"e.gz": gzip.compress(b"0,1\n1,0\n", mtime=0)}),
        bundle(0, {"e.zst": pyarrow.compress(b"0,1\n1,0\n", "zstd", asbytes=True)}),
        bundle(0, edges | {"x": "id,a,b\n0,1,2\n1,3,4\n2,5,6\n", "y": "cat\ndog\ncat\n"}),
        bundle(0, edges | {"x": npy(np.eye(3, dtype="f2")), "y": "0 1\n1 0\n2 1\n"}),
        bundle(0, edges | {"xy": "2 0 1 cat\n0 1 0 dog\n", "x": "nid,a,b\n0,x,2\n1,7,4\n"}),
        bundle(0, {"e.csv": ":START_ID(A),:END_ID(B),weight:float,:TYPE\n#a,b,1,r\n"}),
        bundle(4 + 16 + 32 + 64 + 128, {"e.dat": '1::"2"::0.5::1.25e3::#r\n2::1::1::-7::s\n'}),
    ]


def shards():
    ogb = {
        "edge": "0,1\n1,2\n",
        "num-node-list": "3\n",
        "num-edge-list": "2\n",
        "node-feat": "1\n2\n3\n",
    }
    counts = {"num_nodes_list": [2], "num_edges_list": [1]}
    binary = npz("g/raw/data.npz", edge_index=[[0], [1]], node_feat=np.eye(2), **counts)
    binary |= npz("g/raw/node-label.npz", node_label=[[0.0], [np.nan]])
    typed = npz("g/raw/num_nodes_dict.npz", a=[2], b=[1])
    for name, array in ("num_edges_dict", [1]), ("edge_index_dict", [[1], [0]]), ("edge_t", [5]):
        typed |= npz(f"g/raw/{name}.npz", a___r___b=array)
    typed |= npz("g/raw/node_feat.npz", a=np.eye(2, dtype=">f4"))
    typed_text = {
        "triplet-type-list": "a,r,b\n",
        "num-node-dict": "a,b\n2,1\n",
        "node-label/a/node-label": "1\nnan\n",
        "relations/a___r___b/edge": "1,0\n",
        "relations/a___r___b/num-edge-list": "1\n",
    }
    np.savez_compressed(packed := io.BytesIO(), edge_index=[[0], [1]], **counts)
    return [
        bundle(0, binary | {"g/split/time/train.csv": "1\n"}),
        bundle(0, typed | {"g/split/time/a/test.csv": "1\n"}),
        bundle(0, {"g/raw/data.npz": packed.getvalue()}),
        bundle(0, {f"g/raw/{name}.csv": text for name, text in typed_text.items()}),
        bundle(0, {"g/part-0.csv": "a,b\n0,1\n", "g/k=1/part-1.csv": "a,b\n", "g/_SUCCESS": ""}),
        bundle(0, {"g.metadata": "3 3 2\n", "g.0": "0 1\n0 2\n", "g.1": "2 1\n"}),
        bundle(1, {"g.md": "3 3 2\n1\n2\n", "0/0": "0 1 2\n", "0/1": "2 1\n"}),
        bundle(0, {f"g/raw/{name}.csv": text for name, text in ogb.items()}),
    ]


def tables():
    nodes = (
        "Exported today\nid,title,tags,v,n,ok,day,w,h\n"
        '1,"Heat, ""the"" one\nand only",a|b,1 2,NULL,true,2020-01-02,0.5,1\n'
        "\n6,é,,3 4.5,7,False,,#N/A,2e3\n"
    )
    attributes = {
        "name": "title",
        "tags": {"split": "|"},
        "v": {"split": " ", "vector": True, "dtype": "q8"},
        "list": {"column": "v", "split": " ", "dtype": "float16"},
        "n": {"dtype": "int32", "missing": -1},
        "ok": "ok",
        "day": {"dtype": "date"},
        "x": ["w", "h"],
    }
    movie = {"file": "n", "id": "id", "attributes": attributes, "null": "NULL"}
    rates = {"file": "e", "type": ["u", "rates", "m"], "src": "u", "dst": "m"}
    edges = "u;m;r;t;k\nann;6;4,5;2020-01-02 03:04:05.5;a\nbo;2;1.000,5;2021-01-01;b\n;1;1;;a\n"
    timed = {"weight": "r", "time": "t", "reverse": True, "decimal": ","}
    by_column = {"type": ["u", {"column": "k"}, "m"], "attributes": ["t", "k"], "reverse": True}
    by_position = {"file": ["e", "d"], "src": 1, "dst": 2, "header": False, "separator": "::"}
    kept = {"ids": "keep", "count": 3, "features": "f", "labels": "l"}
    return [
        described({"nodes": {"m": movie}}, {"n": nodes}),
        described(
            {"nodes": {"m": movie | {"unknown_ids": "add"}}, "edges": [rates | timed]},
            {"n": nodes, "e": edges},
        ),
        described(
            {"nodes": {"m": movie | {"unknown_ids": "drop"}}, "edges": [rates | by_column]},
            {"n": nodes, "e": edges},
        ),
        described(
            {
                "nodes": {"m": {"file": "n", "id": ["a", "b"], "time": "t"}},
                "edges": [rates | {"dst": ["m", "k"], "reverse": "by"}],
                "time_unit": "ms",
            },
            {"n": "a\tb\tt\n6\ta|\\\t5\n", "e": "u m k\n1 6 a|\\\n"},
        ),
        described(
            {"nodes": {"u": kept}, "edges": [rates | by_position], "dtype": "q8"},
            {"e": "0::1\n", "d/0": "2::0\n", "f": npy(np.eye(3)), "l": "a\nb\na\n"},
        ),
        described(
            {
                "nodes": {"u": {"file": "n", "attributes": ["a"]}},
                "edges": [rates | {"type": ["u", "r", "u"], "format": "edges", "comments": True}],
                "first_id": 1,
                "undirected": True,
                "dedupe": True,
            },
            {"n": "a\n$12.50\nb\n", "e": "# c\nu,m\n1,2\n2,1\n"},
        ),
    ]


def databases(scratch):
    """As statements, whose mutations are valid databases, and as pages, whose are not."""
    with contextlib.closing(sqlite3.connect(path := scratch / "shop.sqlite")) as database:
        database.executescript("PRAGMA page_size = 512;" + SHOP.replace("\n", ";"))
    table = {"file": "d.sql", "table": "a", "id": "id", "attributes": ["name", "ok", "at"]}
    query = {"file": "d.sql", "query": "SELECT a, n FROM b", "src": "a", "dst": 2}
    spec = {"nodes": {"a": table | {"unknown_ids": "add"}}}
    return [
        bundle(0, {"d.sql": SHOP}),
        bundle(0, {"d.sql": KEYS}),
        bundle(0, {"d": path.read_bytes()}),
        described(spec | {"edges": [query | {"type": ["a", "r", "y"]}]}, {"d.sql": SHOP}),
    ]


def streams():
    """Each type of column as an attribute, and some as ids, weights and features."""
    data = "\n" + "".join(map(chr, range(1, 12)))
    kinds = [
        "b",
        "c C s S i I l L e f g",
        "u U z Z vu vz n",
        "tdD tdm tss: tsm: tsu: tsn:",
        "d:9,0 d:9,2,32 d:9,-2,64 d:9,0,256",
        "tts tDs w:3 tin",
        "+l~f +L~u +vl~i +vL~b +w:2~g +w:0~c",
        "dictionary~c~u dictionary~L~tsm: +l~dictionary~i~vu",
        "+s~f~+l~i",
    ]
    seeds = []
    for types in map(str.split, kinds):
        names = [f"c{i}" for i in range(len(types))]
        columns = " ".join(f"c{i} {one}" for i, one in enumerate(types)).replace("~", " ")
        spec = {"nodes": {"a": {"file": "t.parquet", "attributes": names}}}
        seeds.append(described(spec, {"t.parquet": columns + data}))
    edges = {"file": "t.parquet", "type": ["a", "r", "b"], "src": "s", "dst": ["d", "s"]}
    small = "src dictionary c c dst dictionary c c weight e time tss:" + data
    return [
        *seeds,
        described({"edges": [edges | {"time": "t"}]}, {"t.parquet": "s l d i t tdD" + data}),
        bundle(0, {"e.parquet": small}),
        bundle(0, {"e.parquet": ""}),  # It has rows, but no columns.
        bundle(0, {"e": "0 1\n", "x.parquet": "a +w:2 f b +s c e\n"}),
        bundle(0, {"e": "0 1\n", "y.parquet": "y dictionary c l\n"}),
    ]
