"""Lets the tasks that follow each other in one worker share a graph, which is slow to open."""

from __future__ import annotations

import pickle
import threading
import uuid
import weakref
from typing import Any

from aethergraph.graph import Graph

# An idle worker then lets go of the graph's files and memory.
_KEPT_SECONDS = 10.0
_open_graphs = weakref.WeakValueDictionary[str, Graph]()


class KeptGraph:
    """Unpickles as the graph. A worker that still has that graph open gets the same object."""

    def __init__(self, graph: Graph) -> None:
        self._identity = uuid.uuid4().hex
        self._pickled = pickle.dumps(graph)

    def __reduce__(self) -> tuple[Any, ...]:
        return _open, (self._identity, self._pickled)


def keep_for_the_next_task(graph: Graph) -> None:
    timer = threading.Timer(_KEPT_SECONDS, lambda _held: None, [graph])
    timer.daemon = True
    timer.start()


def _open(identity: str, pickled: bytes) -> Graph:
    if (graph := _open_graphs.get(identity)) is None:
        graph = _open_graphs[identity] = pickle.loads(pickled)
    return graph
