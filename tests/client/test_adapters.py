"""PyG's own loaders over our sampler and stores, and our loaders over other stores."""

import copy
import pickle

import pytest
import torch
import torch_geometric.loader as pyg
from support import ring
from support.pyg import CITES, WRITES, assert_same_batches, random_data
from torch_geometric.data import Data
from torch_geometric.sampler import NodeSamplerInput
from torch_geometric.testing import MyFeatureStore, MyGraphStore

import aethergraph as ag
from aethergraph.pytorch import FeatureStore, GraphStore, NeighborLoader, NeighborSampler


def with_edge_attributes(data):
    """PyG's loaders fetch none from a store."""

    def transform(batch):
        for store, whole in zip(batch.edge_stores, data.edge_stores, strict=True):
            store.edge_attr = whole.edge_attr[store.e_id]
        return batch

    return transform


@pytest.mark.parametrize("heterogeneous", [False, True])
@pytest.mark.parametrize("mode", [{}, {"time_attr": "born"}])
def test_pygs_loaders_run_on_a_graph(host_data, heterogeneous, mode):
    data = random_data(0, heterogeneous)
    graph = host_data(data)
    stores = FeatureStore(graph), GraphStore(graph)
    sampler = NeighborSampler(stores, [-1, -1], **mode)
    common = {"batch_size": 8, "transform": with_edge_attributes(data)}
    seeds = "paper" if heterogeneous else torch.arange(40)
    assert_same_batches(
        pyg.NodeLoader(stores, sampler, seeds, **common),
        pyg.NeighborLoader(data, [-1, -1], seeds, **common, **mode),
    )
    links = torch.randint(20, (2, 12))
    common["edge_label_time"] = torch.arange(12) * 9 if mode else None
    assert_same_batches(
        pyg.LinkLoader(stores, sampler, (WRITES if heterogeneous else None, links), **common),
        pyg.LinkNeighborLoader(
            data, [-1, -1], (WRITES, links) if heterogeneous else links, **common, **mode
        ),
    )


def test_pygs_sampler_runs_on_the_stores(host):
    data = random_data(1, True)
    graph = host(ag.Graph.from_pyg(data))
    stores = FeatureStore(graph), GraphStore(graph)
    common = {"batch_size": 8, "transform": with_edge_attributes(data)}
    assert_same_batches(
        pyg.NeighborLoader(stores, [-1], "paper", **common),
        NeighborLoader(stores, [-1], "paper", **common),
    )


def test_adapters_of_a_connection_pickle(serve):
    graph = ag.connect(serve(ring(6, y=torch.arange(6))).address)
    stores, sampler = pickle.loads(
        pickle.dumps(((FeatureStore(graph), GraphStore(graph)), NeighborSampler(graph, [1])))
    )
    (batch,) = pyg.NodeLoader(stores, sampler, torch.tensor([3]))
    assert batch.y.tolist() == [3, 2]


def test_stores_write_a_live_graph():
    graph = ag.DynamicGraph(4)
    features, edges = FeatureStore(graph), GraphStore(graph)
    features[None, "x", torch.tensor([1, 3])] = torch.ones(2, 2)
    features.update_tensor(torch.full((2,), 5.0), None, "x", 0)
    assert features[None, "x", None][:, 0].tolist() == [5, 1, 0, 1]
    assert features.get_tensor_size(None, "x") == (4, 2)
    edges.put_edge_index((torch.tensor([0, 1]), torch.tensor([2, 2])), None, "coo")
    assert graph.in_neighbors(2).tolist() == [0, 1]
    edges.remove_edge_index(None, "coo")
    assert graph.num_edges == 0
    with pytest.raises(ag.StateError, match="read-only"):
        GraphStore(ring(3)).put_edge_index(([0], [2]), None, "coo")


def test_our_loader_runs_on_other_stores():
    data, features, edges = random_data(2, True), MyFeatureStore(), MyGraphStore()
    for name, store in data.node_items():
        for attribute in ("x", "born"):
            features.put_tensor(store[attribute], name, attribute, None)
    for triple, store in data.edge_items():
        edges.put_edge_index(tuple(store.edge_index), triple, "coo", size=store.size())
    common = {"batch_size": 8, "time_attr": "born", "transform": with_edge_attributes(data)}
    fanouts = dict.fromkeys(data.edge_types, (-1, 0)) | {CITES: (-1, -1)}
    assert_same_batches(
        NeighborLoader((features, edges), fanouts, "paper", **common),
        pyg.NeighborLoader(data, {k: list(v) for k, v in fanouts.items()}, "paper", **common),
    )


def test_the_sampler_obeys_settings_that_are_assigned():
    sampler = copy.copy(
        NeighborSampler(Data(edge_index=torch.tensor([[0, 1], [1, 2]]), num_nodes=3), [1])
    )
    sampler.num_neighbors, sampler.disjoint = [-1, -1], True
    output = sampler.sample_from_nodes(NodeSamplerInput(None, torch.tensor([2])))
    assert (output.node.tolist(), output.batch.tolist()) == ([2, 1, 0], [0, 0, 0])
    assert len(NeighborLoader(sampler._data, [], neighbor_sampler=sampler, disjoint=True)) == 3
    with pytest.raises(ValueError, match="replace has no effect"):
        NeighborLoader(sampler._data, [], neighbor_sampler=sampler, replace=True)
