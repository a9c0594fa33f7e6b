"""HGT draws the nodes of each type by the squares of their budgets."""

import inspect
import pickle
from collections import Counter, defaultdict

import numpy as np
import pytest
import torch
import torch_geometric.loader
from pytorch_lightning.utilities.data import _update_dataloader
from support import as_bytes, chi_square_passes, graph_of, random_graph, ring
from support.pyg import random_data
from torch.utils.data import DistributedSampler
from torch_geometric.data import HeteroData

import aethergraph as ag
from aethergraph.pytorch import HGTLoader, NeighborLoader

WRITES, WRITTEN = ("author", "writes", "paper"), ("paper", "rev_writes", "author")
CITES = ("paper", "cites", "paper")
EDGES = {
    WRITES: [(0, 0), (0, 1), (1, 1), (2, 1), (2, 3)],
    WRITTEN: [(2, 0), (4, 0), (3, 1), (0, 2)],
    CITES: [(2, 0), (3, 0), (1, 0), (3, 1), (4, 2)],
}


def small_data():
    data = HeteroData({"author": {"num_nodes": 3}, "paper": {"num_nodes": 5}})
    for triple, pairs in EDGES.items():
        data[triple].edge_index = torch.tensor(pairs).T
    return data


def outcomes(nodes, draws, joined=None):
    """The chance of each list of (type, node), as the paper's algorithm gives it.

    `draws` lists the type to draw next, or None where the nodes so far give their budgets.
    """
    if not draws:
        return {tuple(sorted(nodes, key=lambda node: node[0])): 1}
    if draws[0] is None:
        return outcomes(nodes, draws[1:], nodes)
    budgets = defaultdict(float)
    for (src, _, dst), pairs in EDGES.items():
        for u, v in pairs:
            if src == draws[0] and (dst, v) in joined and (src, u) not in nodes:
                budgets[src, u] += 1 / sum(w == v for _, w in pairs)
    if not budgets:
        return outcomes(nodes, draws[1:], joined)
    total, chances = sum(budget**2 for budget in budgets.values()), Counter()
    for node, budget in budgets.items():
        for outcome, chance in outcomes([*nodes, node], draws[1:], joined).items():
            chances[outcome] += chance * budget**2 / total
    return chances


def draws(graph, num_samples, seed_type, seeds, count):
    config = ag.SamplingConfig(
        [50] * 2, seed=1, method="hgt", subgraph_type="induced", num_samples=num_samples
    )
    sampler = ag.HeteroNeighborSampler(graph, config)
    return [sampler.sample_neighbors(seed_type, seeds).n_id for _ in range(count)]


def test_two_hops_have_the_exact_distribution():
    graph = ag.Graph.from_pyg(small_data())
    drawn = draws(graph, {"author": [2, 0], "paper": [1, 1]}, "paper", [0, 1], 12_000)
    counts = Counter(
        tuple((kind, node) for kind in ("author", "paper") for node in n_id[kind].tolist())
        for n_id in drawn
    )
    steps = [None, "author", "author", "paper", None, "paper"]
    expected = outcomes([("paper", 0), ("paper", 1)], steps)
    assert counts.keys() <= expected.keys()
    assert chi_square_passes([counts[outcome] for outcome in expected], list(expected.values()))


def test_a_hub_gives_its_budget_to_50_of_its_neighbors_and_keeps_all_its_edges():
    star = graph_of(201, " ".join(f"{i}>0" for i in range(1, 201)))
    batches = list(HGTLoader(star, [-1], [0] * 300, seed=1))
    assert {(batch.num_nodes, batch.num_edges) for batch in batches} == {(51, 50)}
    assert chi_square_passes(torch.cat([b.n_id[1:] for b in batches]).bincount()[1:], [1] * 200)


