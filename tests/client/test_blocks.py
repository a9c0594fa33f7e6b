"""A sparse matrix for each layer gives a model's outputs as the whole batch does."""

import copy
import io
import pickle

import pytest
import torch
from support import graph_of, one_batch
from support.pyg import random_data
from torch_geometric.nn import SAGEConv

from aethergraph.pytorch import LinkNeighborLoader, NeighborLoader

pytestmark = pytest.mark.filterwarnings("ignore:Sparse CSR tensor support is in beta")


def test_the_last_block_has_only_the_seeds_edges(device):
    batch = one_batch(graph_of(4, "1>0 2>0 3>2"), [-1, -1], [0], blocks=True, device=device)
    first, last = (block.to_dense().tolist() for block in batch.blocks)
    assert first == [[0, 1, 1, 0], [0, 0, 0, 0], [0, 0, 0, 1]]
    assert last == [[0, 1, 1]]
    assert batch.blocks[0].layout == torch.sparse_csr
    assert batch.blocks[0].device == batch.n_id.device


@pytest.mark.parametrize("modes", [{}, {"replace": True}, {"disjoint": True}, {"method": "labor"}])
def test_a_model_on_blocks_gives_the_same_outputs_and_gradients(host_data, modes):
    graph, layers = host_data(random_data(0, False)), [SAGEConv(3, 3) for _ in range(3)]
    batch = one_batch(graph, [3, 2, 2], [1, 5, 5, 9], blocks=True, **modes)
    whole = trimmed = batch.x.requires_grad_()
    for layer, block in zip(layers, batch.blocks, strict=True):
        whole = layer(whole, batch.edge_index)
        trimmed = layer((trimmed, trimmed[: block.shape[0]]), block)
    torch.testing.assert_close(trimmed, whole[:4])
    gradients = (torch.autograd.grad(out.sum(), batch.x) for out in (trimmed, whole[:4]))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("direction", ["in", "out"])
def test_each_edge_type_has_its_blocks(host_data, direction):
    graph, options = host_data(random_data(0, True)), {"blocks": True, "direction": direction}
    batch = next(iter(LinkNeighborLoader(graph, [2, 2], "cites", batch_size=3, **options)))
    for (src, _, dst), store in batch.edge_items():
        ends, edges = (dst, src), store.edge_index.flip(0)
        if direction == "out":
            ends, edges = ends[::-1], store.edge_index
        rows, columns = (batch[end].num_sampled_nodes for end in ends)
        for hops, block in zip((2, 1), store.blocks, strict=True):
            expected = torch.zeros(sum(rows[:hops]), sum(columns[: hops + 1]))
            expected[*edges[:, : sum(store.num_sampled_edges[:hops])]] = 1
            assert block.to_dense().equal(expected)


def saved_and_loaded(batch):
    torch.save(batch, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda batch: pickle.loads(pickle.dumps(batch)), saved_and_loaded]
)
def test_a_batch_can_be_copied_with_its_entries_in_order(device, typed, duplicate):
    """With replacement, rows have columns that are out of order and repeated."""
    options = {"batch_size": 8, "replace": True, "blocks": True, "device": device}
    loader = NeighborLoader(random_data(0, typed), [5, 5], "paper" if typed else None, **options)
    batch = next(iter(loader))
    for twin in duplicate(batch), duplicate(duplicate(batch).clone().detach().cpu()):
        for store, original in zip(twin.edge_stores, batch.edge_stores, strict=True):
            for block, expected in zip(store.blocks, original.blocks, strict=True):
                assert block.col_indices().tolist() == expected.col_indices().tolist()
                assert block.to_dense().tolist() == expected.to_dense().tolist()
                block.values().zero_()
                assert expected.values().all()


def test_blocks_need_hops():
    with pytest.raises(ValueError, match="blocks need a directional subgraph"):
        NeighborLoader(graph_of(2, "0>1"), [1], blocks=True, subgraph_type="induced")
