"""Shows a graph's size, types, attributes and tags."""

import argparse
import json
from dataclasses import asdict

from aethergraph import GraphView, Schema, StateError, TypeInfo
from aethergraph._frame_layout import frames_of
from aethergraph._native import Kind

from .target import declare, open_graph
from .text import printable

__all__ = ["declare", "run"]


def run(arguments: argparse.Namespace) -> None:
    graph = open_graph(arguments)
    schema, tags = graph.schema, _tags_of(graph)
    nodes, edges = schema.node_types, schema.edge_types
    totals = {
        "num_nodes": schema.total(Kind.NODE),
        "num_edges": schema.total(Kind.EDGE),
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
        print(json.dumps(totals | types | {"tags": tags}, indent=2))
        return
    for name, value in totals.items():
        print(f"{name}: {value}")
    print_types(schema)
    for name, epoch in tags.items():
        print(f"tag {printable(name)}: epoch {epoch}")


def _tags_of(graph: GraphView) -> dict[str, int]:
    try:
        return graph.tags
    except StateError:  # A daemon of the first release has no tags, and cannot be asked.
        return {}


def print_types(schema: Schema) -> None:
    for name, info in schema.node_types.items():
        _print_type(f"node type {name}", info)
    for triple, info in schema.edge_types.items():
        _print_type(f"edge type ({', '.join(triple)})", info)


def _print_type(title: str, info: TypeInfo) -> None:
    print(f"{printable(title)}: {info.count}")
    if info.deleted:
        print(f"  of which deleted: {info.deleted}")
    if info.reverse:
        print(f"  reverse: ({printable(', '.join(info.reverse))})")
    if info.external_ids:
        print(f"  id map: {info.external_ids}")
    frames = frames_of(info)
    for name, attribute in info.attributes.items():
        rows = f"{attribute.dtype} {[info.count, *attribute.shape]}"
        print(f"  {printable(name)}: {'TensorFrame' if name in frames else rows}")
