"""Reads a daemon's /metrics."""

import re
from http.client import HTTPConnection

import aethergraph as ag


def series(daemon: ag.Daemon, name: str, **labels: str) -> list[tuple[dict[str, str], float]]:
    """The labels and value of each series of aethergraph_NAME that has the given labels."""
    connection = HTTPConnection(daemon.addresses["metrics"], timeout=10)
    try:
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
    finally:
        connection.close()
    lines = re.findall(rf"^aethergraph_{name}(\{{.*\}})? (\S+)$", text, re.MULTILINE)
    found = [(dict(re.findall(r'(\w+)="(.*?)"', held)), float(value)) for held, value in lines]
    return [(held, value) for held, value in found if labels.items() <= held.items()]


def metric(daemon: ag.Daemon, name: str, **labels: str) -> float:
    """Their sum. It is an error if there are none."""
    if not (found := series(daemon, name, **labels)):
        raise LookupError(f"there is no metric {name} with {labels}")
    return sum(value for _, value in found)


def dropped(daemon: ag.Daemon) -> dict[str, float]:
    """Messages of the daemon's one stream that changed nothing, by cause."""
    return {held["cause"]: n for held, n in series(daemon, "ingest_dropped_total") if n}
