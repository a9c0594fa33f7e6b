"""What `device=` and `pin_memory=` do to a batch, when, and on which thread."""

import gc
import threading
import weakref

import pytest
import torch
from support import as_bytes, one_batch, random_graph, ring
from support.pyg import random_data
from torch_geometric import EdgeIndex
from torch_geometric.data import Data
from torch_geometric.transforms import ToSparseTensor

import aethergraph as ag
from aethergraph.pytorch import GraphSAINTRandomWalkSampler, NeighborLoader, _cache, _device

EDGES = torch.tensor([[1, 2, 3, 4], [0, 0, 0, 0]])


@pytest.fixture
def sent(monkeypatch):
    """The tensors that are copied to a device."""
    tensors, upload = [], _device.upload
    for module in _device, _cache:
        monkeypatch.setattr(module, "upload", lambda *to: tensors.append(to[0]) or upload(*to))
    return tensors


def steps_seen(loader, weight):
    """Trains `weight` up by one a batch, and returns the value that each batch showed."""
    optimizer, seen = torch.optim.SGD([weight], lr=1), []
    for batch in loader:
        optimizer.zero_grad()
        seen.append(batch.x[0, 0].item())
        (-batch.x[0, 0]).backward()
        optimizer.step()
    return seen


@pytest.mark.parametrize("cache", [None, "all"])
@pytest.mark.parametrize("beside_the_model", [False, True])
def test_each_step_sees_the_learned_rows_of_the_step_before(device, cache, beside_the_model):
    x = torch.zeros(5, 2, requires_grad=True, device=device if beside_the_model else None)
    data = Data(x, EDGES, pos=torch.rand(5, 3))
    loader = NeighborLoader(data, [2], [0] * 4, device=device, feature_cache=cache)
    assert steps_seen(loader, x) == [0, 1, 2, 3]


def test_so_does_a_transform_that_looks_up_learned_rows(device):
    weight = torch.zeros(5, 2, requires_grad=True)

    def look_up(batch):
        return batch.update({"x": weight[batch.n_id]})

    loader = NeighborLoader(ring(5), [1], [0] * 4, device=device, transform=look_up)
    assert steps_seen(loader, weight) == [0, 1, 2, 3]


def test_learned_rows_that_are_read_without_gradients_are_current_too(device):
    x, seen = torch.zeros(5, 2, requires_grad=True), []
    with torch.no_grad():
        for batch in NeighborLoader(Data(x, EDGES), [2], [0] * 3, device=device):
            seen.append(batch.x[0, 0].item())
            x += 1
    assert seen == [0, 1, 2]


def test_other_batches_are_made_one_ahead(cpu_as_device):
    made = []
    batches = iter(NeighborLoader(ring(5), [1], device="cpu", transform=made.append))
    next(batches)
    assert len(made) == 2


def test_whatever_can_move_to_the_device_does(device):
    class Adjacency:
        """Like torch_sparse's SparseTensor, it is no tensor, and has a method `to`."""

        def __init__(self, place=None):
            self.place = place

        def to(self, place):
            return Adjacency(place.type)

    def transform(batch):
        return batch.update({"adj_t": Adjacency(), "sparse": torch.eye(2).to_sparse()}), Adjacency()

    batch, beside = next(iter(NeighborLoader(ring(3), [1], device=device, transform=transform)))
    assert batch.adj_t.place == beside.place == device
    assert batch.sparse.device.type == (device or "cpu")


def test_an_edge_index_keeps_its_class_and_what_it_knows(device, sent):
    def transform(batch):
        return batch.update({"edge_index": EdgeIndex(batch.edge_index, sort_order="col")})

    (batch,) = NeighborLoader(ring(3), [1], [0], device=device, transform=transform)
    assert batch.edge_index.is_sorted_by_col
    assert batch.edge_index.device.type == (device or "cpu")
    assert not any(isinstance(tensor, EdgeIndex) for tensor in sent)  # That copies only values.


def test_pinning_is_done_on_another_thread_and_keeps_learned_rows_current(monkeypatch):
    threads = set()

    def pin(tensor, device=None):
        threads.add(threading.current_thread())
        return tensor.clone()

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.Tensor, "pin_memory", pin)
    x = torch.zeros(5, 2, requires_grad=True)
    loader = NeighborLoader(Data(x, EDGES), [2], [0] * 3, pin_memory=True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)  # The optimizer asks too.
    assert steps_seen(loader, x) == [0, 1, 2]
    assert len(threads - {threading.current_thread()}) == len(threads) == 1


@pytest.mark.parametrize("cache", [None, "all"])
def test_ids_travel_as_32_bits_and_arrive_as_64(host, device, cache, sent):
    graph, options = host(random_graph(200, 2000, 2)), {"batch_size": 20, "seed": 1}
    (batch,) = NeighborLoader(graph, [3], range(20), device=device, feature_cache=cache, **options)
    assert as_bytes([batch.cpu()]) == as_bytes(NeighborLoader(graph, [3], range(20), **options))
    for ids in (batch.n_id, batch.edge_index, batch.e_id) if device else ():
        assert [copy.dtype for copy in sent if copy.long().equal(ids)][-1:] == [torch.int32]


