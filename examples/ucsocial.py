"""Predicts the last messages of a stream, each from the latest ones before it.

    ./dev exec python examples/ucsocial.py FILE

FILE has lines of `sender receiver weight time`, as KONECT's opsahl-ucsocial does.
"""

import argparse

import links
import numpy as np
import torch
from torch_geometric.data import Data


def by_age(batch: Data) -> links.Batch:
    """An edge's kind is the number of bits in its age."""
    now = batch.edge_label_time[batch.batch[batch.edge_index[1]]]
    bits = torch.log2(now - batch.time + 1).long()
    return links.Batch(batch.n_id, batch.edge_index, bits, batch.edge_label_index, batch.edge_label)


def read(path: str) -> links.Task:
    events = np.loadtxt(path, np.int64, comments="%")
    table = torch.from_numpy(events[events[:, 3].argsort(kind="stable")]).T
    pairs, times = table[:2], table[3]
    data = Data(
        edge_index=torch.cat([pairs, pairs.flip(0)], dim=1),
        time=times.repeat(2),
        num_nodes=int(pairs.max()) + 1,
    )
    cut = len(times) * 85 // 100
    train, test = (
        {
            "num_neighbors": [10],
            "edge_label_index": pairs[:, part],
            "edge_label_time": times[part] - 1,  # So that a message does not see itself.
            "time_attr": "time",
            "temporal_strategy": "last",
            "neg_sampling": links.like(pairs[:, part], data.num_nodes),
        }
        for part in (slice(cut), slice(cut, None))
    )
    return links.Task(data, 64, train, test, by_age, epochs=1)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("file")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    links.compare(read(arguments.file), arguments.seeds)


if __name__ == "__main__":
    main()
