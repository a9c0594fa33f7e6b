"""Random PyG graphs, and batches in a form that does not depend on their order."""

import torch
from torch_geometric.data import Data, HeteroData

WRITES = ("author", "writes", "paper")
WRITTEN = ("paper", "rev_writes", "author")
CITES = ("paper", "cites", "paper")


def random_nodes(count):
    return {"x": torch.randn(count, 3), "born": torch.randperm(count) * (120 // count)}


def random_edges(sources, destinations, count, timed):
    """No pair twice. No time twice, so that the latest edges are beyond doubt."""
    pairs = torch.randperm(sources * destinations)[:count]
    edges = {
        "edge_index": torch.stack([pairs // destinations, pairs % destinations]),
        "edge_attr": torch.randn(count, 2),
        "edge_weight": torch.rand(count) + 0.1,
        "edge_seen": torch.randperm(count),
    }
    return edges | ({"time": torch.randperm(count)} if timed else {})


def random_data(seed, heterogeneous, timed=False):
    torch.manual_seed(seed)
    if not heterogeneous:
        return Data(**random_nodes(40), **random_edges(40, 40, 130, timed))
    return HeteroData(
        {
            "author": random_nodes(20),
            "paper": random_nodes(30),
            WRITES: random_edges(20, 30, 70, timed),
            WRITTEN: random_edges(30, 20, 60, timed),
            CITES: random_edges(30, 30, 80, timed),
        }
    )


def ends_of(batch, store):
    """The node stores of an edge store."""
    return (
        (store, store) if isinstance(batch, Data) else (batch[store._key[0]], batch[store._key[2]])
    )


def trees_of(store):
    return store["batch"] if "batch" in store else torch.zeros_like(store.n_id)


def rows(*columns):
    return sorted(zip(*(column.tolist() for column in columns), strict=True))


def canonical(batch):
    """Each field, by type, with local ids made global."""
    result = {}
    for store in batch.node_stores:
        result[store._key, "nodes"] = rows(trees_of(store), store.n_id, store.x)
        for name in ("src_index", "dst_pos_index"):
            if name in store:
                result[store._key, name] = store.n_id[store[name]].tolist()
        if "batch_size" in store:
            result[store._key, "seeds"] = store.n_id[: store.batch_size].tolist()
    for store in batch.edge_stores:
        src, dst = ends_of(batch, store)
        row, col = store.edge_index
        result[store._key, "edges"] = rows(
            trees_of(src)[row], trees_of(dst)[col], src.n_id[row], dst.n_id[col]
        )
        if "num_sampled_edges" in store:
            result[store._key, "attributes"] = rows(store.e_id, store.edge_attr, src.n_id[row])
        if "edge_label_index" in store:
            row, col = store.edge_label_index
            result[store._key, "links"] = [src.n_id[row].tolist(), dst.n_id[col].tolist()]
    plain = ("input_id", "seed_time", "edge_label", "edge_label_time")
    for store in batch.stores:
        for name in {*plain, "num_sampled_nodes", "num_sampled_edges", "batch_size"} & {*store}:
            result[store._key, name] = torch.as_tensor(store[name]).tolist()
    return result


def assert_same_batches(ours, theirs):
    assert len(ours) == len(theirs) > 0
    for batch, expected in zip(ours, theirs, strict=True):
        assert type(batch) is type(expected)
        assert canonical(batch) == canonical(expected)
        assert batch.validate()
