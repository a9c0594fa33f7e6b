"""Shards give the bytes and the errors of one daemon."""

import contextlib
import pickle
import time

import numpy as np
import pytest
import torch
from support import as_bytes, eventually, random_graph, ring
from support.copies import kill, same_port
from support.shards import ATTRIBUTES, NODES, Shards, a_pass, calls, connect, loader, varied_graph
from support.tensor_frames import assert_frames_follow_ids, assert_same_frame, random_shop

import aethergraph as ag
import aethergraph.pytorch as ours
from rigs.metrics import metric
from rigs.relay import Relay


@pytest.fixture
def shards(tmp_path):
    with Shards(tmp_path) as started:
        yield started


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    """The graph, and three read-only shards of it that no test stops."""
    with Shards(tmp_path_factory.mktemp("three")) as started:
        path = started.save(varied_graph())
        yield ag.Graph.load(path), started.read_only(path, 3)


LOADERS = {
    "nodes": lambda graph: loader(graph, attrs=ATTRIBUTES),
    "single numbers": lambda graph: loader(graph, attrs=["y"]),
    "disjoint": lambda graph: loader(graph, disjoint=True),
    "induced": lambda graph: loader(graph, subgraph_type="induced"),
    "labor": lambda graph: loader(graph, method="labor"),
    "pinsage": lambda graph: loader(graph, method="pinsage"),
    "one seed": lambda graph: ours.NeighborLoader(graph, [0], [4, 5], attrs=ATTRIBUTES, seed=0),
    "links": lambda graph: ours.LinkNeighborLoader(
        graph, [3], batch_size=900, neg_sampling_ratio=1.0, seed=0
    ),
    "shadow": lambda graph: ours.ShaDowKHopSampler(graph, 2, 3, batch_size=100, seed=0),
    "saint": lambda graph: ours.GraphSAINTRandomWalkSampler(graph, 20, 2, num_steps=3, seed=0),
    "clusters": lambda graph: ours.ClusterLoader(ours.ClusterData(graph, 4, log=False)),
}


def contents(batches):
    """Unlike `as_bytes`, it takes text and lists, and keeps the order of the attributes."""
    return [
        [
            (name, value if isinstance(value, list) else np.asarray(value).tobytes())
            for store in batch.stores
            for name, value in store.items()
        ]
        for batch in batches
    ]


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize("kind", LOADERS)
def test_every_loader_gives_the_same_bytes(three, kind, transport):
    whole, daemons = three
    graph = connect(*reversed(daemons), transport=transport)
    assert (graph.transport, graph.shards) == (transport, [[one.address] for one in daemons])
    assert contents(LOADERS[kind](graph)) == contents(LOADERS[kind](whole))


def test_lookups_and_pickles_give_the_same(three):
    whole, daemons = three
    graph = connect(*daemons)
    snapshot = graph.snapshot()
    asked = [
        lambda g: [g.neighbors(5), g.in_neighbors(5), g.degrees(), g.edges(), g.edge_ids()],
        lambda g: [g.has_edges([0, 1], [2, 3]), g.random_walks([1, 2], 4, seed=0)],
        lambda g: [g.deleted_nodes(), g.rabbit_partitions(), g.node_ids([3]), g.x],
        *(
            lambda g, ids=ids: [g.get_features(name, ids) for name in ATTRIBUTES]
            for ids in ([], [7], [3, 6], [299, 0, 1, 0, 5], range(NODES))
        ),
    ]
    for view in graph, snapshot, *pickle.loads(pickle.dumps([graph, snapshot])):
        assert view.schema.outline() == whole.schema.outline()
        for ask in asked:
            np.testing.assert_equal(
                *([np.asarray(a, object) for a in ask(g)] for g in (view, whole))
            )
        assert a_pass(view) == a_pass(whole)


