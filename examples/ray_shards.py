"""Trains GraphSAGE with two trainers of Ray Train, on four shards that Ray runs.

It makes a Ray cluster of four nodes on this machine, each with a loopback address of its own.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import demo
import numpy as np
import ray
import ray.train
import torch
from ray.cluster_utils import Cluster
from ray.train.torch import TorchTrainer, prepare_model
from torch.nn.functional import cross_entropy
from torch_geometric.nn import GraphSAGE

import aethergraph as ag
import aethergraph.ray
from aethergraph.pytorch import NeighborLoader

FANOUT = [10, 10]
NODES, TRAINERS = 4, 2


def make_model() -> Any:
    return GraphSAGE(32, 64, 2, 8)


def train(config: dict[str, Any]) -> None:
    """Runs in each trainer, which samples its own share of the seeds from the shards."""
    model = prepare_model(plain := make_model())
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    graph = ag.connect(config["addresses"])
    loader = NeighborLoader(
        graph, FANOUT, config["seeds"], batch_size=128, shuffle=True, rank="auto", num_threads=1
    )
    for _ in range(config["epochs"]):
        for batch in loader:
            scores = model(batch.x, batch.edge_index)[: batch.batch_size]
            optimizer.zero_grad()
            torch.autograd.backward(cross_entropy(scores, batch.y[: batch.batch_size]))
            optimizer.step()
    with tempfile.TemporaryDirectory() as directory:
        torch.save(plain.state_dict(), Path(directory, "model.pt"))
        first = ray.train.get_context().get_world_rank() == 0
        ray.train.report({}, ray.train.Checkpoint.from_directory(directory) if first else None)


def train_and_test(scratch: Path, epochs: int) -> None:
    """Every node must be able to read `scratch`."""
    (planted := demo.planted()).save(path := scratch / "graph")
    seen, unseen = np.array_split(np.arange(planted.num_nodes), 2)
    with aethergraph.ray.serve(path, shards=4, replicas=1) as addresses:
        result = TorchTrainer(
            train,
            train_loop_config={"addresses": addresses, "seeds": seen, "epochs": epochs},
            scaling_config=ray.train.ScalingConfig(num_workers=TRAINERS),
            run_config=ray.train.RunConfig(storage_path=str(scratch)),
        ).fit()
        assert result.checkpoint is not None
        model = make_model()
        model.load_state_dict(torch.load(Path(result.checkpoint.path, "model.pt")))
        with torch.no_grad():
            hits = [
                (model(batch.x, batch.edge_index).argmax(dim=1) == batch.y)[: batch.batch_size]
                for batch in NeighborLoader(ag.connect(addresses), FANOUT, unseen, batch_size=1024)
            ]
    print(f"test accuracy {torch.cat(hits).float().mean():.3f}, from {' '.join(addresses)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=2)
    epochs = parser.parse_args().epochs
    cluster: Any = Cluster()
    try:
        for node in range(NODES):
            cluster.add_node(node_ip_address=f"127.0.0.{2 + node}", include_dashboard=False)
        ray.init(address=cluster.address)
        with tempfile.TemporaryDirectory() as scratch:
            train_and_test(Path(scratch), epochs)
    finally:
        ray.shutdown()
        cluster.shutdown()


if __name__ == "__main__":
    main()
