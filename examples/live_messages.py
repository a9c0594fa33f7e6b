"""Learns who will write to whom, while a stream of messages is replayed into a daemon.

    ./dev exec python examples/live_messages.py FILE

FILE has lines of `sender receiver weight time`, as KONECT's opsahl-ucsocial does. At each step the
model sees one snapshot, is scored on the messages that come next, and then learns from them.
"""

import argparse
import tempfile
import threading
import time

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.nn import GraphSAGE

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader

CHUNK = 200


def replay(address: str, events: np.ndarray, turns: threading.Semaphore) -> None:
    """The writer, with a connection of its own. It also keeps each user's message counts in x."""
    graph = ag.connect(address)
    counts = np.zeros((graph.num_nodes, 2))
    for chunk in np.split(events, range(CHUNK, len(events), CHUNK)):
        turns.acquire(timeout=1)  # Stays a little ahead of the trainer.
        src, dst, _, times = chunk.T
        counts *= 0.9
        np.add.at(counts, (np.r_[src, dst], np.repeat([0, 1], len(chunk))), 1)
        with graph.transaction() as write:
            write.insert_edges(src, dst, timestamps=times)
            write.update_features("x", np.arange(len(counts)), np.log1p(counts))


def train(graph: ag.Connection, events: np.ndarray, turns: threading.Semaphore) -> list[float]:
    """For each step, how often a real receiver scored above a random user."""
    model = GraphSAGE(2, 32, 2)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    wins: list[float] = []
    for _ in range(len(events)):
        turns.release()
        with graph.snapshot() as snapshot:
            src, dst, _, _ = torch.from_numpy(events[snapshot.num_edges :][:CHUNK]).T
            if len(src) == 0:
                break
            seeds = torch.cat([src, dst, torch.randint(snapshot.num_nodes, dst.shape)])
            (batch,) = NeighborLoader(snapshot, [5, 5], seeds, batch_size=len(seeds), attrs=["x"])
        sender, *receivers = model(batch.x, batch.edge_index)[: len(seeds)].chunk(3)
        real, random = ((sender * receiver).sum(dim=1) for receiver in receivers)
        wins.append((real > random).float().mean().item())
        optimizer.zero_grad()
        torch.autograd.backward(
            binary_cross_entropy_with_logits(real - random, torch.ones_like(real))
        )
        optimizer.step()
    return wins


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("file")
    events = np.loadtxt(parser.parse_args().file, np.int64, comments="%")
    events = events[events[:, 3].argsort(kind="stable")]
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as path, ag.Daemon(path) as daemon:
        graph = ag.connect(daemon.address)
        graph.add_nodes(events[:, :2].max() + 1)
        graph.add_attribute("x", "float32", 2)
        turns = threading.Semaphore(0)
        writer = threading.Thread(target=replay, args=(daemon.address, events, turns), daemon=True)
        start = time.perf_counter()
        writer.start()
        wins = train(graph, events, turns)
        writer.join()
        seconds = time.perf_counter() - start
        print(f"{graph.num_edges} messages and {len(wins)} steps in {seconds:.1f} s")
        print(f"test accuracy {np.mean(wins[len(wins) // 2 :]):.3f}, over the second half")


if __name__ == "__main__":
    main()
