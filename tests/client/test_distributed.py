"""Each rank's share of a pass, resuming one, and one snapshot for all ranks."""

import io
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
import torch_geometric
from support import as_bytes, random_graph, ring, run
from support.pyg import random_data
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, RandomSampler

import aethergraph as ag
from aethergraph.pytorch import (
    HeteroNeighborLoader,
    LinkNeighborLoader,
    NeighborLoader,
    shared_snapshot,
)


def shares(graph, world_size, *arguments, kind=NeighborLoader, **options):
    return [
        kind(graph, [3], *arguments, rank=rank, world_size=world_size, **options)
        for rank in range(world_size)
    ]


def inputs_of(loader):
    return [
        store.input_id.tolist() for batch in loader for store in batch.stores if "input_id" in store
    ]


def flat(lists):
    return [item for items in lists for item in items]


@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize(("count", "world_size"), [(23, 3), (24, 4), (9, 2), (2, 5), (0, 2)])
def test_shares_are_those_of_torchs_distributed_sampler(count, world_size, drop_last):
    options = {"batch_size": 4, "drop_last": drop_last}
    for rank, loader in enumerate(shares(ring(30), world_size, range(count), **options)):
        sampler = DistributedSampler(range(count), world_size, rank, False, drop_last=drop_last)
        expected = [
            batch.tolist() for batch in DataLoader(range(count), sampler=sampler, **options)
        ]
        assert inputs_of(loader) == expected
        assert len(loader) == len(iter(loader)) == len(expected)


@pytest.mark.parametrize("seed", [None, 5])
@pytest.mark.parametrize(
    ("kind", "heterogeneous", "inputs", "count"),
    [
        (NeighborLoader, False, None, 40),
        (HeteroNeighborLoader, True, "author", 20),
        (LinkNeighborLoader, False, None, 130),
    ],
)
def test_shuffled_shares_cover_each_epoch(host, kind, heterogeneous, inputs, count, seed):
    graph = host(ag.Graph.from_pyg(random_data(0, heterogeneous)))
    loaders = shares(graph, 3, inputs, kind=kind, batch_size=4, shuffle=True, seed=seed)
    epochs = [[flat(inputs_of(loader)) for loader in loaders] for _ in range(2)]
    for taken in epochs:
        assert {len(share) for share in taken} == {-(-count // 3)}
        assert set(flat(taken)) == set(range(count))
    assert epochs[0][0] != epochs[1][0]
    loaders[0].set_epoch(0)
    assert flat(inputs_of(loaders[0])) == epochs[0][0]


def test_ranks_draw_from_streams_of_their_own():
    loaders = shares(random_graph(50, 5000), 3, [7] * 12, seed=1)
    drawn = [tuple(batch.e_id.tolist()) for loader in loaders for batch in loader]
    assert len(set(drawn)) == 12


def test_a_share_keeps_partitions_together():
    loaders = shares(ring(24), 2, batch_size=6, partitions=np.arange(24) % 4, shuffle=True)
    batches = flat(map(inputs_of, loaders))
    assert sorted(map(sorted, batches)) == [list(range(first, 24, 4)) for first in range(4)]


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"rank": 0}, ValueError, "both rank and world_size"),
        ({"world_size": 2}, ValueError, "both rank and world_size"),
        ({"rank": 2, "world_size": 2}, ValueError, "below world_size"),
        ({"rank": -1, "world_size": 2}, ValueError, "rank must be at least 0"),
        ({"rank": 0, "world_size": 0}, ValueError, "world_size must be at least 1"),
        ({"rank": "0", "world_size": 2}, ValueError, "a number or 'auto'"),
        ({"rank": "auto"}, ag.StateError, "init_process_group"),
        ({"rank": 0, "world_size": 2, "sampler": [0]}, ValueError, "sampler or world_size"),
    ],
)
def test_bad_ranks(options, error, text):
    with pytest.raises(error, match=text):
        NeighborLoader(ring(3), [1], **options)


