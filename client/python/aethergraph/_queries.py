"""Asks a native source the queries whose answer is one array."""

from __future__ import annotations

from typing import Any

from aethergraph import _native
from aethergraph._arrays import Ids
from aethergraph._native import Kind
from aethergraph.errors import CorruptDataError


def look_up(source: _native.Source, query: str, /, **fields: Any) -> _native.TypedArray:
    """Asks a query that one array answers. graph.proto has the names of queries and fields."""
    _, answer = source.read(query, **fields)
    if not answer:
        raise CorruptDataError("the reply has no array")
    return answer[0][4]


def read_rows(
    source: _native.Source, owner: tuple[Kind, int], name: str, ids: Ids, zeros: bool
) -> _native.TypedArray:
    """An attribute's rows. With `zeros`, a deleted node has a row of zeros, and is no error."""
    type_id = {"kind": owner[0], "index": owner[1]}
    return look_up(
        source, "features", type=type_id, name=name, ids=ids, zeros_for_deleted_nodes=zeros
    )
