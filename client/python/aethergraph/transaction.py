"""Writes. Python only carries their names and arrays to the engine, which resolves them."""

from __future__ import annotations

import abc
import functools
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, Self, SupportsIndex

from aethergraph import _arrays, _native, ragged
from aethergraph._arrays import ArrayLike
from aethergraph._choices import parse_choice, protocol_enum
from aethergraph._frame_writes import LiveFrameWriter, Owner, is_frame
from aethergraph._native import Kind
from aethergraph._write_fields import edge_keywords, is_addition, nodes_field, rows_field
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.external import External
from aethergraph.schema import EdgeType, EdgeTypeName, either_type, name_parts
from aethergraph.view import GraphView


class Writes:
    """The writes that a `Transaction` collects, and that a live graph commits one at a time."""

    @abc.abstractmethod
    def _writing(self) -> AbstractContextManager[Transaction]:
        """Gives the transaction that one write joins."""

    def insert_edges(
        self,
        /,
        src: ArrayLike,
        dst: ArrayLike,
        timestamps: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        *,
        edge_type: EdgeTypeName | None = None,
        **attributes: ArrayLike,
    ) -> None:
        """Adds an edge from each of `src` to the node at the same position in `dst`.

        Only a timed type allows parallel edges. In others, inserting an existing pair does nothing.

        The first `timestamps` or `weights` of a type make it timed or weighted. Other edge
        attributes, which `add_attribute` declares, are given by name and default to zero. With
        `create=False`, an `External` id that the graph lacks is an error.
        """
        with self._writing() as writes:
            for name in [name for name, rows in attributes.items() if is_frame(rows)]:
                owner = Owner(Kind.EDGE, writes._index(Kind.EDGE, edge_type))
                attributes |= writes._frames.parts_of(owner, name, attributes.pop(name))
            create, given = edge_keywords(src, dst, timestamps, weights, attributes)
            writes._batch.add(
                "insert_edges",
                **writes._pairs(src, dst, edge_type, create),
                attributes=given,
            )

    def delete_edges(
        self, src: ArrayLike, dst: ArrayLike, *, edge_type: EdgeTypeName | None = None
    ) -> None:
        """Removes every copy of each pair. An absent pair is no error."""
        with self._writing() as writes:
            writes._batch.add("delete_edges", **writes._pairs(src, dst, edge_type))

    def delete_edges_by_id(
        self, edge_ids: ArrayLike, *, edge_type: EdgeTypeName | None = None
    ) -> None:
        """Removes the edges with these ids. One that has been deleted already is no error."""
        with self._writing() as writes:
            index = writes._index(Kind.EDGE, edge_type)
            ids = _arrays.ids(edge_ids, "edge_ids")
            writes._batch.add("delete_edges_by_id", edge_type=index, ids=ids)

    def delete_edges_before(
        self, time: SupportsIndex, *, edge_type: EdgeTypeName | None = None
    ) -> None:
        """Removes the edges of a timed type whose time is less than `time`."""
        with self._writing() as writes:
            index = writes._index(Kind.EDGE, edge_type)
            writes._batch.add(
                "delete_edges_before", edge_type=index, time=_arrays.integer(time, "time")
            )

    def ensure_nodes(self, ids: External, *, node_type: str | None = None) -> None:
        """Adds a node, whose attributes are zero, for each external id that the graph lacks."""
        with self._writing() as writes:
            index = writes._index(Kind.NODE, node_type)
            writes._batch.add("add_external_nodes", node_type=index, ids=External(ids)._field())

    def delete_nodes(self, ids: ArrayLike, *, node_type: str | None = None) -> None:
        """Removes nodes with their edges, attributes and external ids. No number is reused.

        Their bytes stay on disk until `checkpoint(purge=True)`.
        """
        with self._writing() as writes:
            index = writes._index(Kind.NODE, node_type)
            writes._batch.add("delete_nodes", node_type=index, **nodes_field("ids", ids))

    def set_reverse(self, edge_type: EdgeTypeName, reverse: EdgeTypeName | None) -> None:
        """From now on, each insert and delete of `edge_type` is mirrored in `reverse`.

        `reverse` gains any attributes of `edge_type` that it lacks. None ends the mirroring.
        """
        with self._writing() as writes:
            writes._batch.add(
                "set_reverse",
                edge_type=writes._index(Kind.EDGE, edge_type),
                reverse=None if reverse is None else writes._index(Kind.EDGE, reverse),
            )

    def update_features(
        self,
        name: str,
        ids: ArrayLike,
        rows: ArrayLike,
        *,
        op: Literal["set", "add"] = "set",
        create: bool = True,
        node_type: str | None = None,
        edge_type: EdgeTypeName | None = None,
    ) -> None:
        """Sets rows of a node attribute by node id, or of an edge attribute by edge id.

        Args:
            rows: For a frame, a `TensorFrame` with the same columns.
            op: "add" adds the rows to the present ones, inside the writer, so that no concurrent
                addition is lost. Rows for a repeated id all count.
            create: Whether an `External` id that the graph lacks gets a node, or is an error.
        """
        with self._writing() as writes:
            owner = writes._batch.find_updated_type(name, *either_type(node_type, edge_type))
            parts = {name: rows}
            if is_frame(rows):
                if is_addition(op):
                    raise InvalidArgumentError("a TensorFrame's rows can be set, but not added to")
                parts = writes._frames.parts_of(Owner.from_field(owner), name, rows)
            nodes = nodes_field("ids", ids, create)
            for field in [rows_field(part, values) for part, values in parts.items()]:
                writes._batch.add(
                    "update_features", type=owner, **nodes, rows=field, add=is_addition(op)
                )

    def add_node_type(
        self, name: str, ids: Literal["text", "int64", "uint64"] | None = None
    ) -> None:
        """Adds a node type. `ids` is the kind of its `External` ids, or None to infer it."""
        with self._writing() as writes:
            kind = None if ids is None else parse_choice(protocol_enum("ExternalIds"), ids, "ids")
            writes._batch.add("add_node_type", name=name)
            if kind is not None:
                index = writes._batch.find_type(Kind.NODE, name_parts(name))
                writes._batch.add("add_id_map", node_type=index, kind=kind)

    def add_edge_type(self, triple: EdgeType, timed: bool = False, weighted: bool = False) -> None:
        """Adds an edge type, named by (source node type, relation, destination node type)."""
        src, relation, dst = triple
        with self._writing() as writes:
            ends = [writes._batch.find_type(Kind.NODE, name_parts(end)) for end in (src, dst)]
            writes._batch.add("add_edge_type", src=ends[0], relation=relation, dst=ends[1])
            for name, wanted in ("time", timed), ("edge_weight", weighted):
                if wanted:
                    writes.add_attribute(name, _native.automatic_dtype(name), edge_type=triple)

    def add_attribute(
        self,
        name: str,
        dtype: object,
        shape: int | Sequence[int] = (),
        *,
        node_type: str | None = None,
        edge_type: EdgeTypeName | None = None,
    ) -> None:
        """Adds a column of zeros, with `shape` for each row.

        A `dtype` of "text", "list[text]" or such as "list[int64]" has no shape, and empty rows.
        Unless a type is named, it is an edge's if its name starts with "edge_".
        """
        extents = [_arrays.count(extent, "shape") for extent in _arrays.integers(shape, "shape")]
        if ragged.is_ragged(dtype := _arrays.dtype_name(dtype)):
            if extents:
                raise InvalidArgumentError(f"rows of {dtype} vary in length, and have no shape")
            extents = [0]
        with self._writing() as writes:
            writes._batch.add(
                "add_attribute",
                type=writes._owner(name, node_type, edge_type),
                attribute={"name": name, "dtype": dtype, "row_shape": extents},
            )

    def drop_attribute(
        self, name: str, *, node_type: str | None = None, edge_type: EdgeTypeName | None = None
    ) -> None:
        with self._writing() as writes:
            owner = writes._owner(name, node_type, edge_type)
            writes._frames.drop_parts(Owner.from_field(owner), name)
            writes._batch.add("drop_attribute", type=owner, name=name)

    def rename_attribute(
        self,
        name: str,
        new_name: str,
        *,
        node_type: str | None = None,
        edge_type: EdgeTypeName | None = None,
    ) -> None:
        with self._writing() as writes:
            owner = writes._owner(name, node_type, edge_type)
            writes._frames.rename_parts(Owner.from_field(owner), name, new_name)
            writes._batch.add("rename_attribute", type=owner, name=name, new_name=new_name)

    def replace_attribute(
        self,
        name: str,
        values: ArrayLike,
        *,
        pad: bool = False,
        store: object = None,
        node_type: str | None = None,
        edge_type: EdgeTypeName | None = None,
    ) -> None:
        """Replaces or adds a whole attribute at once, which takes the type and shape of `values`.

        Args:
            values: A row for each id, those of deleted nodes and edges included. It may be the
                path, on this host, of a `.npy` file or of one from `save_features`, or a
                `TensorFrame`, of which `store` applies to the embeddings.
            pad: Allows fewer rows, as when nodes were added meanwhile. The others become zero.
            store: The type to keep the values in, such as "f16" or "q8"; by default their own.
        """
        if is_frame(values):
            with self._writing() as writes:
                owner = writes._owner(name, node_type, edge_type)
                writes._frames.put(Owner.from_field(owner), name, values, store, pad)
            return
        if isinstance(values, str | os.PathLike):
            mapped = _arrays.stored_as(_native.map_array(values), store)
            rows: dict[str, Any] = {"name": name, "values": mapped}
        else:
            rows = rows_field(name, values, store)
        with self._writing() as writes:
            owner = writes._owner(name, node_type, edge_type)
            writes._frames.drop_parts(Owner.from_field(owner), name)
            writes._batch.add("replace_attribute", type=owner, rows=rows, pad=pad)

    def set_col_stats(
        self,
        col_stats: Mapping[Any, Any],
        name: str = "tf",
        *,
        node_type: str | None = None,
        edge_type: EdgeTypeName | None = None,
    ) -> None:
        """Stores PyTorch Frame's statistics of a frame's columns, for `col_stats_dict`."""
        with self._writing() as writes:
            owner = writes._owner(name, node_type, edge_type)
            writes._frames.put_stats(Owner.from_field(owner), name, col_stats)


