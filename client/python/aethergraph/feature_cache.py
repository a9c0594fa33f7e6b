"""Node features that stay where batches are going. docs/caching.md has the guarantees."""

from __future__ import annotations

import threading
import uuid
import weakref
from collections.abc import Callable
from typing import Any, Literal

from aethergraph import _native
from aethergraph._sizes import Size, parse_size, pool_bytes
from aethergraph.errors import InvalidArgumentError

# This process's caches by their identities, so that a pickled one finds its way back.
_known: weakref.WeakValueDictionary[str, FeatureCache] = weakref.WeakValueDictionary()
_lock = threading.RLock()


class FeatureCache:
    """Rows of node attributes, for loaders of one graph to share as their `feature_cache`.

    It lives on the device of the first loader that takes it, and fills as batches are made. It
    pickles without its rows, so another process gets an empty cache of the same size.

    Args:
        size: The most bytes of rows to keep, as a number or as text such as "8G"; or "all".

    Attributes:
        size: That number of bytes, or None for all rows.
    """

    def __init__(self, size: Size | Literal["all"] = "all") -> None:
        self.size = _parse(size)
        self._identity = uuid.uuid4().hex
        self._place: str | None = None
        self._native: _native.FeatureCache | None = None
        self._tables: Any = None
        _known[self._identity] = self

    @classmethod
    def _of(cls, given: Size | FeatureCache | None) -> FeatureCache | None:
        """The cache that an argument `feature_cache` stands for."""
        return given if given is None or isinstance(given, FeatureCache) else cls(given)

    @property
    def nbytes(self) -> int:
        """The size of the rows that it holds."""
        return 0 if self._native is None else self._native.bytes()

    @property
    def hit_rate(self) -> float:
        """The share of the rows, in the batches of all its users, that were not fetched."""
        hits, misses = (0, 0) if self._native is None else self._native.stats()
        return hits / max(hits + misses, 1)

    def _open(
        self, place: str, make_tables: Callable[[], Any] | None
    ) -> tuple[_native.FeatureCache, Any]:
        """The native cache, and on a device, the tables that `make_tables` made for it."""
        with _lock:
            if self._native is None:
                self._tables = None if make_tables is None else make_tables()
                queue = None if self._tables is None else self._tables.queue
                self._native = _native.FeatureCache.create(self.size, queue, pool_bytes())
                self._place = place
            elif place != self._place:
                raise InvalidArgumentError(
                    f"this FeatureCache is on {self._place}, so it cannot serve batches on "
                    f"{place}: make one for each device"
                )
            return self._native, self._tables

    def __reduce__(self) -> tuple[Any, ...]:
        return _find, (self._identity, self.size)

    def __repr__(self) -> str:
        return f"FeatureCache({'all' if self.size is None else self.size!r})"


def _parse(size: Size) -> int | None:
    if isinstance(size, str) and size == "all":
        return None
    try:
        parsed = None if isinstance(size, bool) else parse_size(size, "feature_cache")
    except (InvalidArgumentError, TypeError):
        parsed = None
    if parsed is None:
        raise InvalidArgumentError(
            f"feature_cache must be 'all', a size such as '8G', or a number of bytes, not {size!r}"
        )
    return parsed


def _find(identity: str, size: int | None) -> FeatureCache:
    with _lock:
        if (cache := _known.get(identity)) is None:
            cache = FeatureCache("all" if size is None else size)
            _known[identity] = _known.pop(cache._identity)
            cache._identity = identity
        return cache
