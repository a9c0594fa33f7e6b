"""Daemons that each hold a part of a graph's rows."""

import contextlib
import itertools

import numpy as np

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from rigs.metrics import metric
from support import as_bytes, random_graph
from support.copies import same_port

NODES = 300
ATTRIBUTES = ["x", "y", "small", "cube", "title", "tokens", "edge_attr"]


def varied_graph():
    """It has every kind of attribute."""
    graph, rng = random_graph(NODES, 3000, 25), np.random.default_rng(1)
    graph.set_features("small", rng.standard_normal((NODES, 5), dtype=np.float32), store="q8")
    graph.set_features("cube", rng.integers(99, size=(NODES, 3, 1), dtype=np.int8))
    graph.set_features("title", [f"é{node}" * (node % 4) for node in range(NODES)])
    graph.set_features("tokens", [list(range(node % 5)) for node in range(NODES)])
    graph.set_features("edge_attr", rng.standard_normal((3000, 2), dtype=np.float32), "edge")
    return graph


class Shards:
    """Starts daemons, and stops them at the end of its `with` block."""

    def __init__(self, directory):
        self._directory, self._numbers = directory, itertools.count()
        self._running = contextlib.ExitStack()
        self._commands = {}

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._running.close()

    def new_path(self):
        return self._directory / f"graph-{next(self._numbers)}"

    def start(self, path, *flags):
        daemon = self._running.enter_context(ag.Daemon(path, "--log-level=warning", *flags))
        self._commands[daemon] = path, *flags
        return daemon

    def restart(self, daemon):
        """Starts a daemon that has ended again, at its address."""
        again = self.start(*self._commands[daemon], *same_port(daemon))
        self._commands[again] = self._commands[daemon]
        return again

    def save(self, graph):
        graph.save(path := self.new_path())
        return path

    def read_only(self, path, count, *flags):
        return [
            self.start(path, "--read-only", f"--shard={i}/{count}", *flags) for i in range(count)
        ]

    def following(self, primary, count, *flags):
        flags = f"--follow={primary.address}", *flags
        return [self.start(self.new_path(), f"--shard={i}/{count}", *flags) for i in range(count)]


def connect(*daemons, **options):
    return ag.connect([daemon.address for daemon in daemons], **options)


def calls(daemons):
    return [metric(daemon, "rpc_calls_total") for daemon in daemons]


def loader(graph, **options):
    return NeighborLoader(graph, [4, 3], range(NODES), batch_size=30, seed=1, **options)


def a_pass(graph, **options):
    return as_bytes(loader(graph, **options))
