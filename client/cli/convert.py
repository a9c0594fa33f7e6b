"""Makes a data directory, or a .bin file, from an edge list."""

import argparse
import sys
from pathlib import Path

import numpy as np

import aethergraph as ag
from aethergraph import _native


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input", metavar="INPUT", type=Path, help="a text file of one edge a line; may be gzipped"
    )
    parser.add_argument(
        "output", metavar="OUTPUT", type=Path, help="a data directory, or a file ending in .bin"
    )
    parser.add_argument("--format", choices=["auto", "edges"], default="auto")
    parser.add_argument(
        "--columns", help="what each field holds, such as src,dst,weight,time; - skips one"
    )
    parser.add_argument("--undirected", action="store_true", help="add the reverse of each edge")
    parser.add_argument("--dedupe", action="store_true", help="keep the first of equal edges")
    parser.add_argument(
        "--features",
        metavar="FILE",
        type=Path,
        help="node features for x: .npy, or an AETHFEAT file",
    )
    parser.add_argument(
        "--index", choices=["in", "out", "both"], default="both", help="the directions to store"
    )


def run(arguments: argparse.Namespace) -> None:
    if arguments.output.exists() and arguments.output.samefile(arguments.input):
        raise ag.InvalidArgumentError("INPUT and OUTPUT are the same file")
    features: Path | None = arguments.features
    x = _read_npy(features) if features is not None and features.suffix == ".npy" else None
    # The last nodes may have features and no edges.
    rows = (
        0 if features is None else ag.FeatureStore.load(features).num_nodes if x is None else len(x)
    )
    store, notes = _native.Store.from_edge_list(
        arguments.input, arguments.columns, arguments.undirected, arguments.dedupe, rows
    )
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    graph = ag.Graph(store)
    if x is not None:
        graph.set_features("x", x)
    elif features is not None:
        graph.load_features(features)
    graph.save(arguments.output, arguments.index)
    print(f"wrote {arguments.output}: {graph.num_nodes} nodes, {graph.num_edges} edges")


def _read_npy(path: Path) -> np.ndarray:
    try:
        return np.atleast_1d(np.asarray(np.load(path, mmap_mode="r")))
    except (ValueError, EOFError) as error:
        raise ag.InvalidArgumentError(f"{path}: {error}") from error
