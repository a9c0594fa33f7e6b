"""Reads a graph's `TensorFrame`s by ids, and the names and statistics of their columns."""

from __future__ import annotations

from typing import Any

from aethergraph import _arrays, _notes
from aethergraph._arrays import ArrayLike
from aethergraph._frame_layout import Layout, frames_of, stats_key
from aethergraph._handle import GraphHandle
from aethergraph._native import Kind
from aethergraph._queries import read_rows
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.schema import EdgeTypeName, Schema, describe


def read_frame(
    graph: GraphHandle,
    name: str,
    ids: ArrayLike,
    node_type: str | None,
    edge_type: EdgeTypeName | None,
    zeros: bool = False,
) -> Any:
    """All the parts are of one epoch. With `zeros`, a deleted node is no error."""
    from aethergraph._tensor_frames import Joiner
    from aethergraph.pytorch import _pyg

    source = graph._source.pin()
    schema = describe(source)
    info = schema.owner(name, node_type, edge_type)
    if (number := frames_of(info).get(name)) is None:
        raise StateError(f"{name!r} stopped being a frame while it was read")
    joiner = Joiner(name, Layout.read(source, schema, name, number))
    own = _arrays.integers(graph._own(ids, info.name) if info.kind == Kind.NODE else ids, "ids")
    owner, stored = (info.kind, info.index), joiner.take(dict(info.attributes))
    rows = {
        part: _pyg.rows(read_rows(source, owner, part, own, zeros), raw=True) for part in stored
    }
    return joiner.join(rows, len(own))


def col_names_dict(graph: GraphHandle, name: str) -> dict[Any, dict[Any, list[Any]]]:
    from torch_frame import stype

    source = graph._source.pin()
    schema = describe(source)
    return {
        owner: {
            stype(kind): names
            for kind, names in Layout.read(source, schema, name, number).columns.items()
        }
        for owner, number in _numbers(schema, name).items()
    }


def col_stats_dict(graph: GraphHandle, name: str) -> dict[Any, dict[Any, dict[Any, Any]]]:
    from aethergraph._column_stats import from_note

    source = graph._source.pin()
    schema, result = describe(source), {}
    for owner, number in _numbers(schema, name).items():
        note = _notes.read(source, schema, stats_key(number))
        if note is None and Layout.read(source, schema, name, number).columns:
            raise StateError(
                f"the frame {name!r} of {owner!r} has no statistics: store them with "
                "from_pyg(data, col_stats_dict) or set_col_stats"
            )
        result[owner] = from_note(name, note or [])
    return result


def _numbers(schema: Schema, name: str) -> dict[Any, int]:
    """The number of the frame's layout, for each type that has a frame of this name."""
    frames = {owner: frames_of(info) for owner, info in schema.types.items()}
    if found := {owner: held[name] for owner, held in frames.items() if name in held}:
        return found
    others = sorted({other for held in frames.values() for other in held})
    raise InvalidArgumentError(f"no type has a frame {name!r}; the graph has {others or 'none'}")
