"""Predicts the last messages of a stream with TGAT (Xu et al., ICLR 2020), through a daemon.

    ./dev exec python examples/ucsocial_tgat.py FILE

FILE is as for ucsocial.py. The model tells each message's receiver from a random user, by attending
to the two hops of messages that `temporal_neighbors` finds before it. The reference is the same
model on PyG's temporal sampler, which takes a call for each hop.
"""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.sampler import NeighborSampler, NodeSamplerInput
from torch_geometric.utils import to_dense_batch

import aethergraph as ag

FANOUT, WIDTH, BATCH_SIZE = [10, 3], 16, 200

# For each hop, the neighbors and the times of their messages. Both have one dimension more than at
# the hop before, and -1 pads the neighbors.
Hops: TypeAlias = Sequence[tuple[Tensor, Tensor]]
Finder: TypeAlias = Callable[[Tensor, Tensor], Hops]


def from_the_graph(graph: ag.GraphView, nodes: Tensor, times: Tensor) -> Hops:
    hops = graph.temporal_neighbors(nodes, times, FANOUT)
    return [(torch.from_numpy(hop.n_id), torch.from_numpy(hop.time)) for hop in hops]


def from_pyg(data: Data, samplers: list[NeighborSampler], nodes: Tensor, times: Tensor) -> Hops:
    hops = []
    for sampler, fanout in zip(samplers, FANOUT, strict=True):
        # PyG includes the seed's own time. Padding has the time 0, so it finds nothing.
        seeds = NodeSamplerInput(None, nodes.flatten().clamp(min=0), times.flatten() - 1)
        out, shape = sampler.sample_from_nodes(seeds), (*nodes.shape, fanout)
        pad = partial(to_dense_batch, batch=out.col, max_num_nodes=fanout, batch_size=nodes.numel())
        nodes = pad(out.node[out.row], fill_value=-1)[0].view(shape)
        times = pad(data.time[sampler.edge_permutation[out.edge]])[0].view(shape)
        hops.append((nodes, times))
    return hops


class Attention(nn.Module):
    """A node attends to its neighbors, each seen with the age of its message."""

    def __init__(self) -> None:
        super().__init__()
        self.frequencies = torch.logspace(0, -7, WIDTH)
        self.query, self.message = nn.Linear(WIDTH, WIDTH), nn.Linear(2 * WIDTH, WIDTH)
        self.merge = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.ReLU())

    def forward(self, own: Tensor, neighbors: Tensor, ages: Tensor, absent: Tensor) -> Any:
        waves = torch.cos(ages[..., None] * self.frequencies)
        messages = self.message(torch.cat([neighbors, waves], -1))
        scores = (self.query(own)[..., None, :] * messages).sum(-1) / WIDTH**0.5
        weights = scores.masked_fill(absent, -1e9).softmax(-1).masked_fill(absent, 0)
        return self.merge(torch.cat([own, (weights[..., None] * messages).sum(-2)], -1))


class TGAT(nn.Module):
    def __init__(self, num_nodes: int, find: Finder) -> None:
        super().__init__()
        self.find = find
        self.users = nn.Embedding(num_nodes, WIDTH)
        self.layers = nn.ModuleList(Attention() for _ in FANOUT)
        self.score = nn.Sequential(nn.Linear(3 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))

    def embed(self, nodes: Tensor, times: Tensor) -> Any:
        hops = [(nodes, times), *self.find(nodes, times)]
        rows = [self.users(ids.clamp(min=0)) for ids, _ in hops]
        for layer in self.layers:  # Each layer leaves rows for one hop fewer.
            rows = [
                layer(rows[hop], rows[hop + 1], hops[hop][1][..., None] - when, ids < 0)
                for hop, (ids, when) in enumerate(hops[1 : len(rows)])
            ]
        return rows[0]

    def forward(self, events: Tensor) -> Tensor:
        """By how much each message's receiver scores higher than the event's random user."""
        senders, receivers, times, others = events.T
        rows = self.embed(torch.cat([senders, receivers, others]), times.repeat(3))
        sender, *ends = rows.chunk(3)
        real, fake = (self.score(torch.cat([sender, end, sender * end], -1)) for end in ends)
        return torch.flatten(real - fake)


def accuracy(events: Tensor, num_nodes: int, find: Finder, seed: int) -> float:
    """Trains on the first 85% of the events, and tests on the rest."""
    torch.manual_seed(seed)
    events = torch.cat([events, torch.randint(num_nodes, (len(events), 1))], dim=1)
    model, cut = TGAT(num_nodes, find), len(events) * 85 // 100
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for batch in events[:cut].tensor_split(max(cut // BATCH_SIZE, 1)):
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.softplus(-model(batch)).mean())
        optimizer.step()
    with torch.no_grad():
        margins = torch.cat([model(batch) for batch in torch.split(events[cut:], BATCH_SIZE)])
    return float((margins > 0).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("file")
    parser.add_argument("--events", type=int, help="use only the first so many")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.events is not None and arguments.events < 2:
        parser.error("--events must be at least 2: one to train on, and one to test")
    table = np.loadtxt(arguments.file, np.int64, comments="%", usecols=(0, 1, 3))
    events = torch.from_numpy(table[table[:, 2].argsort(kind="stable")][: arguments.events])
    # A message is in the history of both its ends.
    pairs = torch.cat([events[:, :2], events[:, [1, 0]]]).T
    data = Data(edge_index=pairs, time=events[:, 2].repeat(2), num_nodes=int(pairs.max()) + 1)

    samplers = [
        NeighborSampler(data, [fanout], time_attr="time", temporal_strategy="last")
        for fanout in FANOUT
    ]
    with tempfile.TemporaryDirectory() as path:
        ag.Graph.from_pyg(data).save(path)
        with ag.Daemon(path) as daemon:
            for name, find in {
                "temporal_neighbors": partial(from_the_graph, ag.connect(daemon.address)),
                "PyG's sampler": partial(from_pyg, data, samplers),
            }.items():
                score = accuracy(events, data.num_nodes, find, arguments.seed)
                print(f"{name}: test accuracy {score:.3f}")


if __name__ == "__main__":
    main()
