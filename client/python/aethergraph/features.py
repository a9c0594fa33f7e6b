"""Feature files on their own, without a graph."""

import threading
import time
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from aethergraph import _arrays, _native
from aethergraph._arrays import ArrayLike
from aethergraph._sizes import Size, pool_bytes
from aethergraph._storage import reading
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.graph import Path
from aethergraph.view import GraphView

_DTYPES = ("float32", "float16", "bfloat16", "q8")


def save_features(path: Path, x: ArrayLike, dtype: object = None) -> None:
    """Writes a matrix as an AETHFEAT file, or for q8 an AETHCOLM file. All or nothing.

    Args:
        dtype: "f32", "f16", "bf16" or "q8", or NumPy's or torch's type. By default that of `x`,
            or float32 if it is none of these.
    """
    values = _arrays.typed(x)
    own = values[1] if values[1] in _DTYPES else "float32"
    name = own if dtype is None else _arrays.dtype_name(dtype)
    if name not in _DTYPES:
        raise InvalidArgumentError(f"dtype must be f32, f16 or bf16, or q8, not {dtype!r}")
    _native.save_features(path, _arrays.cast(values, name))


@dataclass(frozen=True)
class FeatureTelemetry:
    """What a `FeatureStore` has been asked for so far."""

    batches: int = 0
    rows: int = 0
    bytes: int = 0
    seconds: float = 0.0
    # These count only with io_uring: rows from the cache, rows from disk, and what that took.
    cache_hits: int = 0
    cache_misses: int = 0
    reads: int = 0
    bytes_read: int = 0

    @property
    def hit_rate(self) -> float:
        return self.cache_hits / max(self.cache_hits + self.cache_misses, 1)

    def summary(self) -> str:
        rate = self.bytes / self.seconds / 1e6 if self.seconds else 0.0
        work = f"{self.batches} batches, {self.rows} rows, {self.bytes} bytes"
        disk = f"; hit rate {self.hit_rate:.1%}, {self.bytes_read} bytes read in {self.reads} reads"
        return f"{work} in {self.seconds:.3f} s ({rate:.0f} MB/s){disk if self.reads else ''}"


class FeatureStore:
    """The rows of one feature file. Open it with `load`."""

    def __init__(self, store: _native.Store, options: _native.ReadOptions, telemetry: bool) -> None:
        self._options = options
        self._view = GraphView(store.source(pool_bytes()))
        (nodes,) = self._view.schema.node_types.values()
        self.num_nodes = nodes.count
        self.dtype = nodes.attributes["x"].dtype
        self.feature_dim = int(np.prod(nodes.attributes["x"].shape))
        self._telemetry = FeatureTelemetry() if telemetry else None
        self._lock = threading.Lock()

    @classmethod
    def load(
        cls,
        path: Path,
        telemetry: bool = False,
        storage: str = "auto",
        *,
        cache_bytes: Size | None = None,
        sqpoll: bool = False,
    ) -> Self:
        with reading(storage, cache_bytes, sqpoll) as options:
            return cls(_native.Store.from_feature_file(path, "x", options), options, telemetry)

    def get_batch(self, ids: ArrayLike) -> NDArray[Any]:
        """Returns the rows at `ids`, as `Graph.get_features` does."""
        start = time.perf_counter()
        rows = _arrays.to_numpy(self._view._rows("x", ids, None, None))
        seconds = time.perf_counter() - start
        with self._lock:
            if (old := self._telemetry) is not None:
                self._telemetry = FeatureTelemetry(
                    old.batches + 1,
                    old.rows + len(rows),
                    old.bytes + rows.nbytes,
                    old.seconds + seconds,
                    *self._options.disk_stats(),
                )
        return rows

    def telemetry(self) -> FeatureTelemetry:
        if self._telemetry is None:
            raise StateError("telemetry is off: use FeatureStore.load(path, telemetry=True)")
        return self._telemetry
