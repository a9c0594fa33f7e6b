"""Predicts the commonest relation of a knowledge graph from all of them.

    ./dev exec python examples/codex.py DIRECTORY

DIRECTORY holds train.txt and test.txt, with lines of `head relation tail`, as CoDEx-S does.
"""

import argparse
from pathlib import Path

import links
import numpy as np
import torch
from torch_geometric.data import HeteroData


def read(directory: Path) -> links.Task:
    train, test = (np.loadtxt(directory / f"{name}.txt", str) for name in ("train", "test"))
    entities = np.unique(np.r_[train, test][:, ::2])

    def edges(triples: np.ndarray, relation: str) -> torch.Tensor:
        ends = triples[triples[:, 1] == relation, ::2]
        return torch.from_numpy(np.searchsorted(entities, ends.T)).contiguous()

    relations, counts = np.unique(train[:, 1], return_counts=True)
    target = ("entity", str(relations[counts.argmax()]), "entity")
    known = edges(train, target[1])
    # Half of the target's edges are to be predicted, so the graph must not have them.
    asked, shown = known[:, ::2].contiguous(), known[:, 1::2].contiguous()
    data = HeteroData(entity={"num_nodes": len(entities)})
    for relation in relations.tolist():
        edge_index = shown if relation == target[1] else edges(train, relation)
        data["entity", relation, "entity"].edge_index = edge_index
        data["entity", f"rev_{relation}", "entity"].edge_index = edge_index.flip(0)

    def flatten(batch: HeteroData) -> links.Batch:
        parts = [batch[name].edge_index for name in data.edge_types]
        return links.Batch(
            batch["entity"].n_id,
            torch.cat(parts, dim=1),
            torch.repeat_interleave(torch.tensor([part.size(1) for part in parts])),
            batch[target].edge_label_index,
            batch[target].edge_label,
        )

    train_options, test_options = (
        {
            "num_neighbors": [5],
            "edge_label_index": (target, pairs),
            "neg_sampling": links.like(known, len(entities)),
        }
        for pairs in (asked, edges(test, target[1]))
    )
    return links.Task(data, len(data.edge_types), train_options, test_options, flatten, epochs=4)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    links.compare(read(arguments.directory), arguments.seeds)


if __name__ == "__main__":
    main()
