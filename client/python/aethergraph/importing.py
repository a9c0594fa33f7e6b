"""Graphs from other programs' files, and to text shards. docs/importing.md has the rules."""

import math
import os
import pathlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

from aethergraph import _arrays, _native, _tables
from aethergraph._choices import parse_choice
from aethergraph._native import Kind
from aethergraph._sizes import Size, parse_size
from aethergraph.errors import CorruptDataError, InvalidArgumentError, NotFoundError, StateError
from aethergraph.graph import Graph, Index, Path
from aethergraph.schema import Schema, from_raw
from aethergraph.view import GraphView

Lines: TypeAlias = Literal["edges", "adjacency"]
# A file, or a description of several tables; see docs/tables.md.
Input: TypeAlias = Path | Mapping[str, Any]
# It is called with the name of a stage, and how much of that is done, from 0 to 1.
Progress: TypeAlias = Callable[[str, float], object]

TIME_UNITS = ("s", "ms", "us", "ns")
# Separators that are hard to type in a shell.
_SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " "}


class ImportOptions(TypedDict, total=False):
    """The flags of `aethergraph convert`. With several node types, files are given by type."""

    format: Literal[
        "auto",
        "edges",
        "adjacency",
        "mtx",
        "sharded",
        "nested",
        "ogb",
        "parquet",
        "tables",
        "sqlite",
    ]
    lines: Lines
    columns: str | Sequence[str] | None
    header: bool | None
    ids: Literal["auto", "keep", "map", "string"]
    num_nodes: int | None
    time_unit: Literal["s", "ms", "us", "ns"] | None
    undirected: bool
    dedupe: bool
    features: Path | Mapping[str, Path] | None
    labels: Path | Mapping[str, Path] | None
    dtype: object
    index: Index
    separator: str | None
    comments: bool | None
    first_id: int | None
    id_column: str | int | None
    label_column: str | int | None


@dataclass(frozen=True)
class ImportSummary:
    format: str
    schema: Schema
    edges_read: int
    reverses_added: int
    repeats_dropped: int
    notes: list[str]
    """What was left out or assumed."""

    @property
    def num_nodes(self) -> int:
        return self.schema.total(Kind.NODE)

    @property
    def num_edges(self) -> int:
        return self.schema.total(Kind.EDGE)


def convert(
    input: Input,
    output: Path,
    *,
    memory: Size | None = None,
    progress: Progress | None = None,
    overwrite: bool = False,
    **options: Unpack[ImportOptions],
) -> ImportSummary:
    """Imports a graph and saves it, as `Graph.save` does: all or nothing.

    What does not fit in `memory`, such as "512M", goes to temporary files beside the output.

    Raises:
        StateError: `output` is a data directory that has taken writes, and `overwrite` is false.
    """
    budget, native_options = parse_size(memory, "memory"), _to_native(**options)
    if not overwrite:
        check_no_writes(output)
    path = _tables.attach(native_options, input, options.get("format", "auto"))
    return _summary(_native.convert(path, output, native_options, budget, progress))


def guess_tables(input: Path, **options: Unpack[ImportOptions]) -> str:
    """Returns a TOML file that gives the same graph as importing `input` with these options."""
    native_options = _to_native(**options)
    path = _tables.attach(native_options, input, options.get("format", "auto"))
    return os.fsdecode(_native.guess_tables(path, native_options))


def check_no_writes(path: Path) -> None:
    """Raises `StateError` if saving a graph to `path` could lose writes.

    An import has epoch 0. Each write raises the epoch, and checkpoints and copies keep it.
    """
    if not pathlib.Path(os.fsdecode(path), "MANIFEST").exists():
        return
    advice = "choose another output, or replace it with --overwrite (in Python, overwrite=True)"
    try:
        epoch = _native.stored_epoch(path)
    except (CorruptDataError, NotFoundError) as error:
        raise StateError(
            f"cannot tell whether {path} has taken writes ({error}): {advice}"
        ) from error
    if epoch > 0:
        raise StateError(
            f"{path} has taken writes, up to epoch {epoch}, which would be lost: {advice}"
        )


