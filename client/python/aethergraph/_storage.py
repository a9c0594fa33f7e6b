"""How stored features are read: from memory, through a mapping, or by io_uring."""

import contextlib
import re
import threading
import warnings
from collections.abc import Iterator
from decimal import Decimal
from typing import TypeAlias

from aethergraph import _arrays, _native
from aethergraph.errors import InvalidArgumentError

# Bytes, or text such as "512M".
Size: TypeAlias = int | str

_unwarned = threading.Lock()


def parse_size(size: Size | None, name: str) -> int | None:
    """As the daemon's flags, in powers of 1024."""
    if isinstance(size, str):
        match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([KMGT])I?)?B?\s*", size.upper())
        if match is None:
            raise InvalidArgumentError(f"{name} must be a size such as 512M or 4G, not {size!r}")
        size = int(Decimal(match[1]) * 1024 ** " KMGT".index(match[2] or " "))
    return None if size is None else _arrays.count(size, name)


@contextlib.contextmanager
def reading(
    storage: str, cache_bytes: Size | None, sqpoll: bool, validation: str = "auto"
) -> Iterator[_native.ReadOptions]:
    """Options to open files with. If "auto" finds no io_uring, the process is told once."""
    cache = parse_size(cache_bytes, "cache_bytes")
    options = _native.ReadOptions(storage, validation, cache, bool(sqpoll))
    yield options
    if (cause := options.unavailable) and _unwarned.acquire(blocking=False):
        because = cause.decode(errors="backslashreplace")
        warnings.warn(f"features are read by mmap, because {because}", stacklevel=4)
