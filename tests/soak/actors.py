"""The clients of the soak. Each keeps on through a daemon's absence, until it is told to stop."""

import contextlib
import json
import time

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

from . import business, model

OUTAGE = ag.UnavailableError, ag.DeadlineError
TOPIC = "soak"


def is_excused(error):
    """Whether a restart or a full disk explains it."""
    causes = "lease has expired", "writes have stopped", "No space left"
    return isinstance(error, OUTAGE) or any(cause in str(error) for cause in causes)


@contextlib.contextmanager
def through_outages():
    try:
        yield
    except ag.Error as error:
        if not is_excused(error):
            raise
        time.sleep(0.05)


def write_by_grpc(address, writer, done, stop):
    graph = ag.connect(address, "tcp")
    while not stop.wait(0.002 if writer == "grpc" else 0.01):
        step = done[writer] + 1
        with through_outages():
            with graph.transaction(key=f"{writer} {step}") as batch:
                if writer == "grpc":
                    model.write(batch, writer, step)
                else:
                    business.write(batch, step)
            done[writer] = step


def write_by_kafka(cluster, done, stop):
    while not stop.wait(0.2):
        steps = range(done["kafka"] + 1, done["kafka"] + 41)
        cluster.produce_lines(TOPIC, [json.dumps(model.events("kafka", step)) for step in steps])
        done["kafka"] = steps[-1]


def write_by_udp(address, done, stop):
    with ag.EventSender(address) as sender:
        while not stop.wait(0.002):
            done["udp"] += 1
            model.write(sender, "udp", done["udp"])
            sender.flush()  # One datagram, so one message.


def checkpoint(address, done, stop):
    graph = ag.connect(address, "tcp")
    while not stop.wait(1):
        with through_outages():
            graph.checkpoint()
            done["checkpoints"] += 1


def tag_and_purge(address, done, stop):
    """A tag shows the same through purges and restarts, and a purge without tags succeeds."""
    graph = ag.connect(address, "tcp")
    while not stop.is_set():
        with through_outages():
            for name in graph.tags:
                with graph.snapshot(name) as tagged:
                    assert tagged.epoch == graph.tags[name]
                    model.check_graph(tagged)
                graph.drop_tag(name)
                done["tags"] += 1
            graph.checkpoint(purge=True)
            graph.tag("kept")
            stop.wait(1)
            try:
                graph.checkpoint(purge=True)
            except ag.StateError as error:
                if '"kept"' not in str(error):
                    raise


def audit(address, path, done, stop):
    """Every acknowledged write is there, whenever one looks: in the daemon, and in its files."""
    graph = ag.connect(address, "tcp")
    while not stop.wait(0.2):
        for look in graph.snapshot, lambda: ag.Graph.load(path):
            acknowledged = {writer: done[writer] for writer in ("grpc", "business")}
            with through_outages(), look() as state:
                ledgers = model.check_graph(state)
                for writer, count in acknowledged.items():
                    assert ledgers[writer] >= count, "a write was lost"
                done["audits"] += 1


def one_pass(source, batches, epoch=None):
    seeds = "node", model.HUBS
    for batch in NeighborLoader(source, [-1], seeds, batch_size=96, shuffle=True):
        nodes, edges = batch["node"], batch[model.EDGES].edge_index
        model.check_sample(nodes.n_id.numpy(), nodes.x.numpy(), edges.numpy(), 96)
        assert epoch in (None, batch.graph_epoch), "a snapshot has moved"
        batches.value += 1
        time.sleep(0.02)


def load(address, path, transport, batches):
    """In a process of its own, until it is killed. It holds a snapshot, as trainers do."""
    while transport == "embedded":
        with ag.Graph.load(path) as graph:
            one_pass(graph, batches)
    while True:
        with through_outages(), ag.connect(address, transport) as graph, graph.snapshot() as held:
            one_pass(graph, batches)
            one_pass(held, batches, held.epoch)