def saved(loader):
    torch.save(loader.state_dict(), file := io.BytesIO())
    file.seek(0)
    return torch.load(file, weights_only=True)


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 8},
        {"batch_size": 8, "shuffle": True, "seed": 2**63 + 1},
        {"batch_size": 8, "shuffle": True, "partitions": np.arange(200) % 7, "drop_last": True},
        {"batch_size": 4, "shuffle": True, "rank": 1, "world_size": 2},
        {"batch_size": 8, "sampler": RandomSampler(range(45))},
        {"batch_sampler": BatchSampler(RandomSampler(range(45)), 8, False)},
        {"batch_size": 8, "shuffle": True, "neg_sampling": "binary"},
    ],
)
def test_a_resumed_pass_has_the_same_bytes_from_any_batch(host, options):
    graph = host(random_graph(200, 4000, 4))

    def make():
        if "neg_sampling" in options:
            return LinkNeighborLoader(graph, [3, 2], graph.edges()[:, :45], **options)
        return NeighborLoader(graph, [3, 2], range(45), **options)

    loader = make()
    loader.set_epoch(3)
    batches = iter(loader)
    states, whole = [saved(loader)], []
    for batch in batches:
        whole += as_bytes([batch])
        states.append(saved(loader))
    assert len(whole) >= 5
    for done, state in enumerate(states):
        resumed = make()
        resumed.load_state_dict(state)
        resumed.set_epoch(3)
        rest = iter(resumed)
        assert len(rest) == len(whole) - done
        assert as_bytes(rest) == whole[done:]
        assert resumed.state_dict() == loader.state_dict() == {"epoch": 4}


def test_resuming_twice_and_the_passes_that_follow():
    graph = random_graph(40, 800)

    def make(state):
        loader = NeighborLoader(graph, [3], batch_size=8, shuffle=True, seed=1)
        loader.load_state_dict(state)
        return loader

    loader = make({"epoch": 0})
    expected = as_bytes([*loader, *loader])
    batches, state = [], {"epoch": 0}
    for _ in range(3):
        batches.append(next(iter(loader := make(state))))
        state = make(loader.state_dict()).state_dict()
    loader = make(state)
    assert as_bytes([*batches, *loader, *loader]) == expected
    (loader := make(state)).set_epoch(1)
    assert as_bytes(loader) == expected[5:]


def test_a_batch_that_failed_is_made_again_unless_the_pass_went_on():
    def fail_on_1(batch):
        assert batch.n_id[0] != 1
        return batch

    def rest():
        resumed = NeighborLoader(graph, [1])
        resumed.load_state_dict(loader.state_dict())
        return flat(inputs_of(resumed))

    batches = iter(loader := NeighborLoader(graph := ring(4), [1], transform=fail_on_1))
    next(batches)
    with pytest.raises(AssertionError):
        next(batches)
    assert rest() == [1, 2, 3]
    next(batches)
    assert rest() == [3]


def test_a_custom_neighbor_sampler_is_shared_and_resumed():
    data = random_data(0, False)
    custom = torch_geometric.sampler.NeighborSampler(data, [3])
    loader = shares(data, 2, range(12), batch_size=2, neighbor_sampler=custom)[1]
    next(iter(loader))
    loader.load_state_dict(loader.state_dict())
    assert inputs_of(loader) == [[5, 7], [9, 11]]


def test_a_state_of_another_pass_is_refused():
    next(iter(loader := NeighborLoader(ring(8), [1], batch_size=2)))
    state = loader.state_dict()
    for other, text in [
        (NeighborLoader(ring(9), [1], batch_size=2), "inputs=8, but .* inputs=9"),
        (NeighborLoader(ring(8), [1], batch_size=4), "batch_size=2"),
        (NeighborLoader(ring(8), [1], batch_size=2, shuffle=True), "shuffle=False"),
        (shares(ring(8), 2, batch_size=2)[0], "world_size=1"),
    ]:
        with pytest.raises(ag.InvalidArgumentError, match=text):
            other.load_state_dict(state)
    for bad in ({}, {"epoch": 0, "seed": 1}):
        with pytest.raises(ag.InvalidArgumentError, match="not a loader's state"):
            loader.load_state_dict(bad)
    loader.load_state_dict(state | {"batches": 5})
    with pytest.raises(ag.InvalidArgumentError, match="has only 4"):
        iter(loader)


def test_a_state_is_refused_where_its_seed_would_give_another_order():
    next(iter(loader := shares(ring(8), 2, shuffle=True, seed=5)[0]))
    with pytest.raises(ag.InvalidArgumentError, match="unseeded_ranks"):
        shares(ring(8), 2, shuffle=True)[0].load_state_dict(loader.state_dict())


