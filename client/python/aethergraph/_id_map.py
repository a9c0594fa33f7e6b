"""Between node ids and the strings or sparse integers that an import's input had."""

import itertools
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aethergraph import _arrays, _native
from aethergraph._arrays import ArrayLike
from aethergraph.errors import InvalidArgumentError, OutOfRangeError
from aethergraph.schema import ORIGINAL_ID, TypeInfo
from aethergraph.subgraph import look_up

# Keeps each request small.
_AT_A_TIME = 1 << 16


def to_external(source: _native.Source, info: TypeInfo, nodes: ArrayLike) -> NDArray[Any]:
    wanted = _arrays.integers(nodes, "nodes")
    if info.external_ids is None:
        return to_nodes(source, info, wanted, True)
    parts = []
    for part in np.split(wanted, range(_AT_A_TIME, wanted.size, _AT_A_TIME)):
        _, fields = source.read("external_ids", node_type=info.index, nodes=part)
        arrays = {name: array for _, _, name, _, (array, _) in fields}
        ids, ends = arrays["result"], arrays["ends"]
        if info.external_ids == "string":
            text, bounds = ids.tobytes(), itertools.pairwise([0, *ends.tolist()])
            ids = np.array([text[a:b].decode(errors="replace") for a, b in bounds], object)
        parts.append(ids)
    return np.concatenate(parts)


def to_nodes(
    source: _native.Source, info: TypeInfo, ids: ArrayLike, strict: bool
) -> NDArray[np.int64]:
    if isinstance(ids, str | bytes):
        raise InvalidArgumentError("ids must be a sequence of ids, not one string")
    if info.external_ids is None and ORIGINAL_ID in info.attributes:
        raise InvalidArgumentError(
            f"{info.name!r} has been reordered, and has no id map; its old ids are {ORIGINAL_ID}"
        )
    given = list(ids.tolist() if hasattr(ids, "tolist") else ids)
    nodes = np.empty(len(given), np.int64)
    for start in range(0, len(given), _AT_A_TIME):
        nodes[start : start + _AT_A_TIME] = _find(source, info, given[start : start + _AT_A_TIME])
    if strict and (absent := np.flatnonzero(nodes < 0)).size:
        raise OutOfRangeError(f"no node of type {info.name!r} has the id {given[absent[0]]!r:.99}")
    return nodes


def _find(source: _native.Source, info: TypeInfo, ids: list[Any]) -> NDArray[np.int64]:
    if info.external_ids == "string":
        texts = [
            (text if isinstance(text, str) else str(_integer(text))).encode(
                errors="backslashreplace"
            )
            for text in ids
        ]
        return look_up(source, "nodes", node_type=info.index, texts=texts)[0]
    numbers = np.array([_integer(number) for number in ids], object)
    if info.external_ids is None:
        return np.where((numbers >= 0) & (numbers < info.count), numbers, -1).astype(np.int64)
    limits = np.iinfo(info.external_ids)
    fits = (numbers >= limits.min) & (numbers <= limits.max)
    bits = np.where(fits, numbers, 0).astype(info.external_ids).view(np.int64)
    return np.where(fits, look_up(source, "nodes", node_type=info.index, numbers=bits)[0], -1)


def _integer(value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InvalidArgumentError(f"the id {value!r:.99} is not an integer") from None
