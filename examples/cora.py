"""Trains GraphSAGE on Cora, from batches that a daemon samples.

    ./dev exec python examples/cora.py DIRECTORY

DIRECTORY holds edges.csv (src,dst), nodes.csv (node,label,split) and features_coo.csv (node,col:
the cells that are 1), each with a header.
"""

import argparse
import tempfile
from pathlib import Path

import graphsage
import numpy as np

import aethergraph as ag


def read(directory: Path) -> ag.Graph:
    def table(name: str, dtype: type) -> np.ndarray:
        return np.loadtxt(
            directory / name, dtype, delimiter=",", skiprows=1, quotechar='"', ndmin=2
        ).T

    ids, labels, splits = table("nodes.csv", str)
    order = ids.astype(int).argsort()
    rows, columns = table("features_coo.csv", int)
    x = np.zeros((len(ids), columns.max() + 1), np.float32)
    x[rows, columns] = 1

    graph = ag.Graph.from_edges(len(ids), *table("edges.csv", int))
    graph.set_features("x", x)
    graph.set_features("y", labels[order].astype(int))
    for split in ("train", "test"):
        graph.set_features(f"{split}_mask", splits[order] == split)
    return graph


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as path:
        read(arguments.directory).save(path)
        with ag.Daemon(path) as daemon:
            print(graphsage.train(ag.connect(daemon.address), epochs=20, seed=arguments.seed))


if __name__ == "__main__":
    main()
