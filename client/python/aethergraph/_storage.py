"""How stored features are read: from memory, through a mapping, or by io_uring."""

import contextlib
import threading
import warnings
from collections.abc import Iterator

from aethergraph import _native
from aethergraph._sizes import Size, parse_size

_warn_once = threading.Lock()


@contextlib.contextmanager
def reading(
    storage: str, cache_bytes: Size | None, sqpoll: bool, validation: str = "auto"
) -> Iterator[_native.ReadOptions]:
    """Gives the options to open files with. It warns once if "auto" then finds no io_uring."""
    cache = parse_size(cache_bytes, "cache_bytes")
    options = _native.ReadOptions(storage, validation, cache, bool(sqpoll))
    yield options
    if (cause := options.unavailable) and _warn_once.acquire(blocking=False):
        because = cause.decode(errors="backslashreplace")
        warnings.warn(f"features are read by mmap, because {because}", stacklevel=4)
