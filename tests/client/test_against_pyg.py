"""Where nothing is left to chance, every mode gives the batches that PyG gives."""

import inspect

import pytest
import torch
import torch_geometric.loader as pyg
from support import as_bytes
from support.pyg import (
    CITES,
    WRITES,
    WRITTEN,
    assert_same_batches,
    canonical,
    ends_of,
    random_data,
    trees_of,
)
from torch_geometric.sampler import NumNeighbors

import aethergraph as ag
import aethergraph.pytorch as ours

MODES = [
    {},
    {"disjoint": True},
    {"subgraph_type": "bidirectional"},
    {"weight_attr": "edge_weight"},
    {"weight_attr": "edge_weight", "disjoint": True, "replace": True},
    *({"time_attr": name} for name in ("time", "edge_seen", "born")),
    *(
        {"time_attr": name, "temporal_strategy": "last", "num_neighbors": [2, 2]}
        for name in ("time", "edge_seen", "born")
    ),
]

both_kinds = pytest.mark.parametrize("heterogeneous", [False, True], ids=["homo", "hetero"])
pytestmark = pytest.mark.filterwarnings("ignore:Cannot convert to bidirectional")


@both_kinds
@pytest.mark.parametrize("seed", range(2))
def test_from_nodes(host_data, heterogeneous, seed):
    data = random_data(seed, heterogeneous, timed=True)
    graph = host_data(data)
    seeds = torch.randperm(30)[:17]
    for mode in MODES:
        arguments = {
            "num_neighbors": [-1] * (seed + 2),
            "input_nodes": ("paper", seeds) if heterogeneous else seeds,
            "input_time": torch.randint(120, (17,)) if "time_attr" in mode else None,
            "batch_size": 6,
        } | mode
        assert_same_batches(
            ours.NeighborLoader(graph, **arguments), pyg.NeighborLoader(data, **arguments)
        )


@both_kinds
def test_seeds_with_their_own_times(host_data, heterogeneous):
    data = random_data(3, heterogeneous)
    arguments = {"input_nodes": "paper" if heterogeneous else None, "time_attr": "born"}
    assert_same_batches(
        ours.NeighborLoader(host_data(data), [-1, -1], batch_size=16, **arguments),
        pyg.NeighborLoader(data, [-1, -1], batch_size=16, **arguments),
    )


@pytest.mark.parametrize("edge_type", [None, WRITES, CITES], ids=["homo", "writes", "cites"])
def test_from_links(host_data, edge_type):
    data = random_data(4, edge_type is not None, timed=True)
    graph = host_data(data)
    links = torch.randint(20, (2, 11))
    for mode in MODES:
        arguments = {
            "num_neighbors": [-1, -1],
            "edge_label_index": (edge_type, links) if edge_type else links,
            "edge_label": torch.randn(11),
            "edge_label_time": torch.randint(120, (11,)) if "time_attr" in mode else None,
            "batch_size": 4,
        } | mode
        assert_same_batches(
            ours.LinkNeighborLoader(graph, **arguments), pyg.LinkNeighborLoader(data, **arguments)
        )
    assert_same_batches(
        ours.LinkNeighborLoader(graph, [-1], edge_type, batch_size=50),
        pyg.LinkNeighborLoader(data, [-1], edge_type, batch_size=50),
    )


@pytest.mark.parametrize("edge_type", [None, WRITES, CITES], ids=["homo", "writes", "cites"])
@pytest.mark.parametrize("mode", [{}, {"disjoint": True}, {"time_attr": "time"}])
@pytest.mark.parametrize("negatives", [("binary", 1.5), ("triplet", 1), ("triplet", 3)])
def test_negatives_are_laid_out_as_in_pyg(edge_type, mode, negatives):
    """Weights that leave one choice make them the same."""
    data = random_data(5, edge_type is not None, timed=True)
    sources, destinations = data[edge_type].size() if edge_type else (40, 40)
    links = torch.randint(20, (2, 7))
    arguments = mode | {
        "edge_label_index": (edge_type, links) if edge_type else links,
        "edge_label": torch.arange(7) % 2 if negatives[0] == "binary" else None,
        "edge_label_time": torch.randint(120, (7,)) if "time_attr" in mode else None,
        "neg_sampling": (*negatives, torch.eye(sources)[3], torch.eye(destinations)[8]),
        "batch_size": 3,
    }
    mine, theirs = (
        list(module.LinkNeighborLoader(data, [-1], **arguments)) for module in (ours, pyg)
    )
    assert_same_batches(mine, theirs)
    for batch, expected in zip(mine, theirs, strict=True) if negatives[0] == "triplet" else ():
        nodes, wanted = (b["paper"] if edge_type else b for b in (batch, expected))
        assert nodes.dst_neg_index.equal(wanted.dst_neg_index)


def test_fanouts_by_edge_type(host_data):
    data = random_data(6, True)
    graph = host_data(data)
    for fanouts in (
        {WRITES: [-1, 0], WRITTEN: [0, -1], CITES: [-1, -1]},
        NumNeighbors({CITES: [0, -1]}, default=[-1, 0]),
    ):
        assert_same_batches(
            ours.HeteroNeighborLoader(graph, fanouts, "paper", batch_size=9),
            pyg.NeighborLoader(data, fanouts, "paper", batch_size=9),
        )


