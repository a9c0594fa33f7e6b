"""The soak's trainers: processes whose loaders check every batch against the model."""

import dataclasses
import itertools
import multiprocessing
import signal
import time
from pathlib import Path

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

from . import business, model
from .daemons import SHARDS
from .outages import through_outages

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__])
LASTING = "trainer"  # The one that is never killed.
CACHE_SIZE = "96K"  # Less than `x` takes, so that rows are replaced.


@dataclasses.dataclass
class Route:
    """One way for a loader to reach the graph."""

    part: str
    source: list[str] | Path
    transport: str = "auto"
    reconnects: bool = False
    cached: bool = False
    rdma: bool = False

    def open(self):
        if isinstance(self.source, Path):
            return ag.Graph.load(self.source)
        return ag.connect(self.source, self.transport)


def routes_of_trainers(daemons):
    primary, follower = daemons.addresses("primary"), daemons.addresses("follower")
    shards = daemons.addresses(*SHARDS)
    return {
        LASTING: [
            Route("loader, reconnecting", primary + follower, reconnects=True),
            Route("loader from the follower", follower),
            Route("cache", primary, "tcp", cached=True),
            Route("cache over shards", shards, cached=True),
            Route("cache over rdma", primary, cached=True, rdma=True),
        ],
        "local trainer": [
            Route("loader by shm", primary, "shm"),
            Route("loader, embedded", daemons.paths["primary"], reconnects=True),
        ],
        "remote trainer": [
            Route("loader by tcp", primary, "tcp"),
            Route("loader from shards", shards, "tcp"),
        ],
    }


def one_pass(graph, route, cache, epoch=None):
    """Returns the checked work: the cache's hits if there is one, or else the batches."""
    options = {"feature_cache": cache}
    if route.rdma:
        options["feature_source"] = f"rdma://{route.source[0]}"
    hubs = NeighborLoader(
        graph, [-1], ("node", model.HUBS), batch_size=128, shuffle=True, **options
    )
    for batch in hubs:
        nodes, edges = batch["node"], batch[model.EDGES].edge_index
        model.check_sample(nodes.n_id.numpy(), nodes.x.numpy(), edges.numpy(), nodes.batch_size)
        assert epoch in (None, batch.graph_epoch), "a snapshot has moved"
    seeds = "place", ag.External(range(business.PLACES))
    (batch,) = NeighborLoader(graph, [-1], seeds, batch_size=business.PLACES, **options)
    business.check_batch(batch)
    return hubs.stats.cache_hits if route.cached else len(hubs) + 1


def visits(route, parts):
    """Yields after each try. It holds a snapshot across passes, as trainers do."""
    cache = ag.FeatureCache(CACHE_SIZE) if route.cached else None
    graph = None
    while True:
        with through_outages():
            if graph is None:
                graph = route.open()
            if isinstance(graph, ag.Connection):
                with graph.snapshot() as held:
                    parts.add(route.part, one_pass(graph, route, cache))
                    parts.add(route.part, one_pass(held, route, cache, held.epoch))
            else:
                parts.add(route.part, one_pass(graph, route, cache))
        if route.reconnects:
            graph = None
        yield


def train(routes, parts):
    """Takes the routes in turn, until the process is killed."""
    for visit in itertools.cycle([visits(route, parts) for route in routes]):
        next(visit)
        time.sleep(1 / len(routes))


class Trainers:
    def __init__(self, daemons, parts):
        self._routes, self._parts = routes_of_trainers(daemons), parts
        self.running = {}
        for name in self._routes:
            self._start(name)

    def _start(self, name):
        routes = [route for route in self._routes[name] if route.part in self._parts]
        process = PROCESSES.Process(target=train, args=(routes, self._parts), daemon=True)
        process.start()
        self.running[name] = process

    def _end(self, name):
        self.running[name].kill()
        self.running[name].join()
        assert self.running[name].exitcode == -signal.SIGKILL, f"the {name} failed"

    def kill(self, name):
        self._end(name)
        self._start(name)

    def check_alive(self):
        for name, process in self.running.items():
            assert process.is_alive(), f"the {name} failed"

    def stop(self):
        for name in self.running:
            self._end(name)
