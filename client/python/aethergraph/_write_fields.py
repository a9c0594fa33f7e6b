"""Turns the arguments of a write into the engine's fields, for transactions and senders alike."""

from typing import Any

from aethergraph import _arrays, ragged
from aethergraph._arrays import ArrayLike
from aethergraph.errors import InvalidArgumentError
from aethergraph.external import External


def nodes_field(field: str, ids: ArrayLike, create: bool = True, role: str = "") -> dict[str, Any]:
    """Each list of nodes has two fields: one for own ids, and one for external ones."""
    if isinstance(ids, External):
        return {f"external_{field}": ids._field(create)}
    return {field: _arrays.ids(ids, role or field)}


def rows_field(name: str, values: ArrayLike, store: object = None) -> dict[str, Any]:
    try:
        return {"name": name, "values": ragged.to_native(values, store)}
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"attribute {name!r}: {error}") from None


def edge_keywords(
    src: ArrayLike,
    dst: ArrayLike,
    timestamps: ArrayLike | None,
    weights: ArrayLike | None,
    keywords: dict[str, Any],
) -> tuple[bool, list[dict[str, Any]]]:
    """Splits the keywords of `insert_edges` into `create` and the rows of the attributes."""
    given, create = {"time": timestamps, "edge_weight": weights} | keywords, True
    if isinstance(given.get("create"), bool) and External in (type(src), type(dst)):
        create = bool(given.pop("create"))  # In any other call, it is an attribute's name.
    return create, [rows_field(name, rows) for name, rows in given.items() if rows is not None]


def is_addition(op: str) -> bool:
    """Whether the `op` of `update_features` adds to the rows."""
    if op not in ("set", "add"):
        raise InvalidArgumentError(f"op must be 'set' or 'add', not {op!r}")
    return op == "add"
