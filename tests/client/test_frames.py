"""TensorFrames are stored natively, and come back as PyG slices them."""

import pickle

import pytest
import torch
import torch_geometric.loader
from support import run, run_python
from support.tensor_frames import (
    BUYS,
    DENSE,
    assert_frames_follow_ids,
    assert_same_frame,
    random_frame,
    random_shop,
)
from torch_frame import TensorFrame, stype
from torch_geometric.data import Data, HeteroData

import aethergraph as ag
import aethergraph.pytorch as ours
from aethergraph.pytorch import NeighborLoader


def batches(graph, **options):
    return list(NeighborLoader(graph, [3, 3], "user", batch_size=7, **options))


def homogeneous():
    torch.manual_seed(0)
    edges = torch.randint(12, (2, 40))
    return Data(x=random_frame(12, y=True), edge_index=edges, edge_attr=random_frame(40, DENSE))


def test_batches_of_data_equal_pygs_and_no_frame_is_indexed_in_python(monkeypatch):
    data = random_shop()
    options = {"num_neighbors": [-1, -1], "input_nodes": "user", "batch_size": 7}
    theirs = list(torch_geometric.loader.NeighborLoader(data, **options))
    with monkeypatch.context() as patch:
        patch.delattr(TensorFrame, "__getitem__")
        mine = list(NeighborLoader(data, **options))
    for batch, expected in zip(mine, theirs, strict=True):
        assert list(batch.tf_dict) == list(expected.tf_dict)
        for name, frame in batch.tf_dict.items():
            order, their_order = (one[name].n_id.argsort() for one in (batch, expected))
            assert_same_frame(frame[order], expected[name].tf[their_order])
    assert_frames_follow_ids(mine, data)


def test_a_saved_graph_has_the_frames_and_shows_no_other_type(host, tmp_path):
    data = random_shop()
    ag.Graph.from_pyg(data).save(tmp_path / "shop")
    graph = host(tmp_path / "shop")
    assert (graph.metadata(), graph.num_nodes) == (data.metadata(), data.num_nodes)
    assert_frames_follow_ids(batches(graph), data)
    assert graph.col_names_dict() == {name: tf.col_names_dict for name, tf in data.tf_dict.items()}
    for ids in [3, 0, 3], []:
        wanted = torch.tensor(ids, dtype=torch.int64)
        assert_same_frame(graph.get_features("tf", ids, "user"), data["user"].tf[wanted])
        assert_same_frame(graph.get_features("bare", ids), data["user"].bare[wanted])
        assert_same_frame(graph.get_features("edge_attr", ids), data[BUYS].edge_attr[wanted])


def test_a_graph_without_types_stays_one(host):
    data = homogeneous()
    loader = NeighborLoader(host(ag.Graph.from_pyg(data)), [2, 2], batch_size=5)
    assert {type(batch) for batch in loader} == {Data}
    assert_frames_follow_ids(loader, data)


def test_the_only_node_type_needs_no_name():
    data = HeteroData({"a": {"tf": random_frame(3)}})
    data["a", "to", "a"].edge_index = torch.tensor([[0], [1]])
    assert_frames_follow_ids(NeighborLoader(ag.Graph.from_pyg(data), [1]), data)


@pytest.mark.parametrize("cache", [None, "all", 2000])
def test_a_device_and_a_cache_change_nothing(device, cache):
    data = random_shop()
    graph = ag.Graph.from_pyg(data)
    for transform in None, lambda batch: batch:
        loaded = batches(graph, device=device, feature_cache=cache, transform=transform)
        assert_frames_follow_ids(loaded, data)
        assert loaded[0]["user"].tf.device.type == (device or "cpu")


@pytest.mark.gpu
def test_frames_are_pinned():
    batch, *_ = batches(random_shop(), pin_memory=True)
    features = batch["user"].tf.feat_dict
    assert all(features[kind].is_pinned() for kind in (*DENSE, stype.multicategorical))


