"""Trains GraphSAGE with Ray Train, while Ray Data samples from the graph's files."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import demo
import numpy as np
import ray
import ray.train
import torch
from ray.train.torch import TorchTrainer, prepare_model
from torch.nn.functional import cross_entropy
from torch_geometric.nn import GraphSAGE

from aethergraph.pytorch import NeighborLoader
from aethergraph.ray import collate_to_pyg, create_sampling_dataset

FANOUT = [10, 10]
TRAINERS = 2


def make_model() -> Any:
    return GraphSAGE(32, 64, 2, 8)


def train(config: dict[str, int]) -> None:
    """Runs in each trainer. Ray Train gives them all as many batches."""
    model = prepare_model(plain := make_model())
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    shard = ray.train.get_dataset_shard("train")
    for _ in range(config["epochs"]):
        for batch in map(collate_to_pyg, shard.iter_rows()):
            scores = model(batch.x, batch.edge_index)[: batch.batch_size]
            optimizer.zero_grad()
            torch.autograd.backward(cross_entropy(scores, batch.y[: batch.batch_size]))
            optimizer.step()
    with tempfile.TemporaryDirectory() as directory:
        torch.save(plain.state_dict(), Path(directory, "model.pt"))
        first = ray.train.get_context().get_world_rank() == 0
        ray.train.report({}, ray.train.Checkpoint.from_directory(directory) if first else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=2)
    epochs = parser.parse_args().epochs
    ray.init(address="local", num_cpus=TRAINERS + 1, include_dashboard=False)  # One CPU samples.
    # On a cluster, every node must be able to read this directory.
    with tempfile.TemporaryDirectory() as scratch:
        (graph := demo.planted()).save(path := Path(scratch, "graph"))
        seen, unseen = np.array_split(np.arange(graph.num_nodes), 2)
        dataset = create_sampling_dataset(
            path, FANOUT, seen, batch_size=128, shuffle=True, parallelism=1
        )
        result = TorchTrainer(
            train,
            train_loop_config={"epochs": epochs},
            scaling_config=ray.train.ScalingConfig(num_workers=TRAINERS),
            run_config=ray.train.RunConfig(storage_path=scratch),
            datasets={"train": dataset},
        ).fit()
        assert result.checkpoint is not None
        model = make_model()
        model.load_state_dict(torch.load(Path(result.checkpoint.path, "model.pt")))

    with torch.no_grad():
        hits = [
            (model(batch.x, batch.edge_index).argmax(dim=1) == batch.y)[: batch.batch_size]
            for batch in NeighborLoader(graph, FANOUT, unseen, batch_size=1024)
        ]
    print(f"test accuracy {torch.cat(hits).float().mean():.3f}, from {TRAINERS} trainers")


if __name__ == "__main__":
    main()