@pytest.mark.parametrize("num_samples", [[3, 4], {"paper": [5, 0, 2], "author": [1, 2, 3]}])
def test_batches_have_the_counts_and_all_edges_among_their_nodes(host_data, num_samples):
    data = random_data(1, heterogeneous=True)
    loader = HGTLoader(host_data(data), num_samples, ("paper", range(16)), batch_size=8, seed=1)
    for first, batch in zip((0, 8), loader, strict=True):
        paper = batch["paper"]
        assert paper.n_id[:8].tolist() == paper.input_id.tolist() == list(range(first, first + 8))
        assert paper.batch_size == 8
        for kind, store in batch.node_items():
            counts = num_samples[kind] if isinstance(num_samples, dict) else num_samples
            assert len(store.n_id.unique()) == len(store.x) == sum(counts) + 8 * (kind == "paper")
            assert store.x.equal(data[kind].x[store.n_id])
        for (src, _, dst), store in batch.edge_items():
            whole = data[store._key]
            ends = batch[src].n_id[store.edge_index[0]], batch[dst].n_id[store.edge_index[1]]
            among = torch.isin(whole.edge_index[0], batch[src].n_id)
            among &= torch.isin(whole.edge_index[1], batch[dst].n_id)
            assert store.e_id.sort().values.equal(among.nonzero().ravel())
            assert torch.stack(ends).equal(whole.edge_index[:, store.e_id])
            assert store.edge_attr.equal(whole.edge_attr[store.e_id])


def test_ample_counts_take_whole_hops(host_data):
    data = random_data(2, heterogeneous=True)
    (ours,) = HGTLoader(host_data(data), [1000, -1], ("paper", [3, 4]), batch_size=2)
    (whole,) = torch_geometric.loader.NeighborLoader(
        data, [-1, -1], ("paper", torch.tensor([3, 4])), batch_size=2
    )
    for kind in data.node_types:
        assert ours[kind].n_id.sort().values.equal(whole[kind].n_id.sort().values)


def test_the_same_bytes_everywhere_and_after_a_checkpoint(host):
    hosted = host(base := random_graph(300, 18_000, 1))
    local = ag.DynamicGraph.from_graph(base)
    hosted = ag.DynamicGraph.from_graph(base) if hosted is base else hosted
    for live in (local, hosted):
        live.insert_edges(*np.random.default_rng(1).integers(300, size=(2, 1500)))
        live.delete_edges(*base.edges()[:, ::40])

    def batches(graph, **options):
        return as_bytes(HGTLoader(graph, [20, 20], None, batch_size=30, **options))

    before = batches(local, seed=1, num_threads=1)
    assert batches(hosted, seed=1, num_threads=4) == before != batches(local, seed=2)
    hosted.compact()
    assert batches(hosted, seed=1) == before


def test_it_stands_in_for_pygs_class():
    *theirs, _ = inspect.signature(torch_geometric.loader.HGTLoader).parameters.values()
    mine = list(inspect.signature(HGTLoader).parameters.values())[: len(theirs)]
    assert [(p.name, p.default) for p in mine] == [(p.name, p.default) for p in theirs]
    loader = HGTLoader(small_data(), [-1], "paper", seed=1)
    assert isinstance(loader, torch_geometric.loader.HGTLoader)
    assert (str(loader), len(loader)) == ("HGTLoader()", 5)
    copy = pickle.loads(pickle.dumps(loader))
    rebuilt = _update_dataloader(loader, DistributedSampler(loader.dataset, 1, 0, shuffle=False))
    assert as_bytes(loader) == as_bytes(copy) == as_bytes(rebuilt)
    by_hooks = loader.filter_fn(loader.collate_fn([0]))
    assert sorted(by_hooks["paper"].n_id.tolist()) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("num_samples", "options", "cause"),
    [
        ({"paper": [1]}, {}, "nothing for node type 'author'"),
        ({"paper": [1], "author": [1], "venue": [1]}, {}, "venue"),
        ({"paper": [1, 1], "author": [1]}, {}, '"author".* 1 hops, but there are 2'),
        ([-2], {}, "-2 is not valid"),
        ([1] * 129, {}, "limit of 128"),
        ([1], {"disjoint": True}, "not disjoint"),
    ],
)
def test_bad_arguments_name_their_cause(num_samples, options, cause):
    with pytest.raises((ValueError, ag.LimitError), match=cause):
        HGTLoader(small_data(), num_samples, "paper", **options)


def test_other_methods_take_no_numbers_of_samples():
    with pytest.raises(ValueError, match="only the method hgt"):
        NeighborLoader(ring(3), [1], num_samples=[1])