def test_graphsaints_norms_are_the_same_on_a_device(device):
    options = {"num_steps": 3, "sample_coverage": 5, "seed": 1, "log": False}
    here, there = (
        GraphSAINTRandomWalkSampler(random_graph(50, 400, 2), 8, 2, device=place, **options)
        for place in (None, device)
    )
    assert as_bytes(batch.cpu() for batch in there) == as_bytes(here)


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support is in beta")
@pytest.mark.parametrize("direction", ["in", "out"])
@pytest.mark.parametrize("as_data", [False, True])
def test_blocks_are_made_on_the_device_of_edges_that_travel_once(device, direction, as_data, sent):
    data = random_data(0, False)
    graph = data if as_data else ag.Graph.from_pyg(data)
    options = {"blocks": True, "direction": direction, "seed": 1}
    here, there = (one_batch(graph, [3, 2], [1, 5], device=on, **options) for on in (None, device))
    assert there.edge_index.cpu().equal(here.edge_index)
    for ours, expected in zip(there.blocks, here.blocks, strict=True):
        assert ours.to_dense().cpu().equal(expected.to_dense())
        row = there.edge_index[int(direction == "out")]
        assert ours.col_indices().data_ptr() == row.data_ptr()
    edges = [copy.dtype for copy in sent if copy.shape == here.edge_index.shape]
    assert edges == [torch.int32] * bool(device)


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support is in beta")
def test_the_rows_beside_an_adj_t_go_straight_from_their_pool(device, sent):
    data = ToSparseTensor(layout=torch.sparse_csr)(Data(torch.rand(5, 7), EDGES))
    here, there = (one_batch(data, [-1], [0], device=place) for place in (None, device))
    assert there.adj_t.device == there.x.device
    assert there.adj_t.to_dense().cpu().equal(here.adj_t.to_dense())
    assert [hasattr(x, "_uploader") for x in sent if x.shape == (5, 7)] == [True] * bool(device)


def test_edges_without_ids_and_after_a_purge_keep_their_ids(live, device):
    live.insert_edges([1, 2], [0, 0])
    assert one_batch(live, [-1], [0], device=device).e_id.tolist() == [-1, -1]
    live.insert_edges([3], [0], weights=[1])
    live.delete_edges([1], [0])
    live.checkpoint(purge=True)
    assert one_batch(live, [-1], [0], device=device).e_id.tolist() == [1, 2]


def test_a_transform_that_is_set_later_runs_on_the_host(device):
    loader = NeighborLoader(ring(5), [1], [1], device=device)
    loader.transform = lambda batch: (batch.edge_index.device.type, batch.edge_index.dtype)
    assert list(loader) == [("cpu", torch.int64)]


def test_a_pass_keeps_its_way_when_the_next_gets_a_transform(device):
    graph, options = random_graph(200, 2000, 2), {"batch_size": 50, "seed": 1}
    loader = NeighborLoader(graph, [3], device=device, **options)
    first = iter(loader)
    loader.transform = lambda same: same
    iter(loader)
    assert as_bytes(batch.cpu() for batch in first) == as_bytes(
        NeighborLoader(graph, [3], **options)
    )


def test_large_batches_arrive_whole_while_their_pool_is_reused(host, device):
    graph, options = host(random_graph(dim=4096)), {"batch_size": 500, "seed": 1}
    kept = list(NeighborLoader(graph, [3], device=device, **options))
    assert as_bytes(batch.cpu() for batch in kept) == as_bytes(
        NeighborLoader(graph, [3], **options)
    )


@pytest.mark.parametrize("snapshot", [False, True])
@pytest.mark.parametrize("hook", [None, "transform", "transform_sampler_output"])
def test_only_a_pool_that_nobody_else_uses_may_be_pinned(host, cpu_as_device, hook, snapshot, sent):
    graph = host(random_graph(dim=1024))
    if snapshot:
        graph = ag.DynamicGraph.from_graph(graph) if isinstance(graph, ag.Graph) else graph
        live, graph = graph, graph.snapshot()
        live.update_features("x", [0], torch.full((1, 1024), -7.0))
    start = graph.get_features("x", [0]).ctypes.data  # A pool lends its lowest bytes first.
    hooks = {hook: lambda same: same} if hook else {}
    (batch,) = NeighborLoader(graph, [1], range(300), batch_size=300, device="cpu", **hooks)
    assert batch.x[0].tolist() == graph.get_features("x", [0])[0].tolist()
    (x,) = (tensor for tensor in sent if tensor.dtype == torch.float32)
    shares_the_pool = 0 <= x.data_ptr() - start < 8 << 20
    assert (hasattr(x, "_uploader"), shares_the_pool) == (not hook, bool(hook))


def test_rows_that_join_a_cache_go_straight_from_their_pool(cpu_as_device, sent):
    live = ag.DynamicGraph.from_graph(random_graph(200, 2000, 8))
    loader = NeighborLoader(live, [3], batch_size=50, device="cpu", feature_cache="all")
    list(loader)
    live.update_features("x", [3], torch.ones(1, 8))
    list(loader)
    joined = [rows for rows in sent if rows.dtype == torch.uint8]
    assert sum(map(len, joined)) >= 200
    assert all(hasattr(rows, "_uploader") for rows in sent if rows.ndim == 2)


def test_a_loaders_pools_stay_pinned_for_as_long_as_it_lives_and_no_longer(cpu_as_device):
    graph = ring(5)
    loaders = [NeighborLoader(graph, [1], device="cpu") for _ in "ab"]
    uploaders = [weakref.ref(loader._target.delivery.uploader) for loader in loaders]
    kept = list(loaders.pop())
    gc.collect()
    assert [uploader() is None for uploader in uploaders] == [False, True]
    assert len(kept) == 5