@pytest.mark.parametrize(("name", "ids"), [("x", [1, 302, 300]), ("title", [-1]), ("none", [0])])
def test_errors_are_the_same(three, name, ids):
    whole, daemons = three
    messages = []
    for graph in whole, connect(*daemons):
        with pytest.raises(ag.InvalidArgumentError) as error:
            graph.get_features(name, ids)
        messages.append((error.type, str(error.value)))
    assert messages[0] == messages[1]


@pytest.mark.parametrize("width", [1, 3, 100, 700_000])
def test_rows_of_any_size_straddle_the_messages_of_tcp(shards, width):
    rng = np.random.default_rng(0)
    x = rng.integers(256, size=(max(4, 1000 // width), width, 5), dtype=np.uint8)
    graph = connect(*shards.read_only(shards.save(ring(len(x), x=x)), 2), transport="tcp")
    ids = rng.integers(len(x), size=min(600_000, 3_000_000 // width))
    ids[:2] = 0, 1
    assert np.array_equal(graph.get_features("x", ids), x[ids])


def test_frames_and_several_node_types(shards):
    data = random_shop()
    whole = ag.Graph.from_pyg(data)
    graph = connect(*shards.read_only(shards.save(whole), 3))
    for cache in None, "all":
        options = {"batch_size": 7, "feature_cache": cache}
        assert_frames_follow_ids(list(ours.NeighborLoader(graph, [3, 3], "user", **options)), data)
    assert_frames_follow_ids(list(ours.HGTLoader(graph, [4, 4], "user", batch_size=7)), data)
    assert graph.col_names_dict() == whole.col_names_dict()
    wanted = torch.tensor([3, 0, 4])
    assert_same_frame(graph.get_features("tf", wanted, "user"), data["user"].tf[wanted])


def test_external_ids_times_deleted_nodes_and_stored_tags(shards):
    whole = ag.DynamicGraph.open(path := shards.new_path())
    whole.add_node_type("user", ids="text")
    whole.add_edge_type(("user", "knows", "user"), timed=True)
    whole.add_attribute("x", "int64", (2,), node_type="user")
    users = ag.External(["ann", "bob", "cy", "di"])
    friends = ag.External(["bob", "cy", "di", "ann"])
    whole.insert_edges(users, friends, timestamps=[1, 2, 3, 4], edge_type="knows")
    whole.update_features("x", users, np.arange(8).reshape(4, 2))
    whole.tag("early")
    whole.delete_nodes(ag.External(["di"]), node_type="user")
    whole.update_features("x", ag.External(["bob"]), [[-1, -1]])
    whole.close()
    graph = connect(*shards.read_only(path, 2))

    def answers(view):
        (hop,) = view.temporal_neighbors([1, 2], [9, 9], [2], edge_type="knows")
        seeds, times = ("user", [1, 2]), {"time_attr": "time", "input_time": [9, 9]}
        return [
            view.get_features("x", ag.External(["cy", "bob", "ann"])).tolist(),
            view._rows("x", np.arange(4), "user", None, zeros=True)[0].tolist(),
            view.external_ids([2, 1], "user").tolist(),
            view.deleted_nodes("user").tolist(),
            hop.n_id.tolist(),
            as_bytes(ours.NeighborLoader(view, [2, 2], seeds, batch_size=2, seed=0, **times)),
        ]

    assert graph.tags == whole.tags
    assert answers(graph) == answers(whole)
    tagged = graph.snapshot(tag="early")
    for view in tagged, pickle.loads(pickle.dumps(tagged)):
        assert answers(view) == answers(whole.snapshot(tag="early")) != answers(whole)


@pytest.mark.parametrize("size", ["all", 4000])
def test_a_cache_asks_the_owners_only_for_its_misses(three, device, size):
    whole, daemons = three
    cached = loader(connect(*daemons), feature_cache=size, device=device, num_threads=1)
    plain = loader(whole, device=device)

    def rows_sent():
        return sum(metric(daemon, "features_rows_total") for daemon in daemons)

    before, others = rows_sent(), 0
    for _ in range(2):
        batches = [batch.cpu() for batch in cached]
        assert as_bytes(batches) == as_bytes(batch.cpu() for batch in plain)
        others += sum(len(batch.y) + len(batch.edge_attr) for batch in batches)
    assert rows_sent() - before - others == cached.stats.cache_misses
    assert cached.stats.cache_hit_rate > (0.8 if size == "all" else 0.02)


@pytest.mark.parametrize(("hops", "cache"), [(1, None), (3, None), (3, 4000)])
def test_a_batch_takes_one_call_and_then_one_to_each_owner_at_once(three, hops, cache):
    _, daemons = three
    attrs = ["x", "small", "cube"] if cache else ATTRIBUTES
    with contextlib.ExitStack() as stack:
        relays = [stack.enter_context(Relay(daemon.address)) for daemon in daemons]
        graph = connect(*relays, transport="tcp")
        sample = ours.NeighborLoader(
            graph, [3] * hops, range(NODES), attrs=attrs, feature_cache=cache
        )
        sample(range(9))
        before = calls(daemons)
        sample(range(20, 60))
        assert sorted(np.subtract(calls(daemons), before)) == [1, 1, 2]

        def round_trips():
            start = time.monotonic()
            sample(range(100, 200))
            return (time.monotonic() - start) // 0.2

        for relay in relays:
            relay.delay = 0.1
        # Asking one owner after another would take four. A busy machine may add some, at times.
        eventually(lambda: round_trips() == 2)


def test_one_shard_alone_has_the_edges_and_single_numbers(three):
    whole, daemons = three
    alone = connect(daemons[1])
    assert (alone.role().shard, alone.shards) == ((1, 3), [])
    assert a_pass(alone, attrs=["y"]) == a_pass(whole, attrs=["y"])
    assert np.array_equal(alone.get_features("x", [1, 4]), whole.get_features("x", [1, 4]))
    for cache in None, "all":
        with pytest.raises(ag.StateError, match="shard 1/3"):
            a_pass(alone, feature_cache=cache)


def test_a_list_that_is_no_complete_set_is_refused(three, shards):
    _, (first, second, third) = three
    with pytest.raises(ValueError, match=f"lacks shard 1/3, and has shard 0/3 at {first.address}"):
        connect(first, third)
    half = shards.start(shards.save(varied_graph()), "--read-only", "--shard=1/2")
    with pytest.raises(ValueError, match=f"lacks shard 0/2, shard 1/3, .* 1/2 at {half.address}"):
        connect(first, half, third)
    assert len(connect(first, half, second, third).shards) == 3
    other = shards.start(shards.save(random_graph()), "--read-only", "--shard=1/3")
    with pytest.raises(ValueError, match=f"shard 1/3 at {other.address} and .* not parts of one"):
        connect(first, other, third)
    kill(other)
    with pytest.raises(ConnectionError, match=f"lacks shard 1/3.*cannot reach .* {other.address}"):
        connect(first, other, third)
    with pytest.raises(ag.StateError, match="all shards"):
        connect(first, second, third).add_nodes(1)


def test_a_shard_that_stays_away_or_returns_as_another_is_named(shards):
    path = shards.save(whole := varied_graph())
    first, second = shards.read_only(path, 2)
    graph = connect(first, second, timeout=1.5)
    kill(second)
    assert np.array_equal(graph.get_features("x", [0, 2]), whole.get_features("x", [0, 2]))
    with pytest.raises(ConnectionError, match=f"shard 1/2 at {second.address}"):
        graph.get_features("x", [0, 1])
    shards.start(shards.save(random_graph()), "--read-only", "--shard=1/2", *same_port(second))
    with pytest.raises(ConnectionError, match=f"shard 1/2 at {second.address} and .* not parts"):
        graph.get_features("x", [0, 1])
