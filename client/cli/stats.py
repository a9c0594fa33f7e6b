"""Shows a graph's degree distribution, isolated nodes and bytes, or a daemon's rates."""

import argparse
import json
import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

import aethergraph as ag
from aethergraph._choices import DirectionName
from aethergraph._native import Kind

from . import target
from .watch import watch

_BAR_WIDTH = 40
_DIRECTIONS: tuple[DirectionName, ...] = "out", "in"


def declare(parser: argparse.ArgumentParser) -> None:
    target.declare(parser)
    parser.add_argument(
        "--watch",
        nargs="?",
        const=1.0,
        type=float,
        metavar="SECONDS",
        help="show a daemon's rates instead, every second or this often",
    )
    parser.add_argument("--count", type=int, help="with --watch, stop after this many lines")


def distribution(degrees: NDArray[np.int64]) -> dict[str, Any]:
    """A summary, and the number of nodes with degree 0, 1, 2 to 3, 4 to 7 and so on."""
    counts = np.bincount(np.frexp(degrees)[1])
    sample = degrees if degrees.size else np.zeros(1, np.int64)
    low, median, p90, p99, high = np.percentile(
        sample, [0, 50, 90, 99, 100], method="inverted_cdf"
    ).tolist()
    return {
        "min": low,
        "mean": float(sample.mean()),
        "median": median,
        "p90": p90,
        "p99": p99,
        "max": high,
        "histogram": [
            {"from": 2**bits // 2, "to": 2**bits - 1, "nodes": count}
            for bits, count in enumerate(counts.tolist())
        ],
    }


def total_degrees(
    graph: ag.GraphView, schema: ag.Schema, direction: DirectionName
) -> NDArray[np.int64]:
    """Each remaining node's degree over all edge types, for one node type after another."""
    totals = {name: np.zeros(info.count, np.int64) for name, info in schema.node_types.items()}
    for triple in schema.edge_types:
        total = totals[triple[0 if direction == "out" else 2]]
        total += graph.degrees(None, direction, triple)[: total.size]
    remaining = [np.delete(total, graph.deleted_nodes(name)) for name, total in totals.items()]
    return np.concatenate([np.zeros(0, np.int64), *remaining])


def run(arguments: argparse.Namespace) -> None:
    if arguments.watch is None:
        with target.open_one_epoch(arguments) as graph:
            show_degrees(graph, arguments.json)
    elif not target.is_address(arguments.target):
        raise ag.InvalidArgumentError("--watch needs a daemon's HOST:PORT")
    elif not 0 < arguments.watch <= 86400 or (arguments.count or 0) < 0:
        raise ag.InvalidArgumentError("--watch takes up to a day of seconds, and --count 0 or more")
    else:
        watch(target.connect(arguments), arguments.watch, arguments.count, arguments.json)


def show_degrees(graph: ag.GraphView, as_json: bool) -> None:
    schema = graph.schema  # Before a missing index is built.
    kept = {}
    for direction in _DIRECTIONS:
        try:
            kept[f"{direction}_degree"] = total_degrees(graph, schema, direction)
        except ag.StateError as error:
            print(f"note: {error}", file=sys.stderr)
    totals = {
        "num_nodes": schema.total(Kind.NODE),
        "num_edges": schema.total(Kind.EDGE),
        "bytes": schema.bytes,
    }
    if deleted := sum(info.deleted for info in schema.node_types.values()):
        totals["deleted_nodes"] = deleted
    if len(kept) == 2:
        totals["isolated_nodes"] = int(np.count_nonzero(sum(kept.values()) == 0))
    degrees = {name: distribution(values) for name, values in kept.items()}
    if as_json:
        print(json.dumps(totals | degrees, indent=2))
        return
    for name, value in totals.items():
        print(f"{name}: {value}")
    for name, summary in degrees.items():
        histogram = summary.pop("histogram")
        print(f"{name}:", ", ".join(f"{key} {round(value, 2)}" for key, value in summary.items()))
        most = max((bucket["nodes"] for bucket in histogram), default=0)
        for bucket in histogram:
            bar = "#" * math.ceil(_BAR_WIDTH * bucket["nodes"] / most)
            print(
                f"  {bucket['from']:>10} to {bucket['to']:<10} {bucket['nodes']:>10} {bar}".rstrip()
            )