class Transaction(Writes):
    """Writes that take effect together, in call order, when its `with` block ends without error.

    Until then nobody sees them, this thread's reads included. `node_type` and `edge_type` may be
    left out where the graph has only one, or has the default.

    Attributes:
        epoch: Once committed, the first epoch that shows the writes.
    """

    def __init__(self, graph: GraphView, key: str | None = None) -> None:
        self._graph = graph
        self._open: _native.Transaction | None = _native.Transaction(graph._source, key or "")
        self.epoch: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *details: object) -> None:
        if error is None and self.epoch is None:
            self.commit()
        self._open = None
        vars(self).pop("_frames", None)

    def commit(self) -> None:
        """Does what the end of the `with` block does."""
        batch, self._open = self._batch, None
        self.epoch, _ = batch.commit()

    def add_nodes(self, count: SupportsIndex, *, node_type: str | None = None) -> int:
        """Adds nodes and returns the first id. The commit fails if another writer takes it."""
        index = self._batch.find_type(Kind.NODE, name_parts(node_type))
        return self._batch.reserve_nodes(index, _arrays.count(count, "count"))

    def _writing(self) -> AbstractContextManager[Transaction]:
        return nullcontext(self)

    @property
    def _batch(self) -> _native.Transaction:
        if self._open is None:
            raise StateError("this transaction has ended")
        return self._open

    @functools.cached_property
    def _frames(self) -> LiveFrameWriter:
        return LiveFrameWriter(self._graph, self._batch)

    def _index(self, kind: Kind, name: EdgeTypeName | None) -> int:
        if self._batch.has_schema():
            return self._batch.find_type(kind, name_parts(name))
        # The graph may remember the name, which saves fetching the schema.
        return self._graph._index(kind, name)

    def _owner(
        self, attribute: str, node_type: str | None, edge_type: EdgeTypeName | None
    ) -> dict[str, Any]:
        """The type that has the attribute or would get it, as of this transaction's writes."""
        return self._batch.find_owner(attribute, *either_type(node_type, edge_type))

    def _pairs(
        self, src: ArrayLike, dst: ArrayLike, name: EdgeTypeName | None, create: bool = True
    ) -> dict[str, Any]:
        index = self._index(Kind.EDGE, name)
        return {
            "edge_type": index,
            **nodes_field("src", src, create),
            **nodes_field("dst", dst, create),
        }
