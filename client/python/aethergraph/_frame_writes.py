"""Turns a write of a `TensorFrame` into writes of attributes, as `_frame_layout` lays them out."""

from __future__ import annotations

import abc
import dataclasses
import itertools
import json
import sys
import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from aethergraph import _native, _notes
from aethergraph._frame_layout import (
    NUMBERS,
    STATS_PREFIX,
    Layout,
    frames_of,
    layout_key,
    stats_key,
)
from aethergraph._handle import GraphHandle
from aethergraph._native import Kind
from aethergraph._write_fields import rows_field
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.schema import NOTES_TYPE, Schema, TypeInfo, from_raw

if TYPE_CHECKING:
    from aethergraph.graph import Graph


def is_frame(value: object) -> bool:
    library = sys.modules.get("torch_frame")
    return library is not None and isinstance(value, library.TensorFrame)


class Owner(NamedTuple):
    """A node type or an edge type. It may be one that the transaction has only just added."""

    kind: Kind
    position: int

    @classmethod
    def of(cls, info: TypeInfo) -> Owner:
        return cls(info.kind, info.index)

    @classmethod
    def from_field(cls, field: Mapping[str, Any]) -> Owner:
        return cls(field["kind"], field["index"])

    def field(self) -> dict[str, Any]:
        return {"kind": self.kind, "index": self.position}


@dataclasses.dataclass(frozen=True)
class _Stored:
    number: int
    layout: Layout


class FrameWriter(abc.ABC):
    """Writes frames and notes. It tracks its own changes, which `schema` does not yet show."""

    def __init__(self, graph: GraphHandle, schema: Schema) -> None:
        self._graph = graph
        self._schema = schema
        self._types = {Owner.of(info): info for info in schema.types.values()}
        self._changed: dict[tuple[Owner, str], _Stored | None] = {}
        # The attributes of each note that has been written or dropped, by its key.
        self._pieces: dict[str, list[str]] = {}
        self._written: dict[str, Any] = {}  # Notes, by their keys.
        self._notes_type = self.owner_named(NOTES_TYPE) if NOTES_TYPE in schema.types else None

    @abc.abstractmethod
    def _put(self, owner: Owner, name: str, rows: Any, store: object, pad: bool) -> None:
        """Adds or replaces a whole attribute, as `replace_attribute` does."""

    @abc.abstractmethod
    def _drop(self, owner: Owner, names: list[str]) -> None: ...

    @abc.abstractmethod
    def _add_notes_type(self) -> Owner: ...

    def owner_named(self, type_name: Any) -> Owner:
        return Owner.of(self._schema.types[type_name])

    def put(
        self, owner: Owner, name: str, frame: Any, store: object = None, pad: bool = False
    ) -> None:
        """Adds or replaces a frame. `store` is the type in which to keep its embeddings."""
        from aethergraph._tensor_frames import split

        layout, rows = split(name, frame)
        old = self._find(owner, name)
        before = old.layout.attributes(name) if old else []
        held = self._types[owner].attributes if owner in self._types else {}
        if (owner, name) not in self._changed and (taken := (rows.keys() - before) & held.keys()):
            raise InvalidArgumentError(
                f"the frame {name!r} needs the name {min(taken)!r}, which another attribute has"
            )
        present = self._present_parts(owner, name, old) if old else []
        self._drop(owner, [part for part in present if part not in rows])
        embeddings = {part.attribute(name) for part in layout.parts if part.form == "embedding"}
        for part, values in rows.items():
            self._put(owner, part, values, store if part in embeddings else None, pad)
        new = old if old and old.layout == layout else self._add_layout(owner, name, layout)
        self._put(owner, name, np.empty((len(frame), 0, new.number), np.uint8), None, pad)
        self._changed[owner, name] = new
        if old and old != new:
            if old.layout.has_columns_of(layout):
                self._copy_note(stats_key(old.number), stats_key(new.number))
            self._drop_notes_unless_used(old.number)

    def put_stats(self, owner: Owner, name: str, col_stats: Mapping[Any, Any]) -> None:
        from aethergraph._column_stats import to_note

        stored = self._require(owner, name)
        self.put_note(stats_key(stored.number), to_note(name, stored.layout, col_stats))

    def put_note(self, key: str, note: Any) -> None:
        pieces = _notes.to_attributes(key, note)
        self._notes_type = self._notes_type or self._add_notes_type()
        for name, rows in pieces.items():
            self._put(self._notes_type, name, rows, None, False)
        self._drop_pieces(self._pieces_of(key)[len(pieces) :])
        self._pieces[key], self._written[key] = list(pieces), note

    def _copy_note(self, key: str, new_key: str) -> None:
        if not self._pieces_of(key):
            return
        if (note := self._written.get(key)) is None:
            note = _notes.read(self._graph._source, self._schema, key)
        self.put_note(new_key, note)

    def parts_of(self, owner: Owner, name: str, frame: Any) -> dict[str, Any]:
        """The rows of each attribute, for rows of a stored frame. They may leave out its `y`."""
        from aethergraph._tensor_frames import split

        stored, (given, rows) = self._require(owner, name).layout, split(name, frame)
        for kind in stored.columns | given.columns:
            if (names := given.columns.get(kind, [])) != (wanted := stored.columns.get(kind, [])):
                raise InvalidArgumentError(
                    f"the {kind} columns of {name!r} are {wanted}, but the rows have {names}"
                )
        needed = [part for part in stored.parts if part.stype is not None or frame.y is not None]
        for part in [*needed, *given.parts]:
            if (part in needed) != (part in given.parts):
                raise InvalidArgumentError(
                    f"the rows do not fit the frame {name!r}: only one of the two has "
                    f"{part.attribute(name)!r}, or they differ in its form or widths"
                )
        return rows

    def drop_parts(self, owner: Owner, name: str) -> None:
        """If the attribute is a frame, drops all but its marker, which the caller removes."""
        if (old := self._find(owner, name)) is not None:
            self._drop(owner, self._present_parts(owner, name, old))
            self._changed[owner, name] = None
            if owner in self._types and (reverse := self._types[owner].reverse) is not None:
                self._changed[self.owner_named(reverse), name] = None  # The engine drops its copy.
            self._drop_notes_unless_used(old.number)

    def _present_parts(self, owner: Owner, name: str, stored: _Stored) -> list[str]:
        parts = stored.layout.attributes(name)
        if (owner, name) in self._changed:
            return parts
        return [part for part in parts if part in self._types[owner].attributes]

    def _find(self, owner: Owner, name: str) -> _Stored | None:
        if (owner, name) in self._changed:
            return self._changed[owner, name]
        if owner not in self._types or (number := frames_of(self._types[owner]).get(name)) is None:
            return None
        return _Stored(number, Layout.read(self._graph._source, self._schema, name, number))

    def _require(self, owner: Owner, name: str) -> _Stored:
        if (stored := self._find(owner, name)) is None:
            raise InvalidArgumentError(f"the type has no frame {name!r}: set_features adds one")
        return stored

    def _add_layout(self, owner: Owner, name: str, layout: Layout) -> _Stored:
        """The number is a hash, so that a loader does not take a later layout for one it knows."""
        note = layout.to_note()
        start = zlib.crc32(json.dumps([owner.kind.name, owner.position, name, note]).encode())
        numbers = (NUMBERS[at % len(NUMBERS)] for at in itertools.count(start))
        number = next(number for number in numbers if not self._pieces_of(layout_key(number)))
        self.put_note(layout_key(number), note)
        return _Stored(number, layout)

    def _drop_notes_unless_used(self, number: int) -> None:
        """A reverse edge type has copies of the markers, and so shares the notes."""
        used = {
            (owner, name): used
            for owner, info in self._types.items()
            for name, used in frames_of(info).items()
        } | {place: stored.number if stored else 0 for place, stored in self._changed.items()}
        if number not in used.values():
            for key in layout_key(number), stats_key(number):
                self._drop_pieces(self._pieces_of(key))
                self._pieces[key] = []

    def _pieces_of(self, key: str) -> list[str]:
        return self._pieces[key] if key in self._pieces else _notes.attributes_of(self._schema, key)

    def _drop_pieces(self, names: list[str]) -> None:
        if self._notes_type is not None:
            self._drop(self._notes_type, names)


