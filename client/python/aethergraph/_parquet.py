"""Opens Parquet for the native importer, which takes Arrow's C stream."""

from pathlib import Path

from aethergraph.errors import InvalidArgumentError, NotFoundError, StateError


def open_stream(path: Path) -> tuple[object, int]:
    """A capsule with the stream of a file or a directory, and its number of rows."""
    try:
        import pyarrow
        import pyarrow.dataset
    except ImportError as error:
        raise StateError(f"{path}: reading Parquet needs pyarrow: pip install pyarrow") from error
    try:
        table = pyarrow.dataset.dataset(str(path.absolute()), format="parquet", partitioning="hive")
        # Arrow's memory is outside the import's budget, so it may read only a little ahead.
        scanner = table.scanner(
            batch_size=1 << 14,
            batch_readahead=1,
            fragment_readahead=1,
            fragment_scan_options=pyarrow.dataset.ParquetFragmentScanOptions(
                pre_buffer=False, use_buffered_stream=True, buffer_size=1 << 16
            ),
        )
        return scanner.to_reader().__arrow_c_stream__(), table.count_rows()
    except FileNotFoundError as error:
        raise NotFoundError(f"{path}: there is no such file") from error
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).partition("\n")[0]
        raise InvalidArgumentError(f"{path}: cannot read it as Parquet: {cause}") from error
