"""Sizes of memory that users give, as arguments or in the environment."""

import os
import re
from decimal import Decimal
from typing import TypeAlias

from aethergraph import _arrays, _native
from aethergraph.errors import InvalidArgumentError

# Bytes, or text such as "512M".
Size: TypeAlias = int | str


def parse_size(size: Size | None, name: str) -> int | None:
    """Returns bytes. As in the daemon's flags, K, M, G and T are powers of 1024."""
    if isinstance(size, str):
        match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([KMGT])I?)?B?\s*", size.upper())
        if match is None:
            raise InvalidArgumentError(f"{name} must be a size such as 512M or 4G, not {size!r}")
        size = int(Decimal(match[1]) * 1024 ** " KMGT".index(match[2] or " "))
    return None if size is None else _arrays.count(size, name)


def pool_bytes() -> int:
    """The budget of a graph's or a connection's batch pool."""
    megabytes = os.environ.get("AETHERGRAPH_POOL_MB")
    if megabytes is None:
        return _native.DEFAULT_POOL_BYTES
    if not megabytes.isdecimal():
        raise InvalidArgumentError(f"AETHERGRAPH_POOL_MB must be a whole number, not {megabytes!r}")
    return int(megabytes) << 20
