"""Tools that are written for PyG's and torch's loaders work with ours."""

import pickle
import sys
import warnings
from pathlib import Path

import pytest
import torch
import torch_geometric.loader as pyg
from support import as_bytes, graph_of, one_batch, ring
from support.loopback import run_on_loopback
from support.pyg import CITES, WRITES, assert_same_batches, random_data
from torch.utils.data import BatchSampler, DistributedSampler, RandomSampler, SequentialSampler
from torch_geometric.data import Data, HeteroData, TemporalData
from torch_geometric.nn import GraphSAGE
from torch_geometric.transforms import AddSelfLoops, ToSparseTensor

import aethergraph as ag
from aethergraph.pytorch import LinkNeighborLoader, NeighborLoader


@pytest.mark.slow
def test_lightning_with_two_ranks(tmp_path):
    script = Path(__file__).with_name("lightning_ranks.py")
    assert run_on_loopback(sys.executable, script, tmp_path).count("passed") == 2


def test_the_loaders_are_pygs_with_its_attributes():
    data = random_data(0, False)
    nodes = NeighborLoader(data, [2], [5, 7, 9], batch_size=2)
    links = LinkNeighborLoader(data, [2], shuffle=True)
    assert isinstance(nodes, pyg.NeighborLoader)
    assert isinstance(links, pyg.LinkNeighborLoader)
    assert nodes.input_data.node.tolist() == [5, 7, 9]
    assert links.input_data.col.equal(data.edge_index[1])
    assert (type(nodes.sampler), type(links.sampler)) == (SequentialSampler, RandomSampler)
    assert type(nodes.batch_sampler) is BatchSampler
    assert list(nodes.batch_sampler) == [[0, 1], [2]]
    shared = NeighborLoader(data, [2], rank=1, world_size=2).sampler
    assert (type(shared), shared.rank, len(shared)) == (DistributedSampler, 1, 20)
    assert not list(NeighborLoader(data, [2], [], shuffle=True))


def test_inference_equals_a_pass_over_the_whole_graph():
    data, model = random_data(0, False), GraphSAGE(3, 8, 2).eval()
    outputs = model.inference(NeighborLoader(data, [-1], batch_size=16))
    torch.testing.assert_close(outputs, model(data.x, data.edge_index))


def test_inference_takes_a_graph_as_it_does_data(host_data):
    data, model = random_data(0, False), GraphSAGE(3, 8, 2).eval()
    outputs = model.inference(NeighborLoader(host_data(data), [-1], batch_size=16))
    torch.testing.assert_close(outputs, model(data.x, data.edge_index))


def test_inference_refuses_a_graph_whose_passes_skip_nodes(live):
    assert not hasattr(live, "x")
    live.replace_attribute("x", torch.ones(5, 3))
    live.delete_nodes([1])
    with pytest.raises(AttributeError, match="deleted nodes"):
        GraphSAGE(3, 8, 1).eval().inference(NeighborLoader(live, [-1]))


@pytest.mark.parametrize("filter_per_worker", [False, True])
def test_zip_loader(host, filter_per_worker):
    data = random_data(0, False)
    graph, seeds = host(ag.Graph.from_pyg(data)), torch.arange(40).view(2, 20)
    ours, theirs = (
        pyg.ZipLoader([make(source, [-1], part) for part in seeds], filter_per_worker, batch_size=8)
        for make, source in ((NeighborLoader, graph), (pyg.NeighborLoader, data))
    )
    for pair, expected in zip(ours, theirs, strict=True):
        assert_same_batches(pair, expected)


@pytest.mark.parametrize("make", [NeighborLoader, pyg.NeighborLoader])
def test_a_loaders_sampler_serves_another_loader(make):
    data, seeds = random_data(0, True), ("paper", torch.arange(9))
    first = NeighborLoader(data, [-1, -1], seeds, batch_size=4)
    second = make(data, [1], seeds, batch_size=4, neighbor_sampler=first.node_sampler)
    assert_same_batches(list(second), list(first))


def test_a_link_loaders_sampler_keeps_its_options():
    graph = graph_of(3, "0>1 2>1")
    loader = LinkNeighborLoader(graph, [-1], [[0], [1]], exclude_targets=True)
    batch = loader.filter_fn(loader.collate_fn([0]))
    assert batch.n_id[batch.edge_index].tolist() == [[2], [1]]


