"""Shows one node: its attributes, and its edges by type."""

import argparse
import json
import math
import re
from typing import Any

import aethergraph as ag
from aethergraph._native import Kind

from . import target
from .node_report import Report, report_node
from .text import printable

# Many JSON readers hold every number as a double, which is exact only up to here.
_LARGEST_EXACT = 2**53 - 1


def declare(parser: argparse.ArgumentParser) -> None:
    target.declare(parser)
    add = parser.add_argument
    add("node", metavar="[TYPE:]ID", help="its external id if the type has them, else its number")
    add("--own-id", action="store_true", help="ID is the node's number, not its external id")
    add(
        "--max-edges",
        metavar="N|all",
        type=limit,
        default=20,
        help="how many edges to list for each type and direction; by default 20",
    )
    add(
        "--max-values",
        metavar="N|all",
        type=limit,
        default=16,
        help="how many values to list for each attribute; by default 16",
    )


def limit(text: str) -> int | None:
    """Parses a count, or "all", which becomes None."""
    if text == "all":
        return None
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def run(arguments: argparse.Namespace) -> None:
    with target.open_one_epoch(arguments, index="both") as graph:
        info, given = _split_type(graph.schema, arguments.node)
        node = _find(graph, info, given, arguments.own_id)
        report = report_node(graph, info, node, arguments.max_edges, arguments.max_values)
    if arguments.json:
        print(json.dumps(_portable(report), indent=2, allow_nan=False))
    else:
        _print(report)


def _split_type(schema: ag.Schema, text: str) -> tuple[ag.TypeInfo, str]:
    """Splits off the longest node type that fits, since either part may have colons."""
    types = schema.node_types
    if named := [name for name in types if text.startswith(f"{name}:")]:
        name = max(named, key=len)
        return types[name], text.removeprefix(f"{name}:")
    if len(types) != 1:
        raise ag.InvalidArgumentError(
            f"{text!r:.99} does not start with a node type: write TYPE:ID, where TYPE is one of "
            + ", ".join(map(repr, types))
        )
    return schema.find(Kind.NODE, None), text


def _find(graph: ag.GraphView, info: ag.TypeInfo, given: str, is_own: bool) -> int:
    """Returns the node's own id. An unknown or deleted node is an error."""
    number = int(given) if re.fullmatch(r"-?[0-9]{1,20}", given) else None
    if info.external_ids and not is_own:
        wanted = given if info.external_ids == "string" else number
        node = -1 if wanted is None else graph.node_ids([wanted], info.name, strict=False)[0]
        if node < 0:
            raise ag.OutOfRangeError(
                f"no node of type {info.name!r} has the external id {given!r:.99}"
                + ("; a deleted node loses its id" if info.deleted else "")
                + ("" if number is None else "; for a node's number, add --own-id")
            )
        return int(node)
    if number is None or not 0 <= number < info.count:
        raise ag.OutOfRangeError(
            f"no node of type {info.name!r} has the number {given!r:.99}: "
            f"there are {info.count}, numbered from 0"
        )
    if number in graph.deleted_nodes(info.name):
        raise ag.OutOfRangeError(f"node {number} of type {info.name!r} has been deleted")
    return number


def _portable(value: Any) -> Any:
    """Replaces each number that JSON cannot carry exactly with a string, as Protobuf does."""
    match value:
        case dict():
            return {key: _portable(item) for key, item in value.items()}
        case list():
            return [_portable(item) for item in value]
        case float() if not math.isfinite(value):
            return json.dumps(value)
        case int() if abs(value) > _LARGEST_EXACT:
            return str(value)
    return value


def _print(report: Report) -> None:
    print(f"{_name(report)}, at epoch {report['epoch']}")
    for name, values in _attributes(report):
        print(f"  {name}: {values}")
    for group in report["edge_types"]:
        triple = printable(", ".join(group[part] for part in ("src", "relation", "dst")))
        print(f"{group['direction']}-edges of ({triple}): {_count(group)}")
        arrow = "->" if group["direction"] == "out" else "<-"
        for edge in group["edges"]:
            fields = [] if edge["edge_id"] is None else [f"edge {edge['edge_id']}"]
            fields += [f"{name}={values}" for name, values in _attributes(edge)]
            print("", f"{arrow} {_name(edge['neighbor'])}", *fields, sep="  ")


def _name(node: Report) -> str:
    external = "" if node["external_id"] is None else f" {node['external_id']!r}"
    return f"{printable(node['type'])}{external} #{node['own_id']}"


def _count(group: Report) -> str:
    if group["degree"] is None:
        return "unknown, as the daemon does not index this direction; show its directory instead"
    if not group["edges_left_out"]:
        return str(group["degree"])
    return (
        f"{group['degree']}; {len(group['edges'])} listed ({group['selection']}), "
        f"{group['edges_left_out']} left out by --max-edges"
    )


def _attributes(owner: Report) -> list[tuple[str, str]]:
    """Returns the name and the values of each attribute of a node or an edge, as text."""
    notes = {
        name: f" and {count} more, left out by --max-values"
        for name, count in owner["values_left_out"].items()
    }
    return [
        (printable(name), f"{values!r}{notes.get(name, '')}")
        for name, values in owner["attributes"].items()
    ]
