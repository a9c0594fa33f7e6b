"""Daemons that copy one another."""

import contextlib
from http.client import HTTPConnection

import numpy as np

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from support import as_bytes, eventually, ring


def small_graph(nodes=50):
    return ring(nodes, x=np.zeros((nodes, 4), np.float32))


def contents(graph):
    """The epoch and the bytes of a pass."""
    with graph.snapshot() as snapshot:
        loader = NeighborLoader(snapshot, [3, 3], batch_size=32, seed=1, num_threads=1)
        return snapshot.epoch, as_bytes(loader)


def caught_up(follower, primary):
    """Waits for the follower, checks that it gives the primary's batches, and connects to it."""
    copy, original = ag.connect(follower.address), ag.connect(primary.address)
    eventually(lambda: copy.current_epoch == original.current_epoch, ignoring=ag.UnavailableError)
    assert contents(copy) == contents(original)
    return copy


def probe(daemon, path):
    with contextlib.closing(HTTPConnection(daemon.addresses["metrics"], timeout=10)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status


def kill(daemon):
    daemon.process.kill()
    daemon.process.wait()


def same_port(daemon):
    """The flags with which another daemon takes this one's place."""
    return f"--listen={daemon.address}", "--metrics=127.0.0.1:0"


def files_with(directory, text):
    found = []
    for path in directory.rglob("*"):
        with contextlib.suppress(FileNotFoundError, IsADirectoryError):
            if text.encode() in path.read_bytes():
                found.append(path)
    return found
