"""Fixed negatives, historical ones, and those that had appeared by their link's time."""

import pickle

import numpy as np
import pytest
import torch
from pytorch_lightning.utilities.data import _update_dataloader
from support import as_bytes, chi_square_passes, global_edges, graph_of, ring
from torch.utils.data import DistributedSampler
from torch_geometric.data import Data, HeteroData

import aethergraph as ag
from aethergraph.pytorch import LinkNeighborLoader, NeighborSampler

BUYS, VIEWS, TAGS = ("user", "buys", "item"), ("user", "views", "item"), ("item", "has", "tag")


def events(nodes=30, count=120, name="time"):
    """Nodes join one after another, and the edges are in no order."""
    rng = np.random.default_rng(0)
    times = rng.integers(20, size=count)
    ends = rng.integers(2 + times * (nodes - 5) // 20, size=(2, count))
    if name != "time":  # A live graph takes parallel edges only under that name.
        kept = np.sort(np.unique(ends, axis=1, return_index=True)[1])
        ends, times = ends[:, kept], times[kept]
    return Data(edge_index=torch.tensor(ends), num_nodes=nodes, **{name: torch.tensor(times)})


def timed_batch(graph, links, times, name="time", **options):
    options = {"time_attr": name, "time_inclusive": False, "seed": 1} | options
    loader = LinkNeighborLoader(graph, [0], links, None, times, batch_size=len(times), **options)
    return next(iter(loader))


def assert_uniform_among(drawn, allowed):
    assert set(drawn.tolist()) == set(allowed)
    assert len(allowed) == 1 or chi_square_passes(
        drawn.bincount()[list(allowed)], [1] * len(allowed)
    )


def appeared(data, time, name="time"):
    return set(data.edge_index[:, data[name] <= time].ravel().tolist())


def history(data, link, time, name="time"):
    edges = list(zip(*data.edge_index.tolist(), data[name].tolist(), strict=True))
    earlier = {v for u, v, t in edges if u == link[0] and t < time}
    return earlier - {v for u, v, t in edges if u == link[0] and t == time} - {link[1]}


@pytest.mark.parametrize("mode", [{}, {"disjoint": True}, {"time_attr": "time"}])
def test_each_link_gets_its_own_fixed_negatives(host_data, mode):
    data, rng = events(), np.random.default_rng(1)
    links, fixed = torch.tensor(rng.integers(30, size=(2, 11))), rng.integers(30, size=(11, 4))
    times = torch.arange(11) + 20 if "time_attr" in mode else None
    options = {"negatives": fixed, "batch_size": 4, "shuffle": True} | mode
    loader = LinkNeighborLoader(host_data(data), [-1], links, None, times, **options)
    seen = []
    for batch in [*loader, loader([7, 2]), loader.filter_fn(loader.collate_fn([9, 0, 3]))]:
        seen += batch.input_id.tolist()
        ends = torch.stack([batch.src_index, batch.dst_pos_index])
        assert batch.n_id[ends].equal(links[:, batch.input_id])
        assert batch.n_id[batch.dst_neg_index].tolist() == fixed[batch.input_id].tolist()
        for negative in batch.dst_neg_index.ravel():
            sources = batch.n_id[batch.edge_index[0, batch.edge_index[1] == negative]]
            expected = data.edge_index[0, data.edge_index[1] == batch.n_id[negative]]
            assert sources.sort().values.equal(expected.sort().values)
        if mode:
            assert batch.batch[batch.dst_neg_index].T.tolist() == [batch.src_index.tolist()] * 4
    assert (sorted(seen[:11]), seen[11:], len(loader)) == (list(range(11)), [7, 2, 9, 0, 3], 3)
    with pytest.raises(ag.OutOfRangeError, match="input 11 is out of range"):
        loader([11])


def test_a_fixed_negative_looks_back_from_its_own_links_time():
    graph = ag.Graph.from_edges(4, [3, 3], [2, 2], timestamps=[1, 5])
    options = {"negatives": [[2, 2]] * 2, "time_attr": "time", "batch_size": 2}
    (batch,) = LinkNeighborLoader(graph, [-1], [[0, 0], [1, 1]], None, [9, 3], **options)
    degrees = batch.edge_index[1].bincount(minlength=batch.num_nodes)
    assert degrees[batch.dst_neg_index].tolist() == [[2, 2], [1, 1]]


def test_fixed_negatives_as_labelled_pairs(host):
    options = {"negatives": [[3, 4], [0, 1]], "neg_sampling": "binary", "batch_size": 2}
    (batch,) = LinkNeighborLoader(host(ring(5)), [1], [[0, 2], [1, 3]], **options)
    assert batch.n_id[batch.edge_label_index].tolist() == [[0, 2] * 3, [1, 3, 3, 0, 4, 1]]
    assert batch.edge_label.tolist() == [1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("fixed", [[3, 4], [[3], [4]]])
def test_fixed_negatives_keep_their_shape(fixed):
    (batch,) = LinkNeighborLoader(ring(5), [1], [[0, 1], [1, 2]], negatives=fixed, batch_size=2)
    assert batch.n_id[batch.dst_neg_index].tolist() == fixed


def test_only_the_links_are_excluded_and_not_their_fixed_negatives():
    options = {"negatives": [[2]], "exclude_targets": True}
    (batch,) = LinkNeighborLoader(graph_of(3, "0>1 0>2"), [-1], [[0], [1]], **options)
    assert global_edges(batch) == [(0, 2)]


def test_fixed_negatives_by_type_and_external_id(shop):
    links = ("rates", (ag.External(["bob", "ann"]), ag.External([90, 70])))
    fixed = ag.External([70, 70, 90, 70])
    (batch,) = LinkNeighborLoader(shop, [1], links, negatives=fixed, batch_size=2)
    assert batch["item"].n_id[batch["item"].dst_neg_index].tolist() == [[0, 0], [1, 0]]


@pytest.mark.parametrize("negatives", ["historical", np.arange(12).reshape(6, 2)])
def test_a_loader_resumes_pickles_and_is_rebuilt_with_its_negatives(negatives):
    data = events()
    loader = LinkNeighborLoader(data, [-1], data.edge_index[:, :6], negatives=negatives, seed=1)
    copy, rebuilt = (
        pickle.loads(pickle.dumps(loader)),
        _update_dataloader(loader, DistributedSampler(loader.dataset, 1, 0, shuffle=False)),
    )
    batches = iter(loader)
    first = next(batches)
    copy.load_state_dict(loader.state_dict())
    assert as_bytes([first, *copy]) == as_bytes([first, *batches]) == as_bytes(rebuilt)


@pytest.mark.parametrize("name", ["time", "t"])
def test_negatives_are_uniform_among_the_nodes_that_had_appeared(host_data, name):
    data, times = events(name=name), [0, 3, 11, 99]
    graph, links = host_data(data), [[0] * 4, [1] * 4]
    batch = timed_batch(graph, links, times, name, neg_sampling=("triplet", 1000))
    for drawn, time in zip(batch.n_id[batch.dst_neg_index], times, strict=True):
        assert_uniform_among(drawn, appeared(data, time, name))
    batch = timed_batch(graph, [[0], [1]], [5], name, neg_sampling=("binary", 1000))
    for drawn in batch.n_id[batch.edge_label_index[:, 1:]]:
        assert_uniform_among(drawn, appeared(data, 5, name))


def test_the_few_that_had_appeared_are_found_among_many(host):
    nodes = np.arange(50_000)
    graph = host(ag.Graph.from_edges(50_001, nodes, nodes + 1, timestamps=nodes[::-1].copy()))
    batch = timed_batch(graph, [[0] * 2, [1] * 2], [2, 9000], neg_sampling=("triplet", 1000))
    early, late = batch.n_id[batch.dst_neg_index]
    assert_uniform_among(early, range(49_997, 50_001))
    assert 40_999 <= late.min() < 41_100


def test_a_node_appears_with_its_first_timed_edge_of_any_type(host_data):
    data = HeteroData({"user": {"num_nodes": 1}, "item": {"num_nodes": 5}, "tag": {"num_nodes": 1}})
    data[BUYS].update({"edge_index": torch.tensor([[0, 0], [0, 1]]), "time": torch.tensor([1, 9])})
    data[VIEWS].update({"edge_index": torch.tensor([[0, 0], [2, 3]]), "time": torch.tensor([9, 2])})
    data[TAGS].edge_index = torch.tensor([[4, 1], [0, 0]])
    batch = timed_batch(host_data(data), (BUYS, [[0], [0]]), [5], neg_sampling=("triplet", 200))
    assert_uniform_among(batch["item"].n_id[batch["item"].dst_neg_index[0]], {0, 3})


def test_when_nodes_that_have_not_appeared_are_drawn():
    graph = ag.Graph.from_edges(4, [0, 1], [1, 2], timestamps=[1, 9])

    def drawn(time, weights=None, **options):
        layout = {"mode": "triplet", "amount": 200, "dst_weight": weights}
        batch = timed_batch(graph, [[0], [1]], [time], neg_sampling=layout, **options)
        return set(batch.n_id[batch.dst_neg_index[0]].tolist())

    assert drawn(5) == drawn(5, negatives="appeared") == {0, 1}
    assert drawn(0) == drawn(5, negatives="any") == {0, 1, 2, 3}
    assert drawn(5, strict_negatives=True) == {2, 3}
    weights = torch.tensor([0.0, 1, 1, 0])
    assert (drawn(5, weights), drawn(5, weights, negatives="appeared")) == ({1, 2}, {1})
    with pytest.raises(ValueError, match="no negative is possible"):
        drawn(0, negatives="appeared")


def test_the_search_for_a_node_that_had_appeared_ends_if_all_are_deleted():
    live = ag.DynamicGraph.from_graph(ag.Graph.from_edges(64, [0], [1], timestamps=[1]))
    live.delete_nodes(np.arange(64))
    with pytest.raises(ValueError, match="no negative is possible"):
        timed_batch(live, [[0], [1]], [5], neg_sampling="triplet")


@pytest.mark.parametrize("index", ["in", "both"])
@pytest.mark.parametrize("negatives", [None, "appeared"])
def test_what_had_appeared_depends_on_neither_indexes_nor_checkpoints(tmp_path, index, negatives):
    ag.Graph.from_edges(5, [0], [1], timestamps=[1]).save(tmp_path / "graph", index=index)
    live = ag.DynamicGraph.open(tmp_path / "graph")
    live.insert_edges([2, 3], [0, 0], timestamps=[2, 9])
    live.tag("before")
    graphs = [live.snapshot(), ag.Graph.load(tmp_path / "graph")]
    live.compact()
    live.tag("after")
    graphs += [live, live.snapshot("before"), ag.Graph.load(tmp_path / "graph", tag="after")]
    options = {"neg_sampling": ("triplet", 100), "negatives": negatives, "seed": 1}
    batches = [timed_batch(graph, [[0], [1]], [5], **options) for graph in graphs]
    assert batches[0].n_id.unique().tolist() == [0, 1, 2]
    assert all(torch.equal(batch.n_id, batches[0].n_id) for batch in batches)


@pytest.mark.parametrize("name", ["time", "t"])
def test_historical_negatives_match_a_plain_search(host_data, name):
    data = events(name=name)
    # No two links share a source and a time, so none rules out another's negative.
    asked = {
        (u, t): v for u, v, t in zip(*data.edge_index.tolist(), data[name].tolist(), strict=True)
    }
    links = [(u, v) for (u, _), v in asked.items()]
    times = [t for _, t in asked]
    options = {"negatives": "historical", "neg_sampling": ("triplet", 500)}
    batch = timed_batch(host_data(data), torch.tensor(links).T, times, name, **options)
    with_history = 0
    for drawn, link, time in zip(batch.n_id[batch.dst_neg_index], links, times, strict=True):
        earlier = history(data, link, time, name)
        with_history += bool(earlier)
        linked = data.edge_index[1, (data.edge_index[0] == link[0]) & (data[name] == time)]
        others = set(range(30)) - set(linked.tolist())
        assert set(drawn.tolist()) == (earlier or others & appeared(data, time, name) or others)
    assert 20 < with_history < len(links)


@pytest.mark.parametrize("linked", [1, 7])
def test_each_earlier_destination_is_as_likely_however_many_edges_it_has(host, linked):
    dst = [1] * 50 + list(range(1, 11)) + list(range(11 - linked, 11))
    graph = ag.Graph.from_edges(12, [0] * len(dst), dst, timestamps=[1] * 60 + [5] * linked)
    options = {"negatives": "historical", "neg_sampling": ("binary", 3000)}
    batch = timed_batch(host(graph), [[0], [11]], [5], **options)
    src, drawn = batch.n_id[batch.edge_label_index[:, batch.edge_label == 0]]
    assert src.tolist() == [0] * 3000
    assert_uniform_among(drawn, range(1, 11 - linked))


def test_without_times_every_edge_is_history_but_the_links_of_the_batch(host_edges):
    options = {"negatives": "historical", "neg_sampling": ("triplet", 20), "batch_size": 2}
    graph = host_edges(graph_of(5, "0>1 0>2 0>3 4>0"))
    (batch,) = LinkNeighborLoader(graph, [1], [[0, 0], [1, 2]], **options)
    assert batch.n_id[batch.dst_neg_index].unique().tolist() == [3]


def test_historical_negatives_by_type_and_through_a_sampler(shop):
    links = ("rates", (ag.External(["ann"]), ag.External([90])))
    batch = timed_batch(shop, links, [3], negatives="historical")
    assert batch["item"].n_id[batch["item"].dst_neg_index].tolist() == [0]
    layout = LinkNeighborLoader(shop, [0], links, neg_sampling=("triplet", 30)).neg_sampling
    out = NeighborSampler(shop, [0], negatives="historical").sample_from_edges(links, layout)
    assert out.node["item"][out.metadata[3]].unique().tolist() == [0]


@pytest.mark.parametrize("name", ["time", "t"])
@pytest.mark.parametrize("negatives", ["appeared", "historical"])
def test_the_same_bytes_everywhere_and_after_a_checkpoint(host, negatives, name):
    data, rng = events(300, 1500, name), np.random.default_rng(2)
    ends, times = rng.integers(300, size=(2, 300)), rng.integers(20, size=300)
    hosted = host(base := ag.Graph.from_pyg(data))
    local = ag.DynamicGraph.from_graph(base)
    hosted = ag.DynamicGraph.from_graph(base) if hosted is base else hosted
    for live in (local, hosted):
        live.insert_edges(*ends, **{name: times})
        live.delete_edges(*data.edge_index[:, ::9])

    def batches(graph, threads):
        options = {"negatives": negatives, "neg_sampling": ("binary", 2), "time_attr": name}
        options |= {"time_inclusive": False, "batch_size": 100, "seed": 1, "num_threads": threads}
        return as_bytes(LinkNeighborLoader(graph, [2], ends, None, times, **options))

    before = batches(local, 1)
    assert batches(hosted, 4) == before
    hosted.compact()
    assert batches(hosted, 4) == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"negatives": "hard"}, "one of .*'historical'"),
        ({"negatives": [[1], [2]]}, r"shape \(2, 1\).* each of the 3 links"),
        ({"negatives": [[], [], []]}, r"shape \(3, 0\)"),
        ({"negatives": [[1], [2, 0], [1]]}, "same number of ids"),
        ({"negatives": [0.5] * 3}, "must be integers"),
        ({"negatives": [[0, 1], [2, 0], [1, -1]]}, r"link 2: negative -1 \(at position 1\)"),
        ({"negatives": [0, 0], "edge_label_index": [[0, 1], [1, 7]]}, "link 1: destination 7"),
        ({"negatives": [[0, 1]] * 3, "neg_sampling": ("triplet", 5)}, "amount 5"),
        ({"negatives": [0] * 3, "strict_negatives": True}, "cannot be strict"),
        ({"negatives": "historical", "strict_negatives": True}, "cannot be strict"),
        ({"negatives": "historical", "neg_sampling": ("binary", 1, torch.ones(3))}, "no weights"),
        ({"negatives": "historical", "edge_label": [1] * 3}, "neg_sampling='binary'"),
        ({"negatives": "appeared"}, "need a time attribute"),
        ({"negatives": "any", "neighbor_sampler": NeighborSampler(ring(3), [1])}, "no effect"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        LinkNeighborLoader(ring(3), [1], **arguments)
