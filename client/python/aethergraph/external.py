"""Names nodes by ids from outside the graph, such as user names or a database's keys."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any, NoReturn, SupportsIndex, TypeAlias

import numpy as np

from aethergraph import _arrays
from aethergraph._arrays import ArrayLike, Ids
from aethergraph.errors import InvalidArgumentError

_INT64_MAX = np.iinfo(np.int64).max
_NOT_NUMBERS = (
    "External ids cannot be used here: they name only nodes, and only to a graph or its loaders. "
    "graph.node_ids(ids) gives the nodes' numbers"
)


class External:
    """Names nodes by their external ids, text or integers, wherever node ids are taken.

    An insert or an update creates the nodes that the graph lacks, unless `create` is false. A
    delete passes over them, and a read is an error. The number 7 and the text "7" name the same
    node.

    Args:
        ids: One id, or a list, array, tensor or column of them.
    """

    def __init__(self, ids: str | int | Iterable[Any] | ArrayLike, create: bool = True) -> None:
        self.ids = _texts_or_numbers(ids)
        self.create = bool(create)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, part: slice) -> External:
        if not isinstance(part, slice):  # Other libraries would take it for a sequence of numbers.
            raise InvalidArgumentError(_NOT_NUMBERS)
        return External(self.ids[part], self.create)

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        """Refuses, so that no call can mistake external ids for the graph's own."""
        raise InvalidArgumentError(_NOT_NUMBERS)

    def __repr__(self) -> str:
        shown = ", ".join(repr(_plain(one)) for one in self.ids[:5])
        return f"External([{shown}{', ...' if len(self) > 5 else ''}])"

    def _field(self, create: bool = True) -> tuple[list[str] | Ids, bool]:
        """The form in which the engine takes it."""
        return self.ids, self.create and create


# A node's number, or an `External` of one id.
Node: TypeAlias = SupportsIndex | External


def one_node(node: Node, name: str) -> ArrayLike:
    """Puts one node in the form that calls for many nodes take."""
    if not isinstance(node, External):
        return [node]
    if len(node) != 1:
        raise InvalidArgumentError(f"{name} must be one external id, not {len(node)}")
    return node


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _texts_or_numbers(ids: Any) -> list[str] | Ids:
    """Integers become text if they are mixed with text, or if one is beyond int64."""
    if isinstance(ids, External):
        return ids.ids
    if isinstance(ids, str | bytes | int | float | None):
        ids = [ids]
    if hasattr(ids, "detach"):  # A tensor.
        ids = _arrays.to_numpy(_arrays.typed(ids))
    if hasattr(ids, "__array__"):
        array = np.asarray(ids)
        if array.ndim > 1:
            raise InvalidArgumentError(f"external ids must have one dimension, not {array.shape}")
        if array.dtype.kind in "iu" and array.max(initial=0) <= _INT64_MAX:
            return array.astype(np.int64).reshape(-1)
        ids = array.reshape(-1).tolist()
    given = list(ids)
    kinds = set(map(type, given))
    if kinds == {str}:
        return given
    if kinds <= {int} and all(-_INT64_MAX <= end <= _INT64_MAX for end in _extremes(given)):
        return np.array(given, np.int64)
    plain = [_text_or_number(one, position) for position, one in enumerate(given)]
    if all(isinstance(one, int) and abs(one) <= _INT64_MAX for one in plain):
        return np.array(plain, np.int64)
    return [str(one) for one in plain]


def _extremes(numbers: list[int]) -> tuple[int, int]:
    return min(numbers, default=0), max(numbers, default=0)


def _text_or_number(value: Any, position: int) -> str | int:
    if isinstance(value, str):
        return str.__str__(value)
    try:
        if not isinstance(value, bool):
            return operator.index(value)
    except TypeError:
        pass
    raise InvalidArgumentError(
        f"the external id {value!r:.99}, at position {position}, is neither text nor an integer"
    )
