"""Messages and probes for the tests of --kafka."""

import json

import numpy as np

import aethergraph as ag
from support import eventually, run

EARLIEST = "--kafka-option=auto.offset.reset=earliest"
LATEST = "--kafka-option=auto.offset.reset=latest"


def lines(events):
    return [json.dumps({"src": s, "dst": d, "time": t}) for s, d, t in np.asarray(events).tolist()]


def numbered(*bounds):
    """Messages that insert 1>2, once at each time in the range."""
    return lines([[1, 2, time] for time in range(*bounds)])


def times(graph):
    """The times of all its edges, in order. `graph` may be a daemon."""
    graph = ag.connect(graph.address) if isinstance(graph, ag.Daemon) else graph
    return sorted(graph.get_features("time", graph.edge_ids()).tolist()) if graph.num_edges else []


def await_times(daemon, *parts):
    expected = sorted(time for part in parts for time in part)
    graph = ag.connect(daemon.address)
    eventually(lambda: graph.num_edges >= len(expected), seconds=60)
    assert times(graph) == expected


def note_the_offsets(serve, path, *flags):
    """Runs a daemon until it has stored where the partitions start."""
    epoch = ag.Graph.load(path).schema.epoch
    daemon = serve(path, *flags)
    eventually(lambda: ag.connect(daemon.address).schema.epoch > epoch)
    daemon.stop()


def exit_message(path, *flags):
    result = run("aethergraphd", path, "--listen=127.0.0.1:0", *flags, timeout=60)
    assert result.returncode == 1
    return result.stderr
