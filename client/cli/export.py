"""Writes a graph's edges as text, in parts that are flat or nested in folders."""

import argparse
import sys
from pathlib import Path

import aethergraph as ag
from aethergraph import _native
from aethergraph._choices import choices

from .target import declare_graph, open_graph


def declare(parser: argparse.ArgumentParser) -> None:
    declare_graph(parser)
    add = parser.add_argument
    add("output", metavar="OUTPUT", type=Path, help="a flat prefix, or a nested metadata file")
    add(
        "--shards", metavar="N", type=int, help="the number of parts; by default, the most that fit"
    )
    add("--levels", metavar="N,N...", type=sizes, default=[], help="nest the parts in folders")
    add("--lines", choices=choices(_native.Lines), default="edges")


def sizes(text: str) -> list[int]:
    return [int(size) for size in text.split(",")]


def run(arguments: argparse.Namespace) -> None:
    graph = open_graph(arguments)
    metadata = ag.write_shards(
        graph, arguments.output, arguments.shards, levels=arguments.levels, lines=arguments.lines
    )
    types = [*graph.schema.node_types.values(), *graph.schema.edge_types.values()]
    if any(info.attributes or info.external_ids for info in types):
        print("note: shards hold no attributes or id map; those were left out", file=sys.stderr)
    if deleted := sum(info.deleted for info in types):
        print(f"note: the shards have {deleted} deleted nodes as isolated ones", file=sys.stderr)
    print(f"wrote {metadata}: {graph.num_nodes} nodes, {graph.num_edges} edges")
