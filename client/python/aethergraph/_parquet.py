"""Opens Parquet for the native importer, which takes Arrow's C stream."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from aethergraph.errors import InvalidArgumentError, NotFoundError, StateError

try:
    import pyarrow
    import pyarrow.dataset
except ImportError as error:
    raise StateError("reading Parquet needs pyarrow: pip install pyarrow") from error

# Spark's INT96 times would otherwise be nanoseconds, which wrap around after the year 2262.
_FORMAT = pyarrow.dataset.ParquetFileFormat(read_options={"coerce_int96_timestamp_unit": "us"})


def open_stream(path: Path) -> tuple[object, int]:
    """A capsule with the stream of a file or a directory, and its number of rows."""
    try:
        table = _dataset(str(path.absolute()))
        return _reader(table).__arrow_c_stream__(), table.count_rows()
    except InvalidArgumentError:
        raise
    except FileNotFoundError as error:
        raise NotFoundError(f"{path}: there is no such file") from error
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InvalidArgumentError(f"{path}: cannot read it as Parquet: {cause}") from error


def _dataset(path: str) -> Any:
    """Opens a file, or a directory of parts."""
    if not Path(path).is_dir():
        return pyarrow.dataset.dataset(path, format=_FORMAT)
    files = _list_parts(path)
    _refuse_table_formats(Path(path), files)
    stored = _common_schema(pyarrow.dataset.dataset(files, format=_FORMAT))
    partitions = _partition_schema([Path(name).relative_to(path) for name in files], stored)
    return pyarrow.dataset.dataset(
        files,
        pyarrow.unify_schemas([stored, partitions]),
        format=_FORMAT,
        partitioning=pyarrow.dataset.partitioning(partitions, flavor="hive"),
        partition_base_dir=path,
    )


def _list_parts(folder: str) -> list[str]:
    """Lists the parts in numeric order: 2 before 10.

    As in Spark, a name such as _SUCCESS is passed over, but not a partition such as _day=9.
    """

    def is_part(file: str) -> bool:
        names = Path(file).relative_to(folder).parts
        return all("=" in name for name in names if name.startswith("_"))

    # Given a schema, Arrow opens none of the files.
    found = pyarrow.dataset.dataset(folder, pyarrow.schema([]), _FORMAT, ignore_prefixes=["."])
    parts = filter(is_part, found.files)
    return sorted(parts, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))


def _refuse_table_formats(folder: Path, files: list[str]) -> None:
    """Refuses Delta, Hudi and Iceberg tables, whose files include those of old versions."""
    folders = {folder, *folder.parents, *(above for name in files for above in Path(name).parents)}
    for above in sorted(folders):
        if (above / "_delta_log").is_dir():
            kind = "a Delta"
        elif (above / ".hoodie").is_dir():
            kind = "a Hudi"
        elif any((above / "metadata").glob("*.metadata.json")):
            kind = "an Iceberg"
        else:
            continue
        raise InvalidArgumentError(
            f"{above} is {kind} table, whose files include deleted rows; read it with its own "
            "library, and pass that Arrow stream or save it as plain Parquet"
        )


def _common_schema(parts: Any) -> Any:
    """Arrow takes the first part's schema, and so drops columns that only later parts have."""
    schemas = {
        part.path: part.physical_schema for part in parts.get_fragments() if part.count_rows()
    }
    if not schemas:
        return parts.schema
    first, model = next(iter(schemas.items()))
    for path, schema in schemas.items():
        # pandas stores its index only in the parts where that is not a range.
        odd = {name for name in {*model.names} ^ {*schema.names} if "__index_level_" not in name}
        if odd:
            raise InvalidArgumentError(
                f"the parts differ: only one of {first} and {path} has {', '.join(sorted(odd))}"
            )
    return pyarrow.unify_schemas([*schemas.values()], promote_options="permissive")


def _partition_schema(files: list[Path], stored: Any) -> Any:
    """The columns that folders such as day=9 stand for, unless the parts hold them too.

    Arrow's own guess reads 007 as 7, and fails on the parts of Polars, which do.
    """
    columns: dict[str, set[str]] = {}
    for folder in (name for file in files for name in file.parent.parts if "=" in name):
        name, _, value = folder.partition("=")
        columns.setdefault(unquote(name), set()).add(value)

    def type_of(name: str) -> Any:
        values = columns[name] - {"__HIVE_DEFAULT_PARTITION__"}
        if not all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) for value in values):
            return pyarrow.string()
        return pyarrow.int32() if all(abs(int(one)) < 2**31 for one in values) else pyarrow.int64()

    return pyarrow.schema([(name, type_of(name)) for name in columns if name not in stored.names])


def _reader(table: Any) -> Any:
    """Reads the table with pandas' index as its first columns, as in the CSV of pandas.

    In Parquet, pandas stores its index last, and a range index only as metadata.
    """
    index = _index_columns(table.schema)
    # Arrow's memory is outside the import's budget, so it may read only a little ahead.
    scanner = table.scanner(
        columns=sorted(table.schema.names, key=lambda name: name not in index),
        batch_size=1 << 14,
        batch_readahead=1,
        fragment_readahead=1,
        fragment_scan_options=pyarrow.dataset.ParquetFragmentScanOptions(
            pre_buffer=False,
            use_buffered_stream=True,
            buffer_size=1 << 16,
            page_checksum_verification=True,
        ),
    )
    found = _range_index(table)
    return scanner.to_reader() if found is None else _with_first_column(scanner, *found)


def _index_columns(schema: Any) -> list[Any]:
    return list((schema.pandas_metadata or {}).get("index_columns", []))


def _range_index(table: Any) -> tuple[str, dict[str, range]] | None:
    """The name of a range index, unless it only counts rows, and its values in each file.

    Partitions each get the range of the whole frame, which does not say what rows they have. Their
    values are left out.
    """
    parts = [part for part in table.get_fragments() if part.count_rows()]
    name, ranges = None, []
    for part in parts:
        match _index_columns(part.physical_schema):
            case [{"kind": "range", "name": name, "start": start, "stop": stop, "step": step}]:
                ranges.append(range(start, stop, step))
            case _:
                return None
    if not parts or name in table.schema.names:
        return None
    sizes = [part.count_rows() for part in parts]
    in_order = len({Path(part.path).parent for part in parts}) == 1
    if in_order and len(set(ranges)) == 1 and len(whole := ranges[0]) == sum(sizes):
        if name is None and whole == range(len(whole)):
            return None
        ranges = [whole[first:end] for first, end in pairwise(accumulate(sizes, initial=0))]
    elif name is None or len(parts) == 1:
        return None
    known = zip(parts, ranges, sizes, strict=True)
    values = {part.path: own for part, own, size in known if len(own) == size}
    return "" if name is None else str(name), values


def _with_first_column(scanner: Any, name: str, ranges: dict[str, range]) -> Any:
    schema = scanner.projected_schema.insert(0, pyarrow.field(name, pyarrow.int64()))

    def batches() -> Iterator[Any]:
        for batch, part in scanner.scan_batches():
            if left := ranges.get(part.path):
                values, ranges[part.path] = left[: len(batch)], left[len(batch) :]
                column = np.arange(values.start, values.stop, values.step)
            else:
                column = pyarrow.nulls(len(batch), pyarrow.int64())
            yield pyarrow.record_batch([column, *batch.columns], schema=schema)

    return pyarrow.RecordBatchReader.from_batches(schema, batches())
