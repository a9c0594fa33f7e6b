"""Fills what a daemon remembers of past writes, so that later growth can only be a leak.

These have limits, but the soak's own writes would take many minutes to reach them:

  the journal, for `changed_nodes` and caches    32 MiB in each daemon
  the receipts of chosen idempotency keys        65,536, or 13 MiB, in each daemon
  the latest frames of the log, for followers    16 MiB in the primary
"""

import numpy as np
import pytest

import aethergraph as ag
from rigs.metrics import metric

RECEIPTS, JOURNAL_IDS, FRAME_BYTES = 65_536, 4 << 20, 16 << 20
FILLER_NODES = 1024


def fill_receipts(graph):
    """For a graph in memory, where a write is quick. Saving it takes the receipts along."""
    graph.add_node_type("filler")
    graph.add_nodes(FILLER_NODES, node_type="filler")
    graph.add_attribute("mark", "uint8", node_type="filler")
    for number in range(RECEIPTS):
        with graph.transaction(key=f"filler {number}") as batch:
            batch.add_nodes(0, node_type="filler")


def fill_journals(daemons):
    """They do not outlive a restart."""
    graph = ag.connect(daemons.addresses("primary"), "tcp")
    with graph.snapshot() as before:
        epoch = before.epoch
    ids = np.arange(JOURNAL_IDS // 64) % FILLER_NODES
    for turn in range(65):
        graph.update_features("mark", ids, np.ones(len(ids), np.uint8), node_type="filler")
        if turn % 16 == 0:
            daemons.await_copies()  # One that fell behind a purge would start a new journal.
    for daemon in daemons.running.values():
        with pytest.raises(ag.StateError, match="no longer known"):
            ag.connect(daemon.address, "tcp").changed_nodes(epoch, node_type="filler")


def await_ordinary_frames(primary, await_writes):
    """Until the writers' small frames have replaced those large ones, which take less memory."""
    enough = metric(primary, "log_bytes_total") + FRAME_BYTES
    while metric(primary, "log_bytes_total") < enough:
        await_writes()