def read_graph(
    input: Input, *, progress: Progress | None = None, **options: Unpack[ImportOptions]
) -> Graph:
    """Imports a graph into memory. The notes come as warnings."""
    native_options = _to_native(**options)
    path = _tables.attach(native_options, input, options.get("format", "auto"))
    store, summary = _native.read_graph(path, native_options, progress)
    for note in _summary(summary).notes:
        warnings.warn(note, stacklevel=2)
    return Graph._of(store)


def write_shards(
    graph: GraphView,
    path: Path,
    shards: int | None = None,
    *,
    levels: Sequence[int] = (),
    lines: Lines = "edges",
) -> pathlib.Path:
    """Writes a homogeneous graph's edges as text, replacing no file. Returns the metadata's path.

    Args:
        path: The metadata file. It gains the suffix .metadata, or .md if nested, unless it has it.
        shards: By default, as many as the levels have room for.
        levels: For the nested form, the size of each.
    """
    if len(graph.node_types) != 1 or len(graph.edge_types) != 1:
        raise InvalidArgumentError("shards hold a graph with one node type and one edge type")
    if not isinstance(graph, Graph):
        src, dst = graph.edges()
        graph = Graph.from_edges(graph.num_nodes, src, dst)
    sizes = [_arrays.count(size, "a level's size", 1) for size in levels]
    count = _arrays.count(math.prod(sizes) if shards is None else shards, "shards", 1)
    return _native.write_shards(
        graph._store, path, count, sizes, parse_choice(_native.Lines, lines, "lines")
    )


def _to_native(
    *,
    format: str = "auto",
    lines: str = "edges",
    columns: str | Sequence[str] | None = None,
    header: bool | None = None,
    ids: str = "auto",
    num_nodes: int | None = None,
    time_unit: str | None = None,
    undirected: bool = False,
    dedupe: bool = False,
    features: Path | Mapping[str, Path] | None = None,
    labels: Path | Mapping[str, Path] | None = None,
    dtype: object = None,
    index: str = "both",
    separator: str | None = None,
    comments: bool | None = None,
    first_id: int | None = None,
    id_column: str | int | None = None,
    label_column: str | int | None = None,
) -> _native.ImportOptions:
    if time_unit is not None and time_unit not in TIME_UNITS:
        raise InvalidArgumentError(f"time_unit must be s, ms, us or ns, not {time_unit!r}")
    if header not in (None, True, False):
        raise InvalidArgumentError(f"header must be True, False or None, not {header!r}")
    if comments not in (None, True, False):
        raise InvalidArgumentError(f"comments must be True, False or None, not {comments!r}")
    if separator is not None and not (isinstance(separator, str) and separator):
        raise InvalidArgumentError(f"separator must be some text, not {separator!r}")
    native = _native.ImportOptions(
        parse_choice(_native.Format, format, "format"),
        parse_choice(_native.Lines, lines, "lines"),
        columns if columns is None or isinstance(columns, str) else ",".join(columns),
        _native.Header["AUTO" if header is None else "YES" if header else "NO"],
        parse_choice(_native.Ids, ids, "ids"),
        None if num_nodes is None else _arrays.count(num_nodes, "num_nodes"),
        None if time_unit is None else 3 * TIME_UNITS.index(time_unit),
        bool(undirected),
        bool(dedupe),
        index,
        _by_type(features),
        _by_type(labels),
        None if dtype is None else _arrays.dtype_name(dtype),
    )
    native.separator = _SEPARATOR_NAMES.get(separator or "", separator or "")
    native.comments = None if comments is None else bool(comments)
    native.first_id = None if first_id is None else _arrays.count(first_id, "first_id")
    native.id_column = None if id_column is None else str(id_column)
    native.label_column = None if label_column is None else str(label_column)
    return native


def _by_type(files: Path | Mapping[str, Path] | None) -> list[tuple[str, Path]]:
    if isinstance(files, Mapping):
        return list(files.items())
    return [] if files is None else [("", files)]


def _summary(raw: "_native.RawSummary") -> ImportSummary:
    format, schema, read, added, dropped, notes = raw
    texts = [note.decode(errors="backslashreplace") for note in notes]
    return ImportSummary(format.name.lower(), from_raw(schema), read, added, dropped, texts)
