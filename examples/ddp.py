"""Trains GraphSAGE in several processes, from one snapshot of one daemon.

torchrun --standalone --nproc-per-node 2 examples/ddp.py [ADDRESS]
"""

import argparse
import contextlib
import tempfile

import demo
import numpy as np
import torch
import torch.distributed as dist
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel
from torch_geometric.nn import GraphSAGE

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader, shared_snapshot


def train(graph: ag.GraphView, epochs: int) -> float:
    """On the first half of the nodes. Returns the accuracy on the second."""
    nodes = np.arange(graph.num_nodes)
    train_loader, test_loader = (
        NeighborLoader(graph, [10, 10], seeds, batch_size=64, shuffle=True, seed=0, rank="auto")
        for seeds in np.array_split(nodes, 2)
    )
    classes = int(graph.get_features("y", nodes).max()) + 1
    model = DistributedDataParallel(GraphSAGE(graph.get_features("x", [0]).size, 64, 2, classes))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(epochs):
        train_loader.set_epoch(epoch)
        for batch in train_loader:  # Every rank gets as many, so none waits for ever.
            scores = model(batch.x, batch.edge_index)[: batch.batch_size]
            optimizer.zero_grad()
            torch.autograd.backward(cross_entropy(scores, batch.y[: batch.batch_size]))
            optimizer.step()

    counts = torch.zeros(2)
    with torch.no_grad():
        for batch in test_loader:
            hits = (model(batch.x, batch.edge_index).argmax(dim=1) == batch.y)[: batch.batch_size]
            counts += torch.tensor([hits.sum(), len(hits)])
    dist.all_reduce(counts)
    return float(counts[0] / counts[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", nargs="?", help="of a daemon with x and y [start one]")
    parser.add_argument("--epochs", type=int, default=2)
    arguments = parser.parse_args()
    dist.init_process_group("gloo")
    with contextlib.ExitStack() as stack:
        stack.callback(dist.destroy_process_group)
        address = [arguments.address]
        if address[0] is None and dist.get_rank() == 0:
            demo.planted().save(path := stack.enter_context(tempfile.TemporaryDirectory()))
            address[0] = stack.enter_context(ag.Daemon(path)).address
        dist.broadcast_object_list(address)
        with shared_snapshot(ag.connect(address[0])) as snapshot:
            accuracy = train(snapshot, arguments.epochs)
        if dist.get_rank() == 0:
            print(f"test accuracy {accuracy:.3f}, on {dist.get_world_size()} ranks")
        # The daemon outlasts its clients. The handle is held until the group has gone: torch 2.7
        # deadlocks if a thread of gloo is freeing its last work just then.
        last = dist.barrier(async_op=True)
        last.wait()


if __name__ == "__main__":
    main()
