"""NeighborLoader against PyG's."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
import torch_geometric.loader
from support import as_bytes, global_edges, graph_of, one_batch, random_graph, ring
from torch_geometric.data import Data
from torch_geometric.transforms import ToSparseTensor

import aethergraph as ag
from aethergraph.pytorch import ClusterData, LinkNeighborLoader, NeighborLoader, NeighborSampler


def random_data(seed):
    torch.manual_seed(seed)
    return Data(
        x=torch.randn(60, 3),
        y=torch.arange(60),
        edge_index=torch.randint(60, (2, 150)),
        edge_attr=torch.randn(150, 2),
    )


@pytest.mark.parametrize("seed", range(3))
def test_full_fanout_equals_pyg(host, seed):
    data = random_data(seed)
    arguments = {
        "num_neighbors": [-1] * (seed + 1),
        "input_nodes": torch.randperm(60),
        "batch_size": 7,
    }
    ours = NeighborLoader(host(ag.Graph.from_pyg(data)), **arguments)
    theirs = torch_geometric.loader.NeighborLoader(data, **arguments)
    assert len(ours) == len(theirs)
    for batch, expected in zip(ours, theirs, strict=True):
        assert set(batch.keys()) >= set(expected.keys())
        assert global_edges(batch) == global_edges(expected)
        assert sorted(batch.e_id.tolist()) == sorted(expected.e_id.tolist())
        for name in ("batch_size", "num_sampled_nodes", "num_sampled_edges", "num_nodes"):
            assert getattr(batch, name) == getattr(expected, name)
        assert batch.input_id.equal(expected.input_id)
        assert batch.n_id[: batch.batch_size].equal(expected.n_id[: batch.batch_size])
        assert batch.n_id[batch.edge_index].equal(data.edge_index[:, batch.e_id])
        assert batch.x.equal(data.x[batch.n_id])
        assert batch.edge_attr.equal(data.edge_attr[batch.e_id])
        assert batch.validate()


def test_sampled_edges_are_real_and_respect_the_fanout(host):
    data = random_data(0)
    degree = data.edge_index[1].bincount(minlength=60)
    batch = one_batch(host(ag.Graph.from_pyg(data)), [2, 2], [0, 1, 2, 3, 4])
    assert batch.n_id[batch.edge_index].equal(data.edge_index[:, batch.e_id])
    assert len(batch.e_id.unique()) == batch.num_edges
    expanded = sum(batch.num_sampled_nodes[:2])
    assert (
        batch.edge_index[1]
        .bincount(minlength=expanded)
        .equal(degree[batch.n_id[:expanded]].clamp(max=2))
    )


@pytest.mark.parametrize(
    "argument",
    [{"worker_init_fn": print}, {"timeout": 5}, {"fanout": [1]}],
)
def test_an_argument_that_is_not_honoured_is_an_error(argument):
    with pytest.raises((NotImplementedError, TypeError), match=next(iter(argument))):
        NeighborLoader(ring(3), [1], **argument)


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ({"batch_size": 0}, "batch_size"),
        ({"num_threads": 10**6}, "threads"),
        ({"direction": "up"}, "direction"),
        ({"attrs": ["z"]}, 'no attribute "z"'),
        ({"attrs": "x"}, "list of names"),
        ({"input_nodes": [0.5]}, "integers"),
        ({"input_nodes": [True, False]}, "3 nodes"),
        ({"input_nodes": [[0], [1, 2]]}, "input_nodes: expected an array with rows of one size"),
    ],
)
def test_bad_arguments_name_their_cause(argument, cause):
    with pytest.raises(ValueError, match=cause):
        NeighborLoader(ring(3), [1], **argument)


@pytest.mark.parametrize(
    "argument",
    [
        {"attrs": [1]},
        {"batch_size": 2.5},
        {"generator": 1},
        {"input_nodes": [0, "a"]},
        {"neighbor_sampler": "uniform"},
        {"num_workers": None},
        {"sampler": 3},
        {"sampler": [None]},
        {"seed": [1]},
        {"stop_probability": None, "method": "pinsage"},
        {"time_attr": ["time"]},
        {"transform": [print]},
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(argument):
    with pytest.raises(ag.ArgumentTypeError, match=f"{next(iter(argument))} must be"):
        iter(NeighborLoader(ring(3), [1], **argument))


def test_other_classes_also_name_an_argument_of_the_wrong_kind():
    for name, make in {
        "edge_label": lambda: LinkNeighborLoader(ring(3), [1], edge_label="abc"),
        "save_dir": lambda: ClusterData(ring(3), 2, save_dir=3),
        "weight_attr": lambda: NeighborSampler(ring(3), [1], weight_attr=["w"]),
    }.items():
        with pytest.raises(ag.ArgumentTypeError, match=f"{name} must be"):
            make()


def test_attributes_that_a_graph_cannot_hold_still_follow_their_nodes():
    data = random_data(0)
    data.name, data.title = "mine", [f"paper {i}" for i in range(60)]
    data.embedding = torch.nn.Parameter(torch.randn(60, 2))
    data.n_id = torch.arange(60) + 100
    batch = one_batch(data, [3], [5, 6])
    assert batch.name == "mine"
    assert batch.n_id.equal(batch.y + 100)
    assert batch.title == [f"paper {i}" for i in batch.y]
    batch.embedding.sum().backward()
    assert data.embedding.grad[batch.y].all()


def test_numpys_numbers_come_as_tensors_along_any_dimension():
    data = random_data(0)
    data.node_index, data.title = np.arange(120).reshape(2, 60), np.array(["a"] * 60)
    batch = one_batch(data, [0], [5])
    assert batch.node_index.equal(torch.tensor([[5], [65]]))
    assert batch.title.tolist() == ["a"]


def test_shuffle_drop_last_and_len():
    for drop_last, sizes in ((False, [4, 4, 2]), (True, [4, 4])):
        loader = NeighborLoader(
            ring(10), [1], batch_size=4, shuffle=True, drop_last=drop_last, seed=1
        )
        batches = list(loader)
        assert (len(loader), [batch.batch_size for batch in batches]) == (len(sizes), sizes)
        seeds = torch.cat([batch.n_id[: batch.batch_size] for batch in batches]).tolist()
        assert len(set(seeds)) == sum(sizes)
        assert seeds != sorted(seeds)
    assert list(NeighborLoader(ring(10), [1], [])) == []


def test_without_a_seed_torch_decides_and_set_epoch_replays():
    graph = random_graph(200, 2000, 1)

    def first_pass(torch_seed):
        torch.manual_seed(torch_seed)
        return as_bytes(NeighborLoader(graph, [2], batch_size=50))

    assert first_pass(1) == first_pass(1) != first_pass(2)
    loader = NeighborLoader(graph, [2], batch_size=50, seed=5)
    _, second = as_bytes(loader), as_bytes(loader)
    loader.set_epoch(1)
    assert as_bytes(loader) == second


def test_transform_and_attrs(host):
    graph = host(random_graph(50, 200, 2))
    batch = one_batch(graph, [-1], [1, 2, 3], attrs=["y"], transform=ToSparseTensor())
    assert batch.x is None
    assert batch.y.equal(batch.n_id)
    assert batch.adj_t.shape == (batch.num_nodes, batch.num_nodes)


@pytest.mark.parametrize(
    "dtype",
    [
        torch.float16,
        torch.bfloat16,
        torch.float64,
        torch.int8,
        torch.uint8,
        torch.int32,
        torch.bool,
    ],
)
def test_attributes_come_in_their_stored_type(host, dtype):
    x = torch.arange(24).view(4, 2, 3).to(dtype)
    batch = one_batch(host(graph_of(4, "3>1", x=x)), [1], [1])
    assert batch.x.dtype == dtype
    assert batch.x.equal(x[[1, 3]])


def test_pin_memory_without_a_gpu_warns(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.warns(UserWarning, match="no GPU"):
        assert one_batch(ring(3), [1], [1], pin_memory=True).n_id.tolist() == [1, 0]


def test_pin_memory_takes_whatever_a_transform_returns(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor, device=None: -tensor)
    options = {"pin_memory": True, "transform": lambda batch: (batch, {"ids": batch.n_id})}
    batch, more = one_batch(ring(3), [1], [2], **options)
    assert batch.n_id.tolist() == more["ids"].tolist() == [-2, -1]


@pytest.mark.parametrize("attrs", [None, []])
def test_edge_index_comes_on_the_device_that_it_was_given_on(attrs):
    class Elsewhere(torch.Tensor):
        device = torch.device("meta")

    data = Data(edge_index=torch.tensor([[0], [1]]).as_subclass(Elsewhere), num_nodes=2)
    batch = one_batch(data, [1], [1], attrs=attrs)
    assert (batch.edge_index.is_meta, batch.n_id.tolist()) == (True, [1, 0])


def test_a_whole_graphs_adj_t_is_not_passed_off_as_a_batchs():
    data = ToSparseTensor(remove_edge_index=False)(random_data(0))
    data.edge_index = data.edge_index.flip(1)
    with pytest.raises(ValueError, match="adj_t would be the whole graph's"):
        NeighborLoader(data, [1])
    assert ag.Graph.from_pyg(data).num_edges == 150


@pytest.mark.parametrize(
    "name", ["batch_size", "sampler", "batch_sampler", "drop_last", "rank", "world_size"]
)
def test_what_decides_the_batches_cannot_be_assigned(name):
    loader = NeighborLoader(ring(3), [1])
    with pytest.raises(ValueError, match=f"{name} cannot be set"):
        setattr(loader, name, 2)


def test_samplers_agree_with_each_other(host):
    graph = host(random_graph(200, 2000, 2))
    config = ag.SamplingConfig([3, 2], seed=4, attrs=["y"], deterministic=False)
    seeds = [[1, 2], [], np.arange(50), [1, 2]]
    one_by_one = map(ag.NeighborSampler(graph, config).sample_neighbors, seeds)
    together = ag.ParallelBatchSampler(graph, config).sample_batches(seeds)
    for given, first, second in zip(seeds, one_by_one, together, strict=True):
        assert first.seeds.tolist() == list(given)
        np.testing.assert_array_equal(first.edge_index, second.edge_index)
        np.testing.assert_array_equal(first.n_id, second.attrs["y"])
    assert together[0].e_id.tolist() != together[3].e_id.tolist()


def test_pygs_idioms():
    class Citations(Data):
        pass

    loader = NeighborLoader(
        Citations(**random_data(0).to_dict()), [2], batch_size=25, sampler=None, timeout=0
    )
    assert (len(loader.dataset), len(iter(loader))) == (60, 3)
    del loader.data.x
    loader.data.num_nodes, loader.data.z = 60, torch.ones(60)
    batch = next(iter(loader))
    assert (type(batch), batch.x, batch.z.sum()) == (Citations, None, batch.num_nodes)
    loader.data.z += 1
    assert next(iter(loader)).z[0] == 2


def test_from_pyg_keeps_every_numeric_attribute_and_names_the_rest():
    data = random_data(0)
    data.x.requires_grad_()
    data.node_index, data.title = torch.arange(60), [object()] * 60
    with pytest.warns(UserWarning, match="title"):
        graph = ag.Graph.from_pyg(data)
    assert set(graph.schema.node_types["node"].attributes) == {"x", "y", "node_index"}


def test_a_loader_of_a_data_pickles_and_shows_its_sampler():
    data = Data(edge_index=torch.randint(9, (2, 50)), num_nodes=9)
    sampler = torch.utils.data.DistributedSampler(range(9), 2, 0)
    loader = NeighborLoader(data, [2], sampler=sampler, seed=1)
    loader.sampler.set_epoch(3)
    assert as_bytes(pickle.loads(pickle.dumps(loader))) == as_bytes(loader)


@pytest.mark.parametrize("by_worker", [False, True])
def test_cpu_affinity_confines_only_the_loaders_threads(by_worker):
    cores, before = os.sched_getaffinity(0), set(Path("/proc/self/task").iterdir())
    loader = NeighborLoader(ring(99), [1], num_workers=2)
    with loader.enable_cpu_affinity([[min(cores)]] * 2 if by_worker else [min(cores)]):
        batches = iter(loader)
    threads = set(Path("/proc/self/task").iterdir()) - before
    assert [os.sched_getaffinity(int(thread.name)) for thread in threads] == [{min(cores)}] * 2
    assert (os.sched_getaffinity(0), len(list(batches))) == (cores, 99)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_name_that_nodes_and_edges_share_gets_a_warning(live):
    live.add_attribute("x", "float32", 2)
    live.add_attribute("x", "int64", edge_type="to")
    NeighborLoader(live, [2], attrs=[])
    assert NeighborLoader(live, [2], "node")([0])["node"].x.shape == (1, 2)
    with pytest.warns(UserWarning, match="both have the attribute 'x'"):
        NeighborLoader(live, [2])