def test_a_change_to_the_sampler_shows_in_the_next_pass():
    loader = NeighborLoader(ring(9), [1], [5])
    loader.node_sampler.num_neighbors = [1, 1]
    assert next(iter(loader)).n_id.tolist() == [5, 4, 3]
    loader.node_sampler.num_neighbors.append(1)
    assert next(iter(loader)).n_id.tolist() == [5, 4, 3, 2]


def test_a_subclasss_hooks_are_called(device):
    class Tagging(NeighborLoader):
        def collate_fn(self, index):
            return super().collate_fn(index[::-1])

        def filter_fn(self, out):
            return super().filter_fn(out).update({"drawn": out.node.tolist()})

    graph = ring(9, x=torch.arange(9.0)[:, None])
    batches = list(Tagging(graph, [1], [2, 5, 7], batch_size=2, device=device))
    assert [batch.drawn for batch in batches] == [[5, 2, 4, 1], [7, 6]]
    assert batches[1].x.tolist() == [[7], [6]]


def test_a_loader_whose_sampler_was_used_still_pickles():
    loader = NeighborLoader(random_data(0, False), [2], seed=1, shuffle=True)
    assert len(loader.node_sampler.num_neighbors) == 1
    assert as_bytes(pickle.loads(pickle.dumps(loader))) == as_bytes(loader)


def test_links_between_types_that_have_no_edges():
    links = ("author", "author"), torch.tensor([[0, 1], [2, 3]])
    (batch,) = LinkNeighborLoader(random_data(0, True), [0], links, batch_size=2)
    assert batch["author"].n_id[batch["author", "author"].edge_label_index].equal(links[1])


def test_types_keep_their_names_through_a_homogeneous_batch():
    data = random_data(0, True)
    typed = one_batch(data.to_homogeneous(), [-1], list(range(50))).to_heterogeneous()
    assert (set(typed.node_types), set(typed.edge_types)) == tuple(map(set, data.metadata()))


def test_counts_follow_a_transform(host):
    data = Data(torch.rand(3, 2), torch.tensor([[0], [1]]), torch.rand(1, 4))
    for source in (data, host(ag.Graph.from_pyg(data))):
        batch = one_batch(source, [1], [1], transform=AddSelfLoops())
        batch.x = torch.cat([batch.x, batch.x])
        assert (batch.num_edges, batch.num_nodes) == (3, 4)


@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo])
@pytest.mark.parametrize("keep_edge_index", [False, True])
def test_adj_t_gives_batches_with_adj_t(layout, keep_edge_index):
    data = random_data(0, True)
    convert = ToSparseTensor(remove_edge_index=not keep_edge_index, layout=layout)
    (ours,) = NeighborLoader(convert(data.clone()), [-1], ("paper", [3, 4]), batch_size=2)
    for triple in (WRITES, CITES):
        sources, destinations = ours[triple[0]].n_id, ours["paper"].n_id
        whole = torch.zeros(30, data[triple[0]].num_nodes)
        whole[*data[triple].edge_index.flip(0)] = data[triple].edge_weight
        expected = whole[destinations][:, sources]
        expected[2:] = 0
        assert ours[triple].adj_t.layout == layout
        assert ours[triple].adj_t.to_dense().equal(expected)
        assert ("edge_index" in ours[triple]) == keep_edge_index


def test_a_dense_adjacency_is_refused():
    with pytest.raises(ValueError, match="adj_t must be a sparse tensor"):
        NeighborLoader(Data(adj_t=torch.eye(2), num_nodes=2), [1])


def test_events_are_edges():
    src, dst, t = torch.tensor([[1, 2, 1], [0, 0, 0], [5, 6, 9]])
    events = TemporalData(src, dst, t, msg=torch.tensor([[0.5], [0.6], [0.9]]))
    batch = one_batch(events, [-1], [0], time_attr="t", input_time=[6])
    assert batch.n_id[batch.edge_index].tolist() == [[1, 2], [0, 0]]
    assert batch.t.tolist() == [5, 6]
    assert batch.msg.equal(events.msg[:2])
    options = {"time_attr": "t", "edge_label_time": t, "time_inclusive": False}
    assert [batch.t.tolist() for batch in LinkNeighborLoader(events, [-1], **options)] == [
        [],
        [5],
        [5, 6],
    ]


