"""Reads all the degrees or all the edges of a type, in as many requests as that takes."""

import numpy as np

from aethergraph import _native
from aethergraph._arrays import Ids
from aethergraph._choices import DirectionName, parse_choice
from aethergraph._native import Kind
from aethergraph._queries import look_up
from aethergraph.config import SamplingConfig, node_inputs
from aethergraph.errors import StateError
from aethergraph.schema import EdgeTypeName, describe
from aethergraph.subgraph import HeteroSampledSubgraph, Splitter

# A request for about this many nodes or edges stays far below the daemon's limits.
_AT_A_TIME = 1 << 22


def all_degrees(
    source: _native.Source, edge_type: int, direction: _native.Direction, nodes: int
) -> Ids:
    result = np.arange(nodes)
    for part in np.split(result, range(_AT_A_TIME, nodes, _AT_A_TIME)):
        answer = look_up(source, "degrees", edge_type=edge_type, direction=direction, nodes=part)
        part[:] = answer[0]
    return result


def all_edges(source: _native.Source, edge_type: EdgeTypeName | None) -> tuple[Ids, Ids]:
    """The edges and their ids. It samples every neighbor, in a direction that is indexed."""
    snapshot = source.pin()
    try:
        return _along(snapshot, edge_type, "in")
    except StateError:
        return _along(snapshot, edge_type, "out")


def _along(
    source: _native.Source, edge_type: EdgeTypeName | None, direction: DirectionName
) -> tuple[Ids, Ids]:
    schema = describe(source)
    info, split = schema.find(Kind.EDGE, edge_type), Splitter(schema)
    src, _, dst = triple = info.name
    owners = schema.types[dst if direction == "in" else src]
    fanouts = {name: [0] for name in schema.edge_types} | {triple: [-1]}
    options = SamplingConfig(fanouts, direction=direction)._options(schema, owners.index)
    way = parse_choice(_native.Direction, direction, "direction")
    edges, ids = [], []
    requests = np.cumsum(all_degrees(source, info.index, way, owners.count) + 1) // _AT_A_TIME
    for seeds in np.split(np.arange(owners.count), np.flatnonzero(np.diff(requests)) + 1):
        raw = _native.sample(source, options, node_inputs(seeds), 0, 0, 0)
        batch = HeteroSampledSubgraph._of(split(raw), raw[0], False, owners.name)
        rows, columns = batch.edge_index[triple]
        edges.append(np.stack([batch.n_id[src][rows], batch.n_id[dst][columns]]))
        ids.append(batch.e_id[triple])
    joined = np.concatenate(ids)
    order = np.argsort(joined.view(np.uint64), kind="stable")  # Those without an id go last.
    return np.concatenate(edges, axis=1).take(order, 1), joined[order]
