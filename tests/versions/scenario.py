"""Uses a daemon as programs written for the first release do, and prints all that it sees.

Usage: scenario.py ADDRESS TRANSPORT BACKUP_PATH.
"""

import json
import pickle
import sys
import time

import numpy as np
import torch

import aethergraph as ag
from aethergraph.pytorch import LinkNeighborLoader, NeighborLoader

RATES = ("user", "rates", "node")


def write(graph):
    rng = np.random.default_rng(0)
    graph.add_attribute("x", "float16", 4)
    graph.update_features("x", range(3), rng.random((3, 4)))
    for _ in range(2):
        with graph.transaction(key="once") as t:
            t.add_node_type("user")
            t.add_edge_type(RATES, timed=True, weighted=True)
            yield t.add_nodes(20, node_type="user")
            ends = rng.integers(20, size=99), rng.integers(3, size=99)
            t.insert_edges(*ends, range(99), rng.random(99), edge_type=RATES)
    graph.delete_edges([0], [1], edge_type="to")
    graph.checkpoint()
    yield graph.add_nodes(1, node_type="user"), graph.current_epoch


def look_up(graph):
    yield graph.metadata(), graph.in_neighbors(1, RATES), graph.degrees(edge_type=RATES)
    yield graph.has_edges([0, 1], [1, 2], "to"), graph.get_features("x", [2, 0])
    yield graph.node_ids(["cy"], "node"), graph.external_ids([1], "node"), graph.rabbit_partitions()


def sample(graph):
    timed = {
        "time_attr": "time",
        "input_time": [50, 60],
        "time_inclusive": False,
        "time_window": 30,
    }
    modes = [{}, {"replace": True, "weighted": True}, {"subgraph_type": "induced"}, timed]
    loaders = [NeighborLoader(graph, [3, 2], ("node", [0, 2]), seed=1, **mode) for mode in modes]
    links = RATES, torch.tensor([[1, 2], [0, 1]])
    loaders.append(
        LinkNeighborLoader(graph, [2], links, neg_sampling="binary", exclude_targets=True, seed=1)
    )
    for loader in loaders:
        yield [[fields_of(store) for store in batch.stores] for batch in loader]


def fields_of(store):
    """The first release stored `num_nodes`, which PyG now infers, and had another order."""
    count = {"num_nodes": store.num_nodes} if "n_id" in store else {}
    return sorted((dict(store) | count).items())


def main(address, transport, backup):
    graph = ag.connect(address, transport)
    seen = [*write(graph), *look_up(graph), *sample(graph)]
    with graph.snapshot() as snapshot:
        graph.insert_edges([2], [0], edge_type="to")
        time.sleep(3)  # Longer than the lease, which must be renewed.
        seen.append([view.num_edges for view in (pickle.loads(pickle.dumps(snapshot)), graph)])
    graph.backup(backup)
    seen.append(ag.Graph.load(backup).edges(RATES))
    print(json.dumps(seen, default=lambda array: array.tolist()))


if __name__ == "__main__":
    main(*sys.argv[1:])
