"""Starts a daemon on a graph, trains GraphSAGE from it, and stops it."""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import cora
import graphsage
import numpy as np

import aethergraph as ag


def planted(nodes: int = 20_000, degree: int = 12, classes: int = 8, dim: int = 32) -> ag.Graph:
    """Most edges join nodes of one class. A node's own features say little, so the edges matter."""
    rng = np.random.default_rng(0)
    y = np.arange(nodes) % classes
    src = rng.integers(nodes, size=nodes * degree // 2)
    classmate = rng.integers(nodes // classes, size=src.size) * classes + y[src]
    dst = np.where(rng.random(src.size) < 0.8, classmate, rng.integers(nodes, size=src.size))
    graph = ag.Graph.from_edges(nodes, np.r_[src, dst], np.r_[dst, src])
    x = 0.25 * rng.standard_normal((classes, dim))[y] + rng.standard_normal((nodes, dim))
    graph.set_features("x", x.astype(np.float32))
    graph.set_features("y", y)
    return graph


def prepare(path: Path | None, scratch: Path, store: str | None = None) -> Path:
    """A data directory with all that training needs: the user's own, if it has that already."""
    is_csv = path is not None and (path / "edges.csv").exists()
    graph = planted() if path is None else cora.read(path) if is_csv else ag.Graph.load(path)
    present = graph.schema.node_types["node"].attributes.keys()
    if missing := sorted({"x", "y"} - present):
        raise ValueError(
            f"{path} has no node attribute {' or '.join(missing)}: see Graph.set_features"
        )
    if store is not None:
        graph.set_features("x", graph.get_features("x", range(graph.num_nodes)), store=store)
    if not {"train_mask", "test_mask"} <= present:
        print("splitting the nodes at random: half to train on, and half to test")
        train_mask = np.random.default_rng(0).random(graph.num_nodes) < 0.5
        graph.set_features("train_mask", train_mask)
        graph.set_features("test_mask", ~train_mask)
    elif path is not None and not is_csv and store is None:
        return path
    graph.save(scratch, index="in")
    return scratch


def main() -> None:
    parser = argparse.ArgumentParser("./dev demo", description=__doc__)
    parser.add_argument(
        "path",
        type=Path,
        nargs="?",
        help="a data directory with node attributes x and y, or CSV files as for examples/cora.py",
    )
    parser.add_argument("--epochs", type=int, help="[3 on the generated graph, 20 on yours]")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--aligned", action="store_true", help="make batches along partitions")
    parser.add_argument("--store", help="the type to keep x in, such as f16 or q8")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            path = prepare(arguments.path, Path(scratch), arguments.store)
        except (ValueError, OSError) as error:
            sys.exit(f"demo: {error}")
        with ag.Daemon(path, "--read-only") as daemon:
            graph = ag.connect(daemon.address)
            print(f"{graph.num_nodes} nodes and {graph.num_edges} edges, by {graph.transport}")
            epochs = arguments.epochs or (20 if arguments.path else 3)
            print(graphsage.train(graph, epochs, arguments.seed, arguments.aligned))


if __name__ == "__main__":
    main()
