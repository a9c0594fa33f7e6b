"""The soak's clients that check whole states of the graph, wherever it can be read."""

import numpy as np

import aethergraph as ag

from . import business, model
from .daemons import SHARDS
from .outages import through_outages


def audit(daemons, parts, sent, stop):
    """Every acknowledged write is there whenever one looks, in each daemon and in the files."""
    primary = ag.connect(daemons.addresses("primary"), "tcp")
    follower = ag.connect(daemons.addresses("follower"), "tcp")
    shards = ag.connect(daemons.addresses(*SHARDS), "tcp")
    looks = {
        "primary": primary.snapshot,
        "files": lambda: ag.Graph.load(daemons.paths["primary"]),
        "follower": follower.snapshot,
        "shards": shards.snapshot,
    }
    while not stop.is_set():
        for part, look in looks.items():
            stop.wait(0.25)
            acknowledged = {writer: sent[writer] for writer in ("grpc", "business")}
            with through_outages():
                if part in ("follower", "shards"):
                    await_epoch_of(primary, follower if part == "follower" else shards, stop)
                with look() as state:
                    ledgers = model.check_graph(state)
                    parts.reach("expiry", business.check_expiry(state))
                if stop.is_set():
                    return
                for writer, count in acknowledged.items():
                    assert ledgers[writer] >= count, f"a write is missing from the {part}"
                parts.add(part)
                parts.reach("external ids", ledgers.pop("business"))
                for writer, count in ledgers.items():
                    parts.reach(writer, count)


def await_epoch_of(primary, copy, stop):
    epoch = primary.role().epoch
    while not stop.is_set():
        with copy.snapshot() as newest:
            if newest.epoch >= epoch:
                return
        stop.wait(0.02)


def checkpoint(address, parts, stop):
    graph = ag.connect(address, "tcp")
    while not stop.wait(2):
        with through_outages():
            graph.checkpoint()
            parts.add("checkpoints")


def tag_and_purge(address, path, parts, sent, stop):
    """A tag shows the same through purges and restarts, and a purge without tags erases."""
    graph = ag.connect(address, "tcp")
    while not stop.is_set():
        with through_outages():
            for name, epoch in graph.tags.items():
                with graph.snapshot(name) as tagged:
                    assert tagged.epoch == epoch
                    model.check_graph(tagged)
                graph.drop_tag(name)
                parts.add("tags")
            erased = sent["business"] - business.KEPT_USERS
            graph.checkpoint(purge=True)
            if stored := business.users_in_files(path):
                assert min(stored) > erased, f"user {min(stored)} has outlived a purge"
                parts.add("erasure", erased > 0)
            graph.tag("kept")
            stop.wait(2)
            try:
                graph.checkpoint(purge=True)
            except ag.StateError as error:
                if '"kept"' not in str(error):
                    raise
            stop.wait(2)


def gather_by_rdma(address, parts, sent, stop):
    """Each row is whole, and no older than the last write that was acknowledged."""
    client = ag.RdmaFeatureClient(address)
    groups = np.arange(model.GROUPS).repeat(model.MEMBERS + 1)
    ids = model.hubs_of("grpc")[0] + np.arange(len(groups))
    while not stop.wait(0.2):
        oldest, before = model.steps_after(sent["grpc"], groups), client.stats
        with through_outages():
            rows = np.asarray(client.gather(ids, "x", "node"))
            steps = rows[:, 0]
            assert (rows == rows[:, :1]).all(), "a row is torn"
            assert ((steps % model.GROUPS == groups) | (steps == 0)).all(), "a row is another's"
            assert (steps >= oldest).all(), "a row is stale"
            parts.add("rdma", len(ids) - (client.stats.fallback_rows - before.fallback_rows))
