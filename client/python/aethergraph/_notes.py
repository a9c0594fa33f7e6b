"""Small documents that are kept with a graph, such as the names of a frame's columns.

A note is JSON, compressed by zlib. It lies in the attributes KEY.0, KEY.1 and so on of the one
node of a hidden node type. So it is logged, saved, copied and served as any attribute is.
"""

from __future__ import annotations

import itertools
import json
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aethergraph import _native
from aethergraph._queries import read_rows
from aethergraph.errors import CorruptDataError, Error, LimitError
from aethergraph.schema import NOTES_TYPE, Schema

_PIECE_BYTES = 1 << 20  # The largest row of a live graph.
_MOST_BYTES = 256 << 20  # Of the JSON.


def to_attributes(key: str, note: Any) -> dict[str, NDArray[np.uint8]]:
    """The attributes that hold a note, by their names."""
    text = json.dumps(note).encode()
    if len(text) > _MOST_BYTES:
        raise LimitError(f"column names and statistics may take {_MOST_BYTES >> 20} MiB as JSON")
    packed = np.frombuffer(bytearray(zlib.compress(text)), np.uint8)
    starts = range(0, len(packed), _PIECE_BYTES)
    return {f"{key}.{i}": packed[None, at : at + _PIECE_BYTES] for i, at in enumerate(starts)}


def attributes_of(schema: Schema, key: str) -> list[str]:
    """The names of the attributes in which the graph has a note. There are none if it lacks it."""
    held = schema.types[NOTES_TYPE].attributes if NOTES_TYPE in schema.types else {}
    return list(itertools.takewhile(held.__contains__, (f"{key}.{i}" for i in itertools.count())))


def read(source: _native.Source, schema: Schema, key: str) -> Any:
    """The note, or None if the graph lacks it."""
    if not (names := attributes_of(schema, key)):
        return None
    info, node = schema.types[NOTES_TYPE], np.zeros(1, np.int64)
    unpacker, text = zlib.decompressobj(), b""
    try:
        for name in names:
            piece, _ = read_rows(source, (info.kind, info.index), name, node, False)
            text += unpacker.decompress(piece.tobytes(), _MOST_BYTES + 1 - len(text))
            # A static graph cannot drop the later pieces of a longer note that it had before.
            if unpacker.eof or len(text) > _MOST_BYTES:
                break
        if not unpacker.eof:
            raise ValueError("it is cut short, or too large")
        return json.loads(text)
    except (zlib.error, ValueError, RecursionError) as error:
        if isinstance(error, Error):
            raise
        raise CorruptDataError(f"the graph's note {key!r} is damaged: {error}") from None
