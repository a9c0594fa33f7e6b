"""Shows a graph's size, types and attributes."""

import argparse
import json
from dataclasses import asdict

from aethergraph import Schema, TypeInfo

from .target import declare, open_graph

__all__ = ["declare", "run"]


def run(arguments: argparse.Namespace) -> None:
    schema = open_graph(arguments).schema
    nodes, edges = schema.node_types, schema.edge_types
    totals = {
        "num_nodes": sum(info.count for info in nodes.values()),
        "num_edges": sum(info.count for info in edges.values()),
        "epoch": schema.epoch,
    }
    if arguments.json:
        types = {
            "node_types": [asdict(info) for info in nodes.values()],
            "edge_types": [
                {"src": src, "relation": relation, "dst": dst, **asdict(info), "name": relation}
                for (src, relation, dst), info in edges.items()
            ],
        }
        print(json.dumps(totals | types, indent=2))
        return
    for name, value in totals.items():
        print(f"{name}: {value}")
    print_types(schema)


def print_types(schema: Schema) -> None:
    for name, info in schema.node_types.items():
        _print_type(f"node type {name}", info)
    for triple, info in schema.edge_types.items():
        _print_type(f"edge type ({', '.join(triple)})", info)


def _print_type(title: str, info: TypeInfo) -> None:
    print(f"{_printable(title)}: {info.count}")
    if info.external_ids:
        print(f"  id map: {info.external_ids}")
    for name, attribute in info.attributes.items():
        print(f"  {_printable(name)}: {attribute.dtype} {[info.count, *attribute.shape]}")


def _printable(text: str) -> str:
    """A stored name may hold control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