@pytest.mark.parametrize(
    ("time", "options", "leaks"),
    [
        (5, {}, True),
        (5, {"direction": "out"}, True),
        (4, {}, False),
        (6, {}, False),
        (5, {"time_inclusive": False}, False),
        (5, {"exclude_targets": True}, False),
        (5, {"time_attr": "born"}, True),
    ],
)
def test_links_that_see_themselves_get_one_warning(host, time, options, leaks):
    graph = ag.Graph.from_edges(4, [0, 2], [1, 1], timestamps=[5, time])
    graph.set_features("born", [0] * 4)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        options = {"time_attr": "time", "edge_label_time": [time]} | options
        list(LinkNeighborLoader(host(graph), [-1], [[0], [1]], **options))
    assert ["exclude_targets=True" in str(one.message) for one in caught] == [True] * leaks


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"num_neighbors": {WRITES: [1], CITES: [1]}}, "Missing number of neighbors for edge"),
        ({"input_time": torch.arange(30)}, "'input_time' is set while 'time_attr' is not set"),
        ({"time_attr": "when"}, "neither a node-level or edge-level"),
    ],
)
@pytest.mark.parametrize("make", [NeighborLoader, pyg.NeighborLoader])
def test_refusals_have_pygs_type_and_words(make, arguments, words):
    with pytest.raises(ValueError, match=words):
        list(make(random_data(0, True), **{"num_neighbors": [1]} | arguments, input_nodes="paper"))


@pytest.mark.parametrize("make", [NeighborLoader, pyg.NeighborLoader])
def test_uneven_hops_are_refused_in_pygs_words(make):
    data = HeteroData({"a": {"num_nodes": 2}})
    for relation in "rs":
        data["a", relation, "a"].edge_index = torch.tensor([[0], [1]])
    with pytest.raises(ValueError, match="hops must be the same across all edge types"):
        list(make(data, {("a", "r", "a"): [1], ("a", "s", "a"): [1, 1]}, "a"))


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
@pytest.mark.parametrize("replace", [False, True])
def test_the_entries_of_adj_t_line_up_with_the_attributes(layout, replace):
    entries = torch.tensor([[0, 1, 0, 0, 2, 3], [3, 0, 2, 1, 0, 2]])
    matrix = torch.sparse_coo_tensor(entries, 10.0 * entries[0] + entries[1], (4, 4))
    matrix = matrix if layout == torch.sparse_coo else matrix.to_sparse(layout=layout)
    stored = matrix._values() if layout == torch.sparse_coo else matrix.values()
    data = Data(adj_t=matrix, edge_attr=stored[:, None], num_nodes=4)
    batch = one_batch(data, [5], [3, 0], replace=replace)
    assert batch.adj_t.values().tolist() == batch.edge_attr[:, 0].tolist()
    assert len(batch.e_id) == (10 if replace else 4)
    rows, columns = batch.n_id[batch.adj_t.to_dense().nonzero().T]
    assert set((10 * rows + columns).tolist()) == set(batch.edge_attr[:, 0].tolist())


def test_another_loaders_batch_sampler_does_not_silence_the_rank():
    sampler = NeighborLoader(ring(4), [1]).batch_sampler
    with pytest.raises(ValueError, match="batch_sampler or world_size"):
        NeighborLoader(ring(4), [1], batch_sampler=sampler, rank=0, world_size=2)


def test_a_tools_sampler_passes_over_deleted_nodes(live):
    live.delete_nodes([1, 2])
    own = NeighborLoader(live, [0])
    for given, expected in [
        ({"batch_sampler": BatchSampler(own.sampler, 2, False)}, [[0], [3], [4]]),
        ({"sampler": DistributedSampler(own.dataset, 2, 0, False), "batch_size": 2}, [[0], [4]]),
    ]:
        assert [batch.n_id.tolist() for batch in NeighborLoader(live, [0], **given)] == expected


def test_hooks_and_the_sampler_follow_a_changed_data():
    data = Data(torch.zeros(3, 1), torch.tensor([[0, 1], [1, 2]]))
    loader = NeighborLoader(data, [1], [2])
    zipped, sampler = pyg.ZipLoader([loader]), loader.node_sampler
    data.x = torch.ones(3, 1)
    assert next(iter(zipped))[0].x.tolist() == [[1], [1]]
    sampler.num_neighbors = [1, 1]
    for copy in (pickle.loads(pickle.dumps(loader)), loader):
        assert next(iter(copy)).n_id.tolist() == [2, 1, 0]