def test_pinning_reaches_every_tensor_of_a_frame(monkeypatch):
    from aethergraph._tensor_frames import tensors_in

    def pin(tensor, *_):
        (copy := tensor.clone()).pinned = True
        return copy

    monkeypatch.setattr("aethergraph.pytorch.loader.can_pin", lambda: True)
    monkeypatch.setattr(torch.Tensor, "pin_memory", pin)
    loaded = batches(data := random_shop(), pin_memory=True)
    assert_frames_follow_ids(loaded, data)
    assert all(tensor.pinned for tensor in tensors_in(loaded[0]["user"].tf))


@pytest.mark.parametrize(
    "make",
    [
        lambda graph: ours.LinkNeighborLoader(graph, [2], batch_size=16),
        lambda graph: ours.ShaDowKHopSampler(graph, 2, 2, batch_size=4),
        lambda graph: ours.ClusterLoader(ours.ClusterData(graph, 2)),
        lambda graph: ours.GraphSAINTRandomWalkSampler(graph, 4, 2),
        lambda graph: NeighborLoader(graph, [2], transform_sampler_output=lambda out: out),
        lambda graph: NeighborLoader(graph, [2], neighbor_sampler=ours.NeighborSampler(graph, [2])),
        lambda graph: NeighborLoader((ours.FeatureStore(graph), ours.GraphStore(graph)), [2]),
    ],
)
def test_every_loader_has_frames(make):
    data = homogeneous()
    assert_frames_follow_ids(make(ag.Graph.from_pyg(data)), data)


def test_pygs_own_loader_gets_frames_from_the_feature_store():
    data = random_shop()
    del data[BUYS].edge_attr  # It fetches no attribute of edges.
    graph = ag.Graph.from_pyg(data)
    stores, sampler = (
        (ours.FeatureStore(graph), ours.GraphStore(graph)),
        ours.NeighborSampler(graph, [2]),
    )
    loader = torch_geometric.loader.NodeLoader(stores, sampler, "user", batch_size=7)
    assert_frames_follow_ids(loader, data)


def test_attrs_names_a_frame_or_one_part():
    data = random_shop()
    for source in data, ag.Graph.from_pyg(data):
        batch, *_ = batches(source, attrs=["tf"])
        assert_same_frame(batch["user"].tf, data["user"].tf[batch["user"].n_id])
        assert not {"bare", "time", "edge_attr"} & {*batch.keys()}
        assert "tf" not in batches(source, attrs=["time"])[0]["user"]
    users = batches(source, attrs=["tf.y"])[0]["user"]
    assert users["tf.y"].equal(data["user"].tf.y[users.n_id])


def test_a_change_inside_a_frame_shows_in_the_next_pass():
    data = homogeneous()
    loader = NeighborLoader(data, [2], batch_size=5)
    data.x.feat_dict[stype.embedding].values += 1
    assert_frames_follow_ids(loader, data)
    data.x.feat_dict[stype.multicategorical].values.add_(1)
    assert_frames_follow_ids(loader, data)


def test_a_frame_that_is_being_learned_stays_in_python(device):
    data = homogeneous()
    numbers = data.x.feat_dict[stype.numerical].requires_grad_()
    batch = next(iter(NeighborLoader(data, [2], device=device)))
    batch.x.feat_dict[stype.numerical].sum().backward()
    assert numbers.grad[batch.n_id.cpu()].eq(1).all()


