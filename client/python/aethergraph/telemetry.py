"""What this process has done, by the names of the daemon's metrics; see docs/observing.md."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from aethergraph import _native


def enable_metrics(enabled: bool = True) -> None:
    """Turns this process's metrics on or off. They start on. A loader's `stats` always count."""
    _native.enable_metrics(enabled)


class MetricsSnapshot(Mapping[str, float]):
    """Metrics as of one moment, by default this process's now. A key is a name with its labels."""

    def __init__(self, text: str | None = None) -> None:
        self._text = _native.metrics() if text is None else text
        samples = (line.rsplit(" ", 1) for line in self._text.splitlines() if line[:1] != "#")
        self._values = {series: float(value) for series, value in samples}

    def to_prometheus(self) -> str:
        return self._text

    def total(self, name: str) -> float:
        """The sum over all labels, for a name without "aethergraph_". Zero if there is none."""
        full = f"aethergraph_{name}"
        return sum(value for key, value in self._values.items() if key.partition("{")[0] == full)

    def __getitem__(self, series: str) -> float:
        return self._values[series]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class SamplingTelemetry:
    """What this process's samplers and loaders have got, from any graph, since this was made."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._start = MetricsSnapshot()

    def _since(self, name: str) -> float:
        return MetricsSnapshot().total(name) - self._start.total(name)

    @property
    def batches(self) -> int:
        return int(self._since("sampler_batches_total"))

    @property
    def nodes(self) -> int:
        return int(self._since("sampler_nodes_total"))

    @property
    def edges(self) -> int:
        return int(self._since("sampler_edges_total"))

    @property
    def seconds(self) -> float:
        """The time spent sampling, summed over all threads."""
        return self._since("sampler_duration_seconds_sum")

    def summary(self) -> str:
        work = f"{self.batches} batches, {self.nodes} nodes, {self.edges} edges"
        return f"{work} in {self.seconds:.3f} s"


class LoaderStats:
    """Counts over all passes of a loader. A hit is a batch that was ready when it was asked for.

    A cache hit is a row that the `feature_cache` had, and a cache miss is one that was fetched.
    """

    def __init__(
        self,
        hits: int = 0,
        misses: int = 0,
        wait_seconds: float = 0.0,
        cache_hits: int = 0,
        cache_misses: int = 0,
    ) -> None:
        self._native = _native.PrefetchStats(hits, misses, wait_seconds)
        self._cache = _native.CacheStats(cache_hits, cache_misses)

    @property
    def hits(self) -> int:
        return self._native.read()[0]

    @property
    def misses(self) -> int:
        return self._native.read()[1]

    @property
    def wait_seconds(self) -> float:
        return self._native.read()[2]

    @property
    def hit_rate(self) -> float:
        hits, misses, _ = self._native.read()
        return hits / max(hits + misses, 1)

    @property
    def cache_hits(self) -> int:
        return self._cache.read()[0]

    @property
    def cache_misses(self) -> int:
        return self._cache.read()[1]

    @property
    def cache_hit_rate(self) -> float:
        hits, misses = self._cache.read()
        return hits / max(hits + misses, 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (*self._native.read(), *self._cache.read())

    def __repr__(self) -> str:
        hits, misses, seconds = self._native.read()
        cache = f", cache_hit_rate={self.cache_hit_rate:.3f}" if any(self._cache.read()) else ""
        return f"LoaderStats(hits={hits}, misses={misses}, wait_seconds={seconds:.3f}{cache})"
