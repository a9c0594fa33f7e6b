"""A daemon's rates, a line at a time."""

import itertools
import json
import sys
import time

import aethergraph as ag

_HEADER_EVERY = 20
_RATES = {
    "calls/s": "rpc_calls_total",
    "batches/s": "sampler_batches_total",
    "edges/s": "sampler_edges_total",
    "bytes/s": "transport_sent_bytes_total",
    "writes/s": "store_writes_total",
    "events/s": "ingest_events_total",
}
_LEVELS = {"queued": "rpc_queued_calls", "pins": "store_leases", "epoch": "store_epoch"}


def _row(before: ag.MetricsSnapshot, after: ag.MetricsSnapshot, seconds: float) -> dict[str, float]:
    def rise(name: str) -> float:
        old, new = before.total(name), after.total(name)
        return new - old if new >= old else new  # It has been restarted.

    batch = 1000 * rise("sampler_duration_seconds_sum") / max(rise("sampler_batches_total"), 1)
    return (
        {title: round(rise(name) / seconds, 1) for title, name in _RATES.items()}
        | {"ms/batch": round(batch, 2)}
        | {title: int(after.total(name)) for title, name in _LEVELS.items()}
    )


def watch(daemon: ag.Connection, interval: float, count: int | None, as_json: bool) -> None:
    before, start = daemon.metrics(), time.monotonic()
    for number in itertools.islice(itertools.count(), count):
        time.sleep(interval)
        try:
            after, end = daemon.metrics(), time.monotonic()
        except ag.UnavailableError as error:
            print(error, file=sys.stderr)
            continue
        row = _row(before, after, end - start)
        before, start = after, end
        if as_json:
            print(json.dumps(row), flush=True)
            continue
        if number % _HEADER_EVERY == 0:
            print(*(f"{title:>10}" for title in row))
        print(*(f"{value:>10.{3 if value > 1e9 else 9}g}" for value in row.values()), flush=True)
