"""Translates between the graph's own node ids and external ids, which are text or integers."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aethergraph import _native
from aethergraph._arrays import ArrayLike, Ids
from aethergraph._queries import look_up
from aethergraph.errors import InvalidArgumentError, OutOfRangeError
from aethergraph.external import External
from aethergraph.schema import ORIGINAL_ID, TypeInfo

# The most ids, and the most characters, in one request. Both stay far below the daemon's limit.
_AT_A_TIME = 1 << 16
_CHARACTERS_AT_A_TIME = 1 << 22


def resolve(source: _native.Source, node_type: int, ids: External) -> Ids:
    """The node of each id. The engine raises the error for one that names no node."""
    parts = [
        look_up(source, "nodes", node_type=node_type, external=ids[part]._field())[0]
        for part in _requests(ids.ids)
    ]
    return np.concatenate(parts)


def deleted_nodes(source: _native.Source, info: TypeInfo) -> Ids:
    if not info.deleted:
        return np.empty(0, np.int64)
    return look_up(source, "deleted_nodes", node_type=info.index)[0]


def to_external(source: _native.Source, info: TypeInfo, nodes: Ids, strict: bool) -> NDArray[Any]:
    if info.external_ids is None:
        return _numbers_as_ids(source, info, nodes, strict)
    parts = []
    for part in _requests(nodes):
        _, fields = source.read(
            "external_ids", node_type=info.index, nodes=nodes[part], allow_missing=not strict
        )
        arrays = {name: array for _, _, name, _, (array, _) in fields}
        ids, ends = arrays["result"], arrays["ends"]
        if info.external_ids == "string":
            text, bounds = ids.tobytes(), itertools.pairwise([0, *ends.tolist()])
            ids = np.array([text[a:b].decode(errors="replace") for a, b in bounds], object)
        # A daemon of the first release sends no "has_id", and answers only if all have one.
        parts.append(ids if strict else _or_none(ids, arrays.get("has_id", True)))
    return np.concatenate(parts)


def to_nodes(source: _native.Source, info: TypeInfo, ids: ArrayLike, strict: bool) -> Ids:
    """Unlike `resolve`, it can mark unknown ids, and works with a daemon of the first release."""
    if isinstance(ids, str | bytes):
        raise InvalidArgumentError("ids must be a sequence of ids, not one string")
    if info.external_ids is None and ORIGINAL_ID in info.attributes:
        raise InvalidArgumentError(
            f"{info.name!r} has been reordered, and has no id map; its old ids are {ORIGINAL_ID}"
        )
    given = External(ids).ids
    if info.external_ids == "string":
        nodes = _find_texts(source, info, given)
    elif info.count:
        nodes = _find_numbers(source, info, given)
    else:  # The first ids that are written to an empty type may be of either kind.
        nodes = np.full(len(given), -1)
    if strict and (absent := np.flatnonzero(nodes < 0)).size:
        shown = given[absent[0]] if isinstance(given, list) else int(given[absent[0]])
        raise OutOfRangeError(f"no node of type {info.name!r} has the id {shown!r:.99}")
    return nodes


def _numbers_as_ids(
    source: _native.Source, info: TypeInfo, nodes: Ids, strict: bool
) -> NDArray[Any]:
    """The external ids of a type without an id map, which are its nodes' numbers."""
    found = to_nodes(source, info, nodes, False)
    missing = nodes[found < 0]
    if (outside := missing[(missing < 0) | (missing >= info.count)]).size:
        raise OutOfRangeError(f"no node of type {info.name!r} has the id {outside[0]}")
    if strict and missing.size:
        raise OutOfRangeError(f"node {missing[0]} has no external id: it has been deleted")
    return found if strict else _or_none(found, found >= 0)


def _or_none(ids: NDArray[Any], has_id: ArrayLike) -> NDArray[Any]:
    return np.where(has_id, ids.astype(object), np.array(None))


def _find_texts(source: _native.Source, info: TypeInfo, ids: list[str] | Ids) -> Ids:
    texts = ids if isinstance(ids, list) else [str(number) for number in ids.tolist()]
    parts = []
    for part in _requests(texts):
        encoded = [text.encode(errors="backslashreplace") for text in texts[part]]
        parts.append(look_up(source, "nodes", node_type=info.index, texts=encoded)[0])
    return np.concatenate(parts)


def _find_numbers(source: _native.Source, info: TypeInfo, ids: list[str] | Ids) -> Ids:
    numbers = np.array([_integer(text) for text in ids], object) if isinstance(ids, list) else ids
    if info.external_ids is None:
        nodes = np.where((numbers >= 0) & (numbers < info.count), numbers, -1).astype(np.int64)
        return np.where(np.isin(nodes, deleted_nodes(source, info)), -1, nodes)
    limits = np.iinfo(info.external_ids)
    fits = (numbers >= limits.min) & (numbers <= limits.max)
    bits = np.where(fits, numbers, 0).astype(info.external_ids).view(np.int64)
    parts = [
        look_up(source, "nodes", node_type=info.index, numbers=bits[part])[0]
        for part in _requests(bits)
    ]
    return np.where(fits, np.concatenate(parts), -1)


def _integer(text: str) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,999}", text):
        raise InvalidArgumentError(f"the id {text!r:.99} is not an integer")
    return int(text)


def _requests(ids: list[str] | Ids) -> Iterator[slice]:
    """Cuts `ids` into runs that each fit in one request. There is always at least one."""
    size = _AT_A_TIME
    if isinstance(ids, list) and sum(map(len, ids)) > _CHARACTERS_AT_A_TIME:
        size = max(1, min(size, _CHARACTERS_AT_A_TIME // max(map(len, ids))))
    return (slice(start, start + size) for start in range(0, max(len(ids), 1), size))
