"""Renumbers a graph's nodes in Rabbit Order, which keeps each community together."""

import argparse
from pathlib import Path

import numpy as np

import aethergraph as ag
from aethergraph.importing import check_no_writes

PARTITION = "rabbit_partition"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", type=Path, help="a data directory or .bin file")
    parser.add_argument(
        "output",
        metavar="OUTPUT",
        type=Path,
        help="a data directory, whose nodes gain original_id and rabbit_partition; or a .bin "
        "file, with those two in OUTPUT.npz",
    )
    parser.add_argument("--threads", type=int, help="by default one for each core")
    parser.add_argument(
        "--index", choices=["in", "out", "both"], default="both", help="the directions to store"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace OUTPUT even if it has taken writes"
    )


def run(arguments: argparse.Namespace) -> None:
    output: Path = arguments.output
    if output.exists() and output.samefile(arguments.input):
        raise ag.InvalidArgumentError("INPUT and OUTPUT are the same")
    if not arguments.overwrite:
        check_no_writes(output)
    graph = ag.Graph.load(arguments.input)
    orders, partitions = graph.reorder_rabbit_with_partitions(arguments.threads)
    if not isinstance(orders, dict):
        orders, partitions = {graph.node_types[0]: orders}, {graph.node_types[0]: partitions}
    moved = {name: partitions[name][order] for name, order in orders.items()}
    bare = output.suffix == ".bin"
    reordered = graph.permute(orders, keep_ids=not bare)
    if not bare:
        for name, values in moved.items():
            reordered.set_features(PARTITION, values, node_type=name)
    reordered.save(output, arguments.index)
    if bare:
        arrays = {f"{name}.original_id": order for name, order in orders.items()}
        arrays |= {f"{name}.{PARTITION}": values for name, values in moved.items()}
        np.savez(f"{output}.npz", **arrays)
    count = 1 + max(values.max(initial=-1) for values in moved.values())
    print(f"wrote {output}: {graph.num_nodes} nodes in {count} partitions")
