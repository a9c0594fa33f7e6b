"""Stores a graph in each format of the first release, and prints what they hold as JSON.

Usage: stored.py FOLDER. It uses only what the first release has.
"""

import json
import sys
from pathlib import Path

import numpy as np

import aethergraph as ag

RATES = ("user", "rates", "node")
DTYPES = "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"
random = np.random.default_rng(0)


def ends(count=200):
    return random.integers(30, size=(2, count))


def write_static(folder):
    graph = ag.Graph.from_edges(30, *ends())
    graph.save(folder / "bare.bin")
    ag.write_shards(graph, folder / "text/flat", 3)
    ag.write_shards(graph, folder / "text/nested", levels=[2, 2], lines="adjacency")
    graph.set_features("edge_weight", random.random(200, np.float32))
    graph.save(folder / "weighted.bin")
    graph.set_timestamps(random.integers(50, size=200))
    for dtype in DTYPES:
        graph.set_features(dtype, random.integers(99, size=(30, 2, 3)).astype(dtype))
    for index in "in", "out", "both":
        graph.save(folder / f"index-{index}", index)
    graph.permute(graph.reorder_rabbit()).save(folder / "reordered")
    ag.Graph.from_csr([0, 2, 3, 4], [1, 2, 0, 0], symmetric=True).save(folder / "symmetric")

    typed = ag.HeteroGraph.from_edge_arrays({"user": 30, "node": 30}, {RATES: ends()})
    typed.save(folder / "typed.bin")
    typed.set_features("x", random.random((30, 4)), node_type="user")
    typed.set_features("stars", random.integers(5, size=200), edge_type=RATES)
    typed.save(folder / "typed")

    for dtype in "f32", "f16", "bf16":
        ag.save_features(folder / f"{dtype}.feat", random.random((30, 4)), dtype)
    for ids, lines in {"string": "ann bob\nbob cy\n", "map": "70 -9\n-9 8000000000\n"}.items():
        (edges := folder / "text/edges.txt").write_text(lines)
        ag.convert(edges, folder / f"ids-{ids}", ids=ids)


def write_live(folder):
    """The graph is left with a checkpoint, and a log that has every kind of write."""
    with ag.DynamicGraph.open(folder / "live", auto_checkpoint=False) as graph:
        graph.add_nodes(30)
        graph.add_attribute("x", "float16", 4)
        graph.insert_edges(*ends())
        graph.checkpoint()
        graph.insert_edges(*ends())
        graph.delete_edges(*ends())
        graph.update_features("x", range(0, 30, 2), random.random((15, 4)))
        with graph.transaction(key="once") as writes:
            writes.add_node_type("user")
            writes.add_nodes(30, node_type="user")
            writes.add_edge_type(RATES, timed=True, weighted=True)
            writes.add_attribute("stars", "int8", edge_type=RATES)
            writes.insert_edges(*ends(), range(200), random.random(200), edge_type=RATES)
        graph.update_features("stars", [3, 5], [4, 2], edge_type=RATES)
        graph.delete_edges(*ends(), edge_type=RATES)
    with ag.Daemon(folder / "live") as daemon:
        ag.connect(daemon.address).backup(folder / "backup")
        daemon.process.kill()  # So that it cannot merge the log on its way out.


def contents(graph):
    schema = graph.schema
    found = {"epoch": schema.epoch}
    for name, info in schema.node_types.items():
        nodes = range(info.count)
        found[name] = {key: graph.get_features(key, nodes, name) for key in info.attributes}
        if info.external_ids:
            found[name]["ids"] = graph.external_ids(nodes, name)
    for triple, info in schema.edge_types.items():
        ids, edges = graph.edge_ids(triple), graph.edges(triple)
        order = np.lexsort((*edges, ids))  # No order is promised among edges that have no ids.
        ids, edges = ids[order], edges[:, order]
        rows = {key: graph.get_features(key, ids, edge_type=triple) for key in info.attributes}
        found[str(triple)] = rows | {"ids": ids, "edges": edges}
    return found


def read(path):
    if path.suffix == ".feat":
        return ag.FeatureStore.load(path).get_batch(range(30))
    if path.name == "text":
        shards = {"flat.metadata": "edges", "nested.md": "adjacency"}
        return [contents(ag.read_graph(path / name, lines=shards[name])) for name in shards]
    return contents(ag.Graph.load(path, validation="full"))


def as_json(value):
    return json.dumps(value, default=lambda array: [str(array.dtype), array.tolist()])


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    (folder / "text").mkdir()
    write_static(folder)
    write_live(folder)
    print(as_json({path.name: read(path) for path in folder.iterdir()}))
