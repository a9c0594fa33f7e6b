"""Opens Parquet for the native importer, which takes Arrow's C stream."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from aethergraph.errors import InvalidArgumentError, NotFoundError, StateError

try:
    import pyarrow
    import pyarrow.dataset
except ImportError as error:
    raise StateError("reading Parquet needs pyarrow: pip install pyarrow") from error


def open_stream(path: Path) -> tuple[object, int]:
    """A capsule with the stream of a file or a directory, and its number of rows."""
    try:
        table = _dataset(str(path.absolute()))
        rows = table.count_rows()
        return _reader(table, rows).__arrow_c_stream__(), rows
    except InvalidArgumentError:
        raise
    except FileNotFoundError as error:
        raise NotFoundError(f"{path}: there is no such file") from error
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InvalidArgumentError(f"{path}: cannot read it as Parquet: {cause}") from error


def _dataset(path: str) -> Any:
    """Opens a file, or a directory whose parts are then in numeric order: 2 before 10."""
    if not Path(path).is_dir():
        return pyarrow.dataset.dataset(path, format="parquet")
    # Arrow may fail on such a table's metadata while it lists the files.
    _refuse_table_formats(Path(path), [])
    found = pyarrow.dataset.dataset(path, format="parquet")
    _refuse_table_formats(Path(path), found.files)
    files = sorted(found.files, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))
    parts = pyarrow.dataset.dataset(
        files, format="parquet", partitioning="hive", partition_base_dir=path
    )
    return parts.replace_schema(_common_schema(parts))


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
    stored = {name for part in parts.get_fragments() for name in part.physical_schema.names}
    partitions = pyarrow.schema([field for field in parts.schema if field.name not in stored])
    return pyarrow.unify_schemas([*schemas.values(), partitions], promote_options="permissive")


def _reader(table: Any, rows: int) -> Any:
    """Reads the table with pandas' index as its first columns, as in the CSV of pandas.

    In Parquet, pandas stores its index last, and a range index only as metadata.
    """
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    # Arrow's memory is outside the import's budget, so it may read only a little ahead.
    reader = table.scanner(
        columns=sorted(table.schema.names, key=lambda name: name not in index),
        batch_size=1 << 14,
        batch_readahead=1,
        fragment_readahead=1,
        fragment_scan_options=pyarrow.dataset.ParquetFragmentScanOptions(
            pre_buffer=False, use_buffered_stream=True, buffer_size=1 << 16
        ),
    ).to_reader()
    match index:
        case [{"kind": "range", "name": name, "start": start, "stop": stop, "step": step}]:
            values = range(start, stop, step)
            if len(values) == rows and (name is not None or values != range(rows)):
                return _with_first_column(reader, "" if name is None else str(name), values)
    return reader


def _with_first_column(reader: Any, name: str, values: range) -> Any:
    schema = reader.schema.insert(0, pyarrow.field(name, pyarrow.int64()))

    def batches() -> Iterator[Any]:
        done = 0
        for batch in reader:
            part = values[done : done + len(batch)]
            done += len(batch)
            column = np.arange(part.start, part.stop, part.step)
            yield pyarrow.record_batch([column, *batch.columns], schema=schema)

    return pyarrow.RecordBatchReader.from_batches(schema, batches())