class StaticFrameWriter(FrameWriter):
    """Writes to a static graph. That cannot drop attributes, so unused layouts stay in it."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph, from_raw(graph._store.schema()))
        self._static = graph

    def _put(self, owner: Owner, name: str, rows: Any, store: object, pad: bool) -> None:
        self._static._set_column(*owner, name, rows, store)

    def _drop(self, owner: Owner, names: list[str]) -> None:
        if names:
            raise StateError(
                f"this would drop {names[0]!r} of a frame, which a static graph cannot: use "
                "DynamicGraph.from_graph"
            )

    def _drop_pieces(self, names: list[str]) -> None:
        """Statistics are emptied, since they list values that a purge may have to remove."""
        for name in names:
            if self._notes_type is not None and name.startswith(STATS_PREFIX):
                self._put(self._notes_type, name, np.empty((1, 0), np.uint8), None, False)

    def _add_notes_type(self) -> Owner:
        self._static._store.add_node_type(NOTES_TYPE, 1)
        return Owner(Kind.NODE, len(self._schema.of_kind(Kind.NODE)))


class LiveFrameWriter(FrameWriter):
    """Writes to a transaction, so that all the attributes of a frame change at one epoch."""

    def __init__(self, graph: GraphHandle, batch: _native.Transaction) -> None:
        super().__init__(graph, graph.schema)
        self._batch = batch
        self._has_reserved = False

    def put(
        self, owner: Owner, name: str, frame: Any, store: object = None, pad: bool = False
    ) -> None:
        super().put(owner, name, frame, store, pad)
        # An earlier transaction with the same key may have added the node that holds the notes.
        # New ids are matched with that one's by their order, so this one takes the same turn.
        if not self._has_reserved and self._notes_type is not None:
            self._reserve(self._notes_type.position, 0)

    def _reserve(self, node_type: int, count: int) -> None:
        self._batch.reserve_nodes(node_type, count)
        self._has_reserved = True

    def rename_parts(self, owner: Owner, name: str, new_name: str) -> None:
        """If the attribute is a frame, renames all but its marker, which the caller renames."""
        if (stored := self._find(owner, name)) is not None:
            for part in self._present_parts(owner, name, stored):
                renamed = new_name + part.removeprefix(name)
                self._batch.add("rename_attribute", type=owner.field(), name=part, new_name=renamed)
            self._changed |= {(owner, name): None, (owner, new_name): stored}

    def _put(self, owner: Owner, name: str, rows: Any, store: object, pad: bool) -> None:
        field = rows_field(name, rows, store)
        self._batch.add("replace_attribute", type=owner.field(), rows=field, pad=pad)

    def _drop(self, owner: Owner, names: list[str]) -> None:
        for name in names:
            self._batch.add("drop_attribute", type=owner.field(), name=name)

    def _add_notes_type(self) -> Owner:
        self._batch.add("add_node_type", name=NOTES_TYPE)
        position = self._batch.find_type(Kind.NODE, [NOTES_TYPE])
        self._reserve(position, 1)
        return Owner(Kind.NODE, position)