def test_thousands_of_long_names_survive_every_copy(tmp_path, serve):
    torch.manual_seed(0)
    # They do not compress, so their note needs several attributes.
    names = [f"größe\n{bytes(row).hex()}" for row in torch.randint(256, (3000, 500)).tolist()]
    frame = TensorFrame({stype.numerical: torch.rand(6, 3000)}, {stype.numerical: names})
    graph = ag.Graph.from_edges(6, [0, 1], [1, 2])
    graph.set_features("tf", frame)
    with ag.connect(serve(graph).address) as connection:
        connection.add_nodes(0)
        connection.compact()
        connection.backup(tmp_path / "backup")
    assert run("aethergraph", "reorder", tmp_path / "backup", tmp_path / "new").returncode == 0
    graph = pickle.loads(pickle.dumps(ag.Graph.load(tmp_path / "new")))
    old_ids = torch.from_numpy(graph.get_features("original_id", range(6)))
    assert_same_frame(graph.get_features("tf", range(6)), frame[old_ids])


@pytest.mark.parametrize("cache", [None, "all"])
def test_store_applies_to_the_embeddings(device, cache):
    data = homogeneous()
    graph = ag.Graph.from_pyg(data)
    graph.set_features("x", data.x, store="q8")
    batch = next(iter(NeighborLoader(graph, [3], batch_size=6, device=device, feature_cache=cache)))
    expected = data.x[batch.n_id.cpu()]
    near, exact = (frame.feat_dict[stype.embedding] for frame in (batch.x, expected))
    assert 0 < (near.values.cpu() - exact.values).abs().max() < 0.01
    exact.values = near.values.cpu()
    assert_same_frame(batch.x, expected)


def test_a_static_graph_refuses_to_lose_a_part():
    graph = ag.Graph.from_pyg(data := homogeneous())
    for values in random_frame(12, DENSE), torch.ones(12):
        with pytest.raises(ag.StateError, match="a static graph cannot"):
            graph.set_features("x", values)
    with pytest.raises(ag.InvalidArgumentError, match="rows"):
        graph.set_features("x", random_frame(11, y=True, prefix="new"))
    assert_same_frame(graph.get_features("x", range(12)), data.x)


def test_from_pyg_names_all_that_it_leaves_out():
    data = random_shop()
    data.num_classes = 3
    data["user"].objects = [object()] * 20
    data[BUYS].edge_label_index = torch.zeros(2, 5, dtype=torch.int64)
    with pytest.warns(UserWarning, match="left out") as caught:
        ag.Graph.from_pyg(data)
    listed = f"num_classes, objects of 'user', edge_label_index of {BUYS}"
    assert sorted(str(caught[0].message).split(": ")[1]) == sorted(listed)
    assert f"edge_label_index of {BUYS}" in str(caught[0].message)
    with pytest.warns(UserWarning, match="the values of adj_t"):
        ag.Graph.from_pyg(Data(adj_t=(torch.eye(2) * 3).to_sparse_csr(), num_nodes=2))


def test_from_pyg_keeps_the_type_names_of_to_homogeneous(host):
    data = HeteroData({"user": {"x": torch.rand(2, 1)}, "item": {"x": torch.rand(3, 1)}})
    data[BUYS].edge_index = torch.tensor([[0, 1], [2, 0]])
    (batch,) = NeighborLoader(host(ag.Graph.from_pyg(data.to_homogeneous())), [2], batch_size=5)
    assert type(batch) is Data
    assert batch.to_heterogeneous().metadata() == data.metadata()


def test_the_command_line_and_plain_reads_need_no_torch(tmp_path):
    ag.Graph.from_pyg(random_shop()).save(tmp_path)
    info, shown = (
        run("aethergraph", "info", tmp_path),
        run("aethergraph", "show", tmp_path, "user:1"),
    )
    assert "num_nodes: 54\n" in info.stdout
    assert "  tf: TensorFrame\n" in info.stdout
    assert "tf.numerical" in shown.stdout
    assert "notes" not in info.stdout + shown.stdout
    code = (
        "import sys, aethergraph as ag; graph = ag.DynamicGraph.open(sys.argv[1]);"
        "graph.get_features('tf.y', [0]); graph.drop_attribute('bare');"
        "print('torch' in sys.modules)"
    )
    assert run_python("-c", code, tmp_path) == "False\n"