def test_a_pass_is_not_resumed_over_inputs_that_have_grown():
    live = ag.DynamicGraph(8)
    next(iter(loader := NeighborLoader(live, [1], shuffle=True)))
    (resumed := NeighborLoader(live, [1], shuffle=True)).load_state_dict(loader.state_dict())
    live.add_nodes(1)
    with pytest.raises(ag.InvalidArgumentError, match=r"inputs=8, but .* inputs=9"):
        iter(resumed)
    loader([8])
    with pytest.raises(ag.InvalidArgumentError, match=r"inputs=8, but .* inputs=9"):
        resumed.load_state_dict(loader.state_dict())
    resumed.set_epoch(1)
    assert sorted(flat(inputs_of(resumed))) == list(range(9))


@pytest.mark.parametrize("batched", [False, True])
def test_a_distributed_sampler_gets_the_epoch_and_keeps_to_its_own_state(batched):
    def make(rank):
        sampler = DistributedSampler(range(20), 2, rank)
        if batched:
            return NeighborLoader(ring(20), [1], batch_sampler=BatchSampler(sampler, 2, False))
        return NeighborLoader(ring(20), [1], batch_size=2, sampler=sampler)

    (loader := make(0)).set_epoch(3)
    (expected := DistributedSampler(range(20), 2, 0)).set_epoch(3)
    first = next(iter(loader)).input_id.tolist()
    (resumed := make(0)).load_state_dict(saved(loader))
    with pytest.raises(ag.InvalidArgumentError, match=r"sampler_rank=0, but .* sampler_rank=1"):
        make(1).load_state_dict(saved(loader))
    assert first + flat(inputs_of(resumed)) == list(expected)


def test_a_pass_has_at_least_the_epoch_that_its_sampler_was_told():
    loader = NeighborLoader(ring(20), [1], batch_size=10, shuffle=True, seed=1)
    passes = [inputs_of(loader) for _ in range(6)]
    loader.set_epoch(0)
    loader.sampler.set_epoch(2)
    assert [inputs_of(loader), inputs_of(loader)] == passes[2:4]
    batches = iter(loader)
    loader.sampler.set_epoch(5)  # As Lightning does when it resumes.
    assert inputs_of(batches) == passes[5]
    loader.load_state_dict({"epoch": 1})
    assert inputs_of(loader) == passes[1]


def test_a_samplers_own_count_of_epochs_is_not_the_loaders():
    class Counting(list):
        epoch = 5

    loader = NeighborLoader(ring(20), [1], batch_size=10, sampler=Counting(range(20)))
    list(loader)
    assert loader.state_dict()["epoch"] <= 1


def test_a_loaded_graph_pickles_as_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_graph().save("graph")
    ag.save_features("z.bin", np.arange(4000, dtype=np.float32).reshape(-1, 2), "f32")
    graph = ag.Graph.load("graph")
    graph.load_features("z.bin", "z")
    pickled = pickle.dumps(graph)
    assert len(pickled) < 1500
    monkeypatch.chdir("/")
    assert pickle.loads(pickled).get_features("z", [3]).tolist() == [[6, 7]]

    with ag.DynamicGraph.open(tmp_path / "graph") as live:
        live.delete_edges([0], graph.neighbors(0)[:1])
    with pytest.raises(ag.StateError, match="files have changed"):
        pickle.loads(pickled)
    graph.set_features("y", np.zeros(2000))
    for in_memory in (graph, ring(3)):
        with pytest.raises(TypeError, match="does not pickle: save it"):
            pickle.dumps(in_memory)


def test_two_ranks_share_a_snapshot(serve, tmp_path, monkeypatch):
    with pytest.raises(ag.StateError, match="init_process_group"):
        shared_snapshot(ring(3))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    script, address = Path(__file__).with_name("two_ranks.py"), serve(ring(11)).address
    with ThreadPoolExecutor() as pool:
        ranks = pool.map(lambda rank: run(sys.executable, script, rank, tmp_path, address), (0, 1))
    for result in ranks:
        assert (result.returncode, result.stdout) == (0, "passed\n"), result.stderr
