"""Writes small tables, and shows an imported graph by their ids."""

import warnings
from pathlib import Path

import numpy as np

import aethergraph as ag

RATES = ("user", "rates", "item")


def file(text, name="t.csv"):
    """Writes to the current folder. A slash ends a line."""
    Path(name).write_text(text.replace(" / ", "\n") + "\n", newline="")
    return name


def items(text, attributes=("a",), **keys):
    return {"nodes": {"item": {"file": file(text), "id": "id", "attributes": attributes} | keys}}


def rates(text, name="e.csv", **keys):
    return {"file": file(text, name), "type": RATES, "src": "u", "dst": "i"} | keys


def read(tables, **options):
    """The graph, and its notes as one text."""
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        graph = ag.read_graph(tables, **options)
    return graph, "\n".join(str(note.message) for note in notes)


def _listed(rows):
    return rows if isinstance(rows, list) else rows.tolist()


def by_id(graph, node_type, name):
    nodes = np.arange(graph.schema.types[node_type].count)
    values = _listed(graph.get_features(name, nodes, node_type=node_type))
    return dict(zip(graph.external_ids(nodes, node_type).tolist(), values, strict=True))


def edges_of(graph, edge_type, *names):
    """A tuple of the two ends and the attributes for each edge, in the order of their ids."""
    (triple,) = (other for other in graph.edge_types if edge_type in (other, other[1]))
    order = np.argsort(ids := graph.edge_ids(triple))
    src, dst = graph.edges(triple)[:, order]
    columns = [graph.external_ids(src, triple[0]), graph.external_ids(dst, triple[2])]
    columns += [graph.get_features(name, ids[order], edge_type=triple) for name in names]
    return list(zip(*map(_listed, columns), strict=True))


def contents(directory):
    """The stored columns and indexes. The manifest is left out, as it names the graph."""
    graph = ag.Graph.load(directory)
    files = {file.name: file.read_bytes() for file in directory.glob("aeth-*")}
    return graph.schema.types, files