@both_kinds
@pytest.mark.parametrize("mode", [{}, {"disjoint": True}, {"time_attr": "time"}])
def test_induced_has_every_eligible_edge_among_its_nodes(host_data, heterogeneous, mode):
    """PyG needs torch-sparse for this, and has no disjoint or temporal form."""
    data = random_data(7, heterogeneous, timed=True)
    times = torch.randint(120, (5,)) if "time_attr" in mode else None
    seeds = ("paper", range(5)) if heterogeneous else range(5)
    (batch,) = ours.NeighborLoader(
        host_data(data), [2, 2], seeds, times, subgraph_type="induced", batch_size=5, **mode
    )
    for store, whole in zip(batch.edge_stores, data.edge_stores, strict=True):
        src, dst = ends_of(batch, store)
        sources, destinations = (
            set(zip(trees_of(end).tolist(), end.n_id.tolist(), strict=True)) for end in (src, dst)
        )
        expected = [
            (tree, i)
            for tree in range(5)
            for i, (u, v) in enumerate(whole.edge_index.T.tolist())
            if (tree, u) in sources and (tree, v) in destinations
            if times is None or whole.time[i] <= times[tree]
        ]
        row, col = store.edge_index
        assert (
            sorted(zip(trees_of(dst)[col].tolist(), store.e_id.tolist(), strict=True)) == expected
        )
        assert torch.stack([src.n_id[row], dst.n_id[col]]).equal(whole.edge_index[:, store.e_id])


@both_kinds
def test_out_direction_is_pygs_backward_one(host_data, heterogeneous):
    """Going backwards, PyG's edge ids are right only if the edges are sorted by source."""
    data = random_data(8, heterogeneous).sort()
    seeds = ("paper", torch.arange(6)) if heterogeneous else torch.arange(6)
    backward = pyg.neighbor_loader.NeighborSampler(
        data, [-1, -1], is_sorted=True, sample_direction="backward"
    )
    assert_same_batches(
        ours.NeighborLoader(host_data(data), [-1, -1], seeds, direction="out", batch_size=3),
        pyg.NeighborLoader(data, [], seeds, neighbor_sampler=backward, batch_size=3),
    )


@both_kinds
def test_random_modes_give_the_same_bytes_everywhere(host, heterogeneous):
    local = ag.Graph.from_pyg(random_data(9, heterogeneous, timed=True))
    graph = host(local)
    for mode in [*MODES, {"time_attr": "time", "weighted": True}, {"subgraph_type": "induced"}]:
        arguments = mode | {
            "num_neighbors": [2, 2],
            "edge_label_index": CITES if heterogeneous else None,
            "edge_label_time": torch.arange(80 if heterogeneous else 130) + 20
            if "time_attr" in mode
            else None,
            "neg_sampling_ratio": 1,
            "strict_negatives": True,
            "exclude_targets": True,
            "batch_size": 32,
            "shuffle": True,
            "seed": 1,
        }
        one = ours.LinkNeighborLoader(local, num_threads=1, **arguments)
        many = ours.LinkNeighborLoader(graph, num_threads=8, **arguments)
        assert (first := as_bytes(one)) == as_bytes(many)
        assert as_bytes(one) != first


@pytest.mark.parametrize("name", ["NeighborLoader", "LinkNeighborLoader"])
def test_takes_pygs_arguments_in_pygs_order(name):
    *theirs, _ = inspect.signature(getattr(pyg, name)).parameters.values()
    mine = list(inspect.signature(getattr(ours, name)).parameters.values())[: len(theirs)]
    assert [(p.name, p.default) for p in mine] == [(p.name, p.default) for p in theirs]


@both_kinds
def test_data_loaders_samplers_and_calls(heterogeneous):
    data = random_data(10, heterogeneous)
    seeds = torch.arange(30) % 3 > 0
    arguments = {"input_nodes": ("paper", seeds) if heterogeneous else torch.arange(20) + 5}
    for more in (
        {"sampler": [4, 2, 9, 0, 7], "batch_size": 2, "drop_last": True},
        {"batch_sampler": [[3], [1, 8, 2]]},
        {"input_id": torch.arange(20) + 100, "batch_size": 8},
    ):
        mine, theirs = (m.NeighborLoader(data, [-1], **arguments, **more) for m in (ours, pyg))
        assert_same_batches(mine, theirs)
        assert canonical(mine([5, 1])) == canonical(theirs([5, 1]))


@both_kinds
def test_custom_sampler_and_output_transform(host, heterogeneous):
    data = random_data(11, heterogeneous)
    graph = host(ag.Graph.from_pyg(data))

    def swap_a_node(output):
        nodes = output.node["paper"] if heterogeneous else output.node
        nodes[0] = 29
        return output

    custom = {"neighbor_sampler": pyg.neighbor_loader.NeighborSampler(data, [-1, -1])}
    changed = {"transform_sampler_output": swap_a_node}
    for more in (custom, changed, custom | changed):
        for name, inputs in (("NeighborLoader", "paper"), ("LinkNeighborLoader", CITES)):
            arguments = ([-1], inputs if heterogeneous else None)
            assert_same_batches(
                getattr(ours, name)(graph, *arguments, batch_size=25, **more),
                getattr(pyg, name)(data, *arguments, batch_size=25, **more),
            )
