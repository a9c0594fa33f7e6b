"""Collects what `show` prints about a node. docs/importing.md describes the fields."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import aethergraph as ag
from aethergraph._choices import DirectionName
from aethergraph._frame_layout import frames_of

Report: TypeAlias = dict[str, Any]

# The position in an edge type's triple of the node whose edges go in each direction.
_OWN_END: dict[DirectionName, int] = {"out": 0, "in": 2}
_TIME = ag.Attribute("int64", ())


def report_node(
    graph: ag.GraphView, info: ag.TypeInfo, node: int, max_edges: int | None, max_values: int | None
) -> Report:
    """`graph` must not change meanwhile. A limit of None leaves nothing out."""
    schema = graph.schema
    rows = {
        name: _row(graph.get_features(name, [node], info.name, raw=True), 0)
        for name in _with_values(info)
    }
    return {
        **_identities(graph, info, np.array([node]))[0],
        "epoch": schema.epoch,
        **_attributes(rows, max_values),
        "edge_types": [
            _edges(graph, edges, direction, node, max_edges, max_values)
            for triple, edges in schema.edge_types.items()
            for direction, end in _OWN_END.items()
            if triple[end] == info.name
        ],
    }


def _with_values(info: ag.TypeInfo) -> list[str]:
    """A frame is shown by its parts, which are attributes of their own."""
    frames = frames_of(info)
    return [name for name in info.attributes if name not in frames]


def _edges(
    graph: ag.GraphView,
    info: ag.TypeInfo,
    direction: DirectionName,
    node: int,
    max_edges: int | None,
    max_values: int | None,
) -> Report:
    """Reports the node's edges of one type in one direction."""
    triple, own_end = info.name, _OWN_END[direction]
    heading = dict(zip(("src", "relation", "dst"), triple, strict=True), direction=direction)
    try:
        degree = graph.degree(node, direction, triple)
    except ag.StateError:  # A daemon that takes writes may index one direction only.
        return heading | {"degree": None, "selection": None, "edges_left_out": None, "edges": []}
    count = degree if max_edges is None else min(degree, max_edges)
    timed = info.attributes.get("time") == _TIME
    selection = "all" if count == degree else "latest" if timed else "random"
    # The sampler refuses to go by `time` if nodes have it too, so then all edges are fetched.
    cut_here = timed and any(
        "time" in nodes.attributes for nodes in graph.schema.node_types.values()
    )
    batch = _sample(graph, info, direction, node, count, "all" if cut_here else selection)

    neighbor_type = graph.schema.types[triple[2 - own_end]]
    neighbors = batch.n_id[neighbor_type.name][batch.edge_index[triple][1 - own_end // 2]]
    identities = _identities(graph, neighbor_type, neighbors)
    ids, columns = batch.e_id[triple], batch.attrs[triple]
    order = np.lexsort((ids, columns["time"]))[::-1] if timed else np.lexsort((ids, neighbors))
    edges = [
        {
            "neighbor": identities[i],
            "edge_id": None if ids[i] < 0 else int(ids[i]),
            **_attributes({name: _row(column, i) for name, column in columns.items()}, max_values),
        }
        for i in order[:count]
    ]
    left_out = degree - len(edges)
    return heading | {
        "degree": degree,
        "selection": selection,
        "edges_left_out": left_out,
        "edges": edges,
    }


def _sample(
    graph: ag.GraphView,
    info: ag.TypeInfo,
    direction: DirectionName,
    node: int,
    count: int,
    selection: str,
) -> ag.HeteroSampledSubgraph:
    """Fetches `count` of the node's edges with their attributes, so that a hub costs little."""
    latest = selection == "latest"
    config = ag.SamplingConfig(
        {info.name: [-1 if selection == "all" else count]},
        seed=0,
        default_neighbors=[0],
        direction=direction,
        attrs=_with_values(info),
        raw=True,
        time_attr="time" if latest else None,
        temporal_strategy="last" if latest else "uniform",
    )
    sampler, node_type = ag.HeteroNeighborSampler(graph, config), info.name[_OWN_END[direction]]
    if latest:
        return sampler.sample_neighbors_temporal(node_type, [node], [np.iinfo(np.int64).max])
    return sampler.sample_neighbors(node_type, [node])


def _identities(graph: ag.GraphView, info: ag.TypeInfo, nodes: NDArray[np.int64]) -> list[Report]:
    external = [None] * len(nodes)
    if info.external_ids:
        external = graph.external_ids(nodes, info.name, strict=False).tolist()
    return [
        {"type": info.name, "own_id": node, "external_id": name}
        for node, name in zip(nodes.tolist(), external, strict=True)
    ]


def _row(column: Any, position: int) -> Any:
    """Returns text as a `str`, and any other row as NumPy has it."""
    if not isinstance(column, ag.Ragged):
        return column[position]
    one = column.take([position])
    if one.dtype == "text":
        return one.tolist()[0]
    return np.array(one.tolist()[0], object) if one.dtype == "list[text]" else one.values


def _attributes(rows: Mapping[str, Any], max_values: int | None) -> Report:
    """A row that is too long is flattened and cut. A single number or text is never left out."""
    shown: Report = {}
    left_out = {}
    for name, row in rows.items():
        if isinstance(row, str):
            shown[name] = row
            continue
        if row.ndim > 0 and max_values is not None and row.size > max_values:
            left_out[name] = row.size - max_values
        values = np.asarray(row.reshape(-1)[:max_values] if name in left_out else row)
        if values.dtype.kind == "f":
            # Going through text gives 0.1 for a float32, and not 0.10000000149011612.
            values = values.astype(str).astype(np.float64)
        shown[name] = values.tolist()
    return {"attributes": shown, "values_left_out": left_out}
